"""Text. Positions count from 1, and most functions of an empty cell are empty."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

lazy import re2  # takes linear time, whatever the pattern

from olap.mdx.context import Context
from olap.mdx.functions.table import define, nothing
from olap.mdx.values import as_number, as_text, require_length
from warehouse.errors import QueryError

Text = str | None


def _count(count: int | None, least: int = 0) -> int:
    if count is None or count < least:
        raise QueryError(f"A position or length in text must be at least {least}, not {count}.")
    return count


def _define_simple(name: str, result: str, compute: Callable[[str], Any]) -> None:
    @define(f"{name}(text) -> {result}")
    def simple(text: Text) -> Any:
        return None if text is None else compute(text)


_define_simple("UCase", "text", str.upper)
_define_simple("LCase", "text", str.lower)
_define_simple("Trim", "text", str.strip)
_define_simple("LTrim", "text", str.lstrip)
_define_simple("RTrim", "text", str.rstrip)
_define_simple("StrReverse", "text", lambda text: text[::-1])
_define_simple("CStr", "text", str)
_define_simple("Asc", "integer", lambda text: ord(text[0]) if text else None)


@define("Len(text) -> integer")
def length(text: Text) -> int:
    return len(text or "")


@define("||(text, text) -> text")
def concatenate(left: Text, right: Text) -> str:
    require_length(len(left or "") + len(right or ""))
    return (left or "") + (right or "")


@define("Left(text, integer) -> text")
def left(text: Text, count: int | None) -> Text:
    return text and text[: _count(count)]


@define("Right(text, integer) -> text")
def right(text: Text, count: int | None) -> Text:
    return text and text[max(len(text) - _count(count), 0) :]


@define("Mid(text, integer, [integer]) -> text")
def middle(text: Text, start: int | None, count: int | None) -> Text:
    return text and text[_count(start, 1) - 1 :][: None if count is None else _count(count)]


@define("InStr(text, text) -> integer")
def find(text: Text, sought: Text) -> int:
    return find_from(1, text, sought)


@define("InStr(integer, text, text) -> integer")
def find_from(start: int | None, text: Text, sought: Text) -> int:
    return (text or "").find(sought or "", _count(start, 1) - 1) + 1


@define("InStrRev(text, text) -> integer")
def find_last(text: Text, sought: Text) -> int:
    return (text or "").rfind(sought or "") + 1


@define("Replace(text, text, text) -> text")
def replace(text: Text, old: Text, new: Text) -> Text:
    if not text or not old:
        return text
    require_length(len(text) + text.count(old) * len(new or ""))
    return text.replace(old, new or "")


@define("Chr(integer) -> text")
def character(code: int | None) -> str:
    return chr(_count(code) % 0x100)


@define("Str(number) -> text")
def number_as_text(number: float | None) -> Text:
    return None if number is None else f"{' ' if number >= 0 else ''}{as_text(number)}"


@define("Val(text) -> number")
def leading_number(text: Text) -> float:
    found = re.match(r"[-+]?(\d+\.?\d*|\.\d+)", "".join((text or "").split()))
    return float(found[0]) if found else 0.0


@define("Format(value, text) -> text", reads=nothing)
def format_value(ctx: Context, value: Any, format: Text) -> str:
    return value if isinstance(value, str) else ctx.run.format_number(as_number(value), format)


@define("MATCHES(text, text) -> logical")
def matches(text: Text, pattern: Text) -> bool:
    return text is not None and pattern is not None and _compiled(pattern).fullmatch(text) is not None


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error, UnicodeError:
        raise QueryError(f"'{pattern}' is not a regular expression that MATCHES supports. Use RE2's syntax.") from None
