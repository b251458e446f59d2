"""Which tables and columns are exported, and how each is cut into files."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import duckdb

from olap.inventory import inventory
from warehouse.database import Connection, fetch
from warehouse.hashing import hash_sql
from warehouse.model import Column, Model, names_in
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal

MONTH = "yyyymm"
_LEDGER = ("loaded_files", "rejected_rows")
_MINING = ("mining.lists", "mining.scores", "mining.picks", "mining.segments")
_MEMBERS_A_FILE = 50_000
_LEAST_CUT_CUBOID = 20_000
# Parquet has no 128-bit integer, and DuckDB would write a double.
_WIDEST_INTEGER = "DECIMAL(38,0)"


@dataclass(frozen=True)
class Cut:
    """Rows go to the folder `name=key`. The key must never fall as `column` rises."""

    name: str
    column: str
    key: str


@dataclass(frozen=True)
class Piece:
    path: str
    rows: int
    sql: str


@dataclass(frozen=True)
class Source:
    table: str
    columns: dict[str, str]
    withheld: list[str]
    cut: Cut | None

    @property
    def partition(self) -> str | None:
        return self.cut.name if self.cut else None

    def pieces(self, con: Connection) -> Iterator[Piece]:
        """Each is named by a digest of its rows, so no record of loads, undos or edits is needed to tell what changed.

        An empty table has one, which gives readers its columns.
        """
        kept = {name: kind for name, kind in self.columns.items() if name not in self.withheld}
        values = (f"CAST({ident(name)} AS {stored_type(kind)}) AS {ident(name)}" for name, kind in kept.items())
        select = f"SELECT {', '.join(values)} FROM {self.table}"
        key, column = (self.cut.key, ident(self.cut.column)) if self.cut else ("0", "0")
        # Hashed twice, as DuckDB mixes the last column in too weakly for a sum.
        hashed = f"hash({hash_sql((ident(name), kind) for name, kind in kept.items())})"
        summary = f"min({column}), max({column}), count(*), sum({hashed})"
        found = fetch(con, f"SELECT {key} AS _part, {summary} FROM {self.table} GROUP BY _part ORDER BY _part")
        for part, low, high, rows, total in found or [(None, None, None, 0, 0)]:
            digest = hashlib.sha256(repr((duckdb.__version__, kept, rows, total)).encode()).hexdigest()[:20]
            folder, where = self.table.replace(".", "/"), ""
            if self.cut:
                folder += f"/{self.cut.name}={'__HIVE_DEFAULT_PARTITION__' if part is None else part}"
                test = "IS NULL" if part is None else f"BETWEEN {literal(low)} AND {literal(high)}"
                where = f" WHERE {column} {test}"
            yield Piece(f"{folder}/part-{digest}.parquet", rows, select + where)


def stored_type(kind: str) -> str:
    return _WIDEST_INTEGER if kind == "HUGEINT" else kind


def sources(snapshot: Snapshot, allowed: Collection[str] | None) -> list[Source]:
    """All that a query can read, without the private columns but the `allowed` ones."""
    model = snapshot.model
    layouts: dict[str, dict[str, str]] = {}
    for schema, name, column, kind in fetch(
        snapshot.con,
        """SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns()
           WHERE database_name = current_database() AND table_oid IN (SELECT table_oid FROM duckdb_tables())
           ORDER BY schema_name = 'main' DESC, schema_name, table_name, column_index""",
    ):
        layouts.setdefault(name if schema == "main" else f"{schema}.{name}", {})[column] = kind
    cuboids = {cuboid.table: cuboid for fact in model.facts for cuboid in inventory(snapshot, fact).cuboids}
    cuts = _cuts(model)
    for table, cuboid in cuboids.items():
        if cuboid.rows >= _LEAST_CUT_CUBOID and layouts[table].get("year") in ("INTEGER", "BIGINT"):
            cuts[table] = Cut("yyyy", "year", '"year"')
    for table, cut in cuts.items():
        if cut.name in layouts.get(table, ()):  # readers would take the folders' keys for that column's values
            cuts[table] = replace(cut, name=f"{table.replace('.', '_')}_{cut.name}")
    hidden = withheld(snapshot, allowed)
    return [
        Source(table, columns, [name for name in columns if name in hidden.get(table, ())], cuts.get(table))
        for table, columns in layouts.items()
        if table in cuboids or table in _MINING or ("." not in table and table not in _LEDGER)
    ]


def withheld(snapshot: Snapshot, allowed: Collection[str] | None) -> dict[str, set[str]]:
    """By table, the private columns that stay in the mart."""
    model = snapshot.model
    allowed = _needed(model) if allowed is None else allowed

    def among(columns: Iterable[Column]) -> set[str]:
        return {column.name for column in columns if column.private and column.name not in allowed}

    found = {members.table: among(members.columns.values()) for members in model.lists.values()}
    for dimension in model.dimensions.values():
        own = among([*dimension.columns.values(), *dimension.attributes.values()])
        found |= dict.fromkeys((dimension.table, dimension.timeline), own)
        key_is_hidden = own.intersection(dimension.key)
        found |= {dimension.tree_table(h.name): {"ancestor"} for h in dimension.hierarchies if key_is_hidden}
    for fact in model.facts.values():
        own = among(field.column for field in fact.fields.values())
        cuboids = inventory(snapshot, fact.name).cuboids
        found |= dict.fromkeys((fact.table, fact.profile_table, *(cuboid.table for cuboid in cuboids)), own)
    return found


def _needed(model: Model) -> set[str]:
    """The columns that cube queries read: levels, and what levels and measures are computed from when asked."""
    needed: set[str] = set()
    for fact in model.facts.values():
        names = [name for measure in fact.measures.values() for name in names_in(measure.of, fact.fields)]
        names += [name for measure in fact.measures.values() for name in names_in(measure.where, fact.fields)]
        as_is: list[str] = []  # these are worked out again from the dimension
        for field in reversed(list(fact.fields.values())):
            if (column := field.column).level:
                names += filter(None, (field.name, column.label, column.order, *column.properties))
            if field.varies or field.name in as_is:
                as_is += names_in(column.sql, fact.fields)
        names += as_is
        needed |= {*names, *(fact.fields[name].source for name in names if name in fact.fields)}
    return needed


def _cuts(model: Model) -> dict[str, Cut]:
    def blocks(column: str, size: int) -> Cut:
        return Cut("block_no", column, f"{ident(column)} // {size}")

    cuts = {table: Cut("yyyymmdd", "day", "strftime(day, '%Y%m%d')") for table in ("mining.scores", "mining.picks")}
    for dimension in model.dimensions.values():
        # New versions take the highest keys, and so share the last file.
        cuts |= dict.fromkeys((dimension.table, dimension.timeline), blocks(dimension.version_key, _MEMBERS_A_FILE))
    for fact in model.facts.values():
        is_dated = "date_key" in fact.dates
        cuts[fact.table] = Cut(MONTH, "date_key", "date_key // 100") if is_dated else blocks("file_id", 1)
    return cuts
