"""The estimator: small, regularised boosted trees. And the calibration of their log odds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from mining.encoding import CategoryCodes
from mining.propensity.trees import TreeTables

SETTINGS: dict[str, Any] = {
    "max_leaf_nodes": 4,
    "max_iter": 120,
    "learning_rate": 0.05,
    "min_samples_leaf": 50,
    "l2_regularization": 10,
    "max_features": 0.3,
    "early_stopping": False,
    "random_state": 0,
}

_MOST_VALUES = 255


@dataclass(frozen=True)
class Ranker:
    codes: CategoryCodes
    trees: HistGradientBoostingClassifier

    def log_odds(self, rows: pd.DataFrame) -> np.ndarray:
        """Up to a scale and a level, which calibration supplies."""
        return self._tables.log_odds(self.codes.transform(rows))

    @cached_property
    def _tables(self) -> TreeTables:
        return TreeTables(self.trees, self.codes.sizes_ > 0)


def fit_ranker(features: pd.DataFrame, outcomes: np.ndarray, weights: np.ndarray) -> Ranker:
    codes = CategoryCodes().fit(features)
    matrix = codes.transform(features)
    for column in matrix.T:
        _coarsen(column)
    trees = HistGradientBoostingClassifier(categorical_features=codes.sizes_ > 0, **SETTINGS)
    # OpenMP's threads spin while they wait, which makes small trees many times slower on a busy machine.
    with threadpool_limits(1, user_api="openmp"):
        return Ranker(codes, trees.fit(matrix, outcomes, sample_weight=weights))


def _coarsen(column: np.ndarray) -> None:
    """Leave scikit-learn nothing to bin: it sorts a weighted column once for each bin, and fails on an empty one."""
    known = ~np.isnan(column)
    if not known.any():
        column[:] = 0
    elif len(np.unique(column[known])) > _MOST_VALUES:
        kept = np.unique(np.quantile(column[known], (np.arange(_MOST_VALUES) + 0.5) / _MOST_VALUES, method="nearest"))
        column[known] = kept[np.searchsorted((kept[1:] + kept[:-1]) / 2, column[known])]


def fit_slope(log_odds: np.ndarray, outcomes: np.ndarray, periods: np.ndarray) -> float:
    """How far unseen rows bear out the log odds, given each period's level. Few rows leave it near 1."""
    members = [periods == period for period in np.unique(periods)]

    def gradient(slope: float) -> float:
        total = 10 * (1 - slope)
        for rows in members:
            scaled = slope * log_odds[rows]
            errors = outcomes[rows] - expit(scaled + fit_level(scaled, outcomes[rows]))
            total += errors @ (log_odds[rows] - log_odds[rows].mean())
        return total

    low, high = 0.1, 3.0
    return low if gradient(low) <= 0 else high if gradient(high) >= 0 else brentq(gradient, low, high, xtol=0.005)


def fit_level(log_odds: np.ndarray, outcomes: np.ndarray) -> float:
    """What to add, so that the mean probability is the rate of these outcomes."""
    rate = (outcomes.sum() + 0.5) / (len(outcomes) + 1)
    return float(brentq(lambda level: expit(log_odds + level).mean() - rate, -100, 100, xtol=1e-6))
