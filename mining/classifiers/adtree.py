"""Freund and Mason's alternating decision tree."""

import numpy as np
from scipy.special import expit

from mining.classifiers.base import TableClassifier, join_against_rest, one_against_rest
from mining.encoding import fill_codes

_MOST_THRESHOLDS = 255


class AlternatingTree(TableClassifier):
    """Each round of boosting hangs a test, with a score for either answer, under any earlier answer.

    A row's scores are summed over all the paths that it can follow; a missing value follows neither answer.
    Answer 0 is the root, and test `t` has answers `2t + 1` (yes) and `2t + 2` (no). `tests_` holds each test's
    parent answer, column and bin, and `scores_` each answer's score: one such tree for each class against the rest.
    """

    def __init__(self, n_estimators: int = 20) -> None:
        self.n_estimators = n_estimators

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        sizes = self.encoder_.sizes_
        self.thresholds_ = {int(index): _thresholds(X[:, index]) for index in np.flatnonzero(sizes == 0)}
        self.missing_bin_ = int(max(*sizes, *(len(cuts) + 1 for cuts in self.thresholds_.values()), 1))
        bins = self._bins(X)
        trees = [self._boost(bins, signs) for signs in one_against_rest(y)]
        self.tests_ = np.array([tests for tests, _ in trees])
        self.scores_ = np.array([scores for _, scores in trees])

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        bins = self._bins(X)
        chances = []
        for tests, scores in zip(self.tests_, self.scores_, strict=True):
            reached = [np.arange(len(X))]
            for parent, column, cut in tests:
                reached += self._answers(bins, reached[parent], column, cut)
            total = np.zeros(len(X))
            for rows, score in zip(reached, scores, strict=True):
                total[rows] += score
            chances.append(expit(2 * total))
        return join_against_rest(chances)

    def _bins(self, X: np.ndarray) -> np.ndarray:
        bins = X.copy()
        for index, cuts in self.thresholds_.items():
            bins[:, index] = np.where(np.isnan(X[:, index]), np.nan, np.searchsorted(cuts, X[:, index]))
        return fill_codes(bins, self.missing_bin_)

    def _answers(self, bins: np.ndarray, rows: np.ndarray, column: int, cut: int) -> list[np.ndarray]:
        values = bins[rows, column]
        yes = values <= cut if column in self.thresholds_ else values == cut
        return [rows[yes], rows[~yes & (values != self.missing_bin_)]]

    def _boost(self, bins: np.ndarray, signs: np.ndarray) -> tuple[list[tuple[int, int, int]], list[float]]:
        shape = (2, bins.shape[1], self.missing_bin_ + 1)
        cells = np.ravel_multi_index(((signs > 0)[:, None], np.arange(shape[1]), bins), shape)
        numeric = (self.encoder_.sizes_ == 0)[:, None]
        weights = np.ones(len(signs))

        def tally(rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
            return np.bincount(cells[rows].ravel(), amounts.repeat(shape[1]), np.prod(shape)).reshape(shape)

        reached = [np.arange(len(signs))]
        scores = [_score(weights, signs, reached[0])]
        tests = []
        for _ in range(self.n_estimators):
            savings = np.array([_savings(tally(rows, weights[rows])[..., :-1], numeric) for rows in reached])
            parent, column, cut = map(int, np.unravel_index(savings.argmax(), savings.shape))
            tests.append((parent, column, cut))
            answers = self._answers(bins, reached[parent], column, cut)
            reached += answers
            scores += [_score(weights, signs, rows) for rows in answers]
        return tests, scores


def _thresholds(values: np.ndarray) -> np.ndarray:
    """Midpoints between neighbouring values: all of them, or those at evenly spaced ranks."""
    ordered = np.sort(values[~np.isnan(values)])
    distinct = np.unique(ordered)
    midpoints = (distinct[:-1] + distinct[1:]) / 2
    if len(midpoints) <= _MOST_THRESHOLDS:
        return midpoints
    spaced = ordered[np.linspace(0, len(ordered) - 1, _MOST_THRESHOLDS).astype(int)]
    return np.unique(midpoints[np.searchsorted(distinct, spaced).clip(max=len(midpoints) - 1)])


def _savings(weights: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """The weight that each test would remove, from the weights by sign, column and bin: the total less the Z value."""
    yes = np.where(numeric, weights.cumsum(axis=2), weights)
    no = np.maximum(weights.sum(axis=2, keepdims=True) - yes, 0)
    kept = [2 * np.sqrt((side[0] + 1) * (side[1] + 1)) for side in (yes, no)]
    return (yes + no).sum(axis=0) - kept[0] - kept[1]


def _score(weights: np.ndarray, signs: np.ndarray, rows: np.ndarray) -> float:
    """Half the weighted log odds among `rows`, whose weights are then updated in place."""
    negative, positive = np.bincount(signs[rows] > 0, weights[rows], minlength=2)
    score = np.log((positive + 1) / (negative + 1)) / 2
    weights[rows] *= np.exp(-score * signs[rows])
    return score
