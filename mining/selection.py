"""Correlation-based feature selection (Hall, 1999): attributes that tell of the class, and not of each other."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mining.dataset import is_nominal
from mining.discretise import information, mdl_cuts

Subset = frozenset[int]

_STALE_EXPANSIONS = 5
_LEAST_GAIN = 1e-5
_POPULATION = 50
_GENERATIONS = 50


@dataclass(frozen=True)
class Selection:
    attributes: list[str]
    """Most relevant first."""
    merit: float
    """Of the subset that the search found, before any locally predictive attributes were added."""
    relevance: dict[str, float]
    """Every attribute's symmetric uncertainty with the class."""


def select_attributes(
    features: pd.DataFrame,
    classes: np.ndarray,
    search: str = "best-first",
    *,
    locally_predictive: bool = False,
    seed: int = 0,
) -> Selection:
    judge = _Judge(features, classes)
    found = SEARCHES[search](judge, seed)
    chosen = _with_locally_predictive(judge, found) if locally_predictive else found
    names = [features.columns[index] for index in judge.ranking if index in chosen]
    return Selection(names, judge.merit(found), dict(zip(features.columns, judge.relevance.tolist(), strict=True)))


def symmetric_uncertainty(first: np.ndarray, second: np.ndarray) -> float:
    """Mutual information scaled from 0 (independent) to 1 (each fixes the other), of two columns of codes.

    >>> symmetric_uncertainty(np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]))
    1.0
    """
    apart = float(information(np.bincount(first)) + information(np.bincount(second)))
    pairs = pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]
    shared = apart - float(information(np.bincount(pairs)))
    return round(2 * shared / apart, 12) if apart > 1e-9 else 0.0


def _codes(values: pd.Series, classes: np.ndarray) -> np.ndarray:
    """A missing value is a value of its own."""
    if is_nominal(values):
        return values.cat.codes.to_numpy(dtype=np.int64) + 1
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isnan(numbers), 0, np.searchsorted(mdl_cuts(numbers, classes), numbers) + 1)


class _Judge:
    """Merits of subsets. A pair's redundancy is measured when it is first needed."""

    def __init__(self, features: pd.DataFrame, classes: np.ndarray) -> None:
        self._codes = [_codes(features[name], classes) for name in features.columns]
        self.relevance = np.array([symmetric_uncertainty(codes, classes) for codes in self._codes])
        self.ranking: list[int] = np.argsort(-self.relevance, kind="stable").tolist()
        # An attribute that says nothing of the class can only lower a merit.
        self.candidates = [index for index in self.ranking if self.relevance[index] > 0]
        self._redundancy = np.where(np.eye(len(self._codes)), 1.0, np.nan)

    def redundancy(self, members: list[int]) -> np.ndarray:
        block = np.ix_(members, members)
        for row, column in np.argwhere(np.triu(np.isnan(self._redundancy[block]))):
            one, other = members[row], members[column]
            shared = symmetric_uncertainty(self._codes[one], self._codes[other])
            self._redundancy[one, other] = self._redundancy[other, one] = shared
        return self._redundancy[block]

    def merit(self, subset: Subset) -> float:
        members = sorted(subset)
        return float(self.relevance[members].sum() / self.redundancy(members).sum() ** 0.5) if members else 0.0


def _best_first(judge: _Judge, seed: int) -> Subset:
    """Grow the most promising subset by one attribute, until that has failed to help several times running."""
    best: Subset = frozenset()
    best_merit, stale = 0.0, 0
    seen = {best}
    queue = [(0.0, 0, best)]
    while queue and stale < _STALE_EXPANSIONS:
        parent = heapq.heappop(queue)[2]
        stale += 1
        for child in (parent | {index} for index in judge.candidates):
            if child not in seen:
                seen.add(child)
                merit = judge.merit(child)
                heapq.heappush(queue, (-merit, len(seen), child))
                if merit > best_merit + _LEAST_GAIN:
                    best, best_merit, stale = child, merit, 0
    return best


def _genetic(judge: _Judge, seed: int) -> Subset:
    """Tournaments choose the parents, crossover is uniform, and the fittest always survives."""
    rng = np.random.default_rng(seed)
    candidates = np.array(judge.candidates, dtype=int)
    shape = (_POPULATION, len(candidates))

    def subset(genes: np.ndarray) -> Subset:
        return frozenset(candidates[genes].tolist())

    def fitness(population: np.ndarray) -> np.ndarray:
        return np.array([judge.merit(subset(genes)) - _LEAST_GAIN * genes.sum() for genes in population])

    population = rng.random(shape) < rng.random((_POPULATION, 1)) ** 2
    for _ in range(max(_GENERATIONS, 2 * len(candidates))):
        fit = fitness(population)
        one, other = rng.integers(_POPULATION, size=(2, 2, _POPULATION))
        mothers, fathers = population[np.where(fit[one] >= fit[other], one, other)]
        children = np.where(rng.random(shape) < 0.5, mothers, fathers) ^ (rng.random(shape) * len(candidates) < 1)
        children[0] = population[fit.argmax()]
        population = children
    return subset(population[fitness(population).argmax()])


def _with_locally_predictive(judge: _Judge, found: Subset) -> Subset:
    """Add, best first, each attribute that is closer to the class than to any attribute already chosen."""
    for index in judge.candidates:
        if all(judge.redundancy([index, member])[0, 1] <= judge.relevance[index] for member in found):
            found |= {index}
    return found


SEARCHES: dict[str, Callable[[_Judge, int], Subset]] = {"best-first": _best_first, "genetic": _genetic}
