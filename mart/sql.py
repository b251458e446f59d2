"""SQL on a mart, from Python."""

from functools import cached_property
from pathlib import Path

from duckdb import DuckDBPyRelation as Relation

from mart.result import Result
from mart.store import Store
from olap.rewrite import rewrite
from warehouse.database import Connection
from warehouse.table import Column, Table


class SqlResult(Result):
    """The answer to one read-only statement, from the data as it was when asked. It runs on first use."""

    def __init__(self, store: Store, text: str, *, dialect: str | None = None, use_cuboids: bool = True) -> None:
        self._snapshot = store.snapshot()
        self._rewritten = rewrite(self._snapshot, text, dialect, use_cuboids)
        self._cursor: Connection | None = None

    @cached_property
    def table(self) -> Table:
        return self._rewritten.run(self._fetch)

    def explain(self) -> str:
        """The tables chosen, why, and the SQL that runs."""
        self.relation()  # a query that cannot run has no plan
        return f"{self._rewritten.explanation}\n\n{self._rewritten.sql.strip()}"

    def relation(self) -> Relation:
        """The rows as a DuckDB relation, for a result that may not fit in memory."""
        self._cursor = self._snapshot.cursor()
        return self._rewritten.run(self._cursor.sql)

    def interrupt(self) -> None:
        """From another thread, stop the query behind the latest `relation()`."""
        if self._cursor:
            self._cursor.interrupt()

    def save(self, path: Path | str) -> None:
        from mart.output.files import save

        save(self.table if "table" in vars(self) else self.relation(), path)

    def _fetch(self, sql: str) -> Table:
        result = self._snapshot.con.execute(sql)
        columns = tuple(Column(name, type=str(kind)) for name, kind, *_ in result.description)
        return Table(columns, result.fetchall())
