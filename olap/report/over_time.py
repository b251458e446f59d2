"""Columns that look at other periods, including those that the request's time filters leave out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from math import isclose
from typing import Any

from olap.members import Member, among, members
from olap.plan import base_measures
from olap.query import And, Between, Filter, In, Keys, Not, Or, conjuncts, filtered_levels, matcher, picker
from olap.report.figures import Figures
from olap.report.headings import OTHER
from olap.report.layout import Grouping, Layout
from olap.report.outputs import Output, is_ratio, require_numbers
from olap.report.periods import calendar_of, determines, is_built_in, timeline
from olap.report.pooling import Pool, accumulates
from warehouse import calendar
from warehouse.errors import QueryError
from warehouse.model import Level, Measure

Place = tuple[Keys, int]
"""A cell's keys at the levels other than time, and the number of its period."""


def over_time(figures: Figures, output: Output, grouping: Grouping, rows: Sequence[Keys]) -> list[Any]:
    level = _period_level(figures.layout, grouping)
    if level is None:
        return [None] * len(rows)
    last_year = output.function in ("last_year", "yoy_change", "yoy_growth")
    by_year = len(level.lineage) == 1 and level.field.source != "week" and output.function != "ytd"
    history = _History(figures, output.measure, grouping, level, yearly=last_year or by_year)
    current = figures.values(output.measure, grouping, rows)
    places = history.places(rows)
    dated = [place for place in places if place]
    if output.function == "ytd":
        found = history.year_to_date(dated)
    elif output.function == "moving_avg":
        found = history.moving_average(dated, output.size)
    else:
        found = history.earlier(dated, last_year)
    values = iter(found)
    column = [next(values) if place else None for place in places]
    cut = [bool(place and history.is_cut(place, value)) for place, value in zip(places, current, strict=True)]
    if any(cut):
        figures.notes.append(
            f"The filter on {history.cutting[0][0].name} keeps only part of some periods. "
            "Other periods are taken whole, and a part is given no change against a whole."
        )
    if output.function in ("change", "yoy_change", "growth", "yoy_growth"):
        relative = output.function.endswith("growth")
        cells = zip(current, column, cut, strict=True)
        return [None if partial else _change(_or(now, history.zero), then, relative) for now, then, partial in cells]
    return column


def _change(now: Any, then: Any, relative: bool) -> Any:
    if now is None or then is None:
        return None
    if not relative:
        return now - then
    return float(now - then) / abs(float(then)) if then else None


def _period_level(layout: Layout, grouping: Grouping) -> Level | None:
    """The finest time level of a grouping. A year and a month of the year make a month."""
    known = layout.levels
    first = next(level for level in known.values() if level.hierarchy.time)
    levels = [known[name] for name in grouping if calendar_of(known[name]) == calendar_of(first)]
    times = [level for level in levels if level.hierarchy.time and set(level.path) <= set(grouping)]
    if not times:
        return None
    finest = next((level for level in times if all(determines(level, other) for other in times)), None)
    if finest is None:
        raise QueryError(
            f"Periods cannot be compared by both {times[0].name} and {times[-1].name}, as neither lies within the "
            "other. Leave one out."
        )
    if is_built_in(finest) and finest.field.source in ("year", "quarter"):
        prefix = finest.name.removesuffix(finest.field.source)
        if f"{prefix}month_of_year" in grouping:
            return layout.cube.levels.get(f"{prefix}month", finest)
    return finest


def _is_dated(level: Level) -> bool:
    """Whether a level's members are stretches of time, as weekdays and holidays are not."""
    return level.hierarchy.time or (is_built_in(level) and level.field.source == "month_of_year")


def _recurs(level: Level) -> bool:
    """Whether a member's name stands for the same part of every year."""
    return not (level.hierarchy.time and level.hierarchy.unique)


def _up_to_end(layout: Layout, level: Level, filter: Filter) -> Filter:
    """Everything until the last member that a filter keeps; in each year, if the members recur."""
    if not _recurs(level):
        return Between(level.name, None, _highest(filter))
    kept: list[Member] = []
    passes = matcher(filter)
    for _, year in groupby(members(layout.snapshot, layout.cube, level), key=lambda member: member.keys[:-1][:1]):
        own = list(year)
        passing = [n for n, each in enumerate(own, 1) if passes(dict(zip(level.lineage, each.keys, strict=True)))]
        kept += own[: max(passing, default=0)]
    return among(level, kept)


def _highest(filter: Filter) -> Any:
    """The last key that a slice or dice keeps, or None where it has no end."""
    if isinstance(filter, Between):
        return filter.high
    ends = [_highest(part) for part in filter.parts] if isinstance(filter, Or) else []
    ends += [key for (key,) in filter.members if key is not None] if isinstance(filter, In) else []
    return None if None in ends else max(ends, default=None)


class _History:
    """One measure in every period, for the cells of one grouping."""

    def __init__(self, figures: Figures, measure: Measure, grouping: Grouping, level: Level, yearly: bool) -> None:
        """`yearly` is for comparisons between whole years, or the same parts of them."""
        self.figures, self.measure, self.grouping, self.level = figures, measure, grouping, level
        layout = figures.layout
        self.line = timeline(layout, level, measure)
        parts = base_measures(layout.cube, [measure.name])
        self.is_ratio = is_ratio(layout.cube, measure)
        flows = not self.is_ratio and all(accumulates(part) or part.function == "distinct" for part in parts)
        self.zero = 0 if flows else None
        """What a period without facts counts as."""
        levels = layout.levels
        self.others = tuple(name for name in grouping if not determines(level, levels[name]))
        self.kept, self.cutting = self._split(layout, yearly)
        self.pool = Pool(figures, self.line, self.others, And(self.kept))
        self.whole = self.pool.series(measure)
        require_numbers(measure, (value for periods in self.whole.values() for value in periods.values()))

    def _split(self, layout: Layout, yearly: bool) -> tuple[tuple[Filter, ...], list[tuple[Level, Filter]]]:
        """The filters that hold in every period, and those that may cut through one. The rest only choose periods."""
        kept: list[Filter] = []
        cutting: list[tuple[Level, Filter]] = []
        for part in conjuncts(layout.filter):
            names = filtered_levels(part)
            own = layout.cube.levels.get(names[-1]) if names else None
            if own is None or calendar_of(own) != calendar_of(self.level):
                kept.append(part)
            elif all(determines(self.level, layout.cube.levels.get(name, own)) for name in names):
                continue
            elif isinstance(part, Not) or not _is_dated(own) or (yearly and _recurs(own)):
                kept.append(part)
            else:
                cutting.append((own, part))
        return tuple(kept), cutting

    def places(self, rows: Sequence[Keys]) -> list[Place | None]:
        times = [name for name in self.grouping if name not in self.others]
        time_of, others_of = picker(self.grouping, times), picker(self.grouping, self.others)
        number_of = cache(lambda keys: self.line.number(self._period(dict(zip(times, keys, strict=True)))))
        cells = self.figures.cells(self.grouping)

        def place(keys: Keys) -> Place | None:
            others, number = others_of(keys), None if OTHER in keys else number_of(time_of(keys))
            # A pivot has cells in periods that the filter leaves out.
            is_left_out = keys not in cells and number in self.whole.get(others, ())
            return None if number is None or is_left_out else (others, number)

        return list(map(place, rows))

    def is_cut(self, place: Place, value: Any) -> bool:
        """Whether the request's filter changes the value of this period."""
        if not self.cutting:
            return False
        whole = self.whole.get(place[0], {}).get(place[1], self.figures.empty(self.measure))
        return not isclose(whole, value) if isinstance(whole, float) and value is not None else whole != value

    def earlier(self, places: list[Place], last_year: bool) -> list[Any]:
        empty = self.figures.empty(self.measure) if self.zero is None else self.zero
        numbers = (self.line.year_before(n) if last_year else n - 1 for _, n in places)
        return [
            None if n is None or n < self.line.span.start else _or(self.whole.get(others, {}).get(n), empty)
            for (others, _), n in zip(places, numbers, strict=True)
        ]

    def year_to_date(self, places: list[Place]) -> list[Any]:
        """From the start of the year, whatever the filters say, but no further than they reach."""
        ends = [_up_to_end(self.figures.layout, level, part) for level, part in self.cutting]
        pool = replace(self.pool, filter=And((*self.kept, *ends)))
        return pool.over(self.measure, [(others, self.line.year_start(n), n) for others, n in places])

    def moving_average(self, places: list[Place], size: int) -> list[Any]:
        """The mean of the periods' values; but a rate, average or median is taken over all their facts."""
        windows = [(others, n - size + 1, n) for others, n in places if n - size + 1 >= self.line.span.start]
        if self.is_ratio:
            found = self.pool.over(self.measure, windows)
        else:
            found = [
                _mean([_or(self.whole.get(others, {}).get(n), self.zero) for n in range(first, last + 1)])
                for others, first, last in windows
            ]
        by_place = {(others, last): value for (others, _, last), value in zip(windows, found, strict=True)}
        return [by_place.get(place) for place in places]

    def _period(self, named: dict[str, Any]) -> Keys:
        if self.level.name in named:
            return tuple(named[name] for name in self.level.path)
        prefix = self.level.name.removesuffix("month")
        year, month = named.get(f"{prefix}year") or named.get(f"{prefix}quarter"), named[f"{prefix}month_of_year"]
        return (f"{str(year)[:4]}-{calendar.MONTHS.index(month) + 1:02}",) if month in calendar.MONTHS else ()


def _or(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


def _mean(values: list[Any]) -> float | None:
    present = [value for value in values if value is not None]
    return float(sum(present)) / len(present) if present else None
