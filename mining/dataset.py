"""The table that every miner takes, whether it came from the mart or from a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from warehouse.errors import DataError, suggest

MOST_CLASSES = 100
_AFFIRMATIVE = frozenset({"yes", "y", "true", "t", "1", "positive", "pos"})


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

    def __len__(self) -> int:
        return len(self.features)

    @property
    def outcome(self) -> pd.Series:
        """The target, for the miners that cannot do without one."""
        if self.target is None:
            raise DataError("This needs a column to predict. Name it with --target COLUMN.")
        return self.target

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows at these positions. They keep their index, so a row drawn twice can be recognised."""
        parts = {name: getattr(self, name) for name in ("features", "target", "groups", "times")}
        return replace(self, **{name: part.iloc[rows] for name, part in parts.items() if part is not None})

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=self.notes + notes)

    def labelled(self) -> "Dataset":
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
                f"'{self.outcome.name}' has {len(labels):,} different values, and does not look like a class "
                f"(at most {MOST_CLASSES}). Choose another --target, or predict a number with `mart mine regress`."
            )
        if len(labels) == 2 and positive_class(labels, counts.tolist(), self.positive) == labels[0]:
            labels.reverse()
        elif len(labels) > 2 and self.positive is not None:
            raise DataError(f"--positive needs two classes, and '{self.outcome.name}' has {len(labels)}. Leave it out.")
        return Classes(tuple(labels), pd.Index(labels).get_indexer(pd.Index(self.outcome.to_numpy())))

    def amounts(self) -> np.ndarray:
        """The target as numbers."""
        if not pd.api.types.is_numeric_dtype(self.outcome) or pd.api.types.is_bool_dtype(self.outcome):
            raise DataError(
                f"'{self.outcome.name}' does not hold numbers. Choose a numeric --target, "
                "or predict classes with `mart mine compare`."
            )
        return self.outcome.to_numpy(dtype=float, na_value=np.nan)


def positive_class(labels: Sequence[Any], counts: Sequence[int], named: str | None) -> Any:
    """Which of two classes is of interest: the one named, else the one that says yes, else the rarer.

    >>> positive_class(["no", "yes"], [3, 11], None), positive_class([1, 2], [90, 10], None)
    ('yes', 2)
    """
    texts = [as_text(label) for label in labels]
    if named is not None:
        return labels[texts.index(find_name(named, texts, "class"))]
    affirmative = [label for label, text in zip(labels, texts, strict=True) if text.casefold() in _AFFIRMATIVE]
    if len(affirmative) == 1 and sorted(texts) != ["1", "2"]:
        return affirmative[0]
    return labels[0] if counts[0] < counts[1] else labels[1]


def find_name(typed: str, names: Iterable[str], kind: str = "column") -> str:
    """The name that the user means, whatever the case and the spaces around it."""
    names = list(names)
    loose = [name for name in names if name.strip().casefold() == typed.strip().casefold()]
    if typed in names or len(loose) == 1:
        return typed if typed in names else loose[0]
    raise DataError(f"There is no {kind} '{typed}'. {suggest(typed, names)}")


def find_names(typed: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns in comma-separated lists. A name with a comma in it is taken whole."""
    names = list(names)
    parts = (part for text in typed for part in ([text] if text in names else text.split(",")))
    return list(dict.fromkeys(find_name(part, names) for part in parts))


def is_nominal(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def as_text(value: Any) -> str:
    """A value as a category's name, the same whichever type a reader gave it.

    >>> as_text(True), as_text(3.0), as_text(2.5)
    ('true', '3', '2.5')
    """
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
