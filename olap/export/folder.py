"""An export's folder. A version is never changed: the next is built beside it, and `current` then points there."""

import os
import shutil
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import duckdb

from olap.export.manifest import ExportedTable, Manifest, Part, identity_of
from olap.export.tables import Piece, sources
from warehouse.database import is_utf8, scalar
from warehouse.drafts import sync
from warehouse.errors import MartError
from warehouse.generations import protect
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_MOST_WRITERS = 4


@dataclass(frozen=True)
class Published:
    manifest: Manifest
    written: set[str]
    """The paths of the parts that the version before did not have."""


class ExportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.link = path / "current"
        self._versions = path / "versions"
        self._owner = path / ".mart-export"

    def current(self) -> Path | None:
        return self.path / self.link.readlink() if self.link.is_symlink() else None

    def is_export(self) -> bool:
        return self._owner.is_file()

    def other_owner(self, mart: Path) -> Path | None:
        """The mart that wrote it, unless that is this one, or was before it was moved or copied."""
        if not self.is_export() or self.path.is_relative_to(mart):
            return None
        owner = Path(os.fsdecode(self._owner.read_bytes()))
        return owner if owner.is_absolute() and owner.exists() and not owner.samefile(mart) else None

    def claim(self, mart: Path) -> None:
        """Make the folder this mart's, unless it holds anything else."""
        if not is_utf8(self.path):
            raise MartError(f"DuckDB cannot write under {self.path}, which is not UTF-8. Choose another folder.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.is_export() and any(entry.name != "lost+found" for entry in self.path.iterdir()):
            raise MartError(f"{self.path} is not empty, and is not an export. Name an empty or new folder.")
        if owner := self.other_owner(mart):
            raise MartError(f"{self.path} is the export of the mart in {owner}. Choose another folder.")
        self._owner.write_bytes(os.fsencode(mart))

    def publish(self, snapshot: Snapshot, private: Collection[str] | None) -> Published:
        """The caller holds the mart's lock.

        The version before stays for the queries that are reading it, unless it may tell more about people.
        """
        before = self.current()
        self._keep_only(lambda version: before is not None and version.name <= before.name)  # after a killed run
        old = Manifest.read(before) if before else None
        version = self._versions / f"{int(before.name) + 1 if before else 1:06}"
        try:
            version.mkdir(mode=0o700, parents=True)
            published = _write(snapshot, private, version, before, old.parts if old else {})
            is_same = published.manifest == old and not published.written
            if is_same and before:
                shutil.rmtree(version)
            else:
                published.manifest.save(version)
            self._seal(before if is_same and before else version, snapshot.model.settings.group)
        except BaseException as error:
            shutil.rmtree(version, ignore_errors=True)
            if isinstance(error, OSError | duckdb.IOException):
                raise MartError(f"Nothing was exported, and {self.path} is as it was. {error}") from error
            raise
        if not is_same:
            pending = self.path / ".pending"
            pending.unlink(missing_ok=True)
            pending.symlink_to(version.relative_to(self.path))
            if self.link.is_dir() and not self.link.is_symlink():  # in a copy that was made without links
                shutil.rmtree(self.link)
            pending.replace(self.link)
            sync(self.path)
            may_stay = old is not None and old.secrecy == published.manifest.secrecy
            self._keep_only(lambda kept: kept == version or (kept == before and may_stay))
        return published

    def drop_earlier(self) -> None:
        current = self.current()
        self._keep_only(lambda version: version == current)

    def _keep_only(self, is_wanted: Callable[[Path], bool]) -> None:
        for version in self._versions.glob("[0-9]*"):
            if not is_wanted(version):
                shutil.rmtree(version)

    def _seal(self, version: Path, group: str | None) -> None:
        for path in (*version.rglob("*"), version, self._versions, self._owner, self.path):
            protect(path, group, writable=path == self._owner)
            sync(path)


def _write(
    snapshot: Snapshot, private: Collection[str] | None, version: Path, before: Path | None, old: dict[str, Part]
) -> Published:
    written = set()

    def put(piece: Piece) -> Part:
        file = version / piece.path
        file.parent.mkdir(parents=True, exist_ok=True)
        kept = before / piece.path if before and piece.path in old else None
        if kept and kept.is_file() and kept.stat().st_size == old[piece.path].bytes:
            file.hardlink_to(kept)
        else:
            snapshot.con.execute(f"COPY ({piece.sql}) TO {literal(str(file))} (FORMAT parquet, USE_TMP_FILE false)")
            written.add(piece.path)
        return Part(piece.path, piece.rows, file.stat().st_size)

    # A part is too small for DuckDB to spread over its threads.
    with ThreadPoolExecutor(min(snapshot.model.settings.threads or os.cpu_count() or 1, _MOST_WRITERS)) as pool:
        try:
            started = [(source, pool.map(put, source.pieces(snapshot.con))) for source in sources(snapshot, private)]
            tables = {
                source.table: ExportedTable(source.columns, source.withheld, source.partition, list(parts))
                for source, parts in started
            }
        finally:
            pool.shutdown(cancel_futures=True)
    forgotten = scalar(snapshot.con, "SELECT count(*) FROM meta.forgotten")
    return Published(Manifest(snapshot.generation, identity_of(snapshot), forgotten, tables), written)
