"""From a dataset to its segments: prepare, place, fit on a sample, choose k, and assign every row."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from mining.clustering.algorithms import CLUSTERERS
from mining.clustering.base import Clusterer, Refinable, Settings
from mining.clustering.density import Dbscan
from mining.clustering.indexes import Indexes, favourite, measure, xie_beni
from mining.clustering.rules import NOISE, Fuzzy, Rule
from mining.clustering.segmenter import Segmenter
from mining.clustering.space import Space
from mining.columns import Schema
from mining.dataset import Dataset
from mining.preparation import Step, prepare
from warehouse.errors import DataError

_MOST_CHOSEN = 10
_SUPERVISED_STEPS = ("mdl", "select")
_SCALING_STEPS = ("min-max", "z-score", "pca")
_WEAK_SILHOUETTE = 0.25


@dataclass(frozen=True)
class Segmentation:
    dataset: Dataset
    segmenter: Segmenter
    labels: np.ndarray
    """Of the dataset's rows, in order."""
    indexes: Indexes
    candidates: list[Indexes]
    """For each number of clusters that was tried."""
    clusterer: Clusterer
    sampled: np.ndarray
    """The labels of the clusterer's points."""
    notes: list[str]


def segment(
    dataset: Dataset,
    algorithm: str = "kmeans",
    k: int | None = None,
    settings: Settings = Settings(),  # noqa: B008
    steps: Sequence[Step] = (),
) -> Segmentation:
    """The target plays no part."""
    for step in steps:
        if step.name in _SUPERVISED_STEPS:
            raise DataError(f"The step '{step.name}' looks at the target, which stays out of clustering. Leave it out.")
    rows, preparation = prepare(dataset, steps, settings.seed)
    features = rows.features
    space = Space.fit(features, settings.scale and not any(step.name in _SCALING_STEPS for step in steps))
    if not space.axes:
        cause = "has only one row" if len(features) == 1 else "has no two rows that differ"
        raise DataError(f"{dataset.name} {cause}, so there is nothing to cluster. Give more rows or other columns.")
    shuffled = np.random.default_rng(settings.seed).permutation(len(features))
    clusterer = CLUSTERERS[algorithm](space.place(features.iloc[np.sort(shuffled[: settings.sample])]), settings)
    fitted_on = len(clusterer.points)
    # The work is many small products, on which threads mostly wait for each other.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rule, candidates = _best_rule(clusterer, k)
        if isinstance(clusterer, Refinable) and fitted_on < len(features):
            more = np.sort(shuffled[: clusterer.most_rows])
            rule, fitted_on = clusterer.refine(rule, space.place(features.iloc[more], np.float32)), len(more)

    unnumbered = Segmenter(
        Schema.of(dataset.features), preparation, space, rule, np.arange(max(settings.sample, k or 0))
    )
    clusters = unnumbered.assign(dataset.features)
    segmenter = replace(unnumbered, labels=_by_size(clusters, len(unnumbered.labels)))
    labels, sampled = (np.append(segmenter.labels, NOISE)[found] for found in (clusters, rule.assign(clusterer.points)))
    found = Segmentation(dataset, segmenter, labels, _indexes(clusterer, rule), candidates, clusterer, sampled, [])
    constant = [name for name in features.columns if name not in space.columns]
    return replace(found, notes=_notes(found, k, fitted_on, constant))


def _best_rule(clusterer: Clusterer, k: int | None) -> tuple[Rule, list[Indexes]]:
    distinct = len(np.unique(clusterer.points, axis=0))
    if distinct < max(k or 0, 2):
        where = " in the sample" * (len(clusterer.points) == clusterer.settings.sample)
        raise DataError(f"{k or 2} clusters need as many different rows, and there are {distinct}{where}. Lower -k.")
    if isinstance(clusterer, Dbscan):
        rules = [clusterer.fit(k)]
    else:
        most = max(2, min(_MOST_CHOSEN, distinct, len(clusterer.points) // 2))
        rules = [clusterer.fit(count) for count in ([k] if k else range(2, most + 1))]
    candidates = [_indexes(clusterer, rule) for rule in rules]
    return rules[favourite(candidates)], candidates


def _indexes(clusterer: Clusterer, rule: Rule) -> Indexes:
    points = clusterer.points
    indexes = measure(points, clusterer.distances, rule.assign(points))
    if isinstance(rule, Fuzzy) and indexes.k > 1:
        return replace(indexes, xie_beni=xie_beni(points, rule.centres, rule.memberships(points) ** rule.fuzziness))
    return indexes


def _by_size(clusters: np.ndarray, count: int) -> np.ndarray:
    """Labels from 1 for the largest. Of two equal clusters, the one whose first row comes earlier leads."""
    found, first, sizes = np.unique(clusters[clusters != NOISE], return_index=True, return_counts=True)
    order = np.append(found[np.lexsort((first, -sizes))], np.setdiff1d(np.arange(count), found))
    return np.argsort(order) + 1


def _notes(found: Segmentation, k: int | None, fitted_on: int, constant: list[str]) -> list[str]:
    rows, indexes, sample = len(found.dataset), found.indexes, len(found.clusterer.points)
    notes = [f"Left out, being the same in every row: {', '.join(constant)}."] if constant else []
    if fitted_on < rows:
        notes.append(f"Fitted on a sample of {fitted_on:,} of the {rows:,} rows; the rest were then assigned.")
    notes += found.clusterer.explain(found.segmenter.rule)
    if len(found.candidates) > 1:
        notes.append(f"The indexes chose {indexes.k} clusters, of 2 to {len(found.candidates) + 1}. Set it with -k.")
    if k and found.labels.max() != k:
        notes.append(f"These rows and settings give {found.labels.max()} clusters, not {k}.")
    if not np.isnan(indexes.silhouette):
        notes.append(
            f"Silhouette {indexes.silhouette:.3f}, Davies-Bouldin {indexes.davies_bouldin:.3f}, "
            f"Dunn {indexes.dunn:.3f}, Xie-Beni {indexes.xie_beni:.3f}{f', on {sample:,} rows' * (sample < rows)}."
        )
        if indexes.silhouette < _WEAK_SILHOUETTE:
            notes.append("A silhouette this low means that the segments are not compact groups with gaps between them.")
    return notes
