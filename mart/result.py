"""What the Python API returns for a query."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

lazy import pandas as pd

from warehouse.table import Row, Table
lazy from mart.output.aligned import aligned_text
lazy from mart.output.chart import save_chart
lazy from mart.output.display import harmless
lazy from mart.output.files import save
lazy from mart.output.frame import to_frame
lazy from mart.output.page import html_table

_ROWS_SHOWN = 100
_COLUMNS_SHOWN = 60
_CHARACTERS_SHOWN = 200


class Result:
    """Rows with named columns. A subclass that computes them on first use overrides `table`."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def table(self) -> Table:
        return self._table

    @property
    def columns(self) -> list[str]:
        return self.table.names

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know about these rows, such as how many undated facts a time filter left out."""
        return self.table.notes

    def rows(self) -> list[Row]:
        return list(self.table.rows)

    def to_pandas(self) -> pd.DataFrame:
        return to_frame(self.table)

    def save(self, path: Path | str) -> None:
        """Write a .csv, .json, .parquet, .xlsx or .txt file."""
        save(self.table, path)

    def chart(self, path: Path | str) -> None:
        """Draw lines, bars or a heat map, whichever suits, as a .png, .svg or .html file."""
        save_chart(self.table, path)

    def __len__(self) -> int:
        return len(self.table.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.table.rows)

    def __str__(self) -> str:
        return _text(self.table)

    def __repr__(self) -> str:
        return _text(_preview(self.table))

    def _repr_html_(self) -> str:
        return html_table(_preview(self.table))


def _text(table: Table) -> str:
    return "\n".join([aligned_text(table), *map(harmless, table.notes)])


def _preview(table: Table) -> Table:
    """As much of a table as a prompt or a notebook should show, with a note of what is left out."""

    def shortened(value: object) -> object:
        too_long = isinstance(value, str | bytes | list | dict) and len(str(value)) > _CHARACTERS_SHOWN
        return f"{str(value)[:_CHARACTERS_SHOWN]}…" if too_long else value

    sizes = (("rows", _ROWS_SHOWN, len(table.rows)), ("columns", _COLUMNS_SHOWN, len(table.columns)))
    return replace(
        table,
        columns=table.columns[:_COLUMNS_SHOWN],
        rows=[tuple(map(shortened, row[:_COLUMNS_SHOWN])) for row in table.rows[:_ROWS_SHOWN]],
        notes=(*table.notes, *(f"The first {most} of {size:,} {what}." for what, most, size in sizes if size > most)),
    )
