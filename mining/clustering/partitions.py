"""Clusterers that improve a partition step by step."""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from sklearn import cluster
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

from mining.clustering.base import MOST_CLUSTERS, Clusterer, Refinable
from mining.clustering.rules import Fuzzy, Kernel, KernelMeans, Mixture, Nearest, Rule

_RESTARTS = 10
_MOST_ROUNDS = 300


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


class KernelKMeans(Clusterer):
    tuned_by = ("kernel", "gamma")

    @cached_property
    def _kernel(self) -> Kernel:
        if self.settings.gamma or self.settings.kernel != "rbf":
            return Kernel(self.settings.kernel, self.settings.gamma or 1 / self.points.var(axis=0).sum())
        # Narrow enough to follow a curved cluster: it reaches about the nearest twentieth of the points.
        return Kernel("rbf", 1 / float(np.quantile(self.distances[self.distances > 0], 0.05)) ** 2)

    @cached_property
    def _similarities(self) -> np.ndarray:
        return self._kernel(self.points, self.points)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """The top eigenvectors of the normalised kernel, the greatest last."""
        root = self._similarities.sum(axis=1) ** -0.5
        top = max(0, len(root) - MOST_CLUSTERS), len(root) - 1
        return eigh(root[:, None] * self._similarities * root, subset_by_index=top, overwrite_a=True)[1]

    def fit(self, k: int) -> Rule:
        return min((self.improve(start) for start in self._starts(k)), key=lambda found: found[1])[0]

    def improve(self, labels: np.ndarray) -> tuple[KernelMeans, float]:
        """Lloyd's rounds from these labels: the rule that they end in, and its sum of squared distances."""
        similarities = self._similarities
        for _ in range(_MOST_ROUNDS):
            members = labels[:, None] == np.unique(labels)
            weights = members / members.sum(axis=0)
            rule = KernelMeans(self._kernel, self.points, weights, (weights * (similarities @ weights)).sum(axis=0))
            before, labels = labels, rule.nearest(similarities)
            if np.array_equal(before, labels):
                break
        return rule, float(similarities.trace() - members.sum(axis=0) @ rule.squared_lengths)

    def _starts(self, k: int) -> list[np.ndarray]:
        seed, similarities = self.settings.seed, self._similarities
        if self._kernel.name == "rbf":
            # From other starts a narrow kernel stalls at once, or carves off the densest spot.
            return [k_means(normalize(self._spectrum[:, -k:]), k, seed).labels_]
        plain = k_means(self.points, k, seed).labels_
        seeds = (cluster.kmeans_plusplus(self.points, k, random_state=seed + run)[1] for run in range(_RESTARTS))
        return [plain, *((similarities.diagonal()[rows] - 2 * similarities[:, rows]).argmin(axis=1) for rows in seeds)]

    def explain(self, rule: Rule) -> list[str]:
        width = "" if self._kernel.name == "linear" else f", with gamma {self._kernel.gamma:.3g}"
        return [f"The kernel is {self._kernel.name}{width}."]
