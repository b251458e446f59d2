"""How each step learns its transforms from the training rows, or chooses among them."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
lazy from sklearn.decomposition import PCA
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mining.dataset import Dataset, is_nominal
from mining.discretise import mdl_cuts
from mining.preparation.transforms import (
    Discretise,
    Fill,
    Infer,
    Keep,
    Project,
    Scale,
    Smooth,
    code_matrix,
    numbers_of,
)
from mining.selection import select_attributes

_MOST_ROWS_TO_INFER_FROM = 50_000


def _known(rows: Dataset, columns: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The values of each column that has any."""
    for column in columns:
        if len(values := numbers_of(rows.features[column].dropna())):
            yield column, values


def _typical(values: pd.Series) -> float | str:
    if is_nominal(values):
        return str(values.mode().iloc[0]) if values.count() else "missing"
    return float(values.median()) if values.count() else 0.0


def fill_typical(rows: Dataset, columns: list[str]) -> Iterator[Fill]:
    return (Fill(column, _typical(rows.features[column])) for column in columns)


def fill_tag(rows: Dataset, columns: list[str]) -> Iterator[Fill]:
    for column in columns:
        values = rows.features[column]
        if not values.hasnans:
            continue
        yield Fill(column, "missing") if is_nominal(values) else Fill(column, _typical(values), f"{column}_missing")


def fill_probable(rows: Dataset, columns: list[str], seed: int) -> Iterator[Infer | Fill]:
    for column in columns:
        values = rows.features[column]
        if not values.hasnans or not values.count() or rows.features.shape[1] == 1:
            yield Fill(column, _typical(values))
            continue
        known = rows.features[values.notna().to_numpy()]
        known = known.sample(min(len(known), _MOST_ROWS_TO_INFER_FROM), random_state=seed)
        kind = DecisionTreeClassifier if is_nominal(values) else DecisionTreeRegressor
        tree = kind(min_samples_leaf=max(1, int(len(known) ** 0.5 / 4)), max_leaf_nodes=256, random_state=seed)
        yield Infer(column, tree.fit(code_matrix(known.drop(columns=column)), code_matrix(known[[column]])[:, 0]))


def equal_frequency_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """Midway between neighbours. Equal values share a bin, so there may be fewer bins than asked for.

    >>> equal_frequency_cuts(np.array([4, 8, 15, 21, 21, 24, 25, 28, 34]), 3)
    array([18. , 24.5])
    """
    distinct, counts = np.unique(values, return_counts=True)
    ends = np.unique(np.searchsorted(np.cumsum(counts) * bins, np.arange(1, bins) * len(values)))
    ends = np.unique(np.minimum(ends, len(distinct) - 2)) if len(distinct) > 1 else ends[:0]
    return (distinct[ends] + distinct[ends + 1]) / 2


def equal_width_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    return np.unique(np.linspace(values.min(), values.max(), bins + 1))[1:-1]


def discretise(
    rows: Dataset, columns: list[str], bins: int, cuts: Callable[[np.ndarray, int], np.ndarray]
) -> Iterator[Discretise]:
    return (Discretise(column, cuts(values, bins)) for column, values in _known(rows, columns))


def discretise_by_class(rows: Dataset, columns: list[str]) -> Iterator[Discretise]:
    classes = rows.strata()
    return (Discretise(column, mdl_cuts(numbers_of(rows.features[column]), classes)) for column in columns)


def smooth(rows: Dataset, columns: list[str], bins: int, low: str, high: str) -> Iterator[Smooth]:
    """`low` and `high` name the statistics of a bin that stand in for its values."""
    for column, values in _known(rows, columns):
        cuts = equal_frequency_cuts(values, bins)
        by_bin = pd.Series(values).groupby(np.searchsorted(cuts, values))
        yield Smooth(column, cuts, by_bin.agg(low).to_numpy(), by_bin.agg(high).to_numpy())


def min_max(rows: Dataset, columns: list[str]) -> Iterator[Scale]:
    return (
        Scale(column, float(values.min()), float(np.ptp(values)) or 1.0) for column, values in _known(rows, columns)
    )


def z_score(rows: Dataset, columns: list[str]) -> Iterator[Scale]:
    for column, values in _known(rows, columns):
        yield Scale(column, float(values.mean()), float(values.std()) if np.ptp(values) else 1.0)


def principal_components(rows: Dataset, columns: list[str], keep: float) -> Iterator[Project]:
    """Of the z-scores. `keep` is a number of components or, below 1, a share of the variance."""
    scales = [scale for scale in z_score(rows, columns) if rows.features[scale.column].nunique() > 1]
    if scales:
        names = [scale.column for scale in scales]
        means, units = np.array([(scale.origin, scale.unit) for scale in scales]).T
        scores = np.nan_to_num((numbers_of(rows.features[names]) - means) / units)
        pca = PCA(keep if keep < 1 else min(int(keep), *scores.shape), svd_solver="covariance_eigh").fit(scores)
        yield Project(names, means, pca.components_.T / units[:, None])


def select(rows: Dataset, columns: list[str], search: str, seed: int) -> Iterator[Keep]:
    """Where no attribute tells of the class, all of them stay."""
    chosen = select_attributes(rows.features[columns], rows.strata(), search, seed=seed).attributes or columns
    yield Keep([column for column in rows.features.columns if column in chosen or column not in columns])


def complete_rows(rows: Dataset, columns: list[str]) -> np.ndarray:
    return np.flatnonzero(rows.features[columns].notna().all(axis=1))


def sample_rows(rows: Dataset, size: float, seed: int, *, stratified: bool, replace: bool) -> np.ndarray:
    """`size` is a number of rows or, up to 1, a share of them. Without replacement it stops at all of them."""
    rng = np.random.default_rng(seed)
    wanted = max(1, round(size * len(rows) if size <= 1 else size))
    wanted = wanted if replace else min(wanted, len(rows))
    strata = rows.strata() if stratified else np.zeros(len(rows), dtype=int)
    ends = np.round(np.cumsum(np.bincount(strata)) * wanted / len(rows)).astype(int)
    quotas = enumerate(np.diff(ends, prepend=0))
    drawn = [rng.choice(np.flatnonzero(strata == stratum), quota, replace) for stratum, quota in quotas if quota]
    return np.sort(np.concatenate(drawn))
