"""Dates and times from text."""

import re

from etl.values.spelling import Spelling, folded, let, matches
from etl.values.words import ENGLISH_MONTHS, MONTHS, WEEKDAYS
from warehouse.sql import literal

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO_OFFSET = r"Z|[-+](0\d|1[0-4])(:?[0-5]\d)?"

# A shape is a folded value with 9 for every digit.
_SHAPE_CLOCK = re.compile(
    r"(?P<gap>t|,? (?:at |- )?|:)(?P<clock>99?:99(?::99(?:[.,]9+)?)?|99?(?= ?[ap]\.?m))"
    r"(?P<half> ?[ap]\.?m\.?)?(?P<zone> ?(?:z|utc|gmt|(?:utc|gmt)?[-+]99(?::?99)?))?$"
)
_FILLERS = {"st", "nd", "rd", "th", "of", "de", "er"}
SERIAL_SHAPE = re.compile(r"9{5}([.,]9+)?|9{10}(\.9+)?|9{13}")
# Shapes that strptime would read too loosely or not at all, each with the rewrite that brings it into line.
_RESHAPED = (
    (r"^(\d{4})(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(\D|$)", r"\1-\2-\3 \4:\5:\6\7"),
    (r"^(\d{4})(\d\d)(\d\d)([t ]|$)", r"\1-\2-\3\4"),
    (r"^[a-z]{3} ([a-z]{3} \d\d?) (\d\d:\d\d:\d\d) (\d{4})$", r"\1 \3 \2"),
)


def in_zone(instant: str, timezone: str) -> str:
    return f"timezone({literal(timezone)}, {instant})"


def looks_dated(text: str) -> str:
    """SQL: whether the text has the parts of a date. Version numbers such as 1.2.10 do not."""
    numeric = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+\d\d?[-/. ]+\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    named = rf"(.*[^a-z])?({'|'.join(MONTHS)})[^a-z].*"
    return matches(folded(text), rf"([a-z]+,? )?({numeric})([t ,].*)?|{named}")


def timestamp(text: str, spelling: Spelling, timezone: str) -> str:
    # A cast alone would ignore an offset or a PM, and take 03-04-05 for the year 3.
    cast = f"TRY_CAST({text} AS TIMESTAMP)"
    zoned = in_zone(f"TRY_CAST({text} AS TIMESTAMPTZ)", timezone)
    otherwise = f"ELSE {_spelt(text, spelling, timezone)}" if spelling.formats or spelling.serials else ""
    return (
        f"CASE WHEN {_is_iso_date(text)} THEN {cast} WHEN {text} LIKE '____-__-_____:__:__' THEN {cast} "
        f"WHEN {matches(text, f' *{_ISO_DATE}({_ISO_TIME})? *')} THEN {cast} "
        f"WHEN {matches(text, rf'{_ISO_DATE}[ T][0-9:]{{8}}([.][0-9]+)?({_ISO_OFFSET})')} THEN {zoned} {otherwise} END"
    )


def date(text: str, spelling: Spelling, timezone: str) -> str:
    otherwise = f"CAST({timestamp(text, spelling, timezone)} AS DATE)"
    return f"CASE WHEN {_is_iso_date(text)} THEN TRY_CAST({text} AS DATE) ELSE {otherwise} END"


def _is_iso_date(text: str) -> str:
    return f"strlen({text}) = 10 AND instr({text}, '-') = 5 AND {text} >= '0'"


def _spelt(text: str, spelling: Spelling, timezone: str) -> str:
    cleaned = folded(text)
    for pattern, replacement in spelling.rewrites:
        cleaned = f"regexp_replace({cleaned}, {literal(pattern)}, {literal(replacement)})"
    readings = [_serial("spelt", timezone)] if spelling.serials else []
    # Two-digit years go first, since %Y would also take them.
    for is_short in (True, False):
        for is_zoned in (True, False):
            formats = [form for form in spelling.formats if ("%y" in form, "%z" in form) == (is_short, is_zoned)]
            if not formats:
                continue
            moment = f"try_strptime(spelt, {literal(formats)})"
            moment = in_zone(moment, timezone) if is_zoned else moment
            if is_short:
                centuries = f"CAST(floor(({spelling.last_year} - year(moment)) / 100) AS INTEGER)"
                readings.append(let("moment", moment, f"moment + to_years(100 * {centuries})"))
            else:
                readings.append(let("moment", moment, "CASE WHEN year(moment) >= 1000 THEN moment END"))
    return let("spelt", cleaned, f"CASE WHEN regexp_matches(spelt, '[0-9]') THEN coalesce({', '.join(readings)}) END")


def _serial(text: str, timezone: str) -> str:
    """Spreadsheet days (1927 to 2173), or Unix seconds or milliseconds (2001 to 2033)."""
    amount = f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE)"
    days, seconds, milliseconds = r"[1-9]\d{4}([.,]\d+)?", r"1\d{9}(\.\d+)?", r"1\d{12}"
    return (
        f"CASE WHEN {matches(text, days)} THEN TIMESTAMP '1899-12-30' + to_seconds(round({amount} * 86400)) "
        f"WHEN {matches(text, seconds)} THEN {in_zone(f'to_timestamp({amount})', timezone)} "
        f"WHEN {matches(text, milliseconds)} THEN {in_zone(f'to_timestamp({amount} / 1000)', timezone)} END"
    )


def format_of(shape: str, order: str) -> tuple[str, list[tuple[str, str]]] | None:
    """The strptime format for dates of a shape, and the rewrites that it needs; None if the shape is no date.

    >>> format_of("99/99/9999 9:99 pm", "mdy")
    ('%m/%d/%Y %I:%M %p', [])
    """
    rewrites = [rewrite for rewrite in _RESHAPED if re.match(rewrite[0], shape)]
    for pattern, replacement in rewrites:
        shape = re.sub(pattern, replacement, shape)
    clock = _SHAPE_CLOCK.search(shape)
    day = _day_format(shape[: clock.start()] if clock else shape, order, rewrites)
    if day is None:
        return None
    return day + (_clock_format(clock, rewrites) if clock else ""), rewrites


def _day_format(shape: str, order: str, rewrites: list[tuple[str, str]]) -> str | None:
    if (first := re.match(r"([a-z-]+)\.?,? ", shape)) and first[1] in WEEKDAYS and first[1] not in MONTHS:
        rewrites.append((rf"^{first[1]}\.?,? ", ""))
        shape = shape[first.end() :]
    tokens = re.findall(r"9+|[a-z]+|.", shape)
    figures = [token for token in tokens if token[0] == "9"]
    words = [token for token in tokens if token.isalpha() and token not in _FILLERS]
    if len(figures) + len(words) != 3 or len(words) > 1 or not re.fullmatch(r"[9a-z][-9a-z ./,]*", shape):
        return None
    if words and words[0] not in MONTHS:
        return None
    year_first = len(figures[0]) == 4
    if not year_first and len(figures[-1]) not in (2, 4):
        return None
    others = ["%d"] if words else ["%m", "%d"] if year_first or order == "mdy" else ["%d", "%m"]
    fields = iter(["%Y", *others] if year_first else [*others, "%Y" if len(figures[-1]) == 4 else "%y"])
    if words and words[0] not in ENGLISH_MONTHS:
        rewrites.append((f"(^|[^a-z]){words[0]}([^a-z])", rf"\1{ENGLISH_MONTHS[MONTHS[words[0]] - 1]}\2"))
    return "".join(next(fields) if token[0] == "9" else "%b" if token in words else token for token in tokens)


def _clock_format(shape: re.Match[str], rewrites: list[tuple[str, str]]) -> str:
    clock, half, zone = shape["clock"], shape["half"] or "", shape["zone"] or ""
    parts = ["%I" if half else "%H", "%M", "%S"]
    form = ":".join(parts[: clock.count(":") + 1])
    if fraction := re.search(r"([.,])(9+)", clock):
        form += fraction[1] + "%f"
        if len(fraction[2]) > 6:
            rewrites.append((r"(:\d\d[.,]\d{6})\d+", r"\1"))
    if "." in half:
        rewrites.append((r"([ap])\.?m\.?($| )", r"\1m\2"))
    if re.search("[a-z]", zone):
        rewrites += [(r"(z|utc|gmt)$", "+00"), (r"(utc|gmt)([-+])", r"\2")]
    for part, code in ((half, "%p"), (zone, "%z")):
        if part:
            form += " " * part.startswith(" ") + code
    return shape["gap"] + form
