"""Scalars: None is the empty cell, and each type converts to the others as in Mondrian."""

import math
from datetime import date
from decimal import Decimal
from typing import Any

from olap.mdx import limits
from warehouse.errors import QueryError

Number = float | None


def as_number(value: Any) -> Number:
    if value is None or type(value) is float or type(value) is int:
        return value
    if isinstance(value, bool | Decimal):
        return float(value)
    raise QueryError(f"Expected a number, not '{value}'. Convert text with CDbl or Cast.")


def as_integer(value: Any) -> int | None:
    number = as_number(value)
    if number is not None and not math.isfinite(number):
        raise QueryError(f"Expected a whole number, not {number}.")
    return None if number is None else int(number)


def as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def as_logical(value: Any) -> bool:
    if isinstance(value, str):
        raise QueryError(f"Expected a condition, not the text '{value}'.")
    return bool(value)


def require_length(length: int) -> None:
    if length > limits.LONGEST_TEXT:
        raise QueryError(f"The query makes a text of {length:,} characters; the limit is {limits.LONGEST_TEXT:,}.")


def sort_keys(values: list[Any]) -> list[Any]:
    """Keys that sort among themselves as `sort_key`'s do, and far faster when all are plain numbers."""
    known = [value for value in values if value is not None]
    if set(map(type, known)) <= {int, float} and all(map(math.isfinite, known)):
        return [-math.inf if value is None else value for value in values]
    return list(map(sort_key, values))


def sort_key(value: Any) -> tuple[int, Any]:
    """Empty cells come before every value but minus infinity, and NaN just before infinity.

    >>> sorted([2, None, math.inf, -1.5], key=sort_key)
    [None, -1.5, 2, inf]
    """
    if value is None:
        return 1, 0
    if isinstance(value, str):
        return 5, value.casefold()
    if isinstance(value, date):
        return 6, value.isoformat()
    if math.isfinite(value):
        return 2, value
    return (3 if math.isnan(value) else 4 if value > 0 else 0), 0
