"""Numbers from text."""

from etl.values.spelling import Spelling, folded, let, matches
from warehouse.sql import literal

CURRENCY = r"(?:r|us)?\p{Sc}|eur|usd|gbp|chf|brl"

# Patterns for the digits of a number, without its sign, that Python and DuckDB read alike.
_FRACTION = r"(\d*M(\d{1,2}|\d{4,})|(0?|\d{4,})M\d{3})(e[-+]?\d+)?|\dM\d+e[-+]?\d+|\d[\dG ']*[G ']\d{3}M\d+"
SURELY_POINT = _FRACTION.replace("M", "[.]").replace("G", ",") + r"|\d{1,3}(,\d{2,3})+,\d{3}"
SURELY_COMMA = _FRACTION.replace("M", ",").replace("G", ".") + r"|\d{1,3}(\.\d{3}){2,}"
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


def integer(text: str, spelling: Spelling) -> str:
    exact = "TRY_CAST(digits AS DECIMAL(38, 18))"
    whole = f"{exact} % 1 = 0 AND ({exact} <> 0 OR TRY_CAST(digits AS DOUBLE) = 0)"
    if spelling.decimal is None:
        whole += f" AND NOT {matches('trim(digits)', f'[-+]?{EITHER_POINT}')}"
    careful = let("digits", _plain_text(text, spelling), f"CASE WHEN {whole} THEN TRY_CAST({exact} AS BIGINT) END")
    cast = f"TRY_CAST({text} AS BIGINT)"  # Alone, it would round 12.75 and read 0x10.
    return _quickly(text, spelling, cast, f"CAST({cast} AS VARCHAR) = {text}", careful)


def number(text: str, spelling: Spelling) -> str:
    double = f"TRY_CAST({_plain_text(text, spelling)} AS DOUBLE)"
    careful = let("amount", double, "CASE WHEN isfinite(amount) THEN amount END")
    cast = f"TRY_CAST({_pointed(text, spelling)} AS DOUBLE)"
    return _quickly(text, spelling, cast, f"isfinite({cast}) AND NOT contains({text}, '_')", careful)


def decimal(text: str, spelling: Spelling) -> str:
    rounded, double = "TRY_CAST(digits AS DECIMAL(18, 4))", "TRY_CAST(digits AS DOUBLE)"
    is_noise = f"abs({double} - {rounded}) <= greatest(1e-10, abs({double}) * 1e-15)"
    careful = let("digits", _plain_text(text, spelling), f"CASE WHEN {is_noise} THEN {rounded} END")
    cast = f"TRY_CAST({_pointed(text, spelling)} AS DECIMAL(18, 4))"  # Alone, it would round a fifth decimal away.
    return _quickly(
        text,
        spelling,
        cast,
        f"{cast} = TRY_CAST({_pointed(text, spelling)} AS DOUBLE) AND NOT contains({text}, '_')",
        careful,
    )


def _pointed(text: str, spelling: Spelling) -> str:
    return f"replace({text}, ',', '.')" if spelling.decimal == "," else text


def _quickly(text: str, spelling: Spelling, cast: str, is_right: str, careful: str) -> str:
    """The bare cast where a cheap test shows it to be right, since patterns cost several times as much."""
    if spelling.decimal == ",":
        is_right = f"NOT contains({text}, '.') AND {is_right}"
    return f"CASE WHEN {is_right} THEN {cast} WHEN {text} <> '' THEN {careful} END"
