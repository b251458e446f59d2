"""Clusterers that improve a partition step by step."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from sklearn import cluster
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from mining.clustering.base import MOST_CLUSTERS, Clusterer, Refinable
from mining.clustering.rules import Fuzzy, Kernel, KernelMeans, Mixture, Nearest, Rule

_RESTARTS = 10
_MOST_ROUNDS = 300
_WIDENINGS = (256, 32, 4, 1)


def k_means(points: np.ndarray, k: int, seed: int) -> cluster.KMeans:
    return cluster.KMeans(k, n_init=_RESTARTS, random_state=seed).fit(points)


class KMeans(Refinable):
    most_rows = None

    def fit(self, k: int) -> Rule:
        return Nearest.centre(k_means(self.points, k, self.settings.seed).cluster_centers_)

    def refine(self, rule: Rule, points: np.ndarray) -> Rule:
        assert isinstance(rule, Nearest)
        means = cluster.KMeans(len(rule.prototypes), init=rule.prototypes, max_iter=100, copy_x=False)
        return Nearest.centre(means.fit(points).cluster_centers_)


class KMedoids(Clusterer):
    """Partitioning around medoids: a greedy start, then the best swap for as long as one helps."""

    def fit(self, k: int) -> Rule:
        distances = self.distances
        medoids = [int(distances.sum(axis=1).argmin())]
        while len(medoids) < k:
            medoids.append(int(np.minimum(distances, distances[medoids].min(axis=0)).sum(axis=1).argmin()))
        while k > 1:
            first, second = np.sort(distances[medoids], axis=0)[:2]
            owners = distances[medoids].argmin(axis=0)[:, None] == np.arange(k)
            # With a candidate (down) added and a medoid (across) removed, only that medoid's rows need their second.
            costs = np.minimum(distances, second) @ owners + np.minimum(distances, first) @ ~owners
            candidate, removed = divmod(int(costs.argmin()), k)
            if costs[candidate, removed] >= first.sum() * (1 - 1e-12):
                break
            medoids[removed] = candidate
        return Nearest.centre(self.points[medoids])


class FuzzyCMeans(Refinable):
    tuned_by = ("fuzziness",)

    @cached_property
    def _fuzziness(self) -> float:
        """The usual 2, or less where that would pull every centre to the mean, as it does in many dimensions.

        The mean attracts once the fuzziness passes 1 / (1 - 2λ), for the top eigenvalue λ of the directions' scatter.
        """
        directions = normalize(self.points - self.points.mean(axis=0))
        top = float(np.linalg.eigvalsh(directions.T @ directions / len(directions))[-1])
        return self.settings.fuzziness or round(min(2.0, 1 + top / max(1 - 2 * top, 1e-9)), 3)

    def fit(self, k: int) -> Rule:
        start = Fuzzy(k_means(self.points, k, self.settings.seed).cluster_centers_, self._fuzziness)
        return self.refine(start, self.points)

    def refine(self, rule: Rule, points: np.ndarray) -> Rule:
        assert isinstance(rule, Fuzzy)
        points = points.astype(float)
        tolerance = 1e-5 * points.std()
        for _ in range(_MOST_ROUNDS):
            weights = rule.memberships(points) ** rule.fuzziness
            before, rule = rule, Fuzzy(weights.T @ points / weights.sum(axis=0)[:, None], rule.fuzziness)
            if np.abs(rule.centres - before.centres).max() <= tolerance:
                break
        return rule

    def explain(self, rule: Rule) -> list[str]:
        return [f"The fuzziness is {self._fuzziness:g}."]


class Gaussians(Refinable):
    def fit(self, k: int) -> Rule:
        # On an axis with two values a Gaussian would shrink to a spike, and that axis would decide everything.
        stepped = any(len(np.unique(axis)) <= 2 for axis in self.points.T)
        floor = 0.05 if stepped else 1e-4 * self.points.var(axis=0).min()
        return Mixture(GaussianMixture(k, reg_covar=floor, n_init=3, random_state=self.settings.seed).fit(self.points))

    def refine(self, rule: Rule, points: np.ndarray) -> Rule:
        assert isinstance(rule, Mixture)
        return Mixture(rule.gaussians.set_params(warm_start=True).fit(points.astype(float)))


class Converged(NamedTuple):
    rule: KernelMeans
    labels: np.ndarray
    cost: float
    """The sum of squared distances to the means."""


class KernelKMeans(Clusterer):
    tuned_by = ("kernel", "gamma")

    def fit(self, k: int) -> Rule:
        if self.settings.kernel == "rbf":
            return self._from_spectrum(k)
        kernel = Kernel(self.settings.kernel, self.settings.gamma or 1 / self.points.var(axis=0).sum())
        similarities, seed = kernel(self.points, self.points), self.settings.seed
        seeds = (cluster.kmeans_plusplus(self.points, k, random_state=seed + run)[1] for run in range(_RESTARTS))
        starts = [(similarities.diagonal()[rows] - 2 * similarities[:, rows]).argmin(axis=1) for rows in seeds]
        starts.append(k_means(self.points, k, seed).labels_)
        return min((self.improve(kernel, similarities, start) for start in starts), key=lambda end: end.cost).rule

    def improve(self, kernel: Kernel, similarities: np.ndarray, labels: np.ndarray) -> Converged:
        """Lloyd's rounds, from these labels."""
        for _ in range(_MOST_ROUNDS):
            members = labels[:, None] == np.unique(labels)
            weights = members / members.sum(axis=0)
            products = similarities @ weights
            rule = KernelMeans(kernel, self.points, weights, (weights * products).sum(axis=0))
            before, labels = labels, rule.nearest(products)
            if np.array_equal(before, labels):
                break
        return Converged(rule, labels, float(similarities.trace() - members.sum(axis=0) @ rule.squared_lengths))

    def explain(self, rule: Rule) -> list[str]:
        assert isinstance(rule, KernelMeans)
        width = "" if rule.kernel.name == "linear" else f", with gamma {rule.kernel.gamma:.3g}"
        return [f"The kernel is {rule.kernel.name}{width}."]

    def _from_spectrum(self, k: int) -> Rule:
        """From other starts an RBF kernel stalls at once, or carves off the densest spot.

        Of the kernels that best keep that start, the widest is taken: a narrow one misplaces rows on the fringes.
        """
        start = k_means(normalize(self._spectrum[:, -k:]), k, self.settings.seed).labels_
        kernels = (Kernel("rbf", self._narrow.gamma / by) for by in ((1,) if self.settings.gamma else _WIDENINGS))
        squared = self.distances**2
        ends = (self.improve(kernel, np.exp(-kernel.gamma * squared), start) for kernel in kernels)
        return max(ends, key=lambda end: np.sum(end.labels == start)).rule

    @cached_property
    def _narrow(self) -> Kernel:
        """Narrow enough to follow a curved cluster: it reaches about the nearest fiftieth of the points."""
        return Kernel("rbf", self.settings.gamma or float(np.quantile(self.distances[self.distances > 0], 0.02)) ** -2)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """The top eigenvectors of the normalised kernel, the greatest last."""
        similarities = self._narrow(self.points, self.points)
        root = similarities.sum(axis=1) ** -0.5
        top = max(0, len(root) - MOST_CLUSTERS), len(root) - 1
        return eigh(root[:, None] * similarities * root, subset_by_index=top, overwrite_a=True)[1]
