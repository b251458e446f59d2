"""What a reader should know in order not to misread a report."""

from collections.abc import Iterable
from functools import partial

from olap.dates import check_time_filter, dates, is_own_date
from olap.plan import base_measures
from olap.query import filtered_levels, matcher, restricted
from olap.report.layout import Layout
from warehouse.model import Fact

_CYCLES = ("month_of_year", "weekday")


def notes_on(layout: Layout, measures: Iterable[str]) -> list[str]:
    """Raises if a time filter is finer than the data."""
    notes = []
    used = {measure.fact for measure in base_measures(layout.cube, measures)}
    for fact in layout.cube.facts.values():
        if fact.name in used:
            notes += check_time_filter(layout.snapshot, fact, layout.filter)
            notes += _pooled_years(layout, fact)
    for level in layout.levels.values():
        bridge = level.field.reference.bridge if level.field.reference else None
        if level.hierarchy.parent and not layout.is_child:
            notes.append(f"Each member of {level.name} includes those below it, so do not add up the rows.")
        elif bridge and not bridge.weight:
            notes.append(f"A fact counts under each {level.name} that it has, but once in a total.")
    return notes


def _pooled_years(layout: Layout, fact: Fact) -> list[str]:
    on_date = partial(is_own_date, fact)
    grouped = [name for name in layout.levels if on_date(name)]
    cycles = [name for name in (*grouped, *filtered_levels(layout.filter)) if name in _CYCLES and on_date(name)]
    if not cycles or any(name not in _CYCLES for name in grouped):
        return []
    passes = matcher(restricted(layout.filter, on_date))
    start, end = (f"(SELECT {edge}(date_key) FROM {fact.table} WHERE date_key >= 10000)" for edge in ("min", "max"))
    days = dates(layout.snapshot, f"date_key BETWEEN {start} AND {end}")
    first, last = (next((keys["year"] for keys in filter(passes, order)), None) for order in (days, reversed(days)))
    if first == last:
        return []
    return [f"{cycles[0]} pools the years {first} to {last}. Group, pivot or slice by year to keep them apart."]
