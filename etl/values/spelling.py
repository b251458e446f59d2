"""How a column is spelt, and the pieces of SQL that every kind of value needs."""

from dataclasses import dataclass

from warehouse.sql import literal


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None
    """The decimal mark. Once it is known, thousands separators, currency signs and brackets are read too."""
    formats: tuple[str, ...] = ()
    """The strptime formats of the dates that are not ISO."""
    rewrites: tuple[tuple[str, str], ...] = ()
    """Patterns and replacements that fit a date to those formats."""
    last_year: int | None = None
    """The latest year that two digits can mean."""
    serials: bool = False
    """Whether bare numbers are spreadsheet days or Unix times."""


PLAIN = Spelling()

SPACE = r"[\s\pZ\x00\x{200b}\x{feff}]"
_LOOKALIKES = {chr(0xFF01 + offset): chr(0x21 + offset) for offset in range(94)} | {"−": "-", "–": "-", "’": "'"}


def folded(text: str) -> str:
    """Trimmed and in lower case, with single plain spaces, and ASCII for accented, full-width and typographic signs."""
    plain = (
        f"translate(strip_accents({text}), {literal(''.join(_LOOKALIKES))}, {literal(''.join(_LOOKALIKES.values()))})"
    )
    ascii_first = f"CASE WHEN strlen({text}) = length({text}) THEN {text} ELSE {plain} END"
    return f"lower(trim(regexp_replace({ascii_first}, '{SPACE}{{2,}}|[^\\PZ ]|[\\t\\r\\n\\x00]', ' ', 'g')))"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def let(name: str, value: str, body: str) -> str:
    """`body`, in which `name` stands for `value`. DuckDB would compute a value repeated inside CASE each time."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
