"""How compact and how far apart clusters are, and the number of clusters that this favours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.stats import rankdata
from sklearn.metrics import davies_bouldin_score, silhouette_score

from mining.clustering.rules import NOISE


@dataclass(frozen=True)
class Indexes:
    k: int
    silhouette: float = np.nan
    davies_bouldin: float = np.nan
    dunn: float = np.nan
    xie_beni: float = np.nan


def measure(points: np.ndarray, distances: np.ndarray, labels: np.ndarray) -> Indexes:
    """Noise is left out. One cluster, or one for each point, has no indexes."""
    if not (kept := labels != NOISE).all():
        points, distances, labels = points[kept], distances[np.ix_(kept, kept)], labels[kept]
    members = labels[:, None] == np.unique(labels)
    k = members.shape[1]
    if not 1 < k < len(points):
        return Indexes(k)
    together = labels[:, None] == labels
    widest = distances.max(where=together, initial=0)
    return Indexes(
        k,
        float(silhouette_score(distances, labels, metric="precomputed")),
        float(davies_bouldin_score(points, labels)),
        float(distances.min(where=~together, initial=np.inf) / widest) if widest else np.nan,
        xie_beni(points, members.T @ points / members.sum(axis=0)[:, None], members),
    )


def xie_beni(points: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> float:
    """The mean squared distance to the centres, over that between the nearest two. `weights` may be fuzzy."""
    nearest = pdist(centres, "sqeuclidean").min()
    return float((weights * cdist(points, centres, "sqeuclidean")).sum() / len(points) / nearest) if nearest else np.nan


def favourite(candidates: Sequence[Indexes]) -> int:
    """The position of the best mean rank over the four indexes. The silhouette settles a tie."""
    merits = np.array([(c.silhouette, -c.davies_bouldin, c.dunn, -c.xie_beni) for c in candidates])
    # Dunn's index is undefined only for clusters with no width, which cannot be bettered.
    merits = np.where(np.isnan(merits), [-np.inf, -np.inf, np.inf, -np.inf], merits)
    return int(np.lexsort((-merits[:, 0], -rankdata(merits, axis=0).sum(axis=1)))[0])
