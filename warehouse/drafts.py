"""A private copy of the database: made, changed at speed, and then written out for good."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from warehouse.database import Connection, connect, interruptible, is_utf8, scalar
from warehouse.errors import MartError
from warehouse.model import Settings
from warehouse.sql import literal

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

DATABASE = "mart.duckdb"
_MOST_SPARE_SHARE, _HARMLESS_BYTES, _SMALL_BYTES = 0.1, 4_000_000, 40_000_000


@dataclass(frozen=True)
class Copy:
    con: Connection
    folder: Path
    disk: ThreadPoolExecutor
    syncs: list[Future[None]] = field(default_factory=list)

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def start_syncing(self) -> None:
        """Have what is written so far go to disk in the background, which leaves less for `seal` to wait for."""
        self.syncs.append(self.disk.submit(sync, self.folder / DATABASE))

    def seal(self, compact: bool) -> Path:
        """Close the connection, and return the finished file. `compact` leaves nothing deleted in its free blocks."""
        file, before = self.folder / DATABASE, self._bytes("total_blocks")
        self.con.execute("CHECKPOINT mart")
        if compact or self._is_loose(before):
            file = self.folder / "compact.duckdb"
            self.con.execute(f"""
                ATTACH {literal(str(file))} AS compact (RECOVERY_MODE 'no_wal_writes');
                COPY FROM DATABASE mart TO compact; CHECKPOINT compact""")
        self.con.close()
        if file.with_name(file.name + ".wal").exists():
            raise MartError("The new generation could not be written out. Check the free space on the disk.")
        for started in self.syncs:
            started.result()
        sync(file)
        return file

    def _is_loose(self, bytes_before: int) -> bool:
        """DuckDB never shrinks a file, and every later change would copy what is spare in it."""
        whole, spare = self._bytes("total_blocks"), self._bytes("free_blocks")
        if bytes_before and whole < _SMALL_BYTES:  # most of its growth is a nearly empty block for each table
            spare = max(spare, whole - bytes_before)
        return spare > max(whole * _MOST_SPARE_SHARE, _HARMLESS_BYTES)

    def _bytes(self, blocks: str) -> int:
        sizes = "pragma_database_size() WHERE database_name = 'mart'"
        return int(scalar(self.con, f"SELECT {blocks} * block_size FROM {sizes}"))


@contextmanager
def working_copy(
    home: Path, settings: Settings, base: Path | None, meanwhile: Callable[[], None] = lambda: None
) -> Iterator[Copy]:
    """A copy of `base`, or an empty database, attached as `mart`. It is gone once the block ends."""
    from concurrent.futures import ThreadPoolExecutor

    folder = home / "draft"
    if "?" in str(folder) or not is_utf8(folder):
        raise MartError(
            f"DuckDB cannot write under a path that has a '?' or is not UTF-8. Rename or move {home.parent}."
        )
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(mode=0o700)
        (folder / "scratch").mkdir()
        disk = ThreadPoolExecutor(1)
        copied = disk.submit(shutil.copyfile, base, folder / DATABASE) if base else None
        # A draft is thrown away after a crash, so it needs no log, syncing or checkpoint until it is sealed.
        relaxed = {"fsync_mode": "none", "checkpoint_threshold": "1TB", "temp_directory": str(folder / "spill")}
        with interruptible(), connect(**relaxed, **settings.engine) as con:
            con.execute("SET block_allocator_memory = '5%'")  # blocks that are reused need not be mapped again
            copy = Copy(con, folder, disk)
            if copied:
                copy.start_syncing()
                meanwhile()
                copied.result()
            con.execute(f"ATTACH {literal(str(folder / DATABASE))} AS mart (RECOVERY_MODE 'no_wal_writes'); USE mart")
            yield copy
    except (OSError, duckdb.Error) as error:
        if os.strerror(errno.ENOSPC) not in str(error):
            raise
        raise MartError(
            f"The disk that holds {home.parent} is full, so nothing was published. A change needs room for a copy of "
            "the mart and its new rows. Free some space, and run it again."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
