"""Raw values as text: what CSV and JSON carry. `stream.py` says the same in SQL."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any

# Written so that Python and DuckDB read these patterns alike.
FORMULA = r"[\t\r\n]|[ ]*[=+@-]"
"""How text begins that a spreadsheet would evaluate."""
HARMLESS = r" *[+-](?:[0-9 .,()%<–-]| to |[0-9][eE][+-]?[0-9])*"
"""Signed numbers, phone numbers and ranges, none of which can name a function or a cell."""
NEEDS_QUOTES = r'[",\r\n]'

_formula, _harmless, _needs_quotes = re.compile(FORMULA), re.compile(HARMLESS), re.compile(NEEDS_QUOTES)
# As DuckDB escapes them; the json module differs in the case of its hex digits.
_JSON_ESCAPES = {code: f"\\u{code:04X}" for code in range(32)} | {
    ord(character): f"\\{letter}" for character, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)
}


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def native(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds; anything else as it is."""
    return value.tolist() if hasattr(value, "dtype") else value


def for_each[T](spell: Callable[[Any], T], values: Sequence[Any]) -> list[T]:
    """`spell` of each value of a column, worked out once for those that repeat, as a level's members do."""
    if set(map(type, values)) - {NoneType} not in ({str}, {int}, {date}, {bool}):
        return list(map(spell, values))  # 1, 1.0 and true are equal, and are spelt differently
    spelt = {value: spell(value) for value in set(values)}
    return list(map(spelt.__getitem__, values))


def raw_text(value: Any) -> str:
    """
    >>> [raw_text(value) for value in (0.117, True, None, float("nan"), Decimal("1E+3"), [1, None])]
    ['0.117', 'true', '', '', '1000', '[1, null]']
    """
    if type(value) is float:  # rarely repeated, so the first to be tried
        return "" if math.isnan(value) else repr(value)
    match value := native(value):
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case Decimal():
            return f"{value:f}"
        case datetime() | time() if value.microsecond and not value.tzinfo:
            return str(value).rstrip("0")
        case bytes():
            return value.hex()
        case list() | tuple() | dict():
            return json_text(value)
    return "" if is_empty(value) else str(value)


def json_text(value: Any) -> str:
    """A value as JSON. Decimals keep every digit, which `json.dumps` cannot do."""
    kind = type(value)  # the usual cells first: a server spends much of its time here
    if kind is str:
        return _json_string(value)
    if kind is int or (kind is float and math.isfinite(value)):
        return str(value)
    match value := native(value):
        case None:
            return "null"
        case float() if not math.isfinite(value):
            return "null"
        case int() | float() | Decimal():
            return raw_text(value)
        case list() | tuple():
            return f"[{', '.join(map(json_text, value))}]"
        case dict():
            pairs = (f"{_json_string(raw_text(key))}: {json_text(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    return _json_string(raw_text(value))


def _json_string(text: str) -> str:
    return f'"{text.translate(_JSON_ESCAPES)}"'


def csv_field(value: Any, guard: bool) -> str:
    """With `guard`, text that a spreadsheet would evaluate gets a leading apostrophe.

    >>> [csv_field(value, guard=True) for value in ("=1+1", "+351 210 000 000", -5, "a,b")]
    ["'=1+1", '+351 210 000 000', '-5', '"a,b"']
    """
    text = raw_text(value)
    if guard and isinstance(value, str) and _formula.match(text) and not _harmless.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _needs_quotes.search(text) else text


def distinct_names(names: Sequence[str], ignore_case: bool = False) -> list[str]:
    """Column names for a format that cannot repeat one.

    >>> distinct_names(["n", "n", "n_1"])
    ['n', 'n_2', 'n_1']
    """
    fold = str.lower if ignore_case else str
    taken = set(map(fold, names))
    last_suffix: dict[str, int] = {}
    result = []
    for name in names:
        key, renamed = fold(name), name
        if key in last_suffix:
            while fold(renamed) in taken:
                last_suffix[key] += 1
                renamed = f"{name}_{last_suffix[key]}"
            taken.add(fold(renamed))
        last_suffix.setdefault(key, 0)
        result.append(renamed)
    return result
