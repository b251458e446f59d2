"""The regressors by name. Each is a scikit-learn estimator that takes a table of categories, numbers and gaps."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import comb, prod
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import stdtr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from mining.dataset import is_nominal
from mining.encoding import CategoryCodes, ScaledOneHot
from warehouse.errors import DataError

_MOST_TERMS = 2000
_MOST_DEGREE = 10
_BLOCK_ROWS = 20_000
_FEW_ROWS = 1000
_ROWS_TO_HOLD_OUT = 100

Powers = tuple[int, ...]
"""A product of the design's columns, by position. Empty for the intercept."""


@dataclass(frozen=True)
class Coefficient:
    term: str
    coefficient: float
    std_error: float
    p_value: float


class LeastSquares(RegressorMixin, BaseEstimator):
    """Ordinary least squares on the numbers' products up to `degree`, and on a 0/1 column for each category.

    The first category of a column is its reference, and a term that the terms before it already determine is dropped.
    """

    def __init__(self, degree: int = 1) -> None:
        self.degree = degree

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        if self.degree not in range(1, _MOST_DEGREE + 1):
            raise DataError(f"A polynomial's degree is a whole number from 1 to {_MOST_DEGREE}, not {self.degree}.")
        self.encoder_ = ScaledOneHot().fit(X)
        terms = self._terms()
        # The triangle of a QR decomposition stands for all the rows, and is built a block at a time.
        triangle: Any = np.empty((0, len(terms) + 1))
        for start in range(0, len(X), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = np.column_stack([self._design(X.iloc[rows], terms), y[rows]])
            triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
        kept = _independent_columns(triangle[:, :-1])
        self.terms_ = [terms[index] for index in kept]
        triangle = np.linalg.qr(triangle[:, [*kept, -1]], mode="r")
        self.inverse_ = solve_triangular(triangle[: len(kept), :-1], np.eye(len(kept)))
        self.weights_ = self.inverse_ @ triangle[: len(kept), -1]
        self.squared_error_ = float((triangle[len(kept) :, -1] ** 2).sum())
        self.freedom_ = len(X) - len(kept)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        blocks = (X.iloc[start : start + _BLOCK_ROWS] for start in range(0, len(X), _BLOCK_ROWS))
        return np.concatenate([self._design(block, self.terms_) @ self.weights_ for block in blocks])

    def coefficients(self) -> list[Coefficient]:
        """In the columns' own units."""
        expansions = [self._in_own_units(term) for term in self.terms_]
        terms = list(dict.fromkeys([*self.terms_, *(term for expansion in expansions for term in expansion)]))
        change = np.array([[expansion.get(term, 0.0) for expansion in expansions] for term in terms])
        noise = (self.squared_error_ / self.freedom_) ** 0.5 if self.freedom_ else np.nan
        errors = noise * np.linalg.norm(change @ self.inverse_, axis=1)
        names = self.encoder_.get_feature_names_out()
        spelt = (" * ".join(f"{names[c]}{f'^{n}' * (n > 1)}" for c, n in Counter(term).items()) for term in terms)
        values = change @ self.weights_
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stdtr(self.freedom_, -np.abs(values / errors))
        return list(map(Coefficient, (name or "intercept" for name in spelt), values, errors, p_values))

    def _terms(self) -> list[Powers]:
        numbers, sizes = len(self.encoder_.means_), self.encoder_.sizes_[self.encoder_.sizes_ > 0]
        width = len(self.encoder_.get_feature_names_out())
        count = comb(numbers + self.degree, self.degree) + width - numbers
        if count > _MOST_TERMS:
            raise DataError(
                f"Least squares of degree {self.degree} would have {count:,} terms; the limit is {_MOST_TERMS:,}. "
                "Choose attributes with --use, or other algorithms with -a."
            )
        references = width - np.cumsum(sizes[::-1])[::-1]
        # A reference comes last: it is dropped unless rare or missing values give it something to differ from.
        linear = [column for column in range(width) if column not in references] + references.tolist()
        orders = range(2, self.degree + 1)
        products = [term for order in orders for term in combinations_with_replacement(range(numbers), order)]
        return [(), *((column,) for column in linear), *products]

    def _design(self, X: pd.DataFrame, terms: list[Powers]) -> np.ndarray:
        columns = np.asfortranarray(self.encoder_.transform(X))
        return np.column_stack([columns[:, term].prod(axis=1) for term in terms])

    def _in_own_units(self, term: Powers) -> dict[Powers, float]:
        """A product of z-scores, multiplied out."""
        means, scales = self.encoder_.means_, self.encoder_.scales_
        if term and term[0] >= len(means):
            return {term: 1.0}
        expansion: dict[Powers, float] = {}
        for factors in product(*((((c,), 1 / scales[c]), ((), -means[c] / scales[c])) for c in term)):
            powers = tuple(column for columns, _ in factors for column in columns)
            expansion[powers] = expansion.get(powers, 0.0) + prod(weight for _, weight in factors)
        return expansion


def _independent_columns(matrix: np.ndarray) -> list[int]:
    """From left to right, the columns that those before them do not determine."""
    basis, kept = np.zeros((min(matrix.shape), len(matrix))), list[int]()
    for index, column in enumerate(matrix.T):
        rest, known = column, basis[: len(kept)]
        for _ in range(2):  # the second pass removes the rounding error of the first
            rest = rest - (known @ rest) @ known
        if np.linalg.norm(rest) > 1e-9 * max(float(np.linalg.norm(column)), 1):
            basis[len(kept)] = rest / np.linalg.norm(rest)
            kept.append(index)
    return kept


class Linear(LeastSquares):
    """Has no `degree` to set."""

    def __init__(self) -> None:
        self.degree = 1


class SimpleLeastSquares(RegressorMixin, BaseEstimator):
    """A line through the one numeric attribute that fits best. With no numbers, the best nominal one serves."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        candidates = [name for name in X.columns if not is_nominal(X[name])] or list(X.columns)
        lines = {name: LeastSquares().fit(X[[name]], y) for name in candidates}
        self.line_ = min(lines.values(), key=lambda line: line.squared_error_)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.line_.predict(X)

    def coefficients(self) -> list[Coefficient]:
        return self.line_.coefficients()


class _LibraryRegressor(RegressorMixin, BaseEstimator):
    _encoding: type[CategoryCodes] = ScaledOneHot
    _model: Callable[[int], Any]
    """From the number of rows, a scikit-learn model set up to suit them."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.encoder_ = self._encoding().fit(X)
        # One thread, since evaluation runs a split on each core. Iteration limits are budgets, not failures.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            matrix = self.encoder_.transform(X)
            matrix[:, np.isnan(matrix).all(axis=0)] = 0  # scikit-learn cannot bin a column with no value at all
            self.model_ = self._model(len(X)).fit(matrix, y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        with threadpool_limits(1):
            return self.model_.predict(self.encoder_.transform(X))


class RegressionTree(_LibraryRegressor):
    """Grown best split first, to the number of leaves that three folds favour."""

    def __init__(self, min_samples_leaf: int | None = None, random_state: int | None = None) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _model(self, rows: int) -> Any:
        leaf = self.min_samples_leaf or int(np.clip(rows // 100, 1, 20))
        tree = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=self.random_state)
        if rows < _ROWS_TO_HOLD_OUT:
            return tree
        folds = KFold(3, shuffle=True, random_state=self.random_state)
        return GridSearchCV(tree, {"max_leaf_nodes": [2, 4, 8, 16, 64, 256]}, cv=folds, error_score="raise")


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

    def _model(self, rows: int) -> Any:
        nominal, leaf = self.encoder_.sizes_ > 0, int(np.clip(rows // 50, 1, 20))
        settings = self.get_params() | {"early_stopping": rows >= _ROWS_TO_HOLD_OUT, "validation_fraction": 0.15}
        return HistGradientBoostingRegressor(categorical_features=nominal, min_samples_leaf=leaf, **settings)


class NeuralNetwork(_LibraryRegressor):
    def __init__(self, hidden_units: int = 32, alpha: float = 0.1, random_state: int | None = None) -> None:
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.random_state = random_state

    def _model(self, rows: int) -> Any:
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
