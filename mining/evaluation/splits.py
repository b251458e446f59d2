"""The protocols that divide rows into training and test sets."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from warehouse.errors import DataError

MOST_LEFT_OUT = 2000


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Protocol:
    kind: Literal["holdout", "folds", "leave-one-out", "bootstrap", "time", "given"] = "holdout"
    count: int = 1
    """How many splits or folds. For `given`, how many rows at the end are the test set."""
    test_share: float = 0.3

    def __str__(self) -> str:
        shares = f"{100 * (1 - self.test_share):g}/{100 * self.test_share:g}"
        return {
            "holdout": f"{self.count} random {shares} split{'s' * (self.count > 1)}",
            "folds": f"{self.count}-fold cross-validation",
            "leave-one-out": "leave-one-out",
            "bootstrap": f"{self.count} bootstrap samples, each tested on the rows that it missed",
            "time": f"one split by time, about {shares}",
            "given": "the given test rows",
        }[self.kind]


def make_splits(
    protocol: Protocol,
    strata: np.ndarray,
    groups: pd.Series | None = None,
    times: pd.Series | None = None,
    seed: int = 0,
) -> list[Split]:
    """Random splits keep the shares of the `strata`, and keep each group on one side."""
    if protocol.kind == "given":
        return [_split(np.arange(len(strata)) >= len(strata) - protocol.count)]
    if protocol.kind == "time":
        return [_by_time(times, protocol.test_share)]
    units = _Units(strata, groups)
    if len(units) < 2:
        raise DataError("There is only one row or group, so none is left to test on. Give more rows.")
    # A stream for each split, so that the first ones are the same however many follow.
    streams = [np.random.default_rng([seed, number]) for number in range(protocol.count)]
    match protocol.kind:
        case "holdout":
            return [_split(units.held_out(protocol.test_share, rng)) for rng in streams]
        case "bootstrap":
            return [units.resampled(rng) for rng in streams]
        case "folds":
            if protocol.count > len(units):
                raise DataError(
                    f"{protocol.count} folds need as many rows or groups; there are {len(units)}. Use fewer."
                )
            fold = units.folds(protocol.count, streams[0])
            return [_split(fold == number) for number in range(protocol.count)]
    if len(units) > MOST_LEFT_OUT:
        raise DataError(
            f"Leave-one-out would need {len(units):,} splits; the limit is {MOST_LEFT_OUT:,}. Use --folds 10."
        )
    return [_split(units.of_row == number) for number in range(len(units))]


def deal(strata: np.ndarray, groups: pd.Series | None, most_hands: int, seed: int = 0) -> np.ndarray:
    """A hand for each row, numbered from 0: stratified, and with each group in one hand."""
    return _Units(strata, groups).folds(most_hands, np.random.default_rng(seed))


def _split(tested: np.ndarray) -> Split:
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def _by_time(times: pd.Series | None, test_share: float) -> Split:
    """Cut between two times, so that no moment is on both sides."""
    if times is None or times.isna().all():
        raise DataError("These rows have no dates. With --data, give --time COLUMN or --time row-order.")
    moments, distinct = pd.factorize(times, sort=True)
    if len(distinct) < 2:
        raise DataError("All the rows have the same time, so none is later. Use a random split.")
    earlier = np.cumsum(np.bincount(moments[moments >= 0]))
    last = np.abs(earlier[:-1] - (1 - test_share) * earlier[-1]).argmin()
    return Split(np.flatnonzero((moments >= 0) & (moments <= last)), np.flatnonzero(moments > last))


class _Units:
    """What a split moves whole: groups, or single rows. A group is in the stratum of its rarest row."""

    def __init__(self, strata: np.ndarray, groups: pd.Series | None) -> None:
        codes = np.full(len(strata), -1) if groups is None else pd.factorize(groups)[0]
        alone = codes < 0
        codes[alone] = codes.max(initial=-1) + 1 + np.arange(alone.sum())
        self.of_row = codes
        rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
        self.strata = np.zeros(codes.max(initial=-1) + 1, dtype=int)
        np.maximum.at(self.strata, codes, rarity[strata])

    def __len__(self) -> int:
        return len(self.strata)

    def _places(self, rng: np.random.Generator) -> np.ndarray:
        """Each unit's place in a line that is sorted by stratum and shuffled within it."""
        return np.argsort(np.lexsort((rng.random(len(self)), self.strata)))

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return (self._places(rng) % count)[self.of_row]

    def held_out(self, share: float, rng: np.random.Generator) -> np.ndarray:
        sizes = np.bincount(self.strata)
        quota = np.minimum(np.maximum(np.round(sizes * share), 1), sizes - 1)
        tested = self._places(rng) - (np.cumsum(sizes) - sizes)[self.strata] < quota[self.strata]
        if not tested.any():
            raise DataError("No class has two rows, so none can be both learnt and tested. Give more rows.")
        return tested[self.of_row]

    def resampled(self, rng: np.random.Generator) -> Split:
        while True:
            draws = np.bincount(rng.integers(len(self), size=len(self)), minlength=len(self))[self.of_row]
            if not draws.all():
                return Split(np.repeat(np.arange(len(draws)), draws), np.flatnonzero(draws == 0))
