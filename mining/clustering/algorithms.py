"""The clusterers by name."""

from mining.clustering.base import Clusterer
from mining.clustering.density import Dbscan
from mining.clustering.hierarchies import Agnes, Diana
from mining.clustering.maps import SelfOrganisingMap
from mining.clustering.partitions import FuzzyCMeans, Gaussians, KernelKMeans, KMeans, KMedoids

CLUSTERERS: dict[str, type[Clusterer]] = {
    "kmeans": KMeans,
    "kmedoids": KMedoids,
    "fuzzy-cmeans": FuzzyCMeans,
    "kernel-kmeans": KernelKMeans,
    "agnes": Agnes,
    "diana": Diana,
    "dbscan": Dbscan,
    "gmm": Gaussians,
    "som": SelfOrganisingMap,
}
