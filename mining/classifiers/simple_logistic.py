"""Logistic regression built up one attribute at a time by LogitBoost (Landwehr, Hall and Frank)."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import softmax

from mining.classifiers.base import TableClassifier, deal_folds
from mining.encoding import ScaledOneHot

_FOLDS = 5
_PATIENCE = 25
_LEAST_IMPROVEMENT = 1e-3
_LARGEST_RESPONSE = 3


class SimpleLogistic(TableClassifier):
    """Cross-validation chooses the number of rounds, so attributes that do not help keep a coefficient of 0."""

    _encoding = ScaledOneHot

    def __init__(self, max_iter: int = 500, random_state: int | None = None) -> None:
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        # The folds' models and the final one, which holds nothing out, are boosted side by side.
        training = deal_folds(y, _FOLDS, self.random_state) != np.arange(_FOLDS + 1)[:, None]
        least_loss, self.n_iter_ = np.inf, 0
        for number, (weights, loss) in enumerate(islice(_boost(X, y, training), self.max_iter), start=1):
            if loss < least_loss * (1 - _LEAST_IMPROVEMENT):
                least_loss, self.n_iter_ = loss, number
                self.coef_, self.intercept_ = weights[:, -1, :-1].copy(), weights[:, -1, -1].copy()
            elif number - self.n_iter_ >= _PATIENCE:
                break

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return softmax(X @ self.coef_.T + self.intercept_, axis=1)


def _boost(X: np.ndarray, y: np.ndarray, training: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """After each round: the weights by class, model and column (the intercept last), and the held-out log loss."""
    n_classes = y.max() + 1
    # With two classes, each one's step mirrors the other's.
    boosted = slice(1 if n_classes == 2 else 0, None)
    columns = np.ascontiguousarray(X.T, dtype=np.float32)
    squares = np.square(columns)
    truth = (y == np.arange(n_classes)[:, None, None]).astype(np.float32)
    held_model, held_row = np.nonzero(~training)
    weights = np.zeros((n_classes, len(training), len(columns) + 1))
    scores = np.zeros((n_classes, *training.shape), dtype=np.float32)
    shares = softmax(scores, axis=0)
    while True:
        residual = (truth[boosted] - shares[boosted]) * training
        weight = np.maximum(shares[boosted] * (1 - shares[boosted]) * training, np.abs(residual) / _LARGEST_RESPONSE)
        best, slope, intercept = _best_lines(columns, squares, weight.reshape(-1, len(y)), residual.reshape(-1, len(y)))
        rate = 1 if n_classes == 2 else (n_classes - 1) / n_classes
        step = np.zeros((len(best), len(columns) + 1))
        step[np.arange(len(best)), best], step[:, -1] = slope, intercept
        weights[boosted] += rate * step.reshape(weights[boosted].shape)
        scores[boosted] += float(rate) * (slope[:, None] * columns[best] + intercept[:, None]).reshape(weight.shape)
        shares = softmax(scores, axis=0)
        yield weights, -float(np.log(shares[y[held_row], held_model, held_row] + 1e-12).sum())


def _best_lines(
    columns: np.ndarray, squares: np.ndarray, weight: np.ndarray, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of `weight`: the column, slope and intercept that best fit the response `residual / weight`."""
    total = weight.sum(axis=1, keepdims=True) + 1e-12
    mean_response = residual.sum(axis=1, keepdims=True) / total
    sums, square_sums = weight @ columns.T, weight @ squares.T
    spread = square_sums - sums * sums / total
    covariance = residual @ columns.T - sums * mean_response
    slopes = np.divide(covariance, spread, out=np.zeros_like(spread), where=spread > 1e-4 * square_sums + 1e-12)
    best = (slopes * covariance).argmax(axis=1)
    chosen = np.arange(len(best)), best
    return best, slopes[chosen], mean_response[:, 0] - slopes[chosen] * sums[chosen] / total[:, 0]
