"""Cells as people read them, for the aligned table and for HTML."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from mart.output.numbers import format_number
from mart.output.values import for_each, is_empty, is_number, native, raw_text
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
    return text if text.isprintable() else _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def is_level(column: Column) -> bool:
    return column.role in ("time", "level")


def subtotal_flags(table: Table) -> list[bool]:
    """For each row, whether it sums over other rows."""
    flags = [n for n, column in enumerate(table.columns) if column.role == "subtotal"]
    levels = [n for n, column in enumerate(table.columns) if is_level(column)]
    marks = [[row[n] for row in table.rows] for n in flags] + [[row[n] is None for row in table.rows] for n in levels]
    return list(map(any, zip(*marks, strict=True))) if marks else [False] * len(table.rows)


def shown_columns(table: Table) -> list[Shown]:
    """Every column but the subtotal flag. A subtotal row says `(total)` in the first level that it sums over."""
    shown = []
    labelled: set[int] = set()
    for index, column in enumerate(table.columns):
        values = for_each(native, [row[index] for row in table.rows])
        if is_level(column):
            cells = for_each(lambda value: harmless(raw_text(value)), values)
            for n in {n for n, value in enumerate(values) if value is None} - labelled:
                cells[n] = TOTAL
                labelled.add(n)
            shown.append(Shown(harmless(column.name), cells, numeric=False))
        elif column.role != "subtotal":
            numeric = column.role == "measure" or any(map(is_number, values))
            shown.append(Shown(harmless(column.name), _cells(column, values), numeric))
    return shown


def _cells(column: Column, values: Sequence[Any]) -> list[str]:
    # Only a measure is known to be a quantity: any other whole number may be a year or an id.
    grouping = "," if column.role == "measure" else ""
    floats = (f"{value:.{_DECIMALS}f}" for value in values if isinstance(value, float) and _is_ordinary(value))
    places = max((len(text.partition(".")[2].rstrip("0")) for text in floats), default=0)
    # Money is stored with four places. Those past the cents are shown only if some value uses them.
    fractions = (f"{value:f}".partition(".")[2] for value in values if isinstance(value, Decimal))
    exact_places = max((len(digits[:2] + digits[2:].rstrip("0")) for digits in fractions), default=0)

    def cell(value: Any) -> str:
        if column.format and (value is None or is_number(value)):
            return format_number(value, column.format)
        if isinstance(value, float) and not is_empty(value):
            return f"{value:{grouping}.{places}f}" if _is_ordinary(value) else f"{value:.{_DECIMALS}g}"
        if isinstance(value, Decimal) and value.is_finite():
            return f"{value:{grouping}.{exact_places}f}"
        return format(value, grouping) if grouping and is_number(value) and value == value else raw_text(value)

    return for_each(lambda value: harmless(cell(value)), values)


def _is_ordinary(value: float) -> bool:
    """Whether a few decimals show it fairly."""
    return value == 0 or 0.001 <= abs(value) < 1e15
