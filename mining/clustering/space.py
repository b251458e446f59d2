"""Placing mixed columns in one Euclidean space, in which no column outweighs another by its unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mining.dataset import is_nominal

_MOST_CATEGORIES = 30
_FAR = 3.0


@dataclass(frozen=True)
class Line:
    """A number or a rank. A missing one sits at the mean."""

    column: str
    mean: float
    deviation: float | None
    """None to keep the column's own unit."""

    def place(self, values: pd.Series) -> np.ndarray:
        offsets = np.nan_to_num(magnitudes(values) - self.mean)[:, None]
        if self.deviation is None:
            return offsets
        # Far out, distance grows by its logarithm: otherwise a few extreme rows would each take a cluster.
        far = np.abs(offsets) / self.deviation
        return np.sign(offsets) * (np.minimum(far, _FAR) + np.log1p(np.maximum(far - _FAR, 0)))


@dataclass(frozen=True)
class Corners:
    """A 0/1 axis for each common category. Two of them lie √2 apart, as two z-scores typically do."""

    column: str
    categories: list[str]
    others: bool
    """Whether rare and missing values share one more axis."""

    def place(self, values: pd.Series) -> np.ndarray:
        positions = np.append(pd.Index(self.categories).get_indexer(values.cat.categories), -1)[values.cat.codes]
        return positions[:, None] == np.arange(-int(self.others), len(self.categories))


@dataclass(frozen=True)
class Space:
    axes: list[Line | Corners]

    @classmethod
    def fit(cls, features: pd.DataFrame, scale: bool = True) -> Space:
        """Over the columns that vary."""
        axes: list[Line | Corners] = []
        for name in features.columns:
            values = features[name]
            if is_nominal(values) and not values.cat.ordered:
                counts = values.value_counts().loc[lambda counts: counts > 0].iloc[:_MOST_CATEGORIES]
                if counts.max() < len(values):
                    axes.append(Corners(name, counts.index.tolist(), bool(counts.sum() < len(values))))
            elif values.nunique() > 1:
                numbers = magnitudes(values)
                deviation = float(np.nanstd(numbers)) if scale or is_nominal(values) else None
                axes.append(Line(name, float(np.nanmean(numbers)), deviation))
        return cls(axes)

    @property
    def columns(self) -> list[str]:
        return [axis.column for axis in self.axes]

    def place(self, features: pd.DataFrame, dtype: Any = np.float64) -> np.ndarray:
        return np.hstack([axis.place(features[axis.column]) for axis in self.axes], dtype=dtype)


def magnitudes(values: pd.Series) -> np.ndarray:
    """Numbers as they are, and ordered categories as their ranks."""
    if is_nominal(values):
        return np.where(values.isna(), np.nan, values.cat.codes)
    return values.to_numpy(dtype=float, na_value=np.nan)
