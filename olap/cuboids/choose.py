"""Choosing cuboids greedily, by how much they cut the logarithm of the cost of typical queries.

Plain cost, as in the textbook, spends the budget on a few wide cuboids that leave every query slow.
"""

import heapq
import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from olap.cuboids.lattice import Levels, closure
from olap.cuboids.sizes import Sizes, bits
from warehouse.database import Connection
from warehouse.model import Fact

_SHAPES = 6_000
_SEEDS = 300
_MOST_LEVELS = 64  # the bits in a mask
_QUERY_ROWS = 30_000  # any query takes as long as scanning this many rows
_FACT_ROW_COST = 1.5  # a fact row has joins to go through
_TABLE_ROWS = 50_000  # each cuboid costs a load a pass over its facts, so the budget allows one for this many rows
_FEWEST_TABLES, _MOST_TABLES = 8, 48
_LEAST_GAIN = 0.002
_STEPS = 8  # of search for each cuboid; among many levels alike it would otherwise never end


class Chooser:
    def __init__(self, con: Connection, fact: Fact, levels: Sequence[str], rows: int) -> None:
        self._fact, self._levels = fact, list(levels)
        self._sizes = Sizes(con, fact, levels, rows)
        self.members = dict(zip(levels, self._sizes.members, strict=True))
        if len(levels) > _MOST_LEVELS:
            self._levels = sorted(levels, key=self.members.__getitem__)[:_MOST_LEVELS]
            self._sizes = Sizes(con, fact, self._levels, rows)
        self._closures = [self._mask(closure(fact, [name])) for name in self._levels]
        self._constant = self._mask(name for name in self._levels if self.members[name] <= 1)
        self._shapes = Counter(self._typical_shapes())
        self._needs = np.array(list(self._shapes), dtype=np.uint64)
        self._weights = np.array(list(self._shapes.values())) / _SHAPES
        # Scaled down for a small fact, which would otherwise seem to need no cuboid at all.
        self._overhead = min(_QUERY_ROWS, rows / 10)
        self._from_facts = self._cost(rows * _FACT_ROW_COST)

    def size(self, levels: Iterable[str]) -> float:
        return self._sizes.sampled(self._mask(levels))

    def gain(self, cuboids: Iterable[tuple[Iterable[str], float]]) -> float:
        """How many times cheaper cuboids with these levels and rows make typical queries, as a geometric mean."""
        rows = np.exp(self._costs(cuboids)) - self._overhead
        from_facts = self._sizes.rows * _FACT_ROW_COST
        return math.exp(self._weights @ np.log((from_facts + _QUERY_ROWS) / (rows + _QUERY_ROWS)))

    def choose(self, budget: int, given: Iterable[Levels]) -> list[Levels]:
        """The cuboids to add to the `given` ones, best first."""
        present = [(levels, self.size(levels)) for levels in given]
        costs, left = self._costs(present), budget - sum(rows for _, rows in present)
        tables = min(max(budget // _TABLE_ROWS, _FEWEST_TABLES), _MOST_TABLES)
        charge = max(left / tables, 1)
        sizes: dict[int, float] = {}
        heap: list[tuple[float, int]] = []

        def benefit(mask: int) -> float:
            covered = self._covered(mask)
            return float(self._weights[covered] @ np.maximum(costs[covered] - self._cost(sizes[mask]), 0))

        def offer(mask: int) -> None:
            if mask not in sizes:
                sizes[mask] = self._sizes.guessed(mask)
                heapq.heappush(heap, (-benefit(mask) / (sizes[mask] + charge), mask))

        for mask in (*(shape for shape, _ in self._shapes.most_common(_SEEDS)), self._mask(self._levels)):
            offer(mask | self._constant)
        chosen: list[Levels] = []
        explored: set[int] = set()
        sampled: set[int] = set()
        # A benefit only falls as cuboids are taken, so one that still leads when brought up to date is the best.
        while heap and len(chosen) < tables:
            last_score, mask = heapq.heappop(heap)
            gain = benefit(mask)
            if gain < _LEAST_GAIN or sizes[mask] > left:
                continue
            score = -gain / (sizes[mask] + charge)
            if heap and score > heap[0][0] and last_score != -math.inf:
                pass
            elif mask not in explored and len(explored) < _STEPS * (len(chosen) + 2):
                explored.add(mask)
                for neighbour in self._neighbours(mask):
                    offer(neighbour)
            elif mask not in sampled:
                sampled.add(mask)
                sizes[mask] = self._sizes.sampled(mask)
                if len(sampled) > _STEPS * (len(chosen) + 1):
                    score = -math.inf
            else:
                covered = self._covered(mask)
                costs[covered] = np.minimum(costs[covered], self._cost(sizes[mask]))
                left -= sizes[mask]
                chosen.append(closure(self._fact, (self._levels[bit] for bit in bits(mask))))
                continue
            heapq.heappush(heap, (score, mask))
        return chosen

    def _neighbours(self, mask: int) -> Iterable[int]:
        """The cuboids with a level more or a level less."""
        for bit, implied in enumerate(self._closures):
            if not mask >> bit & 1:
                yield mask | implied
            elif not any(self._closures[other] >> bit & 1 for other in bits(mask) if other != bit):
                yield mask & ~(1 << bit) | self._constant

    def _typical_shapes(self) -> Iterable[int]:
        """The levels of queries with up to one calendar level, two attributes and two filters."""
        draw = random.Random(0)
        timed = {name for hierarchy in self._fact.hierarchies if hierarchy.time for name in hierarchy.levels}
        times, attributes = [], []
        for name, implied in zip(self._levels, self._closures, strict=True):
            field = self._fact.fields[name]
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

    def _costs(self, cuboids: Iterable[tuple[Iterable[str], float]]) -> np.ndarray:
        costs = np.full(len(self._needs), self._from_facts)
        for levels, rows in cuboids:
            covered = self._covered(self._mask(levels))
            costs[covered] = np.minimum(costs[covered], self._cost(rows))
        return costs

    def _covered(self, mask: int) -> np.ndarray:
        return np.flatnonzero(self._needs & ~np.uint64(mask) == 0)

    def _cost(self, rows: float) -> float:
        return math.log(rows + self._overhead)

    def _mask(self, levels: Iterable[str]) -> int:
        wanted = set(levels)
        return sum(1 << bit for bit, name in enumerate(self._levels) if name in wanted)
