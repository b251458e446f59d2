"""Answering ordinary SQL from cuboids."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import duckdb

from olap.rewrite.statement import split_statement
from warehouse.snapshot import Snapshot

T = TypeVar("T")


@dataclass(frozen=True)
class Rewritten:
    sql: str
    explanation: str
    """A line for each SELECT over a cube: the table chosen and why, or why none was."""
    original: str | None = None
    """The same query as the user wrote it, if `sql` differs and DuckDB could run it."""

    def run(self, execute: Callable[[str], T]) -> T:
        """Call `execute` with the SQL. A mistake in the query is reported in terms of the user's own text."""
        try:
            return execute(self.sql)
        except (duckdb.ProgrammingError, duckdb.DataError):
            if self.original is None:
                raise
        return execute(self.original)


def rewrite(snapshot: Snapshot, text: str, dialect: str | None = None, use_cuboids: bool = True) -> Rewritten:
    """The DuckDB SQL that answers one read-only statement."""
    split_statement(snapshot.con, text)
    return Rewritten(text, "Run as written.")
