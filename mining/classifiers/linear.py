"""scikit-learn's models over scaled, one-hot columns."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.linear_model import Perceptron as LibraryPerceptron
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from mining.classifiers.base import LibraryClassifier, TableClassifier
from mining.encoding import ScaledOneHot

_MOST_ROWS_FOR_EXACT_KERNEL = 4000
_MLP_BATCH = 200


class Logistic(LibraryClassifier):
    _encoding = ScaledOneHot

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        return LogisticRegression(alpha=1 / self.C, max_iter=500)


class NearestNeighbours(LibraryClassifier):
    """By default `n_neighbors` is the square root of the number of rows, up to 50."""

    _encoding = ScaledOneHot

    def __init__(self, n_neighbors: int | None = None, weights: str = "uniform", n_jobs: int = 1) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.n_jobs = n_jobs

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        wanted = min(math.isqrt(len(y)), 50) if self.n_neighbors is None else self.n_neighbors
        return KNeighborsClassifier(min(wanted, len(y)), weights=self.weights)


class MultilayerPerceptron(LibraryClassifier):
    """Trains for about `steps` mini-batches, so that a small table gets many passes and a large one few."""

    _encoding = ScaledOneHot

    def __init__(
        self, hidden_units: int = 64, alpha: float = 0.01, steps: int = 4000, random_state: int | None = None
    ) -> None:
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.steps = steps
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        passes = int(np.clip(self.steps * _MLP_BATCH // len(y), 3, 300))
        return MLPClassifier((self.hidden_units,), alpha=self.alpha, max_iter=passes, random_state=self.random_state)


class MarginClassifier(TableClassifier):
    """A model that gives only scores. A logistic curve fitted to those makes them probabilities (Platt scaling)."""

    _encoding = ScaledOneHot

    @abstractmethod
    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> Any: ...

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model_ = self._fit_model(X, y)
        self.curve_ = make_pipeline(StandardScaler(), LogisticRegression(alpha=0.1)).fit(self._scores(X), y)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.curve_.predict_proba(self._scores(X))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.model_.decision_function(X).reshape(len(X), -1)


class SupportVectorMachine(MarginClassifier):
    """Exact on a small table. On a large one the kernel is approximated from `landmarks` rows (Nyström)."""

    def __init__(
        self,
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | None = None,
        degree: int = 2,
        landmarks: int = 400,
        random_state: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.landmarks = landmarks
        self.random_state = random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> Any:
        linear = LinearSVC(C=self.C, dual=False, tol=1e-3)
        if self.kernel == "linear":
            return linear.fit(X, y)
        gamma = 1 / max(2 * X.var(axis=0).sum(), 1) if self.gamma is None else self.gamma
        kernel = {"kernel": self.kernel, "gamma": gamma, "degree": self.degree, "coef0": 1}
        if len(y) <= _MOST_ROWS_FOR_EXACT_KERNEL:
            return SVC(C=self.C, **kernel).fit(X, y)
        features = Nystroem(n_components=self.landmarks, random_state=self.random_state, **kernel)
        return make_pipeline(features, linear).fit(X, y)


class Perceptron(MarginClassifier):
    def __init__(self, epochs: int = 20, random_state: int | None = None) -> None:
        self.epochs = epochs
        self.random_state = random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> Any:
        return LibraryPerceptron(max_iter=self.epochs, tol=None, random_state=self.random_state).fit(X, y)


class LeastMeanSquares(MarginClassifier):
    """The Widrow-Hoff rule, with a learning rate that decays."""

    def __init__(self, learning_rate: float = 0.02, epochs: int = 20, random_state: int | None = None) -> None:
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def _fit_model(self, X: np.ndarray, y: np.ndarray) -> Any:
        model = SGDClassifier(
            loss="squared_error",
            penalty=None,
            learning_rate="invscaling",
            eta0=self.learning_rate,
            power_t=0.25,
            max_iter=self.epochs,
            tol=None,
            random_state=self.random_state,
        )
        # A full step on a far outlier would overshoot and diverge.
        damping = 1 / np.maximum(1, self.learning_rate * (1 + np.square(X).sum(axis=1)))
        return model.fit(X, y, sample_weight=damping)
