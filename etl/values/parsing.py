"""From a raw column to a value of the kind that the model asks for."""

import re

from etl.values import moments, numbers
from etl.values.spelling import PLAIN, SPACE, Spelling, folded, let, matches
from etl.values.words import ENGLISH_MONTHS, ENGLISH_WEEKDAYS, MONTHS, TRUTHS, WEEKDAYS, look_up
from warehouse.sql import literals

KINDS = ("text", "integer", "number", "decimal", "boolean", "date", "timestamp", "month", "weekday")
_MISSING = r"|n/?a|n\.a\.|#n/a|<na>|nan|nat|null|\(null\)|none|nil|unknown|\\n|\?|--?|—|\."


def native_kind(raw_type: str) -> str:
    """The kind that holds a DuckDB type's values."""
    if raw_type.endswith(("INT", "INTEGER")):
        return "integer"
    if raw_type in ("FLOAT", "DOUBLE") or (raw_type.startswith("DECIMAL") and raw_type.endswith(")")):
        return "number"
    if raw_type.startswith("TIMESTAMP") and not raw_type.endswith("]"):
        return "timestamp"
    return "date" if raw_type == "DATE" else "text"


def as_text(column_sql: str, raw_type: str) -> str:
    """Any column as text. Whole numbers lose the `.0` that a gap in a column of ids gives them."""
    if raw_type == "VARCHAR":
        return column_sql
    if raw_type == "BLOB":
        return f"TRY(decode({column_sql}))"
    text = f"CAST({column_sql} AS VARCHAR)"
    if native_kind(raw_type) != "number":
        return text
    whole = f"CAST(TRY_CAST({column_sql} AS HUGEINT) AS VARCHAR)"
    is_whole = f"{column_sql} % 1 = 0 AND abs({column_sql}) < 1e38"
    return f"CASE WHEN {is_whole} THEN {whole} WHEN NOT isnan({column_sql}) THEN {text} END"


def is_marker(cell: str) -> bool:
    """Whether a cell stands for a missing number."""
    return bool(re.fullmatch(_MISSING, cell.strip().lower()))


def is_blank(column_sql: str, raw_type: str, kind: str) -> str:
    """SQL: whether the cell holds nothing. Only a cell that is not text can say so with NA or the like."""
    text = as_text(column_sql, raw_type)
    nothing = f"({_MISSING})" if kind != "text" else ""
    # Most cells start with a digit or a letter, which settles it.
    starts_filled = f"{text} >= '!' AND {text} < '~'" if kind == "text" else f"{text} >= '0' AND {text} < ':'"
    is_nothing = matches(text, f"(?i){SPACE}*{nothing}{SPACE}*")
    return f"CASE WHEN {starts_filled} THEN false WHEN {text} <> '' THEN {is_nothing} ELSE true END"


def parse(column_sql: str, raw_type: str, kind: str, spelling: Spelling, timezone: str) -> str:
    """SQL for the typed value, which is NULL where the cell is blank or unreadable."""
    native = native_kind(raw_type)
    text = as_text(column_sql, raw_type)
    if native in ("integer", "number") and kind in ("integer", "number", "decimal"):
        spelling = PLAIN
    match kind:
        case "text":
            return _text(text)
        case "integer":
            return f"TRY_CAST({column_sql} AS BIGINT)" if native == "integer" else numbers.integer(text, spelling)
        case "number" if raw_type == "DOUBLE" or native == "integer":
            return f"CASE WHEN isfinite({column_sql}) THEN CAST({column_sql} AS DOUBLE) END"
        case "number":
            return numbers.number(text, spelling)
        case "decimal":
            return numbers.decimal(text, spelling)
        case "boolean":
            return f"coalesce(TRY_CAST({text} AS BOOLEAN), {look_up(_word(text), TRUTHS)})"
        case "timestamp":
            return _timestamp(column_sql, raw_type, spelling, timezone)
        case "date" if native not in ("date", "timestamp"):
            return moments.date(text, spelling, timezone)
        case "date":
            return f"CAST({_timestamp(column_sql, raw_type, spelling, timezone)} AS DATE)"
        case "month":
            return _position(text, ENGLISH_MONTHS, MONTHS)
        case "weekday":
            return _position(text, ENGLISH_WEEKDAYS, WEEKDAYS)
    raise ValueError(f"unknown kind of value: {kind}")


def _text(text: str) -> str:
    """Trimmed, with accents composed and no-break spaces made plain, so that what looks the same is the same."""
    endings = " AND ".join(f"NOT suffix({text}, chr({ord(space)}))" for space in " \t\r\n\0")
    is_clean = f"{text} >= '!' AND strlen({text}) = length({text}) AND {endings}"
    trimmed = f"regexp_replace({text}, '^{SPACE}+|{SPACE}+$', '', 'g')"
    cleaned = f"nfc_normalize(replace({trimmed}, chr(160), ' '))"
    return f"CASE WHEN {is_clean} THEN {text} WHEN NOT {is_blank(text, 'VARCHAR', 'text')} THEN {cleaned} END"


def _word(text: str) -> str:
    return f"rtrim({folded(text)}, '.')"


def _timestamp(column_sql: str, raw_type: str, spelling: Spelling, timezone: str) -> str:
    if native_kind(raw_type) not in ("date", "timestamp"):
        return moments.timestamp(as_text(column_sql, raw_type), spelling, timezone)
    is_zoned = "TIME ZONE" in raw_type or "TZ" in raw_type
    moment = moments.in_zone(f"CAST({column_sql} AS TIMESTAMPTZ)", timezone) if is_zoned else column_sql
    return f"CASE WHEN isfinite({column_sql}) THEN TRY_CAST({moment} AS TIMESTAMP) END"


def _position(text: str, usual: list[str], names: dict[str, int]) -> str:
    figures = {form.format(n): n for n in range(1, len(usual) + 1) for form in ("{}", "{:02}", "{}.0")}
    rare = let("word", _word(text), look_up("word", figures | names))
    return f"coalesce(list_position([{literals(usual)}], {text}), {rare})"
