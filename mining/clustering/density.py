"""DBSCAN, and choosing its radius."""

from functools import cached_property
from itertools import groupby

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN

from mining.clustering.base import Clusterer
from mining.clustering.rules import Nearest, Rule
from warehouse.errors import DataError

_RADII_TRIED = 200
_STEADY_RANGE = 1.25
_USUAL_CORE_SHARE = 0.9


class Dbscan(Clusterer):
    tuned_by = ("eps", "min_points")

    @property
    def _min_points(self) -> int:
        return min(self.settings.min_points or max(3, round(np.log(len(self.points)) * 1.5)), len(self.points))

    def fit(self, k: int | None) -> Rule:
        eps = self.settings.eps or self._radius(k)
        found = DBSCAN(eps=eps, min_samples=self._min_points, metric="precomputed").fit(self.distances)
        cores = found.core_sample_indices_
        if not len(cores):
            raise DataError(
                f"No row has {self._min_points} rows within {eps:g}, so all of them are noise. "
                "Raise --eps or lower --min-points, or leave both out."
            )
        return Nearest(self.points[cores], found.labels_[cores], eps)

    def explain(self, rule: Rule) -> list[str]:
        assert isinstance(rule, Nearest)
        return [
            f"A core row has {self._min_points} rows within {rule.reach:.4g}. Set these with --min-points and --eps."
        ]

    @cached_property
    def _core_radii(self) -> np.ndarray:
        """The radius from which each point is a core point."""
        return np.partition(self.distances, self._min_points - 1, axis=1)[:, self._min_points - 1].copy()

    def _radius(self, k: int | None) -> float:
        """The middle of the widest range of radii that all give the same number of clusters: `k`, if that is given."""
        cores = self._core_radii
        least = float(self.distances[self.distances > 0].min()) / 2
        # Two core points join once the radius covers their distance. Each such link of a spanning tree ends a cluster.
        reaches = squareform(np.maximum(self.distances, np.maximum.outer(cores, cores)), checks=False)
        links = np.maximum(linkage(reaches, "single")[:, 2], least)
        radii = np.geomspace(max(float(np.median(cores)), least), links.max() * 1.001, _RADII_TRIED)
        counts = {radius: int((cores <= radius).sum() - (links <= radius).sum()) for radius in radii.tolist()}
        ranges = [(count, list(run)) for count, run in groupby(counts, key=counts.__getitem__)]
        if k is not None:
            run = min(ranges, key=lambda found: (abs(found[0] - k), -len(found[1])))[1]
        else:
            run = max((run for count, run in ranges if count > 1), key=len, default=[least])
            if run[-1] < run[0] * _STEADY_RANGE:
                return max(float(np.quantile(cores, _USUAL_CORE_SHARE)), least)
        return run[len(run) // 2]
