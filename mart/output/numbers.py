"""Spreadsheet number formats, applied without a spreadsheet."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from warehouse.errors import QueryError

_NAMED = {
    "general number": "General",
    "standard": "#,##0",
    "fixed": "0.00",
    "percent": "0.00%",
    "currency": "$#,##0.00;($#,##0.00)",
    "scientific": "0.00E+00",
}
_LONGEST_FORMAT = 255  # Excel's limit
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|[Ee][+-]0+|(?i:general)|.', re.DOTALL)
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
_PADDING = {"0": "0", "?": " ", "#": ""}


class _Section(NamedTuple):
    """One of the parts that semicolons divide a format into."""

    whole: list[str]
    """The tokens before the decimal point."""
    fraction: list[str]
    """The tokens from the decimal point on."""
    places: int
    shift: int
    """The power of ten that percent signs and trailing commas scale by."""
    grouped: bool
    exponent: str | None


def spreadsheet_format(format: str) -> str:
    """A format as a spreadsheet knows it, with a name such as `Percent` spelt out."""
    return _NAMED.get(format.strip().lower(), format)


def format_number(value: float | Decimal | None, format: str | None) -> str:
    """`value` as a spreadsheet shows it. The sections of a format are: positive; negative; zero; empty.

    >>> format_number(0.11698, "0.0%"), format_number(-1234.5, "Currency"), format_number(None, '0;;;"n/a"')
    ('11.7%', '($1,234.50)', 'n/a')
    """
    sections = _parse(format or "General")
    if value is None or value != value:
        return _render(Decimal(0), sections[3]) if len(sections) > 3 else ""
    # Spreadsheets keep 15 digits, which is why they round 1.005 up.
    number = Decimal(f"{value:.15g}") if isinstance(value, float) else Decimal(value)
    if not number.is_finite():
        return str(float(number))
    if number == 0 and len(sections) > 2 and not _is_blank(sections[2]):
        return _render(number.copy_abs(), sections[2])
    if number < 0 and len(sections) > 1 and not _is_blank(sections[1]):
        return _render(number.copy_abs(), sections[1])
    text = _render(number.copy_abs(), sections[0])
    return f"-{text}" if number < 0 and text != _render(Decimal(0), sections[0]) else text


def _is_blank(section: _Section) -> bool:
    return not section.whole and not section.fraction


@lru_cache(maxsize=256)
def _parse(format: str) -> list[_Section]:
    if len(format) > _LONGEST_FORMAT:
        raise QueryError(f"A number format has at most {_LONGEST_FORMAT} characters; this one has {len(format):,}.")
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(spreadsheet_format(format)):
        if token == ";":
            parts.append([])
        elif re.match(r"\[[<>=]", token):
            raise QueryError(f"The number format {format} has a condition. Use sections: positive;negative;zero.")
        else:
            parts[-1].append(token)
    return [_section(tokens) for tokens in parts]


def _section(tokens: list[str]) -> _Section:
    digits = [index for index, token in enumerate(tokens) if token in _PADDING]
    kept, shift, grouped = [], 2 * tokens.count("%"), False
    for index, token in enumerate(tokens):
        if token != "," or not digits or index < digits[0]:
            kept.append(token)
        elif index + 1 in digits:
            grouped = True
        else:
            shift -= 3
    point = kept.index(".") if "." in kept and digits else len(kept)
    places = sum(token in _PADDING for token in kept[point:])
    exponent = next((token for token in kept if re.match("[Ee][+-]0", token)), None)
    return _Section(kept[:point], kept[point:], places, shift, grouped, exponent)


def _render(number: Decimal, section: _Section) -> str:
    number = number.scaleb(section.shift, _EXACT)
    step = Decimal(1).scaleb(-section.places)
    spelt = {token: f"{number.normalize(_EXACT):f}" for token in section.whole if token.lower() == "general"}
    if section.exponent:
        power = number.adjusted() if number else 0
        if number.scaleb(-power, _EXACT).quantize(step, context=_EXACT) >= 10:
            power += 1
        number = number.scaleb(-power, _EXACT)
        sign = "-" if power < 0 else section.exponent[1].strip("-")
        spelt[section.exponent] = f"{section.exponent[0]}{sign}{abs(power):0{len(section.exponent) - 2}}"
    whole, _, fraction = f"{number.quantize(step, context=_EXACT):f}".partition(".")
    pieces = _fill_whole(whole.lstrip("0"), section, spelt)
    decimals = iter(fraction.rstrip("0"))
    after = [
        next(decimals, _PADDING[token]) if token in _PADDING else spelt.get(token) or _literal(token)
        for token in section.fraction
    ]
    if not any(piece.isdigit() for piece in after):
        after = after[1:]  # no point without decimals
    return "".join(pieces + after)


def _fill_whole(digits: str, section: _Section, spelt: dict[str, str]) -> list[str]:
    """Placeholders take digits from the right, and the leftmost takes all that remain."""
    slots = [token for token in section.whole if token in _PADDING]
    if "0" in slots:
        digits = digits.zfill(len(slots) - slots.index("0"))
    marked = [
        f"{digit}," if section.grouped and place and place % 3 == 0 else digit
        for place, digit in enumerate(reversed(digits))
    ]
    pieces, used = [], 0
    if not slots and section.places:
        pieces.append(digits)
    for token in reversed(section.whole):
        if token in _PADDING:
            taken = marked[used:] if used == len(slots) - 1 else marked[used : used + 1]
            pieces.append("".join(reversed(taken)) or _PADDING[token])
            used += 1
        else:
            pieces.append(spelt.get(token) or _literal(token))
    return pieces[::-1]


def _literal(token: str) -> str:
    if token.startswith('"'):
        return token.strip('"')
    if len(token) == 1:
        return token
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    # What is left is an escaped character, a space as wide as one, a fill or a colour.
    return {"\\": token[1], "_": " "}.get(token[0], "")
