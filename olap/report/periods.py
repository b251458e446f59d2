"""The periods of a time level in order, those without facts included."""

import re
from bisect import bisect_left
from datetime import date
from typing import Any

from olap.engine import run
from olap.members import members, path_of
from olap.query import Between, Filter, In, Keys, Query
from olap.report.layout import Layout
from warehouse import calendar
from warehouse.database import fetch
from warehouse.model import UNKNOWN, Level, Measure

_YEAR = re.compile(r"\d{4}")


def is_built_in(level: Level) -> bool:
    return level.field.home == "date"


def calendar_of(level: Level) -> str | None:
    """What the levels that describe one date have in common."""
    return level.field.date_key or (level.field.reference.role if level.field.reference else None)


def determines(period: Level, level: Level) -> bool:
    """Whether all the facts of one period have the same member of `level`."""
    if level.name in period.lineage:
        return True
    grain = "month" if period.field.source == "fiscal_month" else period.field.source
    same_date = is_built_in(period) and period.field.date_key == level.field.date_key
    return same_date and grain in calendar.GRAINS and calendar.determines(grain, level.field.source)


class Timeline:
    """Periods are numbered in order. Nothing is known of those before a measure's first facts or after its last."""

    def __init__(self, layout: Layout, level: Level, measure: Measure) -> None:
        self.level = level
        query = Query(layout.cube.name, (measure.name,), (level.path,), use_cuboids=layout.request.use_cuboids)
        with_facts = [keys for keys in run(layout.snapshot, query)[level.path] if _is_known(keys)]
        if is_built_in(level):
            self.periods = _calendar_periods(layout, level, with_facts) if with_facts else []
            self._years: list[Any] = [_year_in(key) for (key,) in self.periods]
        else:
            known = [member for member in members(layout.snapshot, layout.cube, level) if _is_known(member.keys)]
            self.periods = [path_of(level, member) for member in known]
            numbers = {year: n for n, year in enumerate(dict.fromkeys(member.keys[0] for member in known))}
            # Numbered years keep their gaps, so that a year missing from the calendar is not stepped over.
            self._years = [top if type(top := member.keys[0]) is int else numbers[top] for member in known]
        self._numbers = {period: n for n, period in enumerate(self.periods)}
        reached = [self._numbers[keys] for keys in with_facts if keys in self._numbers]
        self.span = range(min(reached, default=0), max(reached, default=-1) + 1)

    def number(self, period: Keys) -> int | None:
        number = self._numbers.get(period)
        return number if number is not None and number in self.span else None

    def year_start(self, number: int) -> int:
        return max(self._first_of(self._years[number]), self.span.start)

    def year_before(self, number: int) -> int | None:
        """29 February is compared with the 28th, and a 53rd week with none."""
        period, year = self.periods[number], self._years[number]
        if is_built_in(self.level):
            return self.number((_a_year_earlier(period[0]),))
        start, end = self._first_of(year - 1), self._first_of(year)
        if start == end:
            return None
        if not self.level.hierarchy.unique and (twin := (self.periods[start][0], *period[1:])) in self._numbers:
            return self.number(twin)
        same_length = end - start == self._first_of(year + 1) - end
        return self.number(self.periods[start + number - end]) if same_length else None

    def between(self, first: int, last: int) -> Filter:
        if is_built_in(self.level):
            return Between(self.level.name, self.periods[first][0], self.periods[last][0])
        return In(self.level.path, tuple(self.periods[first : last + 1]))

    def _first_of(self, year: int) -> int:
        return bisect_left(self._years, year)


def timeline(layout: Layout, level: Level, measure: Measure) -> Timeline:
    key = ("timeline", layout.cube.name, level.hierarchy.name, level.name, measure.name)
    return layout.snapshot.cached(key, lambda: Timeline(layout, level, measure))


def _is_known(keys: Keys) -> bool:
    return None not in keys and UNKNOWN not in keys


def _year_in(key: Any) -> int:
    return int(_YEAR.findall(str(key))[0])


def _a_year_earlier(key: Any) -> Any:
    if isinstance(key, date):
        return key.replace(year=key.year - 1, day=28 if (key.month, key.day) == (2, 29) else key.day)
    return key - 1 if isinstance(key, int) else _YEAR.sub(str(_year_in(key) - 1), key, count=1)


def _calendar_periods(layout: Layout, level: Level, with_facts: list[Keys]) -> list[Keys]:
    first, last = _year_in(min(with_facts)[0]) - 1, _year_in(max(with_facts)[0]) + 2
    days = f"range(DATE '{first}-01-01', DATE '{last}-01-01', INTERVAL 1 DAY)"
    keys = f"(SELECT {calendar.key_sql('range')} AS date_key FROM {days})"
    rows = calendar.rows_sql(keys, layout.snapshot.model.fiscal_year_starts)
    return fetch(layout.snapshot.con, f"SELECT DISTINCT {level.field.source} FROM ({rows}) ORDER BY 1")
