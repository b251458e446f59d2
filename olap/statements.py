"""Keeping compiled SQL for the next time, and running it on the connection that suits it."""

import re
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import duckdb

from olap.states import reads_clock
from warehouse.database import Connection
from warehouse.snapshot import Snapshot

_MOST_KEPT = 512
_LONGEST_KEPT = 20_000
_SMALL_ROWS = 125_000  # a row group, within which no filter saves reading
_SMALL_COMPARISONS = 2_000_000
_WINDOW = re.compile(r"\bover\b", re.IGNORECASE)  # unoptimized, each row's frame is added up afresh


@dataclass(frozen=True, kw_only=True)
class Statement:
    sql: str
    rows_read: int | None = None
    """Given only if it reads nothing but cuboids, and joins nothing."""
    reusable: bool = True
    """It is not if it holds part of the answer, or depends on the time."""

    def connection(self, snapshot: Snapshot) -> Connection | _SmallQueries:
        rows = self.rows_read
        # Unoptimized, each row is compared with every item of an IN list.
        is_small = rows is not None and rows <= _SMALL_ROWS and rows * self.sql.count(",") <= _SMALL_COMPARISONS
        if not is_small or snapshot.engine != "duckdb" or _WINDOW.search(self.sql):
            return snapshot.con
        own = snapshot.cached("small queries", threading.local)
        if not hasattr(own, "queries"):
            own.queries = _SmallQueries(snapshot.cursor())
        queries: _SmallQueries = own.queries
        return queries if self.reusable else queries.con


class _SmallQueries:
    """DuckDB takes longer to plan these than to run them. Its optimizer gains them nothing, so they go without,
    and one that is asked again is prepared."""

    def __init__(self, con: Connection) -> None:
        self.con = con.execute("SET SESSION enable_optimizer = false")
        self._seen: dict[str, duckdb.Statement | None] = {}

    def execute(self, sql: str) -> Connection:
        if sql not in self._seen:
            if len(self._seen) >= _MOST_KEPT:
                self._seen.clear()
            result = self.con.execute(sql)
            if not reads_clock(sql):
                self._seen[sql] = None
            return result
        if (prepared := self._seen[sql]) is None:
            name = f"query_{list(self._seen).index(sql)}"  # which replaces any from before the last clearing
            self.con.execute(f"PREPARE {name} AS {self.con.extract_statements(sql)[0].query}")
            [prepared] = self.con.extract_statements(f"EXECUTE {name}")
            self._seen[sql] = prepared
        return self.con.execute(prepared)


def remembered[S: Statement](snapshot: Snapshot, key: Hashable, compile: Callable[[], S]) -> S:
    kept: dict[Hashable, S] = snapshot.cached("statements", dict)
    if (statement := kept.get(key)) is None:
        statement = compile()
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        if statement.reusable and len(statement.sql) <= _LONGEST_KEPT:
            kept[key] = statement
    return statement
