"""The tabular value that every layer returns and every output format writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Column:
    name: str
    format: str | None = None
    """A spreadsheet number format such as `0.0%` or `#,##0`. CSV, JSON and Parquet ignore it."""
    role: Literal["time", "level", "measure", "subtotal"] | None = None
    """In a cube's answer. A `time` or `level` cell is None only on a subtotal row that sums over it."""
    type: str | None = None
    """The DuckDB type, where the values came straight from a query."""
    member: str | None = None
    """In a pivoted answer, the member that this column stands for."""


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: Sequence[Row]
    notes: tuple[str, ...] = ()
    """What the reader should know about these rows. The command line prints them to standard error."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        rows: Sequence[Row],
        formats: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
    ) -> Table:
        return cls(tuple(Column(name, (formats or {}).get(name)) for name in names), rows, tuple(notes))
