"""Quinlan's ID3 and C4.5: a branch for each category, or two for a threshold, grown a whole depth at a time."""

from abc import abstractmethod
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.special import ndtri

from mining.classifiers.base import TableClassifier
from mining.classifiers.splits import TOLERANCE, Attribute, Level

_LEAST_FRAGMENT = 0.01
"""A smaller part of a row goes no deeper, which bounds the work on a table with many gaps."""


class MultiwayTree(TableClassifier):
    """The nodes are numbered a depth at a time, and described by parallel arrays.

    `column_` is the tested column, or -1 at a leaf; `threshold_` is NaN for categories. A node's children start at
    `first_child_` and follow the order of the categories. `counts_` is the weight in each class, and `share_` the
    part of the parent's known values that came this way. `gains_` and `ratios_` hold every column's merit.
    """

    max_depth: int | None
    min_samples_leaf: int
    _wary = False

    @abstractmethod
    def _merits(self, gains: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """By node and column, what the choice maximises. NaN rules a column out."""

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        attributes = [Attribute(column, size) for column, size in zip(X.T, self.encoder_.sizes_, strict=True)]
        n_classes = len(self.classes_)
        counts = np.bincount(y)[None].astype(float)
        level = Level(np.arange(len(y)), np.zeros(len(y), dtype=int), np.ones(len(y)), y, counts)
        share, parent = np.ones(1), np.zeros(1, dtype=int)
        layers, numbered = [], 0
        for depth in count():
            column, threshold, gains, ratios = self._choose(attributes, level, depth)
            widths = self._widths(column)
            first = widths.cumsum() - widths
            start, numbered = numbered, numbered + len(column)
            layers.append((column, threshold, first + numbered, level.counts, share, parent, gains, ratios))
            if not widths.any():
                break
            parent = np.arange(len(column)).repeat(widths)
            going = column[level.nodes] >= 0
            rows, nodes, weights = level.rows[going], level.nodes[going], level.weights[going]
            branch = _branches(X[rows, column[nodes]], threshold[nodes])
            known = branch >= 0
            taken = np.bincount((first[nodes] + branch)[known], weights[known], len(parent))
            share = taken / np.bincount(parent, taken)[parent]
            rows, nodes, weights = _descend(rows, weights, branch, first[nodes], widths[nodes], share)
            flat = np.bincount(nodes * n_classes + y[rows], weights, len(parent) * n_classes)
            kept = weights >= _LEAST_FRAGMENT
            level = Level(rows[kept], nodes[kept], weights[kept], y[rows[kept]], flat.reshape(-1, n_classes))
            parent = parent + start
        self.column_, self.threshold_, self.first_child_, self.counts_, self.share_, self.parent_, *merits = map(
            np.concatenate, zip(*layers, strict=True)
        )
        self.gains_, self.ratios_ = merits
        self.depth_ = np.arange(len(layers)).repeat([len(layer[0]) for layer in layers])
        self.estimates_ = self._estimates()

    def _choose(self, attributes: list[Attribute], level: Level, depth: int) -> tuple[np.ndarray, ...]:
        """Each node's column and threshold, and the gains and gain ratios of all columns."""
        total = level.counts.sum(axis=1)
        impure = total - level.counts.max(axis=1) > TOLERANCE
        splittable = impure & (total >= 2 * self.min_samples_leaf - TOLERANCE) & (depth != self.max_depth)
        found = np.full((3, len(total), len(attributes)), np.nan)
        if splittable.any():
            inside = splittable[level.nodes]
            active = replace(
                level,
                rows=level.rows[inside],
                nodes=(splittable.cumsum() - 1)[level.nodes[inside]],
                weights=level.weights[inside],
                classes=level.classes[inside],
                counts=level.counts[splittable],
            )
            for index, attribute in enumerate(attributes):
                found[:, splittable, index] = attribute.best_splits(active, self.min_samples_leaf, self._wary)
        gains, ratios, thresholds = found
        merits = np.nan_to_num(np.where(gains > TOLERANCE, self._merits(gains, ratios), np.nan))
        best = merits.max(axis=1)
        column = (merits >= best[:, None] - TOLERANCE).argmax(axis=1)
        return np.where(best > TOLERANCE, column, -1), thresholds[np.arange(len(total)), column], gains, ratios

    def _widths(self, column: np.ndarray) -> np.ndarray:
        sizes = self.encoder_.sizes_
        return np.where(column < 0, 0, np.where(sizes > 0, sizes, 2)[column])

    def _estimates(self) -> np.ndarray:
        """Class shares, smoothed by one row's worth of the parent's: that ranks pure leaves and fills empty ones."""
        estimates = self.counts_ / self.counts_[0].sum()
        for depth in range(1, self.depth_[-1] + 1):
            nodes = self.depth_ == depth
            smoothed = self.counts_[nodes] + estimates[self.parent_[nodes]]
            estimates[nodes] = smoothed / smoothed.sum(axis=1, keepdims=True)
        return estimates

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        result = np.zeros((len(X), len(self.classes_)))
        widths = self._widths(self.column_)
        rows, nodes, weights = np.arange(len(X)), np.zeros(len(X), dtype=int), np.ones(len(X))
        while len(rows):
            done = (widths[nodes] == 0) | (weights < _LEAST_FRAGMENT)
            np.add.at(result, rows[done], weights[done, None] * self.estimates_[nodes[done]])
            rows, nodes, weights = rows[~done], nodes[~done], weights[~done]
            branch = _branches(X[rows, self.column_[nodes]], self.threshold_[nodes])
            rows, nodes, weights = _descend(rows, weights, branch, self.first_child_[nodes], widths[nodes], self.share_)
        return result / result.sum(axis=1, keepdims=True)


class ID3(MultiwayTree):
    """Splits by information gain until nothing more is gained. Numbers and gaps are handled as in C4.5."""

    def __init__(self, max_depth: int | None = None, min_samples_leaf: int = 1) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf

    def _merits(self, gains: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        return gains


class C45(MultiwayTree):
    """Splits by gain ratio among the columns of at least average gain. A lower `confidence` prunes harder."""

    _wary = True

    def __init__(self, confidence: float = 0.25, max_depth: int | None = None, min_samples_leaf: int = 2) -> None:
        self.confidence = confidence
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf

    def _merits(self, gains: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        offered = np.where(self.encoder_.sizes_ > 0, ~np.isnan(gains), gains > 0)
        average = np.where(offered, gains, 0).sum(axis=1) / np.maximum(offered.sum(axis=1), 1)
        return np.where(gains >= average[:, None] - 1e-3, ratios, np.nan)

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        super()._fit(X, y)
        self._prune(self.counts_.sum(axis=1) - self.counts_.max(axis=1), grace=1e-3)
        self._prune(pessimistic_errors(self.counts_, self.confidence), grace=0.1)

    def _prune(self, errors: np.ndarray, grace: float) -> None:
        """From the bottom up, make a leaf of each node whose subtree saves no more than `grace` of its `errors`."""
        for depth in range(self.depth_[-1], 0, -1):
            children = self.depth_ == depth
            parents, positions = np.unique(self.parent_[children], return_inverse=True)
            as_subtree = np.bincount(positions, errors[children])
            kept = (self.column_[parents] >= 0) & (errors[parents] > as_subtree + grace)
            self.column_[parents[~kept]] = -1
            errors[parents[kept]] = as_subtree[kept]


def pessimistic_errors(counts: np.ndarray, confidence: float) -> np.ndarray:
    """Each node's errors as a leaf, at the upper confidence limit of its error rate.

    As in C4.5, the limit is exact with no errors, Wilson's from one error up, and interpolated between the two.

    >>> pessimistic_errors(np.array([[6.0, 0.0], [0.0, 0.0]]), 0.25).round(3)
    array([1.238, 0.   ])
    """
    rows = np.maximum(counts.sum(axis=1), TOLERANCE)
    errors = counts.sum(axis=1) - counts.max(axis=1)
    z = ndtri(1 - confidence)
    corrected = np.minimum(np.maximum(errors, 1) + 0.5, rows)
    margin = z * np.sqrt(corrected * (1 - corrected / rows) + z**2 / 4)
    wilson = (corrected + z**2 / 2 + margin) / (rows + z**2)
    flawless = 1 - confidence ** (1 / rows)
    return rows * (flawless + np.minimum(errors, 1) * (wilson - flawless))


def _branches(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The branch that each value takes, or -1 if it is missing."""
    return np.where(np.isnan(values), -1, np.where(np.isnan(thresholds), values, values > thresholds)).astype(int)


def _descend(
    rows: np.ndarray, weights: np.ndarray, branch: np.ndarray, first: np.ndarray, widths: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, nodes and weights one depth down. A row with no branch goes down all of them, by their `share`."""
    copies = np.where(branch < 0, widths, 1)
    source = np.arange(len(rows)).repeat(copies)
    spread = branch[source] < 0
    copy_number = np.arange(len(source)) - (copies.cumsum() - copies)[source]
    nodes = first[source] + np.where(spread, copy_number, branch[source])
    return rows[source], nodes, weights[source] * np.where(spread, share[nodes], 1)
