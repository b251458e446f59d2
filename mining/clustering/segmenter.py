"""A fitted segmentation that gives any rows their labels, and can be stored without pickle."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args
from zipfile import ZIP_DEFLATED, BadZipFile

import numpy as np
import pandas as pd
import sklearn
lazy import skops.io

from mining.clustering.rules import NOISE, Fuzzy, Kernel, Mixture, Rule
from mining.clustering.space import Corners, Line, Space
from mining.columns import Schema
from mining.preparation import Preparation
from mining.preparation.transforms import Transform
from warehouse.errors import DataError

_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class Segmenter:
    schema: Schema
    preparation: Preparation
    space: Space
    rule: Rule
    labels: np.ndarray
    """The label of each of the rule's clusters: 1 for the largest when it was fitted, and so on."""

    @property
    def columns(self) -> list[str]:
        return list(self.schema.categories)

    def assign(self, rows: pd.DataFrame) -> np.ndarray:
        """Each row's label, or NOISE. It depends on that row alone. `rows` may be untyped and have more columns."""
        clusters = np.concatenate([np.empty(0, dtype=int), *map(self.rule.assign, self._points(rows))])
        return np.where(clusters == NOISE, NOISE, self.labels[clusters])

    def membership(self, rows: pd.DataFrame) -> np.ndarray | None:
        """How strongly each row belongs to its segment, for the algorithms that say."""
        if not isinstance(self.rule, Fuzzy | Mixture):
            return None
        return np.concatenate([self.rule.memberships(points).max(axis=1) for points in self._points(rows)])

    def to_bytes(self) -> bytes:
        archive: bytes = skops.io.dumps(self, compression=ZIP_DEFLATED)
        return f"{sklearn.__version__}\n".encode() + archive

    @staticmethod
    def from_bytes(stored: bytes) -> Segmenter:
        """Builds only the types that a segmenter is made of, so a changed file cannot run code."""
        version, _, archive = stored.partition(b"\n")
        if version != sklearn.__version__.encode():
            raise DataError(
                f"The segments were not saved with this scikit-learn, {sklearn.__version__}. Cluster and save again."
            )
        parts = [Segmenter, Schema, Preparation, Space, Line, Corners, Kernel, *get_args(Rule), *get_args(Transform)]
        try:
            segmenter = skops.io.loads(archive, trusted=[*parts, "sklearn.tree._tree.Tree"])
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise DataError(f"The stored segments cannot be read ({error}). Cluster again.") from error
        if not isinstance(segmenter, Segmenter):
            raise DataError("The stored file holds no segments. Cluster again.")
        return segmenter

    def _points(self, rows: pd.DataFrame) -> Iterator[np.ndarray]:
        features = self.schema.conform(rows, "The table to be segmented")
        for start in range(0, len(features), _BLOCK_ROWS):
            yield self.space.place(self.preparation.apply(features.iloc[start : start + _BLOCK_ROWS]))
