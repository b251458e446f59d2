"""Each feature in bins: how the training rows fell into them, and what each adds to a score.

Reasons, importance and drift are all read from these.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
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


@dataclass(frozen=True)
class Tally:
    """How some rows fall into a feature's bins. The tallies of batches add up."""

    counts: np.ndarray
    strays: Counter[str]
    """The rows with each category that training did not have, or beyond each end of its numbers."""

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.counts + other.counts, self.strays + other.strays)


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

    def tally(self, rows: pd.DataFrame) -> Tally:
        column, strays = rows[self.name], dict[Hashable, int]()
        if self.ends:
            low, high = self.ends
            strays = {f"under {low:,.10g}": (column < low).sum(), f"over {high:,.10g}": (column > high).sum()}
        elif self.values is not None and len(self.values) < _MOST_VALUES:
            strays = column.value_counts().drop(self.values, errors="ignore").head(_MOST_VALUES).to_dict()
        counts = np.bincount(self.of(rows), minlength=self.size)
        return Tally(counts, Counter({str(name): int(count) for name, count in strays.items()}))

    def shift(self, tally: Tally) -> float:
        """The population stability index against the training rows, less what chance alone gives."""
        rows = tally.counts.sum()
        now, then = np.maximum(tally.counts / rows, 0.001), np.maximum(self.shares, 0.001)
        return max(0.0, float((now - then) @ np.log(now / then) - np.count_nonzero(self.shares) / rows))

    def unseen(self, tally: Tally) -> dict[str, int]:
        """The strays worth a warning, commonest first: any category, and numbers only if many."""
        few = _MANY_BEYOND * tally.counts.sum() if self.ends else 0
        return {name: count for name, count in tally.strays.most_common() if count > few}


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


def main_reasons(portrait: Sequence[Bins], rows: pd.DataFrame) -> list[pd.Categorical[str]]:
    """The value that raises each row's score most, then the next, and so on; missing where no more do."""
    codes, labels = pd.factorize(pd.Index([label for bins in portrait for label in bins.labels]))
    effects = np.array([effect for bins in portrait for effect in bins.effects])
    order = np.argsort(-effects, kind="stable")
    helpful = np.count_nonzero(effects >= _LEAST_REASON)
    ranks = np.minimum(np.argsort(order), helpful).astype(np.int32)
    best, start = np.full((_REASONS, len(rows)), helpful, np.int32), 0
    for bins in portrait:
        held = ranks[start + bins.of(rows)]
        start += bins.size
        for place in best:
            place[:], held = np.minimum(place, held), np.maximum(place, held)
    by_rank = np.append(codes[order[:helpful]], -1)
    return [pd.Categorical.from_codes(by_rank[place], labels if len(labels) else pd.Index([""])) for place in best]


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
