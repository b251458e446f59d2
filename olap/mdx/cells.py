"""Stored cells, fetched in batches.

A cell that is not here yet reads as empty and is noted. Once an evaluation has run through, everything noted is
fetched in a few queries, and the evaluation runs again.
"""

from collections import defaultdict
from collections.abc import Sequence
from operator import contains
from typing import Any

from olap.mdx.batches import Batch, merged
from olap.mdx.filters import Block, Shape, grain_of, records
from olap.mdx.schema import Group, Level, Member, Space, Tuple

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
            key = measure, tuple(map(grain_of, place))
            for block, _ in self._loaded[key]:
                if all(map(contains, block, place, strict=True)):
                    return None
            self._missed[key].append(place)
        return value

    def values(self, measure: Member, columns: Sequence[Sequence[Member]], block: Block) -> list[Any]:
        """Many cells at once: `columns` has their members by hierarchy, and `block` the set of each column."""
        places = zip(*columns, strict=True)
        if all(len(set(map(grain_of, members))) == 1 for members in block):
            if not self._loaded[measure, _shape(block)]:
                self.occupied(measure, block)
                return [None] * len(columns[0])
            if any(
                all(map(set.issubset, block, loaded, strict=True)) for loaded, _ in self._loaded[measure, _shape(block)]
            ):
                return list(map(self._values[measure].get, places))
        return [self.value(measure, place) for place in places]

    def occupied(self, measure: Member, block: Block) -> list[Tuple]:
        """The places in a block, and perhaps others of its shape, where the measure's fact has rows."""
        shape = _shape(block)
        for loaded, places in self._loaded[measure, shape]:
            if all(map(set.issubset, block, loaded, strict=True)):
                return places
        self._missed_blocks.append((measure, shape, block))
        return []

    def load(self) -> None:
        wanted = self._missed_blocks
        for (measure, shape), places in self._missed.items():
            wanted.append((measure, shape, [set(members) for members in zip(*places, strict=True)]))
        self._missed, self._missed_blocks = defaultdict(list), []
        recorded = []
        for measure, shape, block in wanted:
            [fact] = self.space.facts_of(measure)
            if not all(records(fact, grain) for grain in shape if isinstance(grain, Level)):
                self._loaded[measure, shape].append((block, []))
                continue
            if len(earlier := self._loaded[measure, shape]) >= _PATIENCE:
                block = list(map(_widened, block, earlier[-1][0], strict=True))
            recorded.append(Batch(fact, {measure}, {shape: block}))
        for batch in merged(self.space, recorded):
            batch.measures |= {measure for measure in self.expected if self.space.facts_of(measure) == [batch.fact]}
            for shape, places, columns in batch.fetch(self.space):
                for measure, values in columns.items():
                    self._values[measure].update(zip(places, values, strict=True))
                    self._loaded[measure, shape].append((batch.blocks[shape], places))


def _shape(block: Block) -> Shape:
    return tuple(next(iter(members)).grain for members in block)


def _widened(members: set[Member], before: set[Member]) -> set[Member]:
    """A formula that keeps moving along a level, one fetch at a time, gets all of it."""
    grain = next(iter(members)).grain
    return members if members <= before or isinstance(grain, Group) else set(grain.by_keys.values())
