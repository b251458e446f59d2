"""What a clusterer leaves behind: a rule that gives any point a cluster. Rules hold plain values, to be stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, pairwise_distances_argmin_min, pairwise_kernels

NOISE = -1

_KERNEL_BLOCK_ROWS = 1000


@dataclass(frozen=True)
class Nearest:
    """The cluster of the nearest prototype, if one is within reach."""

    prototypes: np.ndarray
    clusters: np.ndarray
    reach: float | None = None

    @classmethod
    def centre(cls, centres: np.ndarray) -> Nearest:
        return cls(centres.astype(float), np.arange(len(centres)))

    def assign(self, points: np.ndarray) -> np.ndarray:
        nearest, distances = pairwise_distances_argmin_min(points, self.prototypes)
        if self.reach is None:
            return self.clusters[nearest]
        return np.where(distances <= self.reach * (1 + 1e-9), self.clusters[nearest], NOISE)


@dataclass(frozen=True)
class Fuzzy:
    centres: np.ndarray
    fuzziness: float

    def memberships(self, points: np.ndarray) -> np.ndarray:
        squared = np.maximum(euclidean_distances(points, self.centres, squared=True), 1e-100)
        closeness = (squared.min(axis=1, keepdims=True) / squared) ** (1 / (self.fuzziness - 1))
        return closeness / closeness.sum(axis=1, keepdims=True)

    def assign(self, points: np.ndarray) -> np.ndarray:
        return self.memberships(points).argmax(axis=1)


@dataclass(frozen=True)
class Mixture:
    gaussians: Any

    def memberships(self, points: np.ndarray) -> np.ndarray:
        return self.gaussians.predict_proba(points)

    def assign(self, points: np.ndarray) -> np.ndarray:
        return self.gaussians.predict(points)


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float

    def __call__(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        return pairwise_kernels(points, others, self.name, filter_params=True, gamma=self.gamma, degree=2)


@dataclass(frozen=True)
class KernelMeans:
    """The nearest mean in the kernel's feature space. A mean is a weighted sum of the fitted points."""

    kernel: Kernel
    points: np.ndarray
    weights: np.ndarray
    squared_lengths: np.ndarray

    def assign(self, points: np.ndarray) -> np.ndarray:
        blocks = np.array_split(points, len(points) // _KERNEL_BLOCK_ROWS + 1)
        return np.concatenate([self.nearest(self.kernel(block, self.points) @ self.weights) for block in blocks])

    def nearest(self, products: np.ndarray) -> np.ndarray:
        """From each point's inner product with each mean."""
        return (self.squared_lengths - 2 * products).argmin(axis=1)


Rule = Nearest | Fuzzy | Mixture | KernelMeans
