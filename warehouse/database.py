"""Opening DuckDB the same way everywhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
lazy from concurrent.futures import Future, ThreadPoolExecutor, wait

import duckdb

from warehouse.sql import ident

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Files in DuckDB 2's default format cannot be opened by 1.x clients.
    "storage_compatibility_version": "v1.4.0",
}


def connect(path: Path | str = ":memory:", **settings: Any) -> Connection:
    """A connection that fetches no extension and does not depend on the machine's time zone."""
    con = duckdb.connect(str(path), config=_SETTINGS | settings)
    con.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return con


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB turns a Ctrl-C during a query into a RuntimeError, which would pass for a failure."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


@contextmanager
def joining_as_written(con: Connection) -> Iterator[None]:
    """Within the block, the right side of each join is held in memory, and the left streams past it."""
    con.execute("SET disabled_optimizers = 'build_side_probe_side'")
    try:
        yield
    finally:
        con.execute("RESET disabled_optimizers")


def sibling(con: Connection) -> Connection:
    """A connection to the same database, for another thread."""
    cursor = con.cursor()
    cursor.execute(f"USE {ident(scalar(con, 'SELECT current_database()'))}; SET enable_progress_bar = false")
    return cursor


@contextmanager
def in_background[T](con: Connection, job: Callable[[Connection], T]) -> Iterator[Future[T]]:
    """Run a job on a thread of its own, and stop it if the block ends first."""
    with sibling(con) as cursor, ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(job, cursor)
        try:
            yield outcome
        finally:
            while not outcome.done():
                cursor.interrupt()
                wait([outcome], timeout=0.05)


def is_utf8(path: Path) -> bool:
    """DuckDB takes no other path. Python gives undecodable bytes as surrogates."""
    return not any("\ud800" <= char <= "\udfff" for char in str(path.absolute()))


def fetch(con: Connection, sql: str) -> list[tuple[Any, ...]]:
    return con.execute(sql).fetchall()


def scalar(con: Connection, sql: str) -> Any:
    """The first value of the first row, or None when there is no row."""
    rows = fetch(con, sql)
    return rows[0][0] if rows else None
