"""Cells as people read them, for the aligned table and for HTML."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mart.output.numbers import format_number
from mart.output.values import is_empty, is_number, native, raw_text
from warehouse.table import Column, Table

TOTAL = "(total)"

# Control characters, line separators, and the marks that reorder text on a screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DECIMALS = 4


class Shown(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool


def harmless(text: str) -> str:
    r"""Text that cannot move a terminal's cursor.

    >>> print(harmless("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def is_level(column: Column) -> bool:
    return column.role in ("time", "level")


def subtotal_flags(table: Table) -> list[bool]:
    """For each row, whether it sums over other rows."""
    flags = [n for n, column in enumerate(table.columns) if column.role == "subtotal"]
    levels = [n for n, column in enumerate(table.columns) if is_level(column)]
    return [any(row[n] for n in flags) or any(row[n] is None for n in levels) for row in table.rows]


def shown_columns(table: Table) -> list[Shown]:
    """Every column but the subtotal flag. A subtotal row says `(total)` in the first level that it sums over."""
    shown = []
    labelled: set[int] = set()
    for index, column in enumerate(table.columns):
        values = [native(row[index]) for row in table.rows]
        if is_level(column):
            cells = [TOTAL if v is None and n not in labelled else harmless(raw_text(v)) for n, v in enumerate(values)]
            labelled.update(n for n, value in enumerate(values) if value is None)
            shown.append(Shown(harmless(column.name), cells, numeric=False))
        elif column.role != "subtotal":
            numeric = column.role == "measure" or any(map(is_number, values))
            shown.append(Shown(harmless(column.name), _cells(column, values), numeric))
    return shown


def _cells(column: Column, values: Sequence[Any]) -> list[str]:
    if column.format:
        return [
            harmless(format_number(value, column.format) if value is None or is_number(value) else raw_text(value))
            for value in values
        ]
    # Only a measure is known to be a quantity: any other whole number may be a year or an id.
    grouping = "," if column.role == "measure" else ""
    floats = [value for value in values if isinstance(value, float) and _is_ordinary(value)]
    places = max((len(f"{value:.{_DECIMALS}f}".rstrip("0").partition(".")[2]) for value in floats), default=0)

    def cell(value: Any) -> str:
        if isinstance(value, float) and not is_empty(value):
            return f"{value:{grouping}.{places}f}" if _is_ordinary(value) else f"{value:.{_DECIMALS}g}"
        return format(value, grouping) if grouping and is_number(value) and value == value else raw_text(value)

    return [harmless(cell(value)) for value in values]


def _is_ordinary(value: float) -> bool:
    """Whether a few decimals show it fairly."""
    return value == 0 or 0.001 <= abs(value) < 1e15
