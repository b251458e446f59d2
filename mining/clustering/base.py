"""What every clusterer has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import pdist, squareform

from mining.clustering.rules import Rule

LINKAGES = ("average", "single", "complete", "centroid")
KERNELS = ("rbf", "linear", "poly")
MOST_CLUSTERS = 100
DEFAULT_SAMPLE = 3000
LARGEST_SAMPLE = 10_000


@dataclass(frozen=True)
class Settings:
    """A setting that is None is chosen from the data."""

    seed: int = 0
    sample: int = DEFAULT_SAMPLE
    scale: bool = True
    linkage: str = LINKAGES[0]
    kernel: str = KERNELS[0]
    gamma: float | None = None
    fuzziness: float | None = None
    eps: float | None = None
    min_points: int | None = None


class Clusterer(ABC):
    """An algorithm on one sample of points. It keeps the work that every number of clusters shares."""

    tuned_by: ClassVar[tuple[str, ...]] = ()
    """The settings that only this algorithm reads."""

    def __init__(self, points: np.ndarray, settings: Settings) -> None:
        self.points = points
        self.settings = settings

    @cached_property
    def distances(self) -> np.ndarray:
        return squareform(pdist(self.points))

    @abstractmethod
    def fit(self, k: int) -> Rule: ...

    def explain(self, rule: Rule) -> list[str]:
        """Notes on what was chosen from the data."""
        return []


class Refinable(Clusterer):
    """An algorithm that needs no pairs, and so can carry on from the sample to more rows."""

    most_rows: ClassVar[int | None] = 100_000

    @abstractmethod
    def refine(self, rule: Rule, points: np.ndarray) -> Rule: ...
