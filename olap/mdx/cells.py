"""Stored cells, fetched in batches.

A cell that is not here yet reads as empty and is noted. Once an evaluation has run through, everything noted is
fetched in a few queries, and the evaluation runs again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import repeat
from operator import attrgetter, contains
from typing import Any

from olap import engine
from olap.mdx.schema import Group, Level, Member, Space, Tuple
from olap.plan import base_measures
from olap.query import EVERYTHING, And, Filter, In, Or, Query
from warehouse.model import Fact, Measure

Shape = tuple[Level | Group, ...]
Block = Sequence[set[Member]]
"""Every combination of these members, a set for each hierarchy but the measures. Each set has one grain."""

_grain = attrgetter("grain")
_LARGE_LEVEL = 100
_PATIENCE = 3


class Cells:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.expected: set[Member] = set()
        """Measures that the statement names, which are fetched together with any other of their fact."""
        self._values: dict[Member, dict[Tuple, Any]] = defaultdict(dict)
        self._loaded: dict[tuple[Member, Shape], list[tuple[Block, list[Tuple]]]] = defaultdict(list)
        self._missed: dict[tuple[Member, Shape], list[Tuple]] = defaultdict(list)
        self._missed_blocks: list[tuple[Member, Shape, Block]] = []

    @property
    def pending(self) -> bool:
        return bool(self._missed or self._missed_blocks)

    def value(self, measure: Member, place: Tuple) -> Any:
        value = self._values[measure].get(place)
        if value is None:
            key = measure, tuple(map(_grain, place))
            for block, _ in self._loaded[key]:
                if all(map(contains, block, place)):
                    return None
            self._missed[key].append(place)
        return value

    def values(self, measure: Member, columns: Sequence[Sequence[Member]], block: Block) -> list[Any]:
        """Many cells at once: `columns` has their members by hierarchy, and `block` the set of each column."""
        places = zip(*columns, strict=True)
        if all(len(set(map(_grain, members))) == 1 for members in block):
            if not self._loaded[measure, _shape(block)]:
                self.occupied(measure, block)
                return [None] * len(columns[0])
            if any(all(map(set.issubset, block, loaded)) for loaded, _ in self._loaded[measure, _shape(block)]):
                return list(map(self._values[measure].get, places))
        return [self.value(measure, place) for place in places]

    def occupied(self, measure: Member, block: Block) -> list[Tuple]:
        """The places in a block, and perhaps others of its shape, where the measure's fact has rows."""
        shape = _shape(block)
        for loaded, places in self._loaded[measure, shape]:
            if all(map(set.issubset, block, loaded)):
                return places
        self._missed_blocks.append((measure, shape, block))
        return []

    def load(self) -> None:
        wanted = self._missed_blocks
        for (measure, shape), places in self._missed.items():
            wanted.append((measure, shape, [set(members) for members in zip(*places, strict=True)]))
        self._missed, self._missed_blocks = defaultdict(list), []
        batches: dict[Any, tuple[set[Member], dict[Shape, Block]]] = {}
        for measure, shape, block in wanted:
            [fact] = facts_of(self.space, measure)
            if not all(_records(fact, grain) for grain in shape if isinstance(grain, Level)):
                self._loaded[measure, shape].append((block, []))
                continue
            if len(earlier := self._loaded[measure, shape]) >= _PATIENCE:
                block = list(map(_widened, block, earlier[-1][0]))
            # Shapes share a query unless that would lose a filter that matters, or change what a fact counts for.
            apart = tuple(grain if _keeps_apart(fact, grain) else None for grain in shape)
            measures, blocks = batches.setdefault((fact.name, apart), (set(), {}))
            measures.add(measure)
            blocks[shape] = list(map(set.union, block, blocks.get(shape, block)))
        for (name, _), (measures, blocks) in batches.items():
            fact = self.space.cube.facts[name]
            measures |= {measure for measure in self.expected if facts_of(self.space, measure) == [fact]}
            self._fetch(fact, sorted(measures, key=lambda measure: measure.index), blocks)

    def _fetch(self, fact: Fact, measures: list[Member], blocks: dict[Shape, Block]) -> None:
        sets = {
            shape: tuple(dict.fromkeys(name for grain in shape if isinstance(grain, Level) for name in grain.fields))
            for shape in blocks
        }
        declared = [measure.measure for measure in measures if measure.measure]
        filter = And((*_group_filters(fact, next(iter(blocks))), *_member_filters(blocks)))
        query = Query(
            self.space.cube.name, tuple(m.name for m in declared), tuple(dict.fromkeys(sets.values())), filter
        )
        answer = engine.run(self.space.snapshot, query)
        for shape, block in blocks.items():
            places, rows = _placed(shape, block, sets[shape], answer[sets[shape]])
            for n, (member, measure) in enumerate(zip(measures, declared, strict=True)):
                values = _plain_values(measure, [row[n] for row in rows], is_total=not sets[shape])
                self._values[member].update(zip(places, values, strict=True))
                self._loaded[member, shape].append((block, places))


def facts_of(space: Space, measure: Member) -> list[Fact]:
    assert measure.measure is not None
    names = {part.fact for part in base_measures(space.cube, [measure.measure.name])}
    return [fact for name, fact in space.cube.facts.items() if name in names]


def place_filter(fact: Fact, place: Tuple) -> Filter:
    """The rows of a fact that lie under these members."""
    members = [(member,) for member in place if not member.group]
    groups = _group_filters(fact, tuple(map(_grain, place)))
    return And((*groups, *(_among(fact, [single]) for single in members)))


def _shape(block: Block) -> Shape:
    return tuple(next(iter(members)).grain for members in block)


def _widened(members: set[Member], before: set[Member]) -> set[Member]:
    """A formula that keeps moving along a level, one fetch at a time, gets all of it."""
    grain = next(iter(members)).grain
    return members if members <= before or isinstance(grain, Group) else set(grain.by_keys.values())


def _records(fact: Fact, level: Level) -> bool:
    return all(name in fact.fields for name in level.fields)


def _keeps_apart(fact: Fact, grain: Level | Group) -> bool:
    if isinstance(grain, Group):
        return True
    return len(grain.by_keys) > _LARGE_LEVEL or any(fact.fields[name].multiplies for name in grain.fields)


def _group_filters(fact: Fact, shape: Shape) -> list[Filter]:
    """A hierarchy that has moved on to another member no longer takes part in its group."""
    return [
        _among(fact, (tuple(m for m in members if shape[m.slot - 1] is group) for members in group.tuples))
        for group in dict.fromkeys(shape)
        if isinstance(group, Group)
    ]


def _among(fact: Fact, tuples: Iterable[Tuple]) -> Filter:
    by_levels: dict[tuple[Level, ...], dict[Tuple, None]] = defaultdict(dict)
    for members in tuples:
        constraining = tuple(member for member in members if not member.is_all)
        if not constraining:
            return EVERYTHING
        by_levels[tuple(map(_grain, constraining))][constraining] = None
    return Or(
        tuple(_in(levels, chosen) for levels, chosen in by_levels.items() if all(_records(fact, x) for x in levels))
    )


def _in(levels: Sequence[Level], tuples: Iterable[Tuple]) -> In:
    keys = (
        tuple(key for level, m in zip(levels, members, strict=True) for key in level.keys_of(m)) for members in tuples
    )
    return In(tuple(name for level in levels for name in level.fields), tuple(keys))


def _member_filters(blocks: dict[Shape, Block]) -> Iterable[Filter]:
    """For each hierarchy, the rows that any of the blocks needs, unless those are a good part of all."""
    for slot, grains in enumerate(zip(*blocks, strict=True)):
        wanted: dict[Level, set[Member]] = defaultdict(set)
        for grain, block in zip(grains, blocks.values(), strict=True):
            if not isinstance(grain, Level) or not grain.fields:
                break
            wanted[grain] |= block[slot]
        else:
            if not any(len(chosen) >= _worth_listing(level) for level, chosen in wanted.items()):
                yield Or(tuple(_in([level], zip(chosen)) for level, chosen in wanted.items()))


def _worth_listing(level: Level) -> float:
    size = len(level.by_keys)
    return size if size <= _LARGE_LEVEL else size / 4


def _placed(shape: Shape, block: Block, fields: tuple[str, ...], cells: engine.Cells) -> tuple[list[Tuple], list[Any]]:
    """The rows that lie in a block, and their places. Others may have been cut short by the filter."""
    if not cells:
        return [], []
    keys = dict(zip(fields, zip(*cells, strict=True), strict=True))
    columns: list[Iterable[Any]] = []
    for grain, members in zip(shape, block, strict=True):
        if isinstance(grain, Level) and grain.fields:
            is_whole = len(members) == len(grain.by_keys)
            by_keys = grain.by_keys if is_whole else {grain.keys_of(member): member for member in members}
            columns.append(map(by_keys.get, zip(*(keys[name] for name in grain.fields), strict=True)))
        else:
            columns.append(repeat(next(iter(members)), len(cells)))
    places, rows = list(zip(*columns, strict=True)) or [()], list(cells.values())
    inside = list(map(all, places))
    if all(inside):
        return places, rows
    return [p for p, ok in zip(places, inside, strict=True) if ok], [
        r for r, ok in zip(rows, inside, strict=True) if ok
    ]


def _plain_values(measure: Measure, values: list[Any], is_total: bool) -> list[Any]:
    if measure.function in ("count", "distinct") and (is_total or not measure.where):
        return [value or None for value in values]
    return [float(value) if type(value) is Decimal else value for value in values]
