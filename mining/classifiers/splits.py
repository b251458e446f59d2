"""The best split on one attribute, for all the nodes at one depth of a tree at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.discretise import information
from mining.encoding import fill_codes

TOLERANCE = 1e-9
"""Gains closer than this are a tie, which the earlier column or lower threshold wins."""


@dataclass(frozen=True)
class Level:
    """The rows in each node. One that lacks a tested value is in several nodes, with a part of its weight in each."""

    rows: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    """The weight in each node (down) and class (across)."""


class Splits(NamedTuple):
    """One value for each node. Where the attribute offers no split, `gain` is NaN."""

    gain: np.ndarray
    ratio: np.ndarray
    threshold: np.ndarray


class Attribute:
    """A column as ranks among its distinct values, with one further rank for a missing value."""

    def __init__(self, column: np.ndarray, categories: int) -> None:
        self.nominal = categories > 0
        self.values = np.arange(categories) if self.nominal else np.unique(column[~np.isnan(column)])
        self.ranks = fill_codes(column, categories) if self.nominal else np.searchsorted(self.values, column)

    def best_splits(self, level: Level, min_leaf: float, wary: bool) -> Splits:
        """`wary` adds C4.5's guards on a threshold: larger sides, and a charge for the choice among so many."""
        n_nodes = len(level.counts)
        nodes, ranks, counts = self._tally(level)
        total = level.counts.sum(axis=1)
        known = np.array([np.bincount(nodes, weights, n_nodes) for weights in counts])
        threshold = np.full(n_nodes, np.nan)
        if self.nominal:
            sizes = counts.sum(axis=0)
            possible = np.bincount(nodes, sizes >= min_leaf - TOLERANCE, n_nodes) >= 2
            remaining = np.where(possible, np.bincount(nodes, information(counts, axis=0), n_nodes), np.nan)
        else:
            least = np.full(n_nodes, float(min_leaf))
            if wary:
                least = np.maximum(least, np.minimum(0.1 * known.mean(axis=0), 25))
            cuts, remaining, choices, sizes = _best_cuts(nodes, counts, known, least)
            threshold[nodes[cuts]] = self._threshold(ranks[cuts], ranks[cuts + 1])
            remaining += np.log2(np.maximum(choices, 1)) if wary else 0
            nodes = np.tile(nodes[cuts], 2)
        missing = np.maximum(total - known.sum(axis=0), 0)
        spread = np.bincount(nodes, _surprise(sizes / total[nodes]), n_nodes) + _surprise(missing / total)
        gain = (information(known, axis=0) - remaining) / total
        return Splits(gain, gain / np.maximum(spread, TOLERANCE), threshold)

    def _tally(self, level: Level) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (node, known value) pairs that occur, in order, and their weights by class (down)."""
        n_nodes, n_classes = level.counts.shape
        width = len(self.values) + 1
        keys = level.nodes * width + self.ranks[level.rows]
        if n_nodes * width <= 2 * len(keys):
            pairs = np.arange(n_nodes * width)
        else:
            pairs, keys = np.unique(keys, return_inverse=True)
        flat = np.bincount(level.classes * len(pairs) + keys, level.weights, n_classes * len(pairs))
        counts = flat.reshape(n_classes, -1)
        nodes, ranks = np.divmod(pairs, width)
        kept = np.flatnonzero((ranks < len(self.values)) & counts.any(axis=0))
        return nodes[kept], ranks[kept], counts.take(kept, axis=1)

    def _threshold(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """As in C4.5, the greatest value in the whole column that does not exceed the midpoint."""
        midpoints = (self.values[below] + self.values[above]) / 2
        return self.values[np.minimum(np.searchsorted(self.values, midpoints, side="right"), above) - 1]


def _best_cuts(
    nodes: np.ndarray, counts: np.ndarray, known: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The pairs after which to cut; by node, the bits left and the cuts considered; the left, then right, weights."""
    before = known.cumsum(axis=1) - known
    left = np.maximum(counts.cumsum(axis=1) - before.take(nodes, axis=1), 0)
    right = np.maximum(known.take(nodes, axis=1) - left, 0)
    allowed = np.flatnonzero(np.minimum(left.sum(axis=0), right.sum(axis=0)) >= least[nodes] - 1e-6)
    left, right, nodes = left.take(allowed, axis=1), right.take(allowed, axis=1), nodes[allowed]
    bits = information(left, axis=0) + information(right, axis=0)
    remaining = np.full(len(least), np.nan)
    starts = np.flatnonzero(np.diff(nodes, prepend=-1))
    remaining[nodes[starts]] = np.minimum.reduceat(bits, starts)
    ties = np.flatnonzero(bits <= remaining[nodes] + TOLERANCE)
    best = ties[np.diff(nodes[ties], prepend=-1) > 0]
    sizes = np.concatenate([left[:, best].sum(axis=0), right[:, best].sum(axis=0)])
    return allowed[best], remaining, np.bincount(nodes, minlength=len(least)), sizes


def _surprise(shares: np.ndarray) -> np.ndarray:
    return -shares * np.log2(np.where(shares > 0, shares, 1))
