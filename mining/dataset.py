"""The table that every miner takes, whether it came from the mart or from a file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mining.spelling import as_text, positive_class, workable
from warehouse.errors import DataError

MOST_CLASSES = 100


@dataclass(frozen=True)
class Classes:
    labels: tuple[Any, ...]
    codes: np.ndarray
    """Each row's position in `labels`. Of two classes, the one of interest is 1."""


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    """Nominal columns are `category` (ordered when ordinal), the others are numeric; a missing value is NaN."""
    target: pd.Series | None = None
    groups: pd.Series | None = None
    """Rows of one group, such as a client, stay on one side of a random split."""
    times: pd.Series | None = None
    """When each row happened, where that is known."""
    notes: tuple[str, ...] = ()
    positive: str | None = None
    """The class of interest, if the user named it."""
    trials: pd.Series | None = None
    """Where a row's target is a rate of success, the number of outcomes behind it."""
    given: pd.DataFrame | None = None
    """The file as it was read, with the columns that are no features. It shares their index."""

    def __len__(self) -> int:
        return len(self.features)

    @property
    def outcome(self) -> pd.Series:
        """The target, for the miners that cannot do without one."""
        if self.target is None:
            raise DataError("This needs a column to predict. Name it with --target COLUMN.")
        return self.target

    def take(self, rows: np.ndarray) -> Dataset:
        """The rows at these positions. They keep their index, so a row drawn twice can be recognised."""
        parts = {name: getattr(self, name) for name in ("features", "target", "groups", "times", "trials")}
        return replace(self, **{name: part.iloc[rows] for name, part in parts.items() if part is not None})

    def as_given(self) -> pd.DataFrame:
        """The rows as the user would know them, ids included."""
        if self.given is not None:
            return self.given.loc[self.features.index]
        return pd.concat([part for part in (self.groups, self.features, self.target) if part is not None], axis=1)

    def noting(self, *notes: str) -> Dataset:
        return replace(self, notes=self.notes + notes)

    def labelled(self) -> Dataset:
        """Without the rows whose target is missing."""
        known = self.outcome.notna().to_numpy()
        if known.all():
            return self
        if not known.any():
            raise DataError(f"'{self.outcome.name}' is empty in every row of {self.name}. Choose another --target.")
        return self.take(np.flatnonzero(known)).noting(f"Left out {(~known).sum():,} rows with no {self.outcome.name}.")

    def classes(self) -> Classes:
        """The target as at least two classes."""
        counts = self.outcome.value_counts(sort=False).loc[lambda counts: counts > 0].sort_index()
        labels = counts.index.tolist()
        if len(labels) < 2:
            raise DataError(
                f"'{self.outcome.name}' is {''.join(map(as_text, labels)) or 'empty'} in every row of {self.name}, "
                "so there is nothing to tell apart. Give rows of at least two classes."
            )
        if len(labels) > MOST_CLASSES or any(isinstance(label, float) and label % 1 for label in labels[2:]):
            raise DataError(
                f"'{self.outcome.name}' has fractions or over {MOST_CLASSES} values, so it does not look like a class. "
                "Choose another --target, or predict a number with `mart mine regress`."
            )
        if len(labels) == 2 and positive_class(labels, counts.tolist(), self.positive) == labels[0]:
            labels.reverse()
        elif len(labels) > 2 and self.positive is not None:
            raise DataError(f"--positive needs two classes, and '{self.outcome.name}' has {len(labels)}. Leave it out.")
        return Classes(tuple(labels), pd.Index(labels).get_indexer(pd.Index(self.outcome.to_numpy())))

    def strata(self) -> np.ndarray:
        """A code for each row's class or, of a number with many values, its quintile."""
        if pd.api.types.is_numeric_dtype(self.outcome) and self.outcome.nunique() > MOST_CLASSES:
            return pd.qcut(self.outcome, 5, duplicates="drop").cat.codes.to_numpy(dtype=int) + 1
        return pd.factorize(self.outcome, sort=True)[0] + 1

    def amounts(self) -> np.ndarray:
        """The target as numbers."""
        if not pd.api.types.is_numeric_dtype(self.outcome) or pd.api.types.is_bool_dtype(self.outcome):
            raise DataError(
                f"'{self.outcome.name}' does not hold numbers. Choose a numeric --target, "
                "or predict classes with `mart mine compare`."
            )
        return workable(self.outcome.name, self.outcome.to_numpy(dtype=float, na_value=np.nan))


def is_nominal(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
