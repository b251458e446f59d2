"""What every reader takes and gives."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from warehouse.database import Connection
from warehouse.errors import DataError

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


class Irregular(DataError):
    """A scan in place failed on a file that can be read once it is `tidied`."""


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file may leave open. None lets the file decide."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    member: str | None = None
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter))
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n\0':
                raise DataError(f"--delimiter takes one character or 'tab', not {self.delimiter!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise DataError(f"--date-order takes dmy or mdy, not {self.date_order!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError, UnicodeError:
                raise DataError(f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


@dataclass(frozen=True)
class Source:
    """A user's file, and where its unpacked bytes are."""

    path: Path
    data: Path
    name: str
    """What messages call it: the path, and the member of an archive."""
    options: ReadOptions
    scratch: Path
    known_headers: frozenset[str]
    most_ragged: int
    """How many rows of the wrong width may be left out. One more refuses the file."""


@dataclass(frozen=True)
class Lines:
    """The lines of a delimited file that has few quotes."""

    sql: str
    """A FROM item with the column `line`."""
    split: Callable[[Connection, str], str]
    """From a query of some of those lines, a FROM item of their cells."""


@dataclass(frozen=True)
class RawTable:
    """A file's cells, untouched. `sql` is a FROM item with the columns c0, c1, ... and the rows in file order."""

    path: Path
    name: str
    columns: tuple[str, ...]
    types: tuple[str, ...]
    sql: str
    line_numbers: Callable[[Sequence[int]], list[int]]
    """The line, or the row of a sheet, of each zero-based row of `sql`."""
    sample: Sequence[Sequence[str]] = ()
    """The first rows, as text."""
    delimiter: str | None = None
    stored_numbers: frozenset[int] = frozenset()
    """Columns with fractions that the format stores as numbers, so that their decimal mark is surely a point."""
    nominal: frozenset[int] = frozenset()
    """Columns that the file declares to be text."""
    lines: Lines | None = None
    ragged: Sequence[tuple[int, str]] = ()
    """The line and the fault of each row that `sql` leaves out for its width."""
    tidied: Callable[[], RawTable] | None = None
    """For a file scanned in place: read it again line by line, which mends mixed line ends and lines of spaces,
    or raise a DataError that names the line at fault. Worth a try after a scan has failed."""

    def explain(self, error: duckdb.Error) -> DataError:
        """Why a scan of `sql` failed."""
        if self.tidied is None or not is_scan_failure(error):
            return DataError(f"{self.name} could not be read: {str(error).splitlines()[0]}")
        try:
            self.tidied()
        except DataError as fault:
            return fault
        return Irregular(f"{self.name} mixes kinds of line end, or has irregular blank lines. Save it again as CSV.")


def is_scan_failure(error: duckdb.Error) -> bool:
    """Whether DuckDB's CSV reader objected to the text, as opposed to running out of memory or disk."""
    return isinstance(error, duckdb.InvalidInputException) and "CSV" in str(error)
