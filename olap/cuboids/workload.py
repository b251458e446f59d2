"""The queries that people are expected to ask of a fact, and what each would cost with some cuboids."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from olap.cuboids.lattice import closure
from olap.cuboids.sizes import Sizes, bits
from warehouse.database import Connection
from warehouse.model import Fact

_SHAPES = 6_000
_MOST_LEVELS = 64  # the bits in a mask
_QUERY_ROWS = 80_000  # any query takes as long as scanning this many rows


class Workload:
    """A set of levels is a mask, with a bit for each of `levels`."""

    def __init__(self, con: Connection, fact: Fact, levels: Sequence[str], rows: int) -> None:
        self.fact, self.levels = fact, list(levels)
        self.sizes = Sizes(con, fact, levels, rows)
        self.members = dict(zip(levels, self.sizes.members, strict=True))
        if len(levels) > _MOST_LEVELS:
            self.levels = sorted(levels, key=self.members.__getitem__)[:_MOST_LEVELS]
            self.sizes = Sizes(con, fact, self.levels, rows)
        self._closures = [self.mask(closure(fact, [name])) for name in self.levels]
        self.constant = self.mask(name for name in self.levels if self.members[name] <= 1)
        self.shapes = Counter(self._typical_shapes())
        self._needs = np.array(list(self.shapes), dtype=np.uint64)
        self.weights = np.array(list(self.shapes.values())) / _SHAPES
        # Scaled down for a small fact, which would otherwise seem to need no cuboid at all.
        self._overhead = min(_QUERY_ROWS, rows / 10)
        self._from_facts = self.cost(rows)

    def size(self, levels: Iterable[str]) -> float:
        return self.sizes.sampled(self.mask(levels))

    def gain(self, cuboids: Iterable[tuple[Iterable[str], float]]) -> float:
        """How many times cheaper cuboids with these levels and rows make typical queries, as a geometric mean."""
        rows = np.exp(self.costs(cuboids)) - self._overhead
        from_facts = self.sizes.rows
        return math.exp(self.weights @ np.log((from_facts + _QUERY_ROWS) / (rows + _QUERY_ROWS)))

    def neighbours(self, mask: int) -> Iterable[int]:
        """The cuboids with a level more or a level less."""
        for bit, implied in enumerate(self._closures):
            if not mask >> bit & 1:
                yield mask | implied
            elif not any(self._closures[other] >> bit & 1 for other in bits(mask) if other != bit):
                yield mask & ~(1 << bit) | self.constant

    def _typical_shapes(self) -> Iterable[int]:
        """The levels of queries with up to one calendar level, two attributes and two filters."""
        draw = random.Random(0)
        timed = {name for hierarchy in self.fact.hierarchies if hierarchy.time for name in hierarchy.levels}
        times, attributes = [], []
        for name, implied in zip(self.levels, self._closures, strict=True):
            field = self.fact.fields[name]
            if field.home == "date" or name in timed:
                times += [implied] * (3 if field.source == "month" else 2 if field.source in ("year", "day") else 1)
            else:
                # People seldom group by a level with thousands of members.
                attributes += [implied] * (3 if self.members[name] <= 1000 else 1)
        times, attributes = times or attributes, attributes or times
        for _ in range(_SHAPES):
            shape = draw.choice(times) if draw.random() < 0.7 else 0
            for _ in range(draw.randrange(3)):
                shape |= draw.choice(attributes)
            for _ in range(draw.randrange(3)):
                shape |= draw.choice(times if draw.random() < 0.35 else attributes)
            yield shape

    def costs(self, cuboids: Iterable[tuple[Iterable[str], float]]) -> np.ndarray:
        costs = np.full(len(self._needs), self._from_facts)
        for levels, rows in cuboids:
            covered = self.covered(self.mask(levels))
            costs[covered] = np.minimum(costs[covered], self.cost(rows))
        return costs

    def covered(self, mask: int) -> np.ndarray:
        return np.flatnonzero(self._needs & ~np.uint64(mask) == 0)

    def cost(self, rows: float) -> float:
        return math.log(rows + self._overhead)

    def mask(self, levels: Iterable[str]) -> int:
        wanted = set(levels)
        return sum(1 << bit for bit, name in enumerate(self.levels) if name in wanted)
