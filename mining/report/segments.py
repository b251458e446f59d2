"""The report on a segmentation."""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA

from mining.clustering import NOISE, Segmentation
from mining.clustering.descriptions import index_table, segment_table
from mining.clustering.hierarchies import Hierarchy
from mining.clustering.maps import SelfOrganisingMap
from mining.report import charts
from mining.report.page import Chart, Section

_MOST_POINTS = 1500
_DENDROGRAM_FORKS = 29


def segment_report(found: Segmentation) -> list[Section]:
    indexes = index_table(found)
    sections = [Section("Segments", [*found.dataset.notes, segment_table(found)])]
    if isinstance(found.clusterer, Hierarchy):
        sections.append(Section("Dendrogram", [_dendrogram(found, found.clusterer)]))
    if isinstance(found.clusterer, SelfOrganisingMap):
        sections.append(Section("Self-organising map", [_map(found, found.clusterer)]))
    sections.append(Section("Projection", [_projection(found)]))
    return [*sections, Section("Indexes", [replace(indexes, notes=indexes.notes[-1:])])]


def _name(label: int) -> str:
    return "noise" if label == NOISE else f"cluster {label}"


def _projection(found: Segmentation) -> Chart:
    points = found.clusterer.points
    pca = PCA(2).fit(padded := np.column_stack([points, np.zeros(len(points))]))
    shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    flat, labels = pca.transform(padded[shown]), found.sampled[shown]
    groups = {_name(label): (flat[labels == label, 0], flat[labels == label, 1]) for label in np.unique(labels)}
    x, y = (f"component {n} ({share:.0%} of the variance)" for n, share in enumerate(pca.explained_variance_ratio_, 1))
    return charts.scatter(f"{len(shown):,} rows on the two principal components", groups, x, y)


def _dendrogram(found: Segmentation, hierarchy: Hierarchy) -> Chart:
    """The top of the tree. Each leaf stands for the rows below it."""
    forks = hierarchy.forks(max(_DENDROGRAM_FORKS, found.indexes.k - 1))
    leaf_of, order, parents = np.zeros(len(hierarchy.points), dtype=int), [0], []
    for leaf, fork in enumerate(forks, 1):
        parents.append(int(leaf_of[fork.leaving[0]]))
        order.insert(order.index(parents[-1]) + 1, leaf)
        leaf_of[fork.leaving] = leaf
    leaves = [(x, 0, _name(found.sampled[leaf_of == leaf][0]), np.sum(leaf_of == leaf)) for x, leaf in enumerate(order)]
    tips = {leaf: (float(x), 0.0) for x, leaf in enumerate(order)}
    strokes = []
    for leaf in range(len(forks), 0, -1):
        parent, height = parents[leaf - 1], forks[leaf - 1].height
        (left, _), (right, _) = ends = tips[parent], tips[leaf]
        strokes += [*((x, y, x, height) for x, y in ends), (left, height, right, height)]
        tips[parent] = (left + right) / 2, height
    place = {"x": charts.number("x", None, axis=None), "y": charts.number("y", "distance")}
    below = charts.data("x y name rows", leaves)
    layers = [
        {
            "data": charts.data("x y x2 y2", strokes),
            "mark": "rule",
            "encoding": {"x2": {"field": "x2"}, "y2": {"field": "y2"}},
        },
        {
            "data": below,
            "mark": {"type": "circle", "size": 90, "opacity": 1},
            "encoding": {"color": charts.category("name", sort="ascending")},
        },
        {"data": below, "mark": {"type": "text", "dy": 16, "fontSize": 9}, "encoding": {"text": {"field": "rows"}}},
    ]
    title = "The top of the tree, with the rows under each leaf"
    return Chart({"title": title, "width": 760, "height": 300, "encoding": place, "layer": layers})


def _map(found: Segmentation, grid: SelfOrganisingMap) -> Chart:
    labels = found.segmenter.labels[found.segmenter.rule.assign(grid.cells)]
    cells = [(*divmod(cell, grid.side), _name(label), grid.hits[cell]) for cell, label in enumerate(labels)]
    place = {"x": charts.category("x", axis=None), "y": charts.category("y", axis=None)}
    layers = [
        {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": charts.category("name", sort="ascending")}},
        {"mark": "text", "encoding": {"text": {"field": "rows"}}},
    ]
    spec = {"title": "Rows in each cell; neighbouring cells are alike", "width": 420, "height": 420, "layer": layers}
    return Chart(spec | {"data": charts.data("y x name rows", cells), "encoding": place})
