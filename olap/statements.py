"""Keeping compiled SQL for the next time, and running it on the connection that suits it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

from warehouse.database import Connection
from warehouse.snapshot import Snapshot

_MOST_KEPT = 512
_LONGEST_KEPT = 20_000
_SMALL_ROWS = 125_000  # a row group, within which no filter saves reading
_SMALL_COMPARISONS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Statement:
    sql: str
    rows_read: int | None = None
    """Given only if it reads nothing but cuboids, and joins nothing."""
    reusable: bool = True
    """It is not if it holds part of the answer, or depends on the time."""

    def connection(self, snapshot: Snapshot) -> Connection:
        """DuckDB's optimizer would take a quarter of a small query's time, and gain nothing."""
        rows = self.rows_read
        # Unoptimized, each row is compared with every item of an IN list.
        is_small = rows is not None and rows <= _SMALL_ROWS and rows * self.sql.count(",") <= _SMALL_COMPARISONS
        if not is_small or snapshot.engine != "duckdb":
            return snapshot.con
        own = snapshot.cached("unoptimized", threading.local)
        if not hasattr(own, "con"):
            own.con = snapshot.cursor().execute("SET SESSION enable_optimizer = false")
        con: Connection = own.con
        return con


S = TypeVar("S", bound=Statement)


def remembered(snapshot: Snapshot, key: Hashable, compile: Callable[[], S]) -> S:
    kept: dict[Hashable, S] = snapshot.cached("statements", dict)
    if (statement := kept.get(key)) is None:
        statement = compile()
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        if statement.reusable and len(statement.sql) <= _LONGEST_KEPT:
            kept[key] = statement
    return statement
