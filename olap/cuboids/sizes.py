"""Estimating how many rows a cuboid would have, from a sample of the facts."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from warehouse import star
from warehouse.database import Connection
from warehouse.model import Fact
from warehouse.sql import ident

_SAMPLE_ROWS = 100_000
_PAIR_ROWS = 20_000
_TAIL = 3  # fitted on generated feeds, with a 1% sample


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class Sizes:
    """A set of levels is a mask, with a bit for each of `levels`."""

    def __init__(self, con: Connection, fact: Fact, levels: Sequence[str], rows: int) -> None:
        self.rows = rows
        sample = f"(FROM {fact.table} WHERE hash(rowid) % {math.ceil(rows / _SAMPLE_ROWS)} = 0)"
        hashes = ", ".join(f"CAST(hash({ident(name)}) >> 32 AS UINTEGER) AS {ident(name)}" for name in levels)
        found = con.execute(f"SELECT {hashes} FROM ({star.flat_rows(fact, levels, table=sample)})").fetchnumpy()
        # Each level gets a multiplier of its own, so that a sum of hashes tells (yes, no) from (no, yes).
        salts = np.random.default_rng(0).integers(2**31, size=len(levels), dtype=np.uint32) * 2 + 1
        self._hashes = [np.asarray(found[name]) * salt for name, salt in zip(levels, salts, strict=True)]
        self.members = [self._scale_up(hashes) for hashes in self._hashes]
        self._pairs: dict[tuple[int, int], float] = {}

    def sampled(self, mask: int) -> float:
        """The better estimate, which takes about a millisecond."""
        return self._scale_up(reduce(np.add, (self._hashes[bit] for bit in bits(mask)))) if mask else 1

    def guessed(self, mask: int) -> float:
        """Each level multiplies the cells by the members that it has within the level that predicts it best."""
        ordered = sorted(bits(mask), key=self.members.__getitem__, reverse=True)
        cells = 1.0
        for place, bit in enumerate(ordered):
            cells *= min([self.members[bit], *(self._within(bit, other) for other in ordered[:place])])
            if cells > self.rows * 1000:
                break
        # Real data is skewed, and fills its cells more slowly than uniform data would.
        return float(cells / (1 + math.sqrt(cells / self.rows)) ** 2)

    def _within(self, bit: int, other: int) -> float:
        if (bit, other) not in self._pairs:
            step = math.ceil(len(self._hashes[bit]) / _PAIR_ROWS)
            pairs = self._scale_up(self._hashes[bit][::step] + self._hashes[other][::step])
            self._pairs[bit, other] = max(1, pairs / self.members[other])
        return self._pairs[bit, other]

    def _scale_up(self, hashes: NDArray[np.uint32]) -> float:
        """Chao's estimate for a sample without replacement: the cells seen once and twice tell how many were missed."""
        ordered = np.sort(hashes)
        past_kth_of_cell = np.array([len(ordered), *(np.count_nonzero(ordered[k:] == ordered[:-k]) for k in (1, 2, 3))])
        seen, seen_twice, seen_thrice = -np.diff(past_kth_of_cell)
        once, twice, share = seen - seen_twice, seen_twice - seen_thrice, len(hashes) / self.rows
        missed = once**2 / (2 * twice + once * share / (1 - share)) if once and share < 1 else 0
        # That is a lower bound: skewed data has a long tail of rare cells.
        return float(min(seen + missed * (1 + _TAIL * (1 - share)), self.rows))
