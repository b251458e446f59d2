"""The reports on a comparison of classifiers or of regressors."""

from dataclasses import replace

import numpy as np

from mining.evaluation.importance import importance_table
from mining.evaluation.metrics import lift_curve, roc_curve
from mining.evaluation.study import Study
from mining.evaluation.tables import coefficient_table, confusion_matrices, leaderboard
from mining.evaluation.tasks import Classification
from mining.preparation import prepare
from mining.regression import LEAST_SQUARES
from mining.report import charts
from mining.report.page import Block, Chart, Outline, Section
from mining.rules import TREES, Node, Tree, grow_tree
from mining.spelling import as_text
from warehouse.errors import DataError

_MOST_CURVES = 6
_CURVE_POINTS = 200
_MOST_POINTS = 1500
_MOST_BARS = 25
_TREE_DEPTH = 4
_OPEN_DEPTH = 2


def classification_report(study: Study) -> list[Section]:
    assert isinstance(study.task, Classification)
    return [
        _leaderboard(study),
        Section("ROC and lift curves", _curves(study, study.task)),
        _importance(study),
        _tree(study),
        Section("Confusion matrices", [replace(confusion_matrices(study), notes=("Summed over all the test rows.",))]),
    ]


def regression_report(study: Study) -> list[Section]:
    best, rows = study.results[0], np.random.default_rng(0).permutation(len(study.tested))[:_MOST_POINTS]
    points = {best.algorithm: (study.dataset.amounts()[study.tested[rows]], best.outputs[rows])}
    fit = Section("Predicted against actual", [charts.scatter("Test rows", points, "actual", "predicted")])
    fitted = [result.algorithm for result in study.results if result.algorithm in LEAST_SQUARES]
    equations = [Section("Coefficients", [coefficient_table(study.dataset, fitted, study.recipe)])] if fitted else []
    return [_leaderboard(study), fit, _importance(study), *equations]


def _leaderboard(study: Study) -> Section:
    main = study.task.main_metric
    metric = study.task.metrics[main]
    estimates = ((result.algorithm, result.test[main]) for result in study.results)
    rows = [(name, e.mean, *e.interval(metric.least, metric.most)) for name, e in estimates if not np.isnan(e.error)]
    mean = charts.number("mean", main, scale={"zero": False})
    spec = {
        "title": f"Test {main}, with its 95% confidence interval",
        "width": 520,
        "data": charts.data("name mean low high", rows),
        "encoding": {"y": charts.category("name")},
        "layer": [
            {"mark": "rule", "encoding": {"x": mean | {"field": "low"}, "x2": {"field": "high"}}},
            {"mark": {"type": "circle", "size": 60, "opacity": 1}, "encoding": {"x": mean}},
        ],
    }
    return Section("Leaderboard", [*study.dataset.notes, leaderboard(study), *([Chart(spec)] if rows else [])])


def _curves(study: Study, task: Classification) -> list[Block]:
    """Of two classes, the best algorithms on the one of interest. Of more, the best algorithm on each class."""
    truth, best = task.truth(study.dataset)[study.tested], study.results[0]
    if len(np.unique(truth)) < 2:
        return ["The test rows are all of one class, so they have no curves."]
    if len(task.labels) == 2:
        shown = [*study.results[:-1][:_MOST_CURVES], study.results[-1]]
        scored = {result.algorithm: (truth == 1, result.outputs[:, 1]) for result in shown}
        caption = f"For {as_text(task.labels[1])}, by the best algorithms, over the test rows of all splits."
    else:
        outputs, commonest = best.outputs, np.argsort(-np.bincount(truth))[: min(10, len(np.unique(truth)))]
        scored = {as_text(task.labels[code]): (truth == code, outputs[:, code]) for code in commonest}
        caption = f"For the commonest classes, each against the rest, by {best.algorithm}."
    rocs = {name: _thinned(*roc_curve(*pair)) for name, pair in scored.items()}
    lifts = {name: _thinned(*lift_curve(*pair)) for name, pair in scored.items()}
    return [
        caption,
        charts.lines("ROC", rocs, "false positive rate", "true positive rate"),
        charts.lines("Cumulative lift", lifts, "share of rows, best first", "share of positives reached"),
    ]


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(x) - 1))
    return x[kept], y[kept]


def _importance(study: Study) -> Section:
    try:
        table = importance_table(study)
    except DataError as reason:
        return Section("Importance", [str(reason)])
    losses = {row[0]: row[1] for row in table.rows[:_MOST_BARS]}
    return Section("Importance", [charts.bars("Permutation importance", losses, study.task.main_metric), table])


def _tree(study: Study) -> Section:
    algorithm = next((result.algorithm for result in study.results if result.algorithm in TREES), "c45")
    rows, _ = prepare(study.dataset.take(study.splits[0].train), study.recipe.steps, study.recipe.seed)
    if rows.outcome.nunique() < 2:
        return Section("Decision tree", ["The training rows are all of one class, so there is nothing to split."])
    tree = grow_tree(rows, algorithm, _TREE_DEPTH, study.recipe.seed)
    caption = (
        f"{algorithm} on the first split's training rows, to a depth of {_TREE_DEPTH}. `mart mine rules` has more."
    )
    return Section("Decision tree", [caption, _branch(tree, tree.root, 0)])


def _branch(tree: Tree, node: Node, depth: int) -> Outline:
    verdict = f"{tree.target} = {as_text(node.prediction)} ({node.confidence:.0%} of {node.rows:,} rows)"
    children = [_branch(tree, child, depth + 1) for child in node.children]
    return Outline(f"{node.condition or 'all rows'} → {verdict}", children, depth < _OPEN_DEPTH)
