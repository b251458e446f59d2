"""xlsx workbooks, with number formats. Text is always written as text, so it is never evaluated."""

import math
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from mart.output.display import is_level, shown_columns, subtotal_flags
from mart.output.numbers import spreadsheet_format
from mart.output.relations import Tabular, to_table
from mart.output.values import is_empty, is_number, native, raw_text
from warehouse.errors import QueryError
from warehouse.table import Column, Table

_MOST_ROWS = 1_048_575  # below the heading
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_EXACT_BELOW = 10**15
_FIRST_YEAR = 1900
_ROWS_MEASURED = 200
_WIDEST = 60
_REMEDY = "Write .csv or .parquet instead."


def write_workbook(result: Tabular, path: Path) -> None:
    table = _within_limits(result)
    try:
        with Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            _fill(book, table)
    except FileCreateError as error:
        raise error.args[0] from error


def _within_limits(result: Tabular) -> Table:
    rows = len(result.rows) if isinstance(result, Table) else len(result.limit(_MOST_ROWS + 1))
    if rows > _MOST_ROWS:
        raise QueryError(f"A sheet holds {_MOST_ROWS:,} rows, and this result has more. {_REMEDY}")
    if len(result.columns) > _MOST_COLUMNS:
        raise QueryError(f"A sheet holds {_MOST_COLUMNS:,} columns, and this result has more. {_REMEDY}")
    return to_table(result)


def _fill(book: Workbook, table: Table) -> None:
    @cache
    def style(format: str, bold: bool) -> Any:
        return book.add_format({"num_format": spreadsheet_format(format), "bold": bold})

    sheet = book.add_worksheet("Result")
    sheet.freeze_panes(1, 0)
    for x, column in enumerate(table.columns):
        width, numeric = _layout(column, table, x)
        sheet.set_column(x, x, width)
        heading = book.add_format({"bold": True, "bottom": 1, "align": "right" if numeric else "left"})
        _write_text(sheet, 0, x, _cell_text(column.name, column), heading)
    for y, (row, subtotal) in enumerate(zip(table.rows, subtotal_flags(table), strict=True), 1):
        for x, (column, value) in enumerate(zip(table.columns, map(native, row), strict=True)):
            if is_empty(value):
                continue
            if isinstance(value, bool):
                sheet.write_boolean(y, x, value, style("General", subtotal))
            elif _fits_as_number(value):
                format = column.format if column.format and not is_level(column) else "General"
                sheet.write_number(y, x, float(value), style(format, subtotal))
            elif isinstance(value, date) and value.year >= _FIRST_YEAR and not getattr(value, "tzinfo", None):
                format = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
                sheet.write_datetime(y, x, value, style(format, subtotal))
            else:
                _write_text(sheet, y, x, _cell_text(value, column), style("@", subtotal))


def _write_text(sheet: Any, y: int, x: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such text for its own markup, and would copy it into the sheet unescaped.
        sheet.write_rich_string(y, x, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(y, x, text, style)


def _layout(column: Column, table: Table, index: int) -> tuple[int, bool]:
    """A column's width and whether it holds numbers, judged by both ends of the table, where totals are."""
    ends = [(row[index],) for row in (*table.rows[:_ROWS_MEASURED], *table.rows[-_ROWS_MEASURED:])]
    shown = shown_columns(Table((column,), ends))
    texts = [column.name, *(shown[0].cells if shown else [])]
    return min(max(map(len, texts)) + 3, _WIDEST), any(is_number(value) for (value,) in ends)


def _fits_as_number(value: Any) -> bool:
    """A sheet would round a long whole number, such as an id, and has no infinity."""
    return math.isfinite(value) if isinstance(value, float) else is_number(value) and abs(value) < _EXACT_BELOW


def _cell_text(value: Any, column: Column) -> str:
    text = raw_text(value)
    if len(text) > _LONGEST_TEXT:
        raise QueryError(f"A cell holds {_LONGEST_TEXT:,} characters, and '{column.name}' has {len(text):,}. {_REMEDY}")
    return text
