"""SQL on a mart, from Python."""

from functools import cached_property
from pathlib import Path

from duckdb import DuckDBPyRelation as Relation

from mart.engines import snapshot_for
from mart.result import Result
from mart.store import Store
from olap.rewrite import rewrite
from warehouse.database import Connection
from warehouse.table import Column, Table
lazy from mart.output.files import save


class SqlResult(Result):
    """The answer to one read-only statement, from the data as it was when asked. It runs on first use."""

    def __init__(
        self, store: Store, text: str, *, dialect: str | None = None, use_cuboids: bool = True, engine: str = "duckdb"
    ) -> None:
        self._snapshot, self._is_local = snapshot_for(store, engine), engine == "duckdb"
        self._rewritten = rewrite(self._snapshot, text, dialect, use_cuboids)
        self._cursor: Connection | None = None

    @cached_property
    def table(self) -> Table:
        return self._rewritten.run(self._fetch)

    def explain(self) -> str:
        """The tables chosen, why, and the SQL that runs."""
        if self._is_local:
            self.relation()  # a query that cannot run has no plan
        sql = self._rewritten.sql.strip() if self._is_local else self._rewritten.run(self._snapshot.as_run)
        return f"{self._rewritten.explanation}\n\n{sql}"

    def relation(self) -> Relation:
        """The rows as a DuckDB relation, for a result that may not fit in memory."""
        self._cursor = self._snapshot.cursor()
        return self._rewritten.run(self._cursor.sql)

    def interrupt(self) -> None:
        """From another thread, stop the query behind the latest `relation()`."""
        if self._cursor:
            self._cursor.interrupt()

    def save(self, path: Path | str) -> None:
        save(self.table if "table" in vars(self) else self.relation(), path)

    def _fetch(self, sql: str) -> Table:
        con = self._rewritten.connection(self._snapshot) if sql is self._rewritten.sql else self._snapshot.con
        result = (con if self._is_local else self._snapshot.cursor()).execute(sql)
        columns = tuple(Column(name, type=str(kind)) for name, kind, *_ in result.description)
        return Table(columns, result.fetchall())
