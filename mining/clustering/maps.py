"""A self-organising map, whose cells are then grouped into clusters."""

from functools import cached_property

import numpy as np
from minisom import MiniSom
from sklearn.cluster import KMeans

from mining.clustering.base import Clusterer
from mining.clustering.rules import Nearest, Rule
from warehouse.errors import DataError

_LONGEST_SIDE = 12
_STEPS_A_CELL = 100


class SelfOrganisingMap(Clusterer):
    @property
    def side(self) -> int:
        """About five times the root of the rows in cells."""
        return min(round((5 * len(self.points) ** 0.5) ** 0.5), _LONGEST_SIDE)

    @cached_property
    def cells(self) -> np.ndarray:
        """The weights, row after row of the grid."""
        side, seed = self.side, self.settings.seed
        # MiniSom takes a seed of 0 for none.
        grid = MiniSom(
            side, side, self.points.shape[1], side / 3, sigma_decay_function="linear_decay_to_one", random_seed=seed + 1
        )
        grid.random_weights_init(self.points)
        grid.train(self.points, max(_STEPS_A_CELL * side**2, len(self.points)), random_order=True)
        return grid.get_weights().reshape(side**2, -1)

    @cached_property
    def hits(self) -> np.ndarray:
        """How many points each cell is the nearest to."""
        return np.bincount(Nearest.centre(self.cells).assign(self.points), minlength=len(self.cells))

    def fit(self, k: int) -> Rule:
        if k > len(self.cells):
            raise DataError(f"The map has {len(self.cells)} cells, too few for {k} clusters. Lower -k, or use kmeans.")
        groups = KMeans(k, n_init=10, random_state=self.settings.seed).fit(self.cells, sample_weight=self.hits + 1e-6)
        return Nearest(self.cells, groups.labels_)

    def explain(self, rule: Rule) -> list[str]:
        return [f"The map has {self.side} by {self.side} cells."]
