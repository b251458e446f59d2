"""Simple, multiple and polynomial least squares, with coefficients in the columns' own units."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import comb, prod
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import stdtr
from sklearn.base import BaseEstimator, RegressorMixin

from mining.dataset import is_nominal
from mining.encoding import ScaledOneHot
from warehouse.errors import DataError

_MOST_TERMS = 2000
_MOST_DEGREE = 10
_BLOCK_ROWS = 20_000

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
        return list(map(Coefficient, (name or "intercept" for name in spelt), values, errors, p_values, strict=True))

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
