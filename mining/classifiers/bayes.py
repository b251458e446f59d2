"""Naive Bayes, and a Bayesian network that learns which attributes depend on which."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.special import softmax

from mining.classifiers.base import TableClassifier
from mining.discretise import information, mdl_cuts
from mining.encoding import class_counts, fill_codes


def _smoothed(counts: np.ndarray, alpha: float) -> np.ndarray:
    """Shares that sum to 1 along the first axis."""
    return (counts + alpha) / (counts + alpha).sum(axis=0)


class NaiveBayes(TableClassifier):
    """A normal curve for each number and smoothed counts for each category. A missing value is no evidence."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        n_classes = len(self.classes_)
        self.log_prior_ = np.log(_smoothed(np.bincount(y), self.alpha))
        self.log_tables_: dict[int, np.ndarray] = {}
        self.normals_: dict[int, np.ndarray] = {}
        for index, (column, size) in enumerate(zip(X.T, self.encoder_.sizes_, strict=True)):
            if size:
                table = np.log(_smoothed(class_counts(column, size, y, n_classes), self.alpha))
                self.log_tables_[index] = np.vstack([table, np.zeros(n_classes)])
            elif len(distinct := np.unique(column[known := ~np.isnan(column)])) > 1:
                step = np.median(np.diff(distinct))
                self.normals_[index] = _normals(column[known], y[known], n_classes, step)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        scores = np.tile(self.log_prior_, (len(X), 1))
        for index, table in self.log_tables_.items():
            scores += table[fill_codes(X[:, index], -1)]
        for index, (means, spreads) in self.normals_.items():
            scores -= np.nan_to_num(np.square((X[:, [index]] - means) / spreads) / 2 + np.log(spreads))
        return softmax(scores, axis=1)


def _normals(values: np.ndarray, y: np.ndarray, n_classes: int, step: float) -> np.ndarray:
    """Each class's mean and deviation. None is narrower than the error of rounding to the column's `step`."""
    groups = [group if len(group := values[y == label]) else values for label in range(n_classes)]
    return np.array([[group.mean() for group in groups], [max(group.std(), step / 12**0.5) for group in groups]])


class BayesNet(TableClassifier):
    """Tree-augmented naive Bayes over MDL intervals: each attribute depends on the class and at most one other.

    The links are the spanning forest with the greatest class-conditional mutual information, less `penalty`
    nats for each parameter that a link adds (1 is Akaike's criterion). `parents_` has them, with -1 for none.
    """

    def __init__(self, alpha: float = 0.5, penalty: float = 1.0, backoff: float = 5.0) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.backoff = backoff

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        sizes = self.encoder_.sizes_
        self.cuts_ = {int(index): mdl_cuts(X[:, index], y) for index in np.flatnonzero(sizes == 0)}
        # The last state of each attribute is "missing".
        self.sizes_ = np.array([size or len(self.cuts_[index]) + 1 for index, size in enumerate(sizes)]) + 1
        states = self._states(X)
        self.log_prior_ = np.log(_smoothed(np.bincount(y), self.alpha))
        self.parents_ = self._learn_parents(states, y)
        self.log_tables_ = [
            self._log_table(self._counts(states, y, child, parent)) for child, parent in enumerate(self.parents_)
        ]

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        states = self._states(X)
        scores = np.tile(self.log_prior_, (len(X), 1))
        for child, (parent, table) in enumerate(zip(self.parents_, self.log_tables_, strict=True)):
            scores += table[states[child], states[parent] if parent >= 0 else 0]
        return softmax(scores, axis=1)

    def _states(self, X: np.ndarray) -> np.ndarray:
        states = X.T.copy()
        for index, cuts in self.cuts_.items():
            states[index] = np.where(np.isnan(states[index]), np.nan, np.searchsorted(cuts, states[index]))
        return fill_codes(states, self.sizes_[:, None] - 1)

    def _counts(self, states: np.ndarray, y: np.ndarray, child: int, parent: int) -> np.ndarray:
        """Rows by the child's state, the parent's state and the class."""
        width, above = (self.sizes_[parent], states[parent]) if parent >= 0 else (1, 0)
        shape = (self.sizes_[child], width, len(self.classes_))
        return np.bincount((states[child] * width + above) * shape[2] + y, minlength=np.prod(shape)).reshape(shape)

    def _learn_parents(self, states: np.ndarray, y: np.ndarray) -> np.ndarray:
        worth = np.zeros((len(states), len(states)))
        for child, parent in combinations(range(len(states)), 2):
            counts = self._counts(states, y, child, parent)
            bits = information(counts.sum(axis=1), axis=0).sum() - information(counts, axis=0).sum()
            added = np.prod([np.count_nonzero(counts.sum(axis=(other, 2))) - 1 for other in (0, 1)]) * counts.shape[2]
            worth[child, parent] = max(bits * np.log(2) - self.penalty * added, 0) if added else 0
        forest = minimum_spanning_tree(-worth)
        parents = np.full(len(states), -1)
        for root in np.unique(connected_components(forest, directed=False)[1], return_index=True)[1]:
            parents = np.maximum(parents, breadth_first_order(forest, root, directed=False)[1])
        return parents

    def _log_table(self, counts: np.ndarray) -> np.ndarray:
        # Where the parent's state is rare, lean on the child's shares in the class as a whole.
        overall = _smoothed(counts.sum(axis=1, keepdims=True), self.alpha)
        table = np.log((counts + self.backoff * overall) / (counts.sum(axis=0) + self.backoff))
        table[counts.sum(axis=(1, 2)) == 0] = 0
        return table
