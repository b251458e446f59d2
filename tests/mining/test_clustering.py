from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score as agreement

from mining.clustering import CLUSTERERS, NOISE, Segmenter, Settings, segment
from mining.clustering.base import LINKAGES
from mining.clustering.descriptions import describe
from mining.clustering.hierarchies import Agnes, Diana
from mining.clustering.indexes import measure
from mining.clustering.partitions import FuzzyCMeans, KernelKMeans, KMedoids
from mining.clustering.rules import Kernel
from mining.clustering.space import Space
from mining.dataset import Dataset
from mining.preparation import parse_step
from warehouse.errors import DataError

SCATTER = np.random.default_rng(0).normal(size=(40, 2))


def table(points):
    return Dataset("points", pd.DataFrame(points).add_prefix("x"))


def blobs(rows):
    return make_blobs(rows, centers=[[0, 0], [9, 9], [0, 9]], cluster_std=0.6, random_state=0)


@pytest.mark.parametrize("algorithm", CLUSTERERS)
def test_each_algorithm_finds_three_blobs_and_keeps_its_labels_when_stored(algorithm):
    points, truth = blobs(90)
    dataset = table(points)
    found = segment(dataset, algorithm, settings=Settings(sample=45))
    assert found.labels.max() == 3
    assert agreement(truth, found.labels) > 0.9
    stored = Segmenter.from_bytes(found.segmenter.to_bytes())
    assert stored.assign(dataset.features.iloc[::-7, ::-1]).tolist() == found.labels[::-7].tolist()


def test_a_stored_segmenter_prepares_untyped_rows():
    features = pd.DataFrame({"kind": pd.Categorical(["a"] * 30 + ["b"] * 20), "x": [0.0] * 30 + [9] * 19 + [None]})
    steps = [parse_step("missing=probable"), parse_step("equal-width=3")]
    stored = Segmenter.from_bytes(segment(Dataset("t", features), k=2, steps=steps).segmenter.to_bytes())
    new = pd.DataFrame({"id": [1, 2, 3], "x": [None, 100, 0], "kind": ["b", "never seen", "A"]})
    assert stored.assign(new).tolist() == [2, 2, 1]


@pytest.mark.parametrize("stored", [b"not a zip", skops.io.dumps(Settings()), skops.io.dumps([1])], ids=range(3))
def test_other_bytes_are_not_taken_for_a_segmenter(stored):
    with pytest.raises(DataError, match="Cluster again"):
        Segmenter.from_bytes(f"{sklearn.__version__}\n".encode() + stored)


def test_the_distance_suits_each_kind_of_column():
    def distances(values):
        features = pd.DataFrame({"x": values})
        return pdist(Space.fit(features).place(features))

    assert distances([0.0, 1, 5]) == pytest.approx(distances([0.0, 1000, 5000]))
    assert distances(pd.Categorical(["a", "b", "c"])) == pytest.approx([2**0.5] * 3)
    assert distances(pd.Categorical(["low", "mid", "top"], ordered=True)) == pytest.approx(distances([1.0, 2, 3]))


def test_k_medoids_reaches_the_best_of_all_choices():
    points = SCATTER[:14]
    medoids = KMedoids(points, Settings()).fit(3).prototypes
    best = min(cdist(points, np.array(chosen)).min(axis=1).sum() for chosen in combinations(points, 3))
    assert cdist(points, medoids).min(axis=1).sum() == pytest.approx(best)


def test_fuzzy_c_means_ends_at_a_fixed_point_of_its_equations():
    rule = FuzzyCMeans(SCATTER, Settings(fuzziness=2)).fit(3)
    apart = cdist(SCATTER, rule.centres)
    memberships = np.array([[1 / sum((row[i] / row[j]) ** 2 for j in range(3)) for i in range(3)] for row in apart])
    assert rule.memberships(SCATTER) == pytest.approx(memberships)
    centres = [np.average(SCATTER, axis=0, weights=column**2) for column in memberships.T]
    assert rule.centres == pytest.approx(np.array(centres), abs=1e-3)


def test_fuzzy_centres_stay_apart_in_many_dimensions():
    rule = FuzzyCMeans(np.random.default_rng(0).normal(size=(200, 20)), Settings()).fit(3)
    assert pdist(rule.centres).min() > 0.5


def test_kernel_k_means_with_a_linear_kernel_is_k_means():
    start = cdist(SCATTER, SCATTER[:3]).argmin(axis=1)
    rule, _, cost = KernelKMeans(SCATTER, Settings()).improve(Kernel("linear", 1), SCATTER @ SCATTER.T, start)
    plain = KMeans(3, init=SCATTER[:3], tol=0).fit(SCATTER)
    assert rule.assign(SCATTER).tolist() == plain.labels_.tolist()
    assert cost == pytest.approx(plain.inertia_)
    found = segment(table(blobs(60)[0]), "kernel-kmeans", 3, Settings(kernel="linear"))
    assert found.labels.tolist() == segment(found.dataset, "kmeans", 3).labels.tolist()


@pytest.mark.parametrize("algorithm", ["kernel-kmeans", "dbscan"])
def test_two_rings_are_separated(algorithm):
    points, truth = make_circles(300, factor=0.4, noise=0.04, random_state=0)
    assert agreement(truth, segment(table(points), algorithm, 2).labels) == 1


@pytest.mark.parametrize("linkage", LINKAGES)
def test_agnes_agrees_with_scipy(linkage):
    expected = hierarchy.fcluster(hierarchy.linkage(SCATTER, linkage), 3, "maxclust")
    assert agreement(expected, Agnes(SCATTER, Settings(linkage=linkage)).fit(3).assign(SCATTER)) == 1


def test_diana_worked_by_hand():
    # 20 is the most remote. 12 follows: 8 from it, a mean of 8.25 from the rest. 10 follows; 4 stays.
    forks = Diana(np.array([[0.0], [1], [4], [10], [12], [20]]), Settings()).forks(3)
    assert [(fork.leaving.tolist(), fork.height) for fork in forks] == [([3, 4, 5], 20), ([5], 10), ([2], 4)]


def test_dbscan_agrees_with_scikit_learn():
    points = np.vstack([blobs(90)[0], [[30, 30]]])
    found = segment(table(points), "dbscan", settings=Settings(scale=False, eps=1.0, min_points=5))
    assert agreement(DBSCAN(eps=1.0, min_samples=5).fit_predict(points), found.labels) == 1
    assert found.labels[-1] == NOISE


def test_indexes_worked_by_hand():
    points = np.array([[0.0], [2], [10], [14]])
    indexes = measure(points, squareform(pdist(points)), np.array([0, 0, 1, 1]))
    assert indexes.silhouette == pytest.approx((10 / 12 + 8 / 10 + 5 / 9 + 9 / 13) / 4)
    assert (indexes.davies_bouldin, indexes.dunn, indexes.xie_beni) == pytest.approx((3 / 11, 8 / 4, 10 / 4 / 121))


def test_the_target_stays_out():
    dataset = table(SCATTER)
    with_target = replace(dataset, target=pd.Series(np.arange(40) % 2))
    assert segment(with_target, k=2).labels.tolist() == segment(dataset, k=2).labels.tolist()
    with pytest.raises(DataError, match="target"):
        segment(with_target, k=2, steps=[parse_step("mdl")])


def test_descriptions_name_what_sets_a_segment_apart():
    features = pd.DataFrame({"age": [20.0, 20, 70, 70], "job": pd.Categorical(list("ssrr")), "cycle": [0.0, 1, 0, 1]})
    assert describe(features, np.array([1, 1, 2, 2]))[2] == "job r (100% vs 0%); high age (mean 70 vs 20)"


@pytest.mark.parametrize("algorithm", CLUSTERERS)
def test_degenerate_tables_get_a_clear_answer(algorithm):
    for points, k, message in [
        ([[1.0]], None, "only one row"),
        ([[1.0]] * 5, 2, "differ"),
        ([[1.0], [2]], 3, "Lower -k"),
    ]:
        with pytest.raises(DataError, match=message):
            segment(table(points), algorithm, k)
    found = segment(table([[1.0, 5], [1, 5], [1, 5], [9, 5], [9, 5], [9, 5]]), algorithm)
    assert found.labels.tolist() == [1, 1, 1, 2, 2, 2]
    assert "same in every row: x1" in found.notes[0]
