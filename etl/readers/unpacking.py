"""Getting at the bytes inside gzip and zip."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from etl.readers.files import FORMATS, clutter, first_bytes, is_notes, scratch_file, suffix_of
from warehouse.errors import DataError, suggest

MOST_NESTING = 4
MOST_MEMBERS = 10_000
MOST_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 256 << 20
MOST_UNPACKED_BYTES = 16 << 30
_BROKEN_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


@dataclass
class Unpacker:
    """Unpacks one file into the scratch folder, within the limits of size and nesting."""

    path: Path
    scratch: Path
    unpacked_bytes: int = 0
    members_seen: int = 0

    def table(self, member: str | None) -> tuple[Path, str]:
        """Where the table's bytes are, and its name inside the archive ('' if there is none)."""
        try:
            if not self.path.is_file():  # A pipe can be read only once.
                with self.path.open("rb") as stream:
                    return self._table(self._copy(stream), "", member, 0)
            return self._table(self.path, "", member, 0)
        except _BROKEN_ARCHIVE as error:
            raise DataError(f"{self.path} is a damaged or unsupported archive ({error}). Fetch it again.") from None

    def _table(self, data: Path, name: str, member: str | None, depth: int) -> tuple[Path, str]:
        self._check_depth(depth)
        head = first_bytes(data, 4)
        if head.startswith(b"\x1f\x8b"):
            with gzip.open(data) as stream:
                return self._table(self._copy(stream), name, member, depth + 1)
        if head not in (b"PK\x03\x04", b"PK\x05\x06"):
            return data, name
        with zipfile.ZipFile(data) as archive:
            if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
                self._count(sum(entry.file_size for entry in archive.infolist()))
                return data, name
        members = list(self._members(data, "", depth))
        name, holder, entry = members[self._choose([found[0] for found in members], member)]
        return self._table(self._extract(holder, entry), name, None, depth + 1)

    def _members(self, data: Path, prefix: str, depth: int) -> Iterator[tuple[str, Path, zipfile.ZipInfo]]:
        self._check_depth(depth + 1)
        with zipfile.ZipFile(data) as archive:
            entries = archive.infolist()
        self.members_seen += len(entries)
        if self.members_seen > MOST_MEMBERS:
            raise DataError(f"{self.path} holds more than {MOST_MEMBERS:,} files. Unpack it and load the folder.")
        for entry in entries:
            if entry.is_dir() or any(clutter(part) for part in PurePath(entry.filename).parts):
                continue
            if suffix_of(entry.filename) == ".zip":
                yield from self._members(self._extract(data, entry), f"{prefix}{entry.filename}/", depth + 1)
            else:
                yield prefix + entry.filename, data, entry

    def _choose(self, names: list[str], member: str | None) -> int:
        tables = [name for name in names if suffix_of(name) in FORMATS and not is_notes(name)] or names
        if not tables:
            raise DataError(f"{self.path} is an empty archive.")
        if member is not None:
            exact = [name for name in names if name == member]
            matches = exact or [name for name in names if f"/{name}".lower().endswith(f"/{member}".lower())]
            if not matches:
                raise DataError(f"{self.path} does not hold --member {member}. {suggest(member, tables)}")
            tables = matches
        if len(tables) > 1:
            raise DataError(f"{self.path} holds {len(tables)} tables. Name one with --member. {suggest('', tables)}")
        return names.index(tables[0])

    def _extract(self, holder: Path, entry: zipfile.ZipInfo) -> Path:
        if entry.flag_bits & 1:
            raise DataError(f"{self.path} is protected by a password. Unpack it first.")
        self._check_size(self.unpacked_bytes + entry.file_size)
        with zipfile.ZipFile(holder) as archive, archive.open(entry) as stream:
            return self._copy(stream)

    def _copy(self, stream: IO[bytes] | gzip.GzipFile) -> Path:
        target = scratch_file(self.scratch)
        with target.open("wb") as out:
            while block := stream.read(1 << 20):
                self._count(len(block))
                out.write(block)
        return target

    def _count(self, size: int) -> None:
        self.unpacked_bytes += size
        self._check_size(self.unpacked_bytes)

    def _check_size(self, size: int) -> None:
        limit = MOST_UNPACKED_BYTES
        if self.path.is_file():
            limit = min(limit, max(ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * self.path.stat().st_size))
        if size > limit:
            raise DataError(
                f"{self.path} unpacks to more than {limit >> 20:,} MB, the limit for a file of its size. "
                "If you trust it, unpack it or save it as CSV, and load that."
            )

    def _check_depth(self, depth: int) -> None:
        if depth > MOST_NESTING:
            raise DataError(f"{self.path} nests archives more than {MOST_NESTING} deep. Unpack it first.")
