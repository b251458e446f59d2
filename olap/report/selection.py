"""Which rows a report keeps, and in what order: thresholds, the top members, and sorting."""

import operator
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

from olap.engine import run
from olap.query import And, Filter, In, Keys, Not, Or
from olap.report.derived import column_values
from olap.report.figures import Figures
from olap.report.headings import OTHER, Heading, sorted_by
from olap.report.outputs import Output, require_numbers
from warehouse.errors import QueryError
from warehouse.model import UNKNOWN

_TESTS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "<>": operator.ne, "==": operator.eq}
_TESTS |= {"=": operator.eq, ">": operator.gt, "<": operator.lt}
_THRESHOLD = re.compile(rf"(.+?)({'|'.join(_TESTS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{{1,3}})?)\s*(%?)\s*")


class ValueColumn(NamedTuple):
    output: Output
    member: Keys = ()
    """The pivoted member, or none for the total across the pivot."""

    def values(self, figures: Figures, rows: Sequence[Keys]) -> list[Any]:
        return column_values(figures, self.output, rows, [self.member])[0]


class LevelOrder(NamedTuple):
    heading: Heading
    by_label: bool = False

    def values(self, figures: Figures, rows: Sequence[Keys]) -> list[Any]:
        heading, place = self.heading, self.heading.place
        known = [keys for keys in rows if len(keys) > place and keys[place] not in (None, UNKNOWN)]
        values = dict(zip(known, map(heading.name, known) if self.by_label else heading.ranks(known), strict=True))
        return list(map(values.get, rows))


class Threshold(NamedTuple):
    column: str
    sign: str
    bound: float


Order = tuple[ValueColumn | LevelOrder, bool]
"""What to sort by, and whether it descends."""


def parse_threshold(text: str) -> Threshold:
    found = _THRESHOLD.fullmatch(text)
    if not found:
        raise QueryError(
            f"Cannot read the threshold '{text}'. Write a column, a comparison and a plain number, "
            "as in 'COLUMN>=100' or 'COLUMN<10%', with the quotes in a shell."
        )
    return Threshold(found[1].strip(), found[2], float(Decimal(found[3]) / (100 if found[4] else 1)))


def passing(
    figures: Figures, rows: list[Keys], thresholds: Sequence[Threshold], columns: Mapping[str, ValueColumn]
) -> list[Keys]:
    """The detail rows that pass, and the subtotals over any of them. An empty cell passes no test."""
    layout = figures.layout
    details = [keys for keys in rows if not layout.is_subtotal(keys)]
    # Ranks go last, so that they are tested as they will be shown.
    for name, sign, bound in sorted(thresholds, key=lambda each: columns[each.column].output.function == "rank"):
        figures.contenders = set(details)
        values = columns[name].values(figures, details)
        require_numbers(columns[name].output.measure, values)
        pairs = zip(details, values, strict=True)
        details = [keys for keys, value in pairs if value is not None and _TESTS[sign](float(value), bound)]
    if layout.request.rollup:
        figures.notes.append("Subtotals include the rows that the threshold hides.")
    wanted = {keys[:depth] for keys in details for depth in layout.depths}
    return [keys for keys in rows if keys in wanted or (keys == () and layout.is_subtotal(keys))]


def top_rows(figures: Figures, rows: list[Keys], order: Order, most: int, every_row: list[Keys]) -> list[Keys]:
    """The first rows of each group, and one for the facts of all its others. `every_row` is before thresholds."""
    layout = figures.layout
    if not layout.rows:
        raise QueryError("The top members need a level to be taken from. Group by one.")
    if layout.rows[-1].hierarchy.parent and not layout.is_child:
        raise QueryError(
            f"Members of {layout.rows[-1].name} include one another, so they have no top and others. "
            "Drill down to one member's children, or sort and limit."
        )
    width = len(layout.rows)
    shared = layout.group_depth(width)
    taken: Counter[Keys] = Counter()
    top = []
    for keys in _sorted(figures, [keys for keys in rows if not layout.is_subtotal(keys)], [order]):
        taken[keys[:shared]] += 1
        if taken[keys[:shared]] <= most:
            top.append(keys)
    kept = set(top)
    rest = [keys for keys in every_row if keys not in kept and not layout.is_subtotal(keys) and keys[:shared] in taken]
    filler = (OTHER,) * (width - shared)
    if rest:
        outside = _among(figures, rest) if layout.is_child else Not(_among(figures, top))
        pivots = {False, bool(layout.pivot)}
        sets = tuple(layout.grouping(shared, pivoted) for pivoted in pivots)
        found = run(layout.snapshot, layout.query(figures.query.measures, sets, And((layout.filter, outside))))
        for pivoted, grouping in zip(pivots, sets, strict=True):
            others = {keys[:shared] + filler + keys[shared:]: values for keys, values in found[grouping].items()}
            figures.cells(layout.grouping(width, pivoted)).update(others)
    others_rows = dict.fromkeys(keys[:shared] + filler for keys in rest)
    return [*(keys for keys in rows if keys in kept or layout.is_subtotal(keys)), *others_rows]


def arranged(figures: Figures, rows: list[Keys], orders: Sequence[Order]) -> list[Keys]:
    """From their members' order, sorted within each subtotal or group of top members, which stay together."""
    layout = figures.layout
    if layout.request.rollup:
        stages = [depth for depth in reversed(layout.depths) if depth]
    else:
        stages = [layout.outer] if layout.request.top and layout.outer else []
        stages.append(len(layout.rows))
    ranks = []
    for depth in stages:
        usable = [order for order in orders if depth in layout.depths or isinstance(order[0], LevelOrder)]
        heads = dict.fromkeys(keys[:depth] for keys in rows if len(keys) >= depth or not layout.is_subtotal(keys))
        rank = dict(zip(_sorted(figures, [keys for keys in heads if OTHER not in keys], usable), count()))
        ranks.append([rank.get(keys[:depth], len(rows) + (OTHER not in keys)) for keys in rows])
    return sorted_by(rows, ranks)


def _sorted(figures: Figures, rows: list[Keys], orders: Sequence[Order]) -> list[Keys]:
    """Ties keep their order, and empty cells go last."""
    for column, descending in reversed(orders):
        values = column.values(figures, rows)
        filled = [n for n, value in enumerate(values) if value is not None]
        filled.sort(key=values.__getitem__, reverse=descending)
        rows = [rows[n] for n in filled] + [keys for keys, value in zip(rows, values, strict=True) if value is None]
    return rows


def _among(figures: Figures, rows: list[Keys]) -> Filter:
    return Or(
        tuple(
            In(figures.layout.grouping(depth), tuple(keys for keys in rows if len(keys) == depth))
            for depth in sorted(set(map(len, rows)))
        )
    )
