"""Extra columns for pairs of attributes that say more together than apart, such as a day and a month.

A tree needs a split for each cell of such a pair; given the cell's rate of the second class, it needs one.
"""

from itertools import combinations
from typing import Self

import numpy as np

from mining.classifiers.base import deal_folds
from mining.discretise import information

_MOST_VALUES = 64
_MOST_COLUMNS_PAIRED = 20
_PRIOR_ROWS = 10
_FOLDS = 5


class PairRates:
    """For two classes. Only categories, and numbers with few distinct values, are paired."""

    def fit(self, X: np.ndarray, y: np.ndarray, most: int) -> Self:
        distinct = {index: np.unique(column) for index, column in enumerate(X.T)}
        self.values_ = {index: values for index, values in distinct.items() if len(values) < _MOST_VALUES}
        alone = {index: _cost(self._codes(X, index), y) for index in self.values_}
        codes = {index: self._codes(X, index) for index in sorted(alone, key=alone.__getitem__)[:_MOST_COLUMNS_PAIRED]}
        savings = {
            (a, b): min(alone[a], alone[b]) - _cost(codes[a] * _MOST_VALUES + codes[b], y)
            for a, b in combinations(codes, 2)
        }
        self.pairs_ = [pair for pair in sorted(savings, key=savings.__getitem__)[::-1][:most] if savings[pair] > 0]
        self.rates_ = [_rates(cells, y) for cells in self._cells(X)]
        return self

    def extend(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X, *(rates[cells] for rates, cells in zip(self.rates_, self._cells(X), strict=True))])

    def extend_training(self, X: np.ndarray, y: np.ndarray, random_state: int | None) -> np.ndarray:
        """Each row's rates come from the other folds, or they would give its class away."""
        fold = deal_folds(y, _FOLDS, random_state)
        columns = [
            np.array([_rates(cells[fold != held], y[fold != held]) for held in range(_FOLDS)])[fold, cells]
            for cells in self._cells(X)
        ]
        return np.column_stack([X, *columns])

    def _cells(self, X: np.ndarray) -> list[np.ndarray]:
        return [self._codes(X, a) * _MOST_VALUES + self._codes(X, b) for a, b in self.pairs_]

    def _codes(self, X: np.ndarray, index: int) -> np.ndarray:
        """Positions among the training values. A new number goes with the next one up."""
        return np.searchsorted(self.values_[index], X[:, index])


def _counts(cells: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.bincount(cells * 2 + y, minlength=2 * _MOST_VALUES**2).reshape(-1, 2)


def _cost(cells: np.ndarray, y: np.ndarray) -> float:
    """Akaike's criterion, in bits, for predicting the class from the cell."""
    counts = _counts(cells, y)
    return information(counts).sum() + np.count_nonzero(counts.any(axis=1)) / np.log(2)


def _rates(cells: np.ndarray, y: np.ndarray) -> np.ndarray:
    counts = _counts(cells, y)
    return (counts[:, 1] + _PRIOR_ROWS * y.mean()) / (counts.sum(axis=1) + _PRIOR_ROWS)
