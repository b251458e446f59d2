"""Finding files, telling their formats, and naming them to DuckDB."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from warehouse.errors import DataError
from warehouse.sql import literal

FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".tab": "delimited",
    ".txt": "delimited",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".xls": "workbook",
    ".ods": "workbook",
    ".arff": "arff",
}
_A_MARTS_OWN = (".mart", "mart.toml", "mart.duckdb")


def list_files(paths: Iterable[Path | str]) -> tuple[list[Path], list[tuple[Path, str]]]:
    """The files named and those under the folders named, once each; and what the folders also held, with reasons."""
    found: dict[Path, Path] = {}
    skipped: list[tuple[Path, str]] = []
    visited: set[Path] = set()

    def add(path: Path) -> None:
        if not path.is_dir():
            found.setdefault(path.resolve(), path)
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            with os_errors(path):
                children = sorted(path.iterdir())
            for child in (child for child in children if child.name not in _A_MARTS_OWN):
                if reason := _reason_to_skip(child):
                    skipped.append((child, reason))
                else:
                    add(child)

    for path in map(Path, paths):
        if not path.exists():
            raise DataError(f"{path} does not exist. Check the name and the current folder.")
        add(path)
    return list(found.values()), skipped


@contextmanager
def os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{path} could not be read: {error.strerror or error}.") from None


def _reason_to_skip(path: Path) -> str | None:
    if reason := clutter(path.name):
        return reason
    if path.is_dir():
        return None
    if not path.is_file():
        return "not a regular file"
    if suffix_of(path.name) not in (*FORMATS, ".zip"):
        return "not a known kind of data file"
    return "notes, not a table" if suffix_of(path.name) == ".txt" and is_notes(path.name) else None


def clutter(name: str) -> str | None:
    if name.startswith("~$"):
        return "an Office lock file"
    return "hidden" if name.startswith(".") or name == "__MACOSX" else None


def is_notes(name: str) -> bool:
    return bool(re.search(r"(^|[-_. /])(readme|licen[cs]e|notes?|names)\.txt$", name, re.IGNORECASE))


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def scratch_file(scratch: Path, suffix: str = "") -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(suffix, dir=scratch)
    os.close(handle)
    return Path(name)


def path_literal(path: Path, scratch: Path) -> str:
    """A path as SQL that means this one file, although DuckDB takes every path for a pattern."""
    text = str(path.absolute())
    if re.search(r"[*?\[\\\ud800-\udfff]", text) and path.parent != scratch:
        link = scratch_file(scratch)
        link.unlink()
        link.symlink_to(text)
        text = str(link.absolute())
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", text))


def csv_scan(path: Path, scratch: Path, names: Iterable[str], settings: str, quote: str = '"') -> str:
    """DuckDB's CSV reader with nothing left to its sniffer, and every column as text."""
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({path_literal(path, scratch)}, auto_detect = false, header = false, columns = {{{columns}}}, "
        f"quote = '{quote}', escape = '{quote}', compression = 'none', hive_partitioning = false, {settings})"
    )


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


def format_of(data: Path, name: str) -> str:
    """Binary formats are known by their content, since exports are often misnamed; text formats by extension."""
    head = first_bytes(data, 8)
    if head.startswith(b"PAR1") and not (head.isascii() and head.decode().isprintable()):
        return "parquet"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    by_name = FORMATS.get(suffix_of(name), "json" if head.startswith((b'{"', b"[{")) else "delimited")
    return "delimited" if by_name == "workbook" else by_name
