"""Choosing cuboids greedily, by how much they cut the logarithm of the cost of typical queries.

Plain cost, as in the textbook, spends the budget on a few wide cuboids that leave every query slow.
"""

import heapq
from collections.abc import Iterable

import numpy as np

from olap.cuboids.lattice import Levels, closure
from olap.cuboids.sizes import bits
from olap.cuboids.workload import Workload

# Each cuboid costs a load a pass over its facts, but the more facts, the more a query loses when none covers it.
_TABLES_PER_MILLION_ROWS, _TABLES_GROWTH = 14.5, 1.5
_FEWEST_TABLES, _MOST_TABLES = 10, 64
_CHARGE = 4  # times a table's share of the rows; much less leaves the budget unspent and more queries uncovered
_ALIKE = 1.25  # a wider cuboid with this few more rows serves as well
_SEEDS = 300
_SMALL_CUBE = 50_000
_STEPS = 8  # of search for each cuboid; among many levels alike it would otherwise never end
_LEAST_GAIN = 0.002  # a cuboid must make typical queries this much quicker


def choose(workload: Workload, budget: int, given: Iterable[Levels]) -> list[Levels]:
    """The cuboids to add to the `given` ones, best first."""
    present = [(levels, workload.size(levels)) for levels in given]
    left = budget - sum(rows for _, rows in present)
    affordable = int(_TABLES_PER_MILLION_ROWS * (budget / 1e6) ** _TABLES_GROWTH)
    tables = min(max(affordable, _FEWEST_TABLES), _MOST_TABLES)
    search = _Search(workload, workload.costs(present), charge=max(_CHARGE * left / tables, 1))
    everything = workload.mask(workload.levels)
    for shape in (*(shape for shape, _ in workload.shapes.most_common(_SEEDS)), everything):
        search.offer(shape | workload.constant)
    chosen: list[int] = []
    while len(chosen) < tables and (mask := search.take_best(left)) is not None:
        chosen.append(mask)
        left -= search.sizes[mask]
    if everything not in chosen and workload.sizes.sampled(everything) <= min(left, _SMALL_CUBE):
        chosen.append(everything)
    rows = {mask: workload.sizes.sampled(mask) for mask in chosen}

    def is_needless(mask: int) -> bool:
        return any(mask != wider and not mask & ~wider and rows[wider] < rows[mask] * _ALIKE for wider in chosen)

    return [closure(workload.fact, (workload.levels[bit] for bit in bits(m))) for m in chosen if not is_needless(m)]


class _Search:
    """Candidates, ranked by their benefit for their rows plus a `charge` for being one more table."""

    def __init__(self, workload: Workload, costs: np.ndarray, charge: float) -> None:
        self._workload, self._costs, self._charge = workload, costs, charge
        self.sizes: dict[int, float] = {}
        self._heap: list[tuple[float, int]] = []
        self._explored: set[int] = set()
        self._sampled: set[int] = set()

    def offer(self, mask: int) -> None:
        if mask not in self.sizes:
            self.sizes[mask] = self._workload.sizes.guessed(mask)
            self._rank(mask, self._benefit(mask))

    def take_best(self, room: float) -> int | None:
        """The leader has its neighbours offered, and then its size sampled, and must still lead after both."""
        explorations = samples = 0
        while (mask := self._leader(room)) is not None:
            if mask not in self._explored and explorations < _STEPS:
                explorations += 1
                self._explored.add(mask)
                for neighbour in self._workload.neighbours(mask):
                    self.offer(neighbour)
            elif mask not in self._sampled:
                samples += 1
                self._sampled.add(mask)
                self.sizes[mask] = self._workload.sizes.sampled(mask)
                if samples > _STEPS and self.sizes[mask] <= room:
                    break
            else:
                break
            self._rank(mask, self._benefit(mask))
        if mask is not None:
            covered = self._workload.covered(mask)
            self._costs[covered] = np.minimum(self._costs[covered], self._workload.cost(self.sizes[mask]))
        return mask

    def _leader(self, room: float) -> int | None:
        """A benefit only falls as cuboids are taken, so one that still leads when brought up to date is the best."""
        while self._heap:
            score, mask = heapq.heappop(self._heap)
            if self.sizes[mask] <= room and (benefit := self._benefit(mask)) >= _LEAST_GAIN:
                if self._score(mask, benefit) == score:
                    return mask
                self._rank(mask, benefit)
        return None

    def _rank(self, mask: int, benefit: float) -> None:
        heapq.heappush(self._heap, (self._score(mask, benefit), mask))

    def _score(self, mask: int, benefit: float) -> float:
        return -benefit / (self.sizes[mask] + self._charge)

    def _benefit(self, mask: int) -> float:
        covered = self._workload.covered(mask)
        savings = np.maximum(self._costs[covered] - self._workload.cost(self.sizes[mask]), 0)
        return float(self._workload.weights[covered] @ savings)
