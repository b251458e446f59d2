"""How each column is read, and what makes a value bad."""

from dataclasses import dataclass
from typing import Any

from etl.matching import DAY, MONTH, Match
from etl.values import PLAIN, Spelling, is_blank, parse
from etl.values.parsing import as_text
from warehouse import calendar
from warehouse.model import Column
from warehouse.sql import ident, literal, literals

_EXPECTED = {
    "integer": "a whole number",
    "number": "a number",
    "decimal": "an amount with at most 4 decimals",
    "boolean": "yes or no",
    "date": "a date",
    "timestamp": "a date or a time",
    "month": "a month",
    "weekday": "a weekday",
}
# How exports write a missing label. "na" and "none" are left alone, as they can be real ones.
_NO_CATEGORY = ("null", "n/a", "#n/a", "nan", "\\n", "?")
_LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


def kind_of(column: Column) -> str:
    return "text" if column.type in ("category", "flag") else column.type


def read_as(column: Column, raw: str, raw_type: str, spelling: Spelling = PLAIN, timezone: str = "UTC") -> str:
    """SQL for a cell as a value of the column's type."""
    value = parse(raw, raw_type, kind_of(column), spelling, timezone)
    if column.type == "flag":
        truth = parse(raw, raw_type, "boolean", spelling, timezone)
        return f"CASE {truth} WHEN true THEN 'yes' WHEN false THEN 'no' ELSE lower({value}) END"
    return f"lower({value})" if column.type == "category" else value


@dataclass(frozen=True)
class Rule:
    broken: str
    """SQL over the raw and the parsed columns."""
    reason: str
    by_spelling: bool = False


@dataclass(frozen=True)
class Reading:
    """One column of one file."""

    match: Match
    column: Column
    spelling: Spelling
    timezone: str

    @property
    def place(self) -> int:
        return self.match.places[self.column.name]

    @property
    def name(self) -> str:
        return ident(f"parsed {self.column.name}")

    @property
    def text(self) -> str:
        return as_text(f"c{self.place}", self.match.table.types[self.place])

    def parsed(self) -> str:
        raw, raw_type = self._raw()
        value = read_as(self.column, raw, raw_type, self.spelling, self.timezone)
        is_flag = self.column.type == "flag"
        return f"CASE WHEN {self.text} IN ('yes', 'no') THEN {self.text} ELSE {value} END" if is_flag else value

    def value(self) -> str:
        markers = [marker for marker in self.column.missing if not self._is_text(marker)]
        markers += _NO_CATEGORY if self.column.type in ("category", "flag") else ()
        # DuckDB would turn an IN of this length into a join.
        is_given = " AND ".join(f"{self.name} <> {literal(marker)}" for marker in markers)
        return f"CASE WHEN {is_given} THEN {self.name} END" if markers else self.name

    def rules(self) -> list[Rule]:
        column, value, kind = self.column, self.value(), kind_of(self.column)
        blank = is_blank(*self._raw(), kind)
        rules = []
        if kind != "text":
            rules.append(Rule(f"{self.name} IS NULL AND NOT {blank}", f"is not {_EXPECTED[kind]}", True))
        if column.required:
            absent = f"{value} IS NULL AND ({self.name} IS NOT NULL OR {blank})"
            rules.append(Rule(absent, "is required"))
        if column.min is not None:
            rules.append(Rule(f"{value} < {literal(column.min)}", f"is below the minimum, {column.min}"))
        if column.max is not None:
            rules.append(Rule(f"{value} > {literal(column.max)}", f"is above the maximum, {column.max}"))
        if column.allowed:
            allowed = [str(each).lower() if column.type == "category" else each for each in column.allowed]
            rules.append(Rule(f"{value} NOT IN ({literals(allowed)})", f"is not one of {', '.join(map(str, allowed))}"))
        fact = self.match.source.fact
        if fact and column.name in fact.dates.values():
            first, last = calendar.FIRST_YEAR, calendar.LAST_YEAR
            outside = f"{value} < DATE '{first}-01-01' OR {value} >= DATE '{last + 1}-01-01'"
            rules.append(Rule(outside, f"is outside the years {first} to {last}"))
        if column.name == DAY:
            longest = f"{_LONGEST_MONTHS}[{ident(f'parsed {MONTH}')}]"
            rules.append(Rule(f"{value} <= 31 AND {value} > {longest}", "is not a day of that month"))
        return rules

    def _is_text(self, marker: Any) -> bool:
        return isinstance(marker, str) or kind_of(self.column) == "text"

    def _raw(self) -> tuple[str, str]:
        """The cell and its type, after the model's value mappings."""
        mapped = {**dict.fromkeys(filter(self._is_text, self.column.missing), ""), **self.column.values}
        if not mapped:
            return f"c{self.place}", self.match.table.types[self.place]
        cases = " ".join(
            f"WHEN {literal(str(old).strip().lower())} THEN {literal(str(new))}" for old, new in mapped.items()
        )
        return f"(CASE lower(trim({self.text})) {cases} ELSE {self.text} END)", "VARCHAR"


def parsed_sql(readings: list[Reading], raw: str) -> str:
    return f"(SELECT *, {', '.join(f'{reading.parsed()} AS {reading.name}' for reading in readings)} FROM {raw})"


def blank_row_sql(readings: list[Reading]) -> str:
    types = readings[0].match.table.types
    cells = " AND ".join(is_blank(f"c{place}", raw_type, "text") for place, raw_type in enumerate(types))
    return f"{readings[0].name} IS NULL AND {cells}"
