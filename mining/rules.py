"""A fitted decision tree as a plain value, and that as rules, SQL and a table of gains."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mining.classifiers import make_classifier
from mining.classifiers.base import TableClassifier
from mining.classifiers.quinlan import MultiwayTree
from mining.classifiers.splits import Attribute, Level
from mining.conditions import Condition, Interval, Membership
from mining.dataset import Dataset
from mining.discretise import information
from mining.spelling import as_text
from warehouse.errors import MartError, suggest
from warehouse.table import Table

TREES = ("id3", "c45", "cart", "random-tree")
_MANY_LEAVES = 200


class Gain(NamedTuple):
    attribute: str
    gain: float
    ratio: float


@dataclass
class Node:
    condition: Condition | None
    """What leads here from the parent, narrowed by any test of the same attribute above. None at the root."""
    counts: tuple[int, ...]
    """The training rows of each of the tree's `classes`."""
    prediction: Any
    children: list[Node] = field(default_factory=list)
    gains: list[Gain] = field(default_factory=list)
    """Unless this is a leaf: every attribute that could have split it."""

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @property
    def confidence(self) -> float:
        return max(self.counts) / self.rows

    @property
    def attribute(self) -> str | None:
        """The attribute tested here; None at a leaf."""
        return next((child.condition.attribute for child in self.children if child.condition), None)


@dataclass(frozen=True)
class Tree:
    """Every training row is in exactly one leaf, and no node is empty."""

    target: str
    classes: tuple[Any, ...]
    root: Node

    def walk(self) -> Iterator[tuple[Node, list[Condition]]]:
        """Each node, depth first, with the conditions that select its rows: one for each attribute tested."""
        pending: list[tuple[Node, dict[str, Condition]]] = [(self.root, {})]
        while pending:
            node, path = pending.pop()
            if node.condition:
                path = path | {node.condition.attribute: node.condition}
            yield node, list(path.values())
            pending += [(child, path) for child in reversed(node.children)]


def grow_tree(dataset: Dataset, algorithm: str = "c45", max_depth: int | None = None, seed: int = 0) -> Tree:
    """Fit a tree to the whole dataset. `max_depth` keeps the top of that tree, rather than growing another."""
    if algorithm not in TREES:
        raise MartError(f"Rules come from a single tree, and '{algorithm}' is not one. {suggest(algorithm, TREES)}")
    dataset = dataset.labelled()
    dataset.classes()  # Refuses a target that is not a class.
    model = make_classifier(algorithm, seed).fit(dataset.features, dataset.outcome)
    return extract_tree(model, dataset.features, dataset.outcome, max_depth)


def extract_tree(
    model: TableClassifier, features: pd.DataFrame, target: pd.Series, max_depth: int | None = None
) -> Tree:
    """The top of a fitted one of `TREES`, counted over the rows that it was fitted on."""
    X = model.encoder_.transform(features)
    y = pd.Index(model.classes_).get_indexer(pd.Index(np.asarray(target)))
    reader = _MultiwayReader(model, X) if isinstance(model, MultiwayTree) else _BinaryReader(model, X)
    labels = tuple(model.classes_.tolist())

    def node_of(condition: Condition | None, number: int, rows: np.ndarray) -> Node:
        counts = np.bincount(y[rows], minlength=len(labels))
        # Less than a row's worth of the model's own estimate settles a tie as the model does.
        return Node(condition, tuple(counts.tolist()), labels[np.argmax(counts + reader.estimates[number] / 2)])

    root = node_of(None, 0, np.arange(len(y)))
    pending: list[tuple[Node, int, np.ndarray, dict[str, Any]]] = [(root, 0, np.arange(len(y)), {})]
    depth = 0
    while depth != max_depth and (pending := [entry for entry in pending if reader.columns[entry[1]] >= 0]):
        nodes, numbers, members, _ = zip(*pending, strict=True)
        for node, gains, ratios in zip(nodes, *reader.gains(numbers, _level(nodes, members, y)), strict=True):
            merits = zip(reader.names, gains.tolist(), ratios.tolist(), strict=True)
            node.gains = [Gain(name, gain, ratio) for name, gain, ratio in merits if not np.isnan(gain)]
        below = []
        for node, number, rows, path in pending:
            for condition, child, taken in reader.branches(number, rows):
                if taken.any():
                    name = condition.attribute
                    narrowed = condition.within(path[name]) if name in path else condition
                    node.children.append(node_of(narrowed, child, rows[taken]))
                    below.append((node.children[-1], child, rows[taken], path | {name: narrowed}))
        pending, depth = below, depth + 1
    return Tree(str(target.name), labels, root)


def rules_table(tree: Tree, sql: bool = False) -> Table:
    """A rule for each leaf, in words or as an SQL condition. Support is its share of all the rows."""
    rows = []
    gaps = False
    for node, path in tree.walk():
        if not node.children:
            prediction = as_text(node.prediction)
            if sql:
                rule = " AND ".join(condition.sql for condition in path) or "TRUE"
            else:
                rule = f"IF {_words(path) or 'true'} THEN {tree.target} = {prediction}"
            rows.append((rule, prediction, node.rows, node.rows / tree.root.rows, node.confidence))
            gaps |= any(condition.or_missing for condition in path)
    notes = ["Missing values and rare categories are counted under one branch of each test."] if gaps else []
    names = ["sql" if sql else "rule", "prediction", "rows", "support", "confidence"]
    return Table.of(names, rows, {"rows": "#,##0", "support": "0.0%", "confidence": "0.0%"}, notes + _notes(tree))


def gains_table(tree: Tree) -> Table:
    """For each split, the information gain and gain ratio of every attribute that it could have tested."""
    rows = []
    for node, path in tree.walk():
        place = (_words(path) or "(root)", node.rows, float(information(np.array(node.counts))) / node.rows)
        rows += [(*place, *gain, gain.attribute == node.attribute) for gain in node.gains]
    formats = {"rows": "#,##0"} | dict.fromkeys(("entropy", "gain", "gain_ratio"), "0.0000")
    names = ["node", "rows", "entropy", "attribute", "gain", "gain_ratio", "chosen"]
    return Table.of(names, rows, formats, _notes(tree))


def _words(path: list[Condition]) -> str:
    return " AND ".join(map(str, path))


def _notes(tree: Tree) -> list[str]:
    leaves = sum(not node.children for node, _ in tree.walk())
    if leaves > _MANY_LEAVES:
        return [f"The tree has {leaves:,} leaves. --depth 3 gives an overview."]
    return ["The tree is a single leaf: no split earned its place. id3 does not prune."] if leaves == 1 else []


def _level(nodes: tuple[Node, ...], members: tuple[np.ndarray, ...], y: np.ndarray) -> Level:
    rows = np.concatenate(members)
    positions = np.arange(len(nodes)).repeat([node.rows for node in nodes])
    return Level(rows, positions, np.ones(len(rows)), y[rows], np.array([node.counts for node in nodes], dtype=float))


_Branches = Iterator[tuple[Condition, int, np.ndarray]]


class _Reader:
    """A model's nodes, by number. `branches` gives each child's condition and number, and a mask of its rows."""

    def __init__(self, model: Any, X: np.ndarray) -> None:
        self.model, self.X = model, X
        self.names = model.encoder_.names_
        self.categories = [tuple(values or ()) for values in model.encoder_.categories_]
        self.has_gaps = np.isnan(X).any(axis=0)

    def side(self, column: int, threshold: float, above: bool, takes_missing: bool) -> Condition:
        name, known = self.names[column], self.categories[column]
        or_missing = bool(takes_missing and self.has_gaps[column])
        if known:
            values = tuple(value for code, value in enumerate(known) if (code > threshold) == above)
            return Membership(name, values, known, or_missing)
        return Interval(name, or_missing=or_missing, **{"low" if above else "high": float(threshold)})


class _MultiwayReader(_Reader):
    """The model spreads a row with a missing value over all branches. A rule cannot, so it takes the largest."""

    def __init__(self, model: MultiwayTree, X: np.ndarray) -> None:
        super().__init__(model, X)
        self.columns, self.estimates = model.column_, model.estimates_

    def branches(self, number: int, rows: np.ndarray) -> _Branches:
        column, first, threshold = self.columns[number], self.model.first_child_[number], self.model.threshold_[number]
        values, known = self.X[rows, column], self.categories[column]
        shares = self.model.share_[first : first + (len(known) or 2)]
        largest = shares.argmax()
        taken = np.where(np.isnan(values), largest, values if known else values > threshold)
        for branch in range(len(shares)):
            or_missing = bool(branch == largest and self.has_gaps[column])
            if known:
                yield (
                    Membership(self.names[column], (known[branch],), known, or_missing),
                    first + branch,
                    taken == branch,
                )
            else:
                yield self.side(column, threshold, branch == 1, or_missing), first + branch, taken == branch

    def gains(self, numbers: tuple[int, ...], level: Level) -> tuple[np.ndarray, np.ndarray]:
        return self.model.gains_[list(numbers)], self.model.ratios_[list(numbers)]


class _BinaryReader(_Reader):
    def __init__(self, model: Any, X: np.ndarray) -> None:
        super().__init__(model, X)
        self.tree = model.model_.tree_
        self.columns, self.estimates = self.tree.feature, self.tree.value[:, 0]
        self.attributes = [Attribute(column, categories=0) for column in X.T]

    def branches(self, number: int, rows: np.ndarray) -> _Branches:
        column, missing_left = self.columns[number], bool(self.tree.missing_go_to_left[number])
        values, threshold = self.X[rows, column], self.tree.threshold[number]
        # scikit-learn rounds to single precision. Find a tidy threshold that parts the exact values as it does.
        below = values.astype(np.float32) <= threshold
        tidy = float(f"{threshold:.7g}")
        if not np.array_equal(values <= tidy, below):
            tidy = values[below].max()
        left = below | (np.isnan(values) & missing_left)
        yield self.side(column, tidy, False, missing_left), self.tree.children_left[number], left
        yield self.side(column, tidy, True, not missing_left), self.tree.children_right[number], ~left

    def gains(self, numbers: tuple[int, ...], level: Level) -> tuple[np.ndarray, np.ndarray]:
        splits = [attribute.best_splits(level, min_leaf=1, wary=False) for attribute in self.attributes]
        return np.column_stack([split.gain for split in splits]), np.column_stack([split.ratio for split in splits])
