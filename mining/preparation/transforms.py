"""Fitted changes to columns. They hold plain values, so that they can be stored without pickle."""

from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

import numpy as np
import pandas as pd

from mining.dataset import is_nominal


def numbers_of(values: pd.Series | pd.DataFrame) -> np.ndarray:
    return values.to_numpy(dtype=float, na_value=np.nan)


def code_matrix(features: pd.DataFrame) -> np.ndarray:
    """Numbers as they are and categories as their codes, which is enough for a tree."""
    columns = (values.cat.codes if is_nominal(values) else values for _, values in features.items())
    return np.column_stack([numbers_of(values) for values in columns])


def _with(features: pd.DataFrame, column: str, values: Any) -> pd.DataFrame:
    changed = features.copy(deep=False)
    changed[column] = values
    return changed


@dataclass(frozen=True)
class Fill:
    column: str
    value: float | str
    flag: str | None = None
    """The name of a new column that tells which rows were filled."""

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        values = features[self.column]
        if self.flag:
            flags = pd.Categorical.from_codes(values.isna().astype(int), pd.Index(["no", "yes"]))
            features = _with(features, self.flag, flags)
        if not is_nominal(values):
            values = values.astype(float)
        elif self.value not in values.cat.categories:
            values = values.cat.add_categories([self.value]).cat.as_unordered()
        return _with(features, self.column, values.fillna(self.value))


@dataclass(frozen=True)
class Infer:
    """Fills a column with what a tree predicts from the others."""

    column: str
    tree: Any

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        values = features[self.column]
        missing = values.isna().to_numpy()
        if not missing.any():
            return features
        filled = code_matrix(features[[self.column]])[:, 0]
        filled[missing] = self.tree.predict(code_matrix(features[missing].drop(columns=self.column)))
        if is_nominal(values):
            inferred = pd.Categorical.from_codes(filled.astype(int), values.cat.categories, values.cat.ordered)
            return _with(features, self.column, inferred)
        return _with(features, self.column, filled)


@dataclass(frozen=True)
class Smooth:
    """Moves a value to the nearer of its bin's two stand-ins, which are the same for a mean or median."""

    column: str
    cuts: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        values = numbers_of(features[self.column])
        bins = np.searchsorted(self.cuts, values)
        low, high = self.low[bins], self.high[bins]
        nearer = np.where(values - low <= high - values, low, high)
        return _with(features, self.column, np.where(np.isnan(values), np.nan, nearer))


@dataclass(frozen=True)
class Scale:
    column: str
    origin: float
    unit: float

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        return _with(features, self.column, (numbers_of(features[self.column]) - self.origin) / self.unit)


@dataclass(frozen=True)
class Discretise:
    column: str
    cuts: np.ndarray

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        values = numbers_of(features[self.column])
        codes = np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values))
        return _with(features, self.column, pd.Categorical.from_codes(codes, pd.Index(self._names()), ordered=True))

    def _names(self) -> list[str]:
        if not len(self.cuts):
            return ["all"]
        spellings = ([f"{cut:.{digits}g}" for cut in self.cuts] for digits in count(6))
        ends = next(ends for ends in spellings if len(set(ends)) == len(ends))
        return [f"up to {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"over {ends[-1]}"]


@dataclass(frozen=True)
class Project:
    """Replaces columns by their principal components. A missing value counts as the mean."""

    columns: list[str]
    means: np.ndarray
    axes: np.ndarray

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        components = np.nan_to_num(numbers_of(features[self.columns]) - self.means) @ self.axes
        return features.drop(columns=self.columns).assign(
            **{f"pc{number}": values for number, values in enumerate(components.T, 1)}
        )


@dataclass(frozen=True)
class Keep:
    columns: list[str]

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        return features[self.columns]


Transform = Fill | Infer | Smooth | Scale | Discretise | Project | Keep
