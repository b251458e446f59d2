"""Numbers from text."""

from etl.values.spelling import Spelling, folded, let, matches
from warehouse.sql import literal

CURRENCY = r"(?:r|us)?\p{Sc}|eur|usd|gbp|chf|brl"

# Patterns for the digits of a number, without its sign, that Python and DuckDB read alike.
SURELY_POINT = r"(\d*\.(\d{1,2}|\d{4,})|(0?|\d{4,})\.\d{3})(e[-+]?\d+)?|\d\.\d+e[-+]?\d+|\d[\d, ']*[, ']\d{3}\.\d+|\d{1,3}(,\d{2,3})+,\d{3}"
SURELY_COMMA = r"(\d*,(\d{1,2}|\d{4,})|(0?|\d{4,}),\d{3})(e[-+]?\d+)?|\d,\d+e[-+]?\d+|\d[\d. ']*[. ']\d{3},\d+|\d{1,3}(\.\d{3}){2,}"
EITHER_POINT = r"[1-9]\d{0,2}\.\d{3}"
EITHER_COMMA = r"[1-9]\d{0,2},\d{3}"

_PLAIN = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


def signed(text: str) -> str:
    """The text without its currency, and with a minus in front for each way of writing one."""
    bare = f"trim(regexp_replace({folded(text)}, {literal(f' ?(?:{CURRENCY}) ?')}, ''))"
    return rf"regexp_replace({bare}, '^\((.*)\)$|^(.*\d)-$|^- (.*)$', '-\1\2\3')"


def looks_numeric(text: str) -> str:
    """SQL: whether the text is a number under either decimal mark."""
    return matches(signed(text), f"{_spelt('.')}|{_spelt(',')}")


def _spelt(decimal: str) -> str:
    group = "," if decimal == "." else r"\."
    whole = "|".join([r"\d+", *(rf"[1-9]\d{{0,2}}({mark}\d{{3}})+" for mark in (group, " ", "'"))])
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    return rf"[-+]?(({whole}{lakhs})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?"


def _plain_text(text: str, spelling: Spelling) -> str:
    """The number as a cast understands it, or NULL."""
    if spelling.decimal is None:
        return f"CASE WHEN {matches(text, _PLAIN)} THEN {text} END"
    ungrouped = f"""regexp_replace(spelt, '[ ''{"," if spelling.decimal == "." else "."}]', '', 'g')"""
    body = f"CASE WHEN {matches('spelt', _spelt(spelling.decimal))} THEN replace({ungrouped}, ',', '.') END"
    return let("spelt", signed(text), body)


def _lacks(text: str, signs: str) -> str:
    return " AND ".join(f"NOT contains({text}, '{sign}')" for sign in signs)


def integer(text: str, spelling: Spelling) -> str:
    # A cast alone would round 12.75, and read 0x10 and 1_0.
    exact = "TRY_CAST(digits AS DECIMAL(38, 18))"
    whole = f"{exact} % 1 = 0 AND ({exact} <> 0 OR TRY_CAST(digits AS DOUBLE) = 0)"
    if spelling.decimal is None:
        whole += f" AND NOT {matches('trim(digits)', f'[-+]?{EITHER_POINT}')}"
    careful = let("digits", _plain_text(text, spelling), f"CASE WHEN {whole} THEN TRY_CAST({exact} AS BIGINT) END")
    return f"CASE WHEN {matches(text, '-?[0-9]+')} THEN TRY_CAST({text} AS BIGINT) WHEN {text} <> '' THEN {careful} END"


def number(text: str, spelling: Spelling) -> str:
    return finite(f"TRY_CAST({_plain_text(text, spelling)} AS DOUBLE)")


def finite(double: str) -> str:
    return let("value", double, "CASE WHEN isfinite(value) THEN value END")


def decimal(text: str, spelling: Spelling) -> str:
    rounded, double = "TRY_CAST(digits AS DECIMAL(18, 4))", "TRY_CAST(digits AS DOUBLE)"
    is_noise = f"abs({double} - {rounded}) <= greatest(1e-10, abs({double}) * 1e-15)"
    careful = let("digits", _plain_text(text, spelling), f"CASE WHEN {is_noise} THEN {rounded} END")
    short = r"-?\d+" if spelling.decimal == "," else r"-?\d+(\.\d{1,4})?"
    return (
        f"CASE WHEN {matches(text, short)} THEN TRY_CAST({text} AS DECIMAL(18, 4)) WHEN {text} <> '' THEN {careful} END"
    )
