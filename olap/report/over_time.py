"""Columns that look at other periods, including those that the request's time filters leave out."""

from collections import defaultdict
from collections.abc import Sequence
from math import isclose
from typing import Any

from olap.plan import base_measures
from olap.query import And, Between, Filter, In, Keys, Not, Or, conjuncts, filtered_levels
from olap.report.figures import Figures
from olap.report.headings import OTHER
from olap.report.layout import Grouping, Layout
from olap.report.outputs import Output, is_ratio
from olap.report.periods import calendar_of, determines, is_built_in, timeline
from warehouse import calendar
from warehouse.errors import QueryError
from warehouse.model import Level, Measure

Place = tuple[Keys, int]
"""A cell's keys at the levels other than time, and the number of its period."""


def over_time(figures: Figures, output: Output, grouping: Grouping, rows: Sequence[Keys]) -> list[Any]:
    level = _period_level(figures.layout, grouping)
    if level is None:
        return [None] * len(rows)
    history = _History(figures, output.measure, grouping, level)
    current = figures.values(output.measure, grouping, rows)
    places = [history.place(keys, value) for keys, value in zip(rows, current, strict=True)]
    dated = [place for place in places if place]
    if output.function == "ytd":
        found = history.pooled([(others, history.line.year_start(n), n) for others, n in dated])
    elif output.function == "moving_avg":
        found = history.moving_average(dated, output.size)
    else:
        found = history.earlier(dated, yearly=output.function in ("last_year", "yoy_change", "yoy_growth"))
    values = iter(found)
    column = [next(values) if place else None for place in places]
    if output.function in ("change", "yoy_change", "growth", "yoy_growth"):
        relative, zero = output.function.endswith("growth"), history.zero
        return [
            _change(zero if now is None else now, then, relative) for now, then in zip(current, column, strict=True)
        ]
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


def _highest(filter: Filter) -> Any:
    """The last key that a slice or dice keeps, or None where it has no end."""
    if isinstance(filter, Between):
        return filter.high
    ends = [_highest(part) for part in filter.parts] if isinstance(filter, Or) else []
    ends += [key for (key,) in filter.members if key is not None] if isinstance(filter, In) else []
    return None if None in ends else max(ends, default=None)


def _accumulates(measure: Measure) -> bool:
    return measure.function in ("count", "sum") and not measure.over_time


class _History:
    """One measure in every period, for the cells of one grouping."""

    def __init__(self, figures: Figures, measure: Measure, grouping: Grouping, level: Level) -> None:
        self.figures, self.measure, self.grouping, self.level = figures, measure, grouping, level
        layout = figures.layout
        self.line = timeline(layout, level, measure)
        self.parts = base_measures(layout.cube, [measure.name])
        self.is_ratio = is_ratio(layout.cube, measure)
        flows = not self.is_ratio and all(_accumulates(part) or part.function == "distinct" for part in self.parts)
        self.zero = 0 if flows else None
        """What a period without facts counts as."""
        levels = layout.levels
        self.others = tuple(name for name in grouping if not determines(level, levels[name]))
        self.kept, self.ends, self.cutting = self._split(layout)
        self.whole = self._series(measure, self.kept)

    def _split(self, layout: Layout) -> tuple[tuple[Filter, ...], tuple[Filter, ...], list[str]]:
        """The filters that hold in every period; where those that cut through periods end; and their levels."""
        kept: list[Filter] = []
        ends: list[Filter] = []
        cutting = []
        for part in conjuncts(layout.filter):
            levels = [layout.cube.levels.get(name) for name in filtered_levels(part)]
            if levels and all(level and determines(self.level, level) for level in levels):
                continue
            own = levels[0] if len(levels) == 1 and not isinstance(part, Not) else None
            if own and own.hierarchy.time and own.hierarchy.unique and calendar_of(own) == calendar_of(self.level):
                ends.append(Between(own.name, None, _highest(part)))
                cutting.append(own.name)
            else:
                kept.append(part)
        return tuple(kept), tuple(ends), cutting

    def place(self, keys: Keys, value: Any) -> Place | None:
        named = dict(zip(self.grouping, keys, strict=True))
        number = None if OTHER in keys else self.line.number(self._period(named))
        if number is None:
            return None
        others = tuple(named[name] for name in self.others)
        whole = self.whole.get(others, {})
        if number in whole and keys not in self.figures.cells(self.grouping):
            return None  # a pivot's cell in a period that the filter leaves out
        if self.cutting and whole.get(number) != value and not _nearly(whole.get(number), value):
            self.figures.notes.append(
                f"The filter on {self.cutting[0]} keeps only part of a {self.level.name}, "
                "but the earlier periods that it is compared with are whole."
            )
        return others, number

    def earlier(self, places: list[Place], yearly: bool) -> list[Any]:
        empty = self.figures.empty(self.measure) if self.zero is None else self.zero
        numbers = (self.line.year_before(n) if yearly else n - 1 for _, n in places)
        return [
            None if n is None or n < self.line.span.start else _or(self.whole.get(others, {}).get(n), empty)
            for (others, _), n in zip(places, numbers, strict=True)
        ]

    def moving_average(self, places: list[Place], size: int) -> list[Any]:
        """The mean of the periods' values; but a rate, average or median is taken over all their facts."""
        windows = [(others, n - size + 1, n) for others, n in places if n - size + 1 >= self.line.span.start]
        if self.is_ratio:
            found = self.pooled(windows)
        else:
            series = self._series(self.measure, (*self.kept, *self.ends))
            found = [
                _mean([_or(series.get(others, {}).get(n), self.zero) for n in range(first, last + 1)])
                for others, first, last in windows
            ]
        by_place = {(others, last): value for (others, _, last), value in zip(windows, found, strict=True)}
        return [by_place.get(place) for place in places]

    def pooled(self, windows: list[tuple[Keys, int, int]]) -> list[Any]:
        """The measure over the facts of each run of periods."""
        parts = {part.name: self._pooled_part(part, windows) for part in self.parts}
        if self.measure.function == "formula" and windows:
            return self.figures.evaluate(self.measure, parts)
        return parts.get(self.measure.name, [])

    def _pooled_part(self, part: Measure, windows: list[tuple[Keys, int, int]]) -> list[Any]:
        filters, empty = (*self.kept, *self.ends), self.figures.empty(part)
        if _accumulates(part):
            series = self._series(part, filters)
            return [_or(_total(series.get(others, {}), first, last), empty) for others, first, last in windows]
        # Distinct counts, averages and medians do not add up, so each run is a query of its own.
        runs = {
            span: self.figures.under(And((*filters, self.line.between(*span))), part, self.others)
            for span in {(first, last) for _, first, last in windows}
        }
        return [runs[first, last].get(others, empty) for others, first, last in windows]

    def _series(self, measure: Measure, filters: tuple[Filter, ...]) -> dict[Keys, dict[int, Any]]:
        grouping = tuple(dict.fromkeys((*self.others, *self.level.path)))
        places = [grouping.index(name) for name in self.level.path]
        series: dict[Keys, dict[int, Any]] = defaultdict(dict)
        for keys, value in self.figures.under(And(filters), measure, grouping).items():
            if (number := self.line.number(tuple(keys[place] for place in places))) is not None:
                series[keys[: len(self.others)]][number] = value
        return series

    def _period(self, named: dict[str, Any]) -> Keys:
        if self.level.name in named:
            return tuple(named[name] for name in self.level.path)
        prefix = self.level.name.removesuffix("month")
        year, month = named.get(f"{prefix}year") or named.get(f"{prefix}quarter"), named[f"{prefix}month_of_year"]
        return (f"{str(year)[:4]}-{calendar.MONTHS.index(month) + 1:02}",) if month in calendar.MONTHS else ()


def _or(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


def _nearly(one: Any, other: Any) -> bool:
    return isinstance(one, float) and isinstance(other, float) and isclose(one, other)


def _total(series: dict[int, Any], first: int, last: int) -> Any:
    values = [value for value in map(series.get, range(first, last + 1)) if value is not None]
    return sum(values) if values else None


def _mean(values: list[Any]) -> float | None:
    present = [value for value in values if value is not None]
    return float(sum(present)) / len(present) if present else None
