"""The regressors by name. Each is a scikit-learn estimator that takes a table of categories, numbers and gaps."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from mining.encoding import CategoryCodes, ScaledOneHot
from mining.least_squares import LeastSquares, Linear, SimpleLeastSquares

_FEW_ROWS = 1000
_ROWS_TO_HOLD_OUT = 100
_LEAVES = (2, 4, 8, 16, 64, 256)


class _LibraryRegressor(RegressorMixin, BaseEstimator):
    _encoding: type[CategoryCodes] = ScaledOneHot
    _model: Callable[[np.ndarray, np.ndarray], Any]
    """From the training rows, an unfitted scikit-learn model set up to suit them."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.encoder_ = self._encoding().fit(X)
        # One thread, since evaluation runs a split on each core. Iteration limits are budgets, not failures.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            matrix = self.encoder_.transform(X)
            matrix[:, np.isnan(matrix).all(axis=0)] = 0  # scikit-learn cannot bin a column with no value at all
            self.model_ = self._model(matrix, y).fit(matrix, y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        with threadpool_limits(1):
            return self.model_.predict(self.encoder_.transform(X))


class RegressionTree(_LibraryRegressor):
    """Grown best split first, to the number of leaves that three folds favour."""

    def __init__(self, min_samples_leaf: int | None = None, random_state: int | None = None) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        rows = len(y)
        leaf = self.min_samples_leaf or int(np.clip(rows // 100, 1, 20))
        tree = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=self.random_state)
        if rows < _ROWS_TO_HOLD_OUT:
            return tree
        tree.set_params(max_leaf_nodes=_LEAVES[-1])
        errors = np.zeros(len(_LEAVES))
        for train, held in KFold(3, shuffle=True, random_state=self.random_state).split(X):
            predictions = predictions_by_size(tree.fit(X[train], y[train]), X[held], _LEAVES)
            errors += np.square(predictions - y[held]).sum(axis=1)
        return tree.set_params(max_leaf_nodes=_LEAVES[errors.argmin()])


def predictions_by_size(tree: DecisionTreeRegressor, X: np.ndarray, leaves: Sequence[int]) -> np.ndarray:
    """Grown best first, a tree's first 2k - 1 nodes are the tree of k leaves, so one fit serves every size."""
    paths = tree.decision_path(X)
    tops = (paths[:, : 2 * count - 1] for count in leaves)
    return np.array([tree.tree_.value[top.indices[top.indptr[1:] - 1], 0, 0] for top in tops])


class BoostedTrees(_LibraryRegressor):
    _encoding = CategoryCodes

    def __init__(
        self,
        max_iter: int = 300,
        learning_rate: float = 0.05,
        max_leaf_nodes: int = 15,
        random_state: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        rows = len(y)
        nominal, leaf = self.encoder_.sizes_ > 0, int(np.clip(rows // 50, 1, 20))
        settings = self.get_params() | {"early_stopping": rows >= _ROWS_TO_HOLD_OUT, "validation_fraction": 0.15}
        return HistGradientBoostingRegressor(categorical_features=nominal, min_samples_leaf=leaf, **settings)


class NeuralNetwork(_LibraryRegressor):
    def __init__(self, hidden_units: int = 32, alpha: float = 0.1, random_state: int | None = None) -> None:
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        rows = len(y)
        # Few rows give stochastic descent too few steps, and leave none to stop early by.
        solver: dict[str, Any] = {"solver": "lbfgs"} if rows < _FEW_ROWS else {"early_stopping": True}
        settings = {"alpha": self.alpha, "learning_rate_init": 0.005, "random_state": self.random_state} | solver
        network = MLPRegressor(hidden_layer_sizes=(self.hidden_units,), **settings)
        return TransformedTargetRegressor(network, transformer=StandardScaler())


@dataclass(frozen=True)
class Regressor:
    factory: Callable[[], Any]
    search_space: Mapping[str, Sequence[Any]]


REGRESSORS = {
    "simple": Regressor(SimpleLeastSquares, {}),
    "linear": Regressor(Linear, {}),
    "polynomial": Regressor(lambda: LeastSquares(degree=2), {"degree": [1, 2, 3]}),
    "tree": Regressor(RegressionTree, {"min_samples_leaf": [2, 5, 20, 80, 300]}),
    "boosting": Regressor(BoostedTrees, {"max_leaf_nodes": [4, 15, 63], "learning_rate": [0.02, 0.05, 0.1]}),
    "mlp": Regressor(NeuralNetwork, {"hidden_units": [8, 32, 128], "alpha": [0.001, 0.1, 3.0]}),
}
LEAST_SQUARES = ("simple", "linear", "polynomial")


def make_regressor(name: str, seed: int = 0, **settings: Any) -> Any:
    regressor = REGRESSORS[name].factory()
    seeded = {"random_state": seed} if "random_state" in regressor.get_params() else {}
    return regressor.set_params(**seeded | settings)
