"""Choosing where each measure of a query is read from."""

from collections.abc import Iterable
from dataclasses import dataclass

from olap.dates import is_own_date
from olap.inventory import Cuboid, Inventory, inventory
from olap.query import PART, And, Query, filtered_levels
from olap.states import states_of
from warehouse import calendar
from warehouse.errors import QueryError
from warehouse.model import Cube, Fact, Measure, names_in
from warehouse.snapshot import Snapshot


@dataclass(frozen=True)
class Scan:
    """Measures that one pass over one table gives."""

    fact: Fact
    measures: tuple[Measure, ...]
    why: str
    cuboid: Cuboid | None = None
    bitmaps: bool = False

    @property
    def source(self) -> str:
        if self.bitmaps:
            return f"cuboid.{self.fact.name}_bitmaps_*"
        return self.cuboid.table if self.cuboid else self.fact.table


@dataclass(frozen=True)
class Plan:
    query: Query
    cube: Cube
    scans: tuple[Scan, ...]

    @property
    def rows_read(self) -> int | None:
        """The rows of its cuboids, or None if it reads facts or has a join."""
        reads_facts = any(not (scan.cuboid or scan.bitmaps) for scan in self.scans)
        if reads_facts or self.query.parts or any(scan.measures[0].over_time for scan in self.scans):
            return None
        return sum(scan.cuboid.rows for scan in self.scans if scan.cuboid)

    @property
    def reads_bitmaps(self) -> bool:
        return any(scan.bitmaps for scan in self.scans)

    def __str__(self) -> str:
        return "\n".join(
            f"{', '.join(measure.name for measure in scan.measures)}: from {scan.source}, {scan.why}."
            for scan in self.scans
        )


def plan(snapshot: Snapshot, query: Query) -> Plan:
    cube = snapshot.model.cube(query.cube)
    levels = {*query.levels, *filtered_levels(And((query.filter, *query.parts)))} - {PART}
    measures = base_measures(cube, query.measures)
    scans = []
    for fact in cube.facts.values():
        if own := [measure for measure in measures if measure.fact == fact.name]:
            if foreign := levels - fact.fields.keys():
                raise QueryError(
                    f"The measure {own[0].name} has no values by {min(foreign)}, as {fact.name} is not recorded by it. "
                    "Leave out the level or the measure."
                )
            scans += _plan_fact(snapshot, query, fact, own, levels)
    return Plan(query, cube, tuple(scans))


def base_measures(cube: Cube, names: Iterable[str]) -> list[Measure]:
    """The aggregates that these measures are made of."""
    found: dict[str, Measure] = {}
    for measure in map(cube.measure, names):
        parts = base_measures(cube, names_in(measure.of, cube.measures)) if measure.function == "formula" else [measure]
        found |= {part.name: part for part in parts}
    return list(found.values())


def is_monthly(fact: Fact, level: str) -> bool:
    """Whether a level follows from the month of the fact's own time."""
    return is_own_date(fact, level) and calendar.determines("month", level)


def _plan_fact(snapshot: Snapshot, query: Query, fact: Fact, measures: list[Measure], levels: set[str]) -> list[Scan]:
    stock = inventory(snapshot, fact.name)
    barred = _why_barred(query, fact, levels)
    rows = snapshot.fact_rows(fact.name)
    attributes = {level for level in levels if not is_monthly(fact, level)}
    scans = []
    if not (barred or query.parts) and len(attributes) <= 1 and attributes.issubset(stock.bitmap_levels):
        counts = [m for m in measures if m.function == "distinct" and m.of in stock.bitmap_counts and not m.where]
        why = f"the bitmaps of members by {' and '.join(['month', *attributes])}"
        scans += [Scan(fact, (measure,), why, bitmaps=True) for measure in counts]
        measures = [measure for measure in measures if measure not in counts]

    for semi_additive in (False, True):
        group = [measure for measure in measures if bool(measure.over_time) == semi_additive]
        needed = levels | {fact.grain} if semi_additive else levels
        cuboid = None if barred else stock.smallest(needed)
        rolled = tuple(measure for measure in group if cuboid and _rolls_up(measure, stock))
        if rolled and cuboid:
            scans.append(Scan(fact, rolled, why_cuboid(snapshot, fact, cuboid), cuboid))
        if rest := tuple(measure for measure in group if measure not in rolled):
            why = barred or _why_uncovered(rest, stock, needed)
            scans.append(Scan(fact, rest, f"the {rows:,} fact rows, as {why}"))
    return scans


def why_cuboid(snapshot: Snapshot, fact: Fact, cuboid: Cuboid) -> str:
    sizes = f"{cuboid.rows:,} rows for {snapshot.fact_rows(fact.name):,} facts"
    return f"the smallest cuboid that covers the query ({sizes})"


def _rolls_up(measure: Measure, stock: Inventory) -> bool:
    states = states_of(measure)
    return bool(states) and all(stock.column(state) for state in states)


def _why_barred(query: Query, fact: Fact, levels: set[str]) -> str | None:
    if not query.use_cuboids:
        return "cuboids are turned off"
    if query.as_is and (varying := sorted(level for level in levels if fact.fields[level].varies)):
        return f"cuboids hold {varying[0]} as it was, not as it is"
    return None


def _why_uncovered(measures: tuple[Measure, ...], stock: Inventory, levels: set[str]) -> str:
    if not stock.cuboids:
        return "no cuboid is built"
    if not any(_rolls_up(measure, stock) for measure in measures):
        return "it cannot be rolled up from totals"
    return f"no cuboid has all of {', '.join(sorted(levels))}"
