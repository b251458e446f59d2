"""A generation whose facts and cuboids are read by Spark. The planner, reports and MDX use it like any other."""

import hashlib
import threading
from collections.abc import Callable
from typing import cast

from duckdb import DuckDBPyRelation as Relation

from olap.export.manifest import Manifest
from olap.export.settings import SparkSettings
from olap.export.tables import MONTH
from olap.inventory import STATE_KEY
from olap.spark.casts import spark_type
from olap.spark.refusal import Untranslatable
from olap.spark.session import interrupt_sessions, session
from olap.spark.syntax import admit, read
from olap.spark.translate import Catalogue, stored_tables, translate
from olap.spark.types import family
from warehouse import star
from warehouse.database import Connection
from warehouse.schema import view_fields
from warehouse.snapshot import Snapshot
from warehouse.sql import ident

_NO_BITMAPS: dict[str, list[str]] = {"bitmap_counts": [], "bitmap_levels": [], "bitmap_tables": []}


class SparkSnapshot(Snapshot):
    """`local` checks each query and gives its columns' names and types. It also looks up dates and members."""

    engine = "spark"

    def __init__(self, local: Snapshot, manifest: Manifest, version: str, settings: SparkSettings) -> None:
        """`version` is where Spark finds the manifest's files."""
        self._local, self._version, self._settings = local, version, settings
        self._cursors, self._cache = threading.local(), {}
        self.model = local.model
        stocks = {fact: stock | _NO_BITMAPS for fact, stock in local.state.get(STATE_KEY, {}).items()}
        self.state = local.state | {STATE_KEY: stocks}
        views = {
            name: star.flat_rows(fact, view_fields(cube))
            for name, cube in self.model.cubes.items()
            for fact in cube.facts.values()
            if len(cube.facts) == 1
        }
        suffix = hashlib.sha256(repr((version, manifest)).encode()).hexdigest()[:8]
        self._catalogue = Catalogue(manifest.tables, views, suffix)
        self._large = {*views, *(fact.table for fact in self.model.facts.values())}
        self._large |= {table for table in manifest.tables if table.startswith("cuboid.")}

    def cursor(self) -> Connection:
        return cast(Connection, _Cursor(self._local.cursor(), self._answer))

    @property
    def con(self) -> Connection:
        if not hasattr(self._cursors, "con"):
            self._cursors.con = _Cursor(self._local.cursor(), self._look_up)
        return cast(Connection, self._cursors.con)

    def as_run(self, sql: str) -> str:
        self._described(self._local.con, sql)
        return translate(sql, self._catalogue).sql

    def _look_up(self, con: Connection, sql: str) -> Relation:
        may_be_large = any(table.rpartition(".")[2] in sql.lower() for table in self._large)
        is_large = may_be_large and any(name in self._large for _, name in stored_tables(read(sql)))
        return self._answer(con, sql) if is_large else con.sql(sql)

    def _answer(self, con: Connection, sql: str) -> Relation:
        columns = self._described(con, sql)
        translation = translate(sql, self._catalogue)
        spark = session(self._settings, self.model.settings)
        for name in translation.tables:
            table = self._catalogue.tables[name]
            kinds = {column: spark_type(kind) for column, kind in table.columns.items() if column not in table.withheld}
            kinds |= {MONTH: "INTEGER"} if table.partition == MONTH else {}
            files = [f"{self._version}/{part.path}" for part in table.parts]
            spark.require_view(
                self._catalogue.spark_name(name), f"{self._version}/{name.replace('.', '/')}", files, kinds
            )
        rows = con.from_arrow(spark.run(translation.sql, len(columns)))
        for (name, kind), found in zip(columns, map(str, rows.types), strict=True):
            if not _holds(kind, found):
                raise Untranslatable(f"The column {name}, which is {kind} here and would be {found} there,")
        return rows.project(
            ", ".join(f"CAST(c{n} AS {kind}) AS {ident(name)}" for n, (name, kind) in enumerate(columns))
        )

    def _described(self, con: Connection, sql: str) -> list[tuple[str, str]]:
        """A mistake in the query is reported here, in DuckDB's words."""
        admit(read(sql))  # DuckDB would run some statements to describe them
        described = con.sql(sql)
        return list(zip(described.columns, map(str, described.types), strict=True))


def _holds(wanted: str, found: str) -> bool:
    """Whether a cast from Spark's type to DuckDB's changes no value."""
    families = family(wanted), family(found)
    return len(set(families)) == 1 or "null" in families or set(families) == {"integer", "decimal"}


class _Cursor:
    """As much of a DuckDB connection as queries use."""

    def __init__(self, con: Connection, answer: Callable[[Connection, str], Relation]) -> None:
        self._con, self._answer = con, answer
        self.extract_statements, self.interrupt = con.extract_statements, interrupt_sessions

    def sql(self, text: str) -> Relation:
        return self._answer(self._con, text)

    execute = sql
