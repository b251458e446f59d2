"""Choosing a format, and writing a file whole or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from mart.output.aligned import aligned_text
from mart.output.relations import Tabular, to_table
from mart.output.stream import csv_pieces, json_pieces
from warehouse.errors import QueryError
lazy from mart.output.parquet import write_parquet
lazy from mart.output.workbook import write_workbook

TEXT_FORMATS = ("table", "csv", "json")
_BY_SUFFIX = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx", ".txt": "table"}


def text_pieces(result: Tabular, format: str, guard: bool = False) -> Iterable[str]:
    """A result in one of TEXT_FORMATS. `guard` is for CSV that a spreadsheet may open."""
    if format == "csv":
        return csv_pieces(result, guard)
    return json_pieces(result) if format == "json" else [aligned_text(to_table(result)) + "\n"]


def file_format(path: Path, format: str | None = None) -> str:
    """The format that a file's suffix stands for. `format` serves for a name that does not say, such as `.txt`."""
    suffix = path.suffix.lower()
    chosen = format if format and suffix == ".txt" else _BY_SUFFIX.get(suffix, format)
    if chosen is None:
        raise QueryError(f"Cannot tell a format from the name '{path.name}'. End it in one of {', '.join(_BY_SUFFIX)}.")
    if suffix in (".duckdb", ".toml"):
        raise QueryError(f"A result saved as '{path.name}' could replace a mart's own file. Choose another name.")
    return chosen


def save(result: Tabular, path: Path | str, format: str | None = None) -> None:
    path = Path(path)
    format = file_format(path, format)
    with replacing(path) as draft:
        if format == "parquet":
            write_parquet(result, draft)
        elif format == "xlsx":
            write_workbook(result, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(text_pieces(result, format, guard=True))


def require_folder(path: Path) -> None:
    """Refuse a file that has nowhere to go."""
    if path.is_dir():
        raise QueryError(f"'{path}' is a folder. Name a file.")
    if not path.parent.is_dir():
        raise QueryError(f"There is no folder '{path.parent}' to write '{path.name}' in. Create it first.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path`, and its permissions, only if the block succeeds."""
    require_folder(path)
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device can only be written in place
        return
    target = path.resolve()
    try:
        scratch = TemporaryDirectory(dir=target.parent, prefix=".mart-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    with scratch as folder:
        draft = Path(folder) / f"draft{path.suffix}"
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
