"""The values of a column: a measure as it is, or a share, rank or interval made from it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from typing import Any
lazy from statistics import NormalDist

from olap.query import Keys
from olap.report.figures import Figures
from olap.report.headings import OTHER, Heading
from olap.report.outputs import Output, is_ratio, rate_parts, require_numbers
from warehouse.errors import QueryError
from warehouse.model import Measure
lazy from olap.report.over_time import over_time


def column_values(
    figures: Figures, output: Output, rows: Sequence[Keys], members: Sequence[Keys] = ((),)
) -> list[list[Any]]:
    """For each pivoted member, a value for each row. The empty member is the total across the pivot."""
    if not any(members) and len(depths := set(map(len, rows))) == 1:
        return [_values(figures, output, depths.pop(), False, list(rows))]
    by_depth = defaultdict(list)
    for keys in rows:
        by_depth[len(keys)].append(keys)
    found: dict[Keys, dict[Keys, Any]] = {member: {} for member in members}
    for pivoted in {bool(member) for member in members}:
        own_members = [member for member in members if bool(member) == pivoted]
        for depth, own in by_depth.items():
            cells = [keys + member for member in own_members for keys in own]
            values = iter(_values(figures, output, depth, pivoted, cells))
            for member in own_members:
                found[member].update(zip(own, values, strict=False))
    return [[found[member][keys] for keys in rows] for member in members]


def _values(figures: Figures, output: Output, depth: int, pivoted: bool, cells: list[Keys]) -> list[Any]:
    layout, measure = figures.layout, output.measure
    grouping = layout.grouping(depth, pivoted)
    values = figures.values(measure, grouping, cells)
    if output.function is None:
        return values
    if output.function == "rank":
        return _ranks(figures, measure, depth, pivoted, cells)
    require_numbers(measure, values)
    if output.function in ("low", "high"):
        successes, trials = (figures.values(part, grouping, cells) for part in rate_parts(layout.cube, measure))
        side = output.function == "high"
        return [wilson(won, tried, output.size / 100)[side] for won, tried in zip(successes, trials, strict=True)]
    if output.function in ("share", "parent_share"):
        if is_ratio(layout.cube, measure):
            raise QueryError(
                f"{measure.name} is a rate or an average, so it has no shares. Take those of a count or sum."
            )
        wholes = (_totals if output.function == "share" else _parents)(figures, measure, depth, pivoted, cells)
        pairs = zip(values, wholes, strict=True)
        return [float(part) / float(whole) if part is not None and whole else None for part, whole in pairs]
    return over_time(figures, output, grouping, cells)


def wilson(successes: Any, trials: Any, confidence: float) -> tuple[float | None, float | None]:
    """The score interval of a proportion, which stays honest for few trials and at 0% and 100%."""
    if not trials or successes is None or not 0 <= successes <= trials:
        return None, None
    z, won, tried = NormalDist().inv_cdf((1 + confidence) / 2), float(successes), float(trials)
    centre, margin = won + z * z / 2, z * sqrt(won * (tried - won) / tried + z * z / 4)
    low, high = (centre - margin) / (tried + z * z), (centre + margin) / (tried + z * z)
    return low if won else 0.0, high if won < tried else 1.0


def _totals(figures: Figures, measure: Measure, depth: int, pivoted: bool, cells: list[Keys]) -> list[Any]:
    """Each pivoted column has its own total, unless the report has no other levels."""
    own = pivoted and bool(figures.layout.rows)
    return figures.values(measure, figures.layout.grouping(0, own), [keys[depth:] if own else () for keys in cells])


def _parents(figures: Figures, measure: Measure, depth: int, pivoted: bool, cells: list[Keys]) -> list[Any]:
    """The same cell with the last row level's member replaced by the one above it."""
    layout = figures.layout
    if depth == 0:
        return _totals(figures, measure, depth, pivoted, cells)
    level, grouping, last = layout.rows[depth - 1], layout.grouping(depth, pivoted), depth - 1

    def without(keys: Keys, start: int = last) -> Keys:
        return keys[:start] + keys[depth:]

    wholes = figures.values(measure, without(grouping), map(without, cells))
    if level.hierarchy.parent:
        heading, known = Heading(layout, layout.rows, last), figures.cells(grouping)
        lines = (member.keys if (member := heading.member(keys)) else () for keys in cells)
        above = [(*keys[:last], *line[-2:-1], *keys[depth:]) for keys, line in zip(cells, lines, strict=True)]
        values = figures.values(measure, grouping, above)
        wholes = [value if keys in known else whole for keys, value, whole in zip(above, values, wholes, strict=True)]
    elif len(level.lineage) > 1 and (parent := level.lineage[-2]) not in grouping:
        parents = {keys[:-1]: keys[-1:] for keys in figures.cells((*grouping, parent))}
        above = [without(keys) + parents.get(keys, ()) for keys in cells]
        wholes = figures.values(measure, (*without(grouping), parent), above)
    return wholes


def _ranks(figures: Figures, measure: Measure, depth: int, pivoted: bool, cells: list[Keys]) -> list[int | None]:
    """Among the rows of the same group that pass the thresholds. Equal values share a rank."""
    layout = figures.layout
    grouping, shared = layout.grouping(depth, pivoted), layout.group_depth(depth)
    rivals = [keys for keys in figures.cells(grouping) if OTHER not in keys and keys[:depth] in figures.contenders]
    values = dict(zip(rivals, figures.values(measure, grouping, rivals), strict=True))
    groups = defaultdict(list)
    for keys, value in values.items():
        if value is not None:
            groups[keys[:shared] + keys[depth:]].append(value)
    for group in groups.values():
        group.sort()

    def rank(keys: Keys) -> int | None:
        group = groups[keys[:shared] + keys[depth:]]
        unranked = values.get(keys) is None or (depth == 0 and bool(layout.rows))
        return None if unranked else len(group) - bisect_right(group, values[keys]) + 1

    return [rank(keys) for keys in cells]
