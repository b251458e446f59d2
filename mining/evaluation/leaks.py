"""Spotting a column that predicts the target too well on its own."""

import numpy as np
import pandas as pd

from mining.columns import holds_numbers
from mining.dataset import MOST_CLASSES, Dataset, is_nominal
from mining.evaluation.metrics import auc, regression_scores
from mining.evaluation.splits import deal

_GIVES_AWAY = 0.97
_SUSPICIOUS_AUC = 0.78
_ROWS_TO_SUSPECT = 1000
_FEWEST_ROWS = 10
_MOST_ROWS = 50_000
_MOST_BINS = 100
_FOLDS = 5


def leak_warnings(dataset: Dataset, numeric: bool = False) -> list[str]:
    """Each column predicts the target by its mean in the other folds' rows that have the same value or bin."""
    rows = dataset.take(np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS])
    target, kinds = rows.outcome, rows.outcome.nunique()
    if len(rows) < _FEWEST_ROWS or kinds < 2 or (not holds_numbers(target) if numeric else kinds > MOST_CLASSES):
        return []
    fold = deal(np.zeros(len(rows), dtype=int) if numeric else rows.strata(), None, _FOLDS)
    measure = _explained if numeric else _separation
    truth = rows.amounts() if numeric else rows.strata()
    strength = {str(name): measure(values, truth, fold) for name, values in rows.features.items()}
    metric = "R²" if numeric else "AUC"
    warnings = [
        f"Warning: '{name}' alone gives '{target.name}' away ({metric} {score:.3f}). "
        f"If it is not known beforehand, that is a leak: leave it out with --ignore {name}."
        for name, score in strength.items()
        if score >= _GIVES_AWAY
    ]
    strongest = max(strength, key=strength.__getitem__)
    if not warnings and not numeric and len(rows) >= _ROWS_TO_SUSPECT and strength[strongest] >= _SUSPICIOUS_AUC:
        warnings.append(
            f"'{strongest}' alone reaches an AUC of {strength[strongest]:.2f}. "
            f"If it is known only once '{target.name}' is, leave it out with --ignore {strongest}."
        )
    return warnings


def _bins(values: pd.Series) -> np.ndarray:
    """A missing value has a bin of its own, since being filled in at all can be the leak."""
    bins = int(np.clip(len(values) // 20, 2, _MOST_BINS))
    if is_nominal(values) or values.nunique() <= bins:
        return pd.factorize(values)[0] + 1
    return np.ceil(values.rank(pct=True).fillna(0).to_numpy() * bins).astype(int)


def _means_elsewhere(bins: np.ndarray, truth: np.ndarray, fold: np.ndarray) -> np.ndarray:
    cells, size = bins * _FOLDS + fold, (bins.max() + 1) * _FOLDS
    sums, counts = (np.bincount(cells, weights, size).reshape(-1, _FOLDS) for weights in (truth, None))
    sums, counts = (own.sum(axis=1, keepdims=True) - own for own in (sums, counts))
    return np.where(counts > 0, sums / np.maximum(counts, 1), truth.mean())[bins, fold]


def _separation(values: pd.Series, classes: np.ndarray, fold: np.ndarray) -> float:
    bins, labels = _bins(values), np.unique(classes)
    areas = []
    for truth in (classes == label for label in labels[len(labels) == 2 :]):
        area = auc(truth, _means_elsewhere(bins, truth, fold))
        if not is_nominal(values):
            area = max(area, 0.5 + abs(auc(truth, values.rank().fillna(0).to_numpy()) - 0.5))
        areas.append(area)
    return float(np.mean(areas))


def _explained(values: pd.Series, amounts: np.ndarray, fold: np.ndarray) -> float:
    binned = regression_scores(amounts, _means_elsewhere(_bins(values), amounts, fold))["r2"]
    if is_nominal(values) or values.hasnans or values.nunique() < 2 or not np.ptp(amounts):
        return binned
    return max(binned, float(np.corrcoef(values.astype(float), amounts)[0, 1] ** 2))
