"""Each feature in bins: how the training rows fell into them, and what each adds to a score.

Reasons, importance and drift are all read from these.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from mining.dataset import is_nominal

_MOST_VALUES = 250
_MANY_BEYOND = 0.05
_SWEEPS = 8
_LEAST_REASON = 0.03
_REASONS = 3


@dataclass
class Bins:
    name: str
    values: list[str] | None
    """The categories seen. After their bins comes one for any other."""
    cuts: list[float]
    """Where a number's bins meet. After them comes one for a missing number."""
    ends: list[float]
    """The least and the greatest number seen."""
    shares: list[float] = field(default_factory=list)
    effects: list[float] = field(default_factory=list)
    """Log odds against the average row, in the sum of effects that is closest to the model."""

    @property
    def size(self) -> int:
        return len(self.cuts) + 2 if self.values is None else len(self.values) + 1

    def of(self, rows: pd.DataFrame) -> np.ndarray:
        column = rows[self.name]
        if self.values is None:
            return np.where(column.isna(), self.size - 1, np.searchsorted(self.cuts, column, side="right"))
        places = np.append(pd.Index(self.values).get_indexer(column.cat.categories), -1)
        return places[column.cat.codes] % self.size

    @property
    def labels(self) -> list[str]:
        if self.values is not None:
            return [f"{self.name} {value}" for value in (*self.values, "other")]
        cuts = [f"{cut:,.10g}" for cut in self.cuts]
        between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        ranges = [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"] if cuts else ["known"]
        return [f"{self.name} {text}" for text in (*ranges, "none")]

    def shift(self, rows: pd.DataFrame) -> float:
        """The population stability index of these rows against the training rows, less what chance alone gives."""
        seen = np.bincount(self.of(rows), minlength=self.size) / len(rows)
        now, then = np.maximum(seen, 0.001), np.maximum(self.shares, 0.001)
        return max(0.0, float((now - then) @ np.log(now / then) - np.count_nonzero(self.shares) / len(rows)))

    def unseen(self, rows: pd.DataFrame) -> dict[str, int]:
        """The rows with each category that training did not have, commonest first; or, if many, beyond its numbers."""
        if self.values is None and self.ends:
            (low, high), column = self.ends, rows[self.name]
            beyond = {f"under {low:,.10g}": (column < low).sum(), f"over {high:,.10g}": (column > high).sum()}
            return {side: int(count) for side, count in beyond.items() if count > _MANY_BEYOND * len(rows)}
        if self.values is None or len(self.values) == _MOST_VALUES:
            return {}
        counts = rows[self.name].value_counts()
        return {str(value): int(count) for value, count in counts.items() if count and value not in self.values}


def draw_portrait(features: pd.DataFrame, log_odds: np.ndarray, weights: np.ndarray) -> list[Bins]:
    portrait = [_bins(str(name), column) for name, column in features.items()]
    places = [bins.of(features) for bins in portrait]
    totals = [np.bincount(place, weights, bins.size) for bins, place in zip(portrait, places, strict=True)]
    effects = [np.zeros(bins.size) for bins in portrait]
    rest = log_odds - np.average(log_odds, weights=weights)
    for _ in range(_SWEEPS):
        for place, total, effect in zip(places, totals, effects, strict=True):
            step = np.bincount(place, weights * rest, len(total)) / np.maximum(total, 1e-12)
            effect += step
            rest = rest - step[place]
    for bins, total, effect in zip(portrait, totals, effects, strict=True):
        bins.shares, bins.effects = (total / total.sum()).tolist(), effect.tolist()
    return portrait


def main_reasons(portrait: Sequence[Bins], rows: pd.DataFrame) -> pd.Series:
    """For each row, the few values that raise its score most."""
    labels = [label for bins in portrait for label in bins.labels]
    effects = np.concatenate([bins.effects for bins in portrait])
    order = np.argsort(-effects, kind="stable")
    helpful = np.count_nonzero(effects >= _LEAST_REASON)
    ranks = np.minimum(np.argsort(order), helpful).astype(np.int32)
    starts = np.cumsum([0, *(bins.size for bins in portrait[:-1])])
    held = np.column_stack([ranks[start + bins.of(rows)] for start, bins in zip(starts, portrait, strict=True)])
    best = np.sort(held, axis=1)[:, :_REASONS]
    shape = (helpful + 1,) * best.shape[1]
    codes, kinds = pd.factorize(np.ravel_multi_index(tuple(best.T), shape))
    texts = [
        "; ".join(labels[order[rank]] for rank in kind if rank < helpful)
        for kind in zip(*np.unravel_index(kinds, shape), strict=True)
    ]
    return pd.Series(pd.Categorical(texts).take(codes), rows.index)


def _bins(name: str, column: pd.Series) -> Bins:
    if is_nominal(column):
        return Bins(name, column.value_counts().loc[lambda counts: counts > 0].index[:_MOST_VALUES].tolist(), [], [])
    known = column.dropna()
    edges = known.quantile([0.03, *np.arange(1, 10) / 10, 0.97], interpolation="higher").dropna()
    # Round cuts read better, but not where rounding would merge them.
    rounded = sorted({float(f"{edge:.2g}") for edge in edges})
    cuts = rounded if len(rounded) == edges.nunique() else sorted(set(edges))
    return Bins(
        name, None, [cut for cut in cuts if cut > known.min()], [known.min(), known.max()] if len(known) else []
    )
