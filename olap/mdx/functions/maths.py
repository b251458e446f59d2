"""Arithmetic. An empty cell adds as zero and empties a product; dividing by one, or by zero, gives infinity."""

import math
from collections.abc import Callable
from typing import Any

from olap.mdx.functions.table import define
from olap.mdx.values import Number, as_number, as_text, require_length
from warehouse.errors import QueryError

_EXACT = 2**63
"""Larger numbers are whole already, and stay floats so that their sums cannot overflow."""


@define("+(value, value) -> value")
def add(left: Any, right: Any) -> Any:
    if isinstance(left, str) and isinstance(right, str):
        require_length(len(left) + len(right))
        return left + right
    left, right = as_number(left), as_number(right)
    return right if left is None else left if right is None else float(left) + right


@define("-(number, number) -> number")
def subtract(left: Number, right: Number) -> Number:
    return left if right is None else float(left or 0) - right


@define("*(number, number) -> number")
def multiply(left: Number, right: Number) -> Number:
    return None if left is None or right is None else float(left) * right


@define("/(number, number) -> number")
def divide(left: Number, right: Number) -> Number:
    if left is None:
        return None
    if right is None:
        return math.inf
    return left / right if right else left * math.inf


@define("-(number) -> number")
def minus(value: Number) -> Number:
    return None if value is None else -value


@define("+(number) -> number")
def plus(value: Number) -> Number:
    return value


def _define_numeric(compute: Callable[..., float], *signatures: str) -> None:
    @define(*(f"{signature} -> number" for signature in signatures))
    def numeric(*numbers: Number) -> Number:
        if None in numbers:
            return None
        try:
            return float(compute(*numbers))
        except ValueError, ZeroDivisionError:
            return math.nan
        except OverflowError:
            return math.inf


def _round(value: float, places: int = 0) -> float:
    """Halves go up."""
    scale = math.pow(10, places)
    return math.floor(value * scale + 0.5) / scale if math.isfinite(value) else value


def _logarithm(of: Callable[[float], float]) -> Callable[[float], float]:
    return lambda value: of(value) if value else -math.inf


_define_numeric(abs, "Abs(number)")
_define_numeric(_round, "Round(number)", "Round(number, integer)")
_define_numeric(math.floor, "Int(number)")
_define_numeric(math.trunc, "Fix(number)")
_define_numeric(lambda value: (value > 0) - (value < 0), "Sgn(number)")
_define_numeric(math.sqrt, "Sqr(number)", "Sqrt(number)")
_define_numeric(math.pow, "Power(number, number)", "^(number, number)")
_define_numeric(lambda value, by: value % by, "Mod(number, number)")
_define_numeric(math.fmod, "%(number, number)")
_define_numeric(math.exp, "Exp(number)")
_define_numeric(_logarithm(math.log), "Log(number)", "Ln(number)")
_define_numeric(_logarithm(math.log10), "Log10(number)")
_define_numeric(math.sin, "Sin(number)")
_define_numeric(math.cos, "Cos(number)")
_define_numeric(math.tan, "Tan(number)")
_define_numeric(math.atan, "Atn(number)")
_define_numeric(math.asin, "Asin(number)")
_define_numeric(math.acos, "Acos(number)")
_define_numeric(math.sinh, "Sinh(number)")
_define_numeric(math.cosh, "Cosh(number)")
_define_numeric(math.tanh, "Tanh(number)")
_define_numeric(math.degrees, "Degrees(number)")
_define_numeric(math.radians, "Radians(number)")
_define_numeric(lambda: math.pi, "Pi()")


@define("CDbl(value) -> number")
def to_number(value: Any) -> Number:
    try:
        return float(value) if isinstance(value, str) else as_number(value)
    except ValueError:
        raise QueryError(f"The text '{value}' is not a number.") from None


@define("CInt(value) -> number", "CLng(value) -> number")
def to_integer(value: Any) -> Number:
    number = to_number(value)
    return round(number) if number is not None and abs(number) < _EXACT else number


@define("CBool(value) -> logical")
def to_logical(value: Any) -> bool:
    return value.strip().lower() == "true" if isinstance(value, str) else bool(value)


@define("Cast(value, NUMERIC|INTEGER|STRING|BOOLEAN) -> value")
def cast(value: Any, kind: str) -> Any:
    if kind in ("STRING", "BOOLEAN"):
        return as_text(value) if kind == "STRING" else to_logical(value)
    number = to_number(value)
    if number is None or not abs(number) < _EXACT:
        return number
    return int(number) if kind == "INTEGER" else float(number)
