"""A Table reshaped for drawing: one point for each category, series and measure."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from graphlib import CycleError, TopologicalSorter
from math import isfinite
from typing import NamedTuple

from mart.output.display import harmless, is_level, subtotal_flags
from mart.output.values import is_number, native, raw_text
from warehouse.errors import QueryError
from warehouse.table import Column, Row, Table

_PERIOD = re.compile(r"([12]\d{3})(-Q[1-4]|-W\d\d|-\d\d|-\d\d-\d\d)?")


class Point(NamedTuple):
    category: str
    series: str
    value: float


@dataclass(frozen=True)
class Panel:
    measure: str
    format: str | None
    points: list[Point]


@dataclass(frozen=True)
class Plot:
    category_title: str
    series_title: str
    over_time: bool
    categories: list[str]
    series: list[str]
    panels: list[Panel]


def to_plot(table: Table) -> Plot:
    """Time, else the first level, runs along one axis. The other levels and a pivot's members make the series."""
    table = _with_roles(table)
    rows = [row for row, subtotal in zip(table.rows, subtotal_flags(table), strict=True) if not subtotal]
    levels = _levels(table.columns, rows)
    pivoted = any(column.member is not None for column in table.columns)
    axis, others = levels[:1], levels[1:]
    panels: dict[str, Panel] = {}
    for index, column in enumerate(table.columns):
        if column.role != "measure" or (pivoted and column.member is None):
            continue
        name = _title(_measure_name(column))
        panel = panels.setdefault(name, Panel(name, column.format, []))
        for row in rows:
            if is_number(value := native(row[index])) and isfinite(value):
                keys = [_label(row, axis), _label(row, others), harmless(column.member or "")]
                category, *series = keys if axis else keys[::-1]
                panel.points.append(Point(category, " / ".join(filter(None, series)), float(value)))
    drawn = [panel for panel in panels.values() if panel.points]
    if not drawn:
        raise QueryError("There is nothing to chart: the result has no numbers.")
    if any(len({point[:2] for point in panel.points}) < len(panel.points) for panel in drawn):
        raise QueryError("Cannot chart rows that repeat the same labels. Group them first.")
    categories = (_label(row, axis) for row in rows) if axis else (p.category for each in drawn for p in each.points)
    return Plot(
        category_title=_title(*(table.columns[index].name for index in axis)),
        series_title=_title(*(table.columns[index].name for index in others)),
        over_time=any(table.columns[index].role == "time" for index in axis),
        categories=list(dict.fromkeys(categories)),
        series=_series_order(drawn),
        panels=drawn,
    )


def calendar(labels: list[str]) -> list[str]:
    """Every period from the first label to the last, so that one with no rows keeps its place on the axis.

    >>> calendar(["2009-02", "2008-11"])
    ['2008-11', '2008-12', '2009-01', '2009-02']
    """
    if not all(map(_PERIOD.fullmatch, labels)):
        return labels
    first, last = min(labels), max(labels)
    start, end = date(int(first[:4]) - 1, 12, 1), date(int(last[:4]) + 1, 2, 1)
    days = (start + timedelta(n) for n in range((end - start).days))
    if "W" in first:
        periods = {f"{day:%G-W%V}" for day in days}
    elif "Q" in first:
        periods = {f"{day.year}-Q{(day.month + 2) // 3}" for day in days}
    else:
        periods = {day.isoformat()[: len(first)] for day in days}
    return sorted({period for period in periods if first <= period <= last}.union(labels))


def _series_order(panels: list[Panel]) -> list[str]:
    """The order that every category's rows agree on, even if the first lacks some series; else as first met."""
    earlier: dict[str, list[str]] = {}
    for panel in panels:
        latest: dict[str, list[str]] = {}
        for point in panel.points:
            earlier.setdefault(point.series, []).extend(latest.get(point.category, []))
            latest[point.category] = [point.series]
    try:
        return list(TopologicalSorter(earlier).static_order())
    except CycleError:
        return list(earlier)


def _label(row: Row, indexes: list[int]) -> str:
    return " / ".join(harmless(raw_text(row[index])) for index in indexes)


def _title(*names: str) -> str:
    # Vega-Lite copies titles into its expressions without escaping a backslash.
    return harmless(" / ".join(names)).replace("\\", "\N{SET MINUS}")


def _measure_name(column: Column) -> str:
    """A pivoted column is named after its member, and after its measure too when there are several."""
    if column.member is None:
        return column.name
    as_a_word = rf"(?<![^\W_]){re.escape(column.member)}(?![^\W_])"
    return re.sub(as_a_word, "", column.name, count=1).strip(" _:/.,()")


def _levels(columns: tuple[Column, ...], rows: list[Row]) -> list[int]:
    """The levels to draw, finest time first, without those that a finer time implies, as a month does its year."""

    def members(*indexes: int) -> int:
        return len({tuple(row[index] for index in indexes) for row in rows})

    levels = [index for index, column in enumerate(columns) if is_level(column)]
    times = [index for index in levels if columns[index].role == "time"]
    if not times:
        return levels
    finest = max(reversed(times), key=members)
    return [finest, *(index for index in levels if index not in times or members(finest, index) > members(finest))]


def _with_roles(table: Table) -> Table:
    """Plain SQL says nothing of roles: numbers are measures, except a first column that others follow."""
    if any(column.role for column in table.columns):
        return table
    columns = []
    for index, column in enumerate(table.columns):
        values = [native(row[index]) for row in table.rows if row[index] is not None]
        leads = index == 0 and len(table.columns) > 1 and len(table.rows) > 1
        if all(map(is_number, values)) and not leads and column.name.lower() != "year":
            columns.append(replace(column, role="measure"))
        else:
            dated = all(isinstance(value, date) or _PERIOD.fullmatch(str(value)) for value in values)
            columns.append(replace(column, role="time" if dated else "level"))
    rows = [
        tuple(
            "(empty)" if value is None and is_level(column) else value
            for column, value in zip(columns, row, strict=True)
        )
        for row in table.rows
    ]
    return Table(tuple(columns), rows)
