"""A measure over the facts of runs of periods taken together, as in a year to date."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from olap.engine import run
from olap.filters import filtered_rows, level_sql
from olap.plan import base_measures, plan
from olap.query import PART, And, Filter, In, Keys, Query, filtered_levels, picker
from olap.report.figures import Figures
from olap.report.layout import Grouping
from olap.report.periods import Timeline
from olap.states import columns_used
from warehouse.database import fetch
from warehouse.model import Measure
from warehouse.sql import literals

Series = dict[Keys, dict[int, Any]]
"""By a cell's keys at the levels other than time, its values by the number of their period."""
Window = tuple[Keys, int, int]
"""The same keys, and the first and last of a run of periods."""
Run = tuple[int, int]


def accumulates(measure: Measure) -> bool:
    return measure.function in ("count", "sum") and not measure.over_time


@dataclass(frozen=True)
class Pool:
    """The facts that pass a filter, by period and by some `others` levels."""

    figures: Figures
    line: Timeline
    others: Grouping
    filter: Filter

    def series(self, measure: Measure) -> Series:
        path = self.line.level.path
        grouping = tuple(dict.fromkeys((*self.others, *path)))
        period_of, number_of = picker(grouping, path), cache(self.line.number)
        series: Series = defaultdict(dict)
        for keys, (value,) in self.figures.under(self.filter, measure, grouping).items():
            if (number := number_of(period_of(keys))) is not None:
                series[keys[: len(self.others)]][number] = value
        return series

    def over(self, measure: Measure, windows: Sequence[Window]) -> list[Any]:
        if not windows:
            return []
        parts = {}
        for part in base_measures(self.figures.layout.cube, [measure.name]):
            empty = self.figures.empty(part)
            parts[part.name] = [empty if value is None else value for value in self._base_over(part, windows)]
        return self.figures.evaluate(measure, parts) if measure.function == "formula" else parts[measure.name]

    def _base_over(self, measure: Measure, windows: Sequence[Window]) -> list[Any]:
        runs = sorted({(first, last) for _, first, last in windows})
        ends = dict(runs)
        if accumulates(measure):
            return _running_totals(self.series(measure), ends, windows)
        whole = self._query(measure, (runs[0][0], max(ends.values())))
        [scan] = plan(self.figures.layout.snapshot, whole).scans
        fields = [scan.fact.fields[level] for level in (*self.others, *filtered_levels(whole.filter))]
        if scan.bitmaps or measure.over_time or any(field.multiplies for field in fields):
            cells = {own: self._cells(self._query(measure, own)) for own in runs}
            return [cells[first, last].get(others) for others, first, last in windows]
        if measure.function == "distinct" and all(end < start for (_, end), (start, _) in pairwise(ends.items())):
            return _running_totals(self._newcomers(measure, ends, whole), ends, windows)
        path, periods = self.line.level.path, self.line.periods
        parts = tuple(In(path, tuple(periods[first : last + 1])) for first, last in runs)
        found = self._cells(replace(whole, sets=((PART, *self.others),), parts=parts))
        numbers = {own: number for number, own in enumerate(runs)}
        return [found.get((numbers[first, last], *others)) for others, first, last in windows]

    def _newcomers(self, measure: Measure, ends: dict[int, int], whole: Query) -> Series:
        """How many distinct values each period is the first of its run to have. No two runs overlap."""
        layout, path, as_is = self.figures.layout, self.line.level.path, whole.as_is
        fact = layout.cube.facts[str(measure.fact)]
        columns = columns_used(fact, [measure])
        rows, _ = filtered_rows(layout.snapshot, fact, [*self.others, *path], columns, whole.filter, as_is)
        numbered = ((*self.line.periods[n], first, n) for first, last in ends.items() for n in range(first, last + 1))
        names = [f"_key_{n}" for n in range(len(path))]
        same = [f"{level_sql(fact, level, as_is)} = {name}" for level, name in zip(path, names, strict=True)]
        others = [level_sql(fact, level, as_is) for level in self.others]
        keys = ", ".join([*others, "_period"])
        sql = f"""
            SELECT {keys}, count(*) FROM (
                SELECT {", ".join([*others, "min(_number) AS _period"])}
                FROM (SELECT *, ({measure.of}) AS _value FROM {rows})
                JOIN (VALUES {", ".join(f"({literals(row)})" for row in numbered)})
                    AS _periods ({", ".join(names)}, _first, _number) ON {" AND ".join(same)}
                WHERE _value IS NOT NULL AND ({measure.where or "TRUE"})
                GROUP BY {", ".join([*others, "_first", "_value"])})
            GROUP BY {keys}"""
        series: Series = defaultdict(dict)
        for row in fetch(layout.snapshot.con, sql):
            series[row[:-2]][row[-2]] = row[-1]
        return series

    def _query(self, measure: Measure, periods: Run) -> Query:
        within = And((self.filter, self.line.between(*periods)))
        return self.figures.layout.query((measure.name,), (self.others,), within)

    def _cells(self, query: Query) -> dict[Keys, Any]:
        return {keys: value for keys, (value,) in run(self.figures.layout.snapshot, query)[query.sets[0]].items()}


def _running_totals(series: Series, ends: dict[int, int], windows: Sequence[Window]) -> list[Any]:
    """`ends` has the last period of the longest run from each first one."""

    @cache
    def totals(others: Keys, first: int) -> list[Any]:
        return list(accumulate(map(series[others].get, range(first, ends[first] + 1)), _add))

    return [totals(others, first)[last - first] for others, first, last in windows]


def _add(total: Any, value: Any) -> Any:
    return value if total is None else total if value is None else total + value
