"""A study's results as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np

from mining.dataset import Dataset
from mining.evaluation.metrics import confusion
from mining.evaluation.models import Recipe, fit_model
from mining.evaluation.study import Result, Study
from mining.evaluation.tasks import Classification
from mining.spelling import as_text
from warehouse.table import Table

_SCORE = "0.0000"
_MOST_TERMS_IN_A_LINE = 10


def table_of(records: Sequence[dict[str, Any]], notes: Iterable[str] = (), **formats: str) -> Table:
    """Records with the same keys. NaN becomes an empty cell, and a fraction has four decimals unless `formats` says."""
    names = list(records[0])
    rows = [tuple(_cell(record[name]) for name in names) for record in records]
    fractions = {name for record in records for name in names if isinstance(record[name], float)}
    return Table.of(names, rows, dict.fromkeys(fractions, _SCORE) | formats, list(notes))


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value


def leaderboard(study: Study) -> Table:
    main, second, *_ = names = list(study.task.metrics)
    metric = study.task.metrics[main]
    records = []
    for result in study.results:
        record: dict[str, Any] = {"algorithm": result.algorithm}
        record |= {name: result.test[name].mean for name in names[:5]}
        record["fit_seconds"] = round(float(np.mean([trial.seconds for trial in result.trials])), 4)
        record |= {name: result.test[name].mean for name in names[5:]}
        record[f"{main}_sd"] = result.test[main].deviation
        record[f"{main}_low"], record[f"{main}_high"] = result.test[main].interval(metric.least, metric.most)
        record["p_value"] = _p_value(study, result, main)
        record |= {f"train_{name}": result.train[name].mean for name in (main, second)}
        if study.protocol.kind == "bootstrap":
            record[f"{second}_632"] = 0.632 * result.test[second].mean + 0.368 * result.train[second].mean
        records.append(record)
    return table_of(records, study_notes(study), fit_seconds="0.00", p_value="0.000")


def all_scores(study: Study) -> Table:
    records = []
    for result in study.results:
        for rows, estimates in (("test", result.test), ("train", result.train)):
            for name, metric in study.task.metrics.items():
                estimate = estimates[name]
                low, high = estimate.interval(metric.least, metric.most)
                record = {"algorithm": result.algorithm, "rows": rows, "metric": name, "mean": estimate.mean}
                p_value = _p_value(study, result, name) if rows == "test" else np.nan
                records.append(record | {"sd": estimate.deviation, "low": low, "high": high, "p_value": p_value})
    return table_of(records, study_notes(study), p_value="0.000")


def split_scores(study: Study) -> Table:
    records = [
        {"algorithm": result.algorithm, "split": number, "train_rows": len(split.train), "test_rows": len(split.test)}
        | trial.test
        | {f"train_{name}": score for name, score in trial.train.items()}
        | ({"attributes": ", ".join(trial.attributes)} if study.recipe.steps else {})
        | ({"tuned": _spelt(trial.tuned)} if study.recipe.tune else {})
        for result in study.results
        for number, (split, trial) in enumerate(zip(study.splits, result.trials, strict=True), 1)
    ]
    return table_of(records, study_notes(study))


def confusion_matrices(study: Study) -> Table:
    """Summed over the test rows of every split."""
    assert isinstance(study.task, Classification)
    labels = [as_text(label) for label in study.task.labels]
    truth = study.task.truth(study.dataset)[study.tested]
    rows = [
        (result.algorithm, label, *counts.tolist())
        for result in study.results
        for label, counts in zip(labels, confusion(truth, result.outputs.argmax(axis=1), len(labels)), strict=True)
    ]
    names = [f"predicted_{label}" for label in labels]
    return Table.of(["algorithm", "actual", *names], rows, dict.fromkeys(names, "#,##0"), study_notes(study))


def coefficient_table(dataset: Dataset, algorithms: Sequence[str], recipe: Recipe) -> Table:
    """Of least-squares algorithms, fitted to all the rows."""
    records = []
    for algorithm in algorithms:
        [fitted] = fit_model(dataset, algorithm, recipe).estimators
        records += [{"algorithm": algorithm} | asdict(coefficient) for coefficient in fitted.coefficients()]
    note = "Fitted to all the rows. A category is measured against the one of its column that is not listed."
    return table_of(records, [note], coefficient="", std_error="", p_value="0.000")


def equation_notes(target: str, coefficients: Table) -> list[str]:
    """The equations that are short enough to read in a line."""
    notes = []
    for algorithm, group in groupby(coefficients.rows, key=lambda row: row[0]):
        (_, _, intercept, *_), *terms = group
        spelt = "".join(f" {'-' if weight < 0 else '+'} {abs(weight):.6g} * {term}" for _, term, weight, *_ in terms)
        if len(terms) <= _MOST_TERMS_IN_A_LINE:
            notes.append(f"{algorithm}, on all the rows: {target} = {intercept:.6g}{spelt}")
    return [*notes, "For the coefficients with their standard errors, use --show coefficients."]


def study_notes(study: Study) -> list[str]:
    dataset, task, best = study.dataset, study.task, study.results[0]
    notes = [f"{len(dataset):,} rows and {dataset.features.shape[1]} attributes, over {study.protocol}."]
    if isinstance(task, Classification) and len(task.labels) == 2:
        notes.append(f"Precision, recall and f1 are for {dataset.outcome.name} = {as_text(task.labels[1])}.")
    elif isinstance(task, Classification):
        notes.append(f"Scores but accuracy are means over the {len(task.labels)} classes, each against the rest.")
    if dataset.groups is not None and study.protocol.kind not in ("time", "given"):
        notes.append(f"Rows with the same {dataset.groups.name or 'group'} stay on one side of a split.")
    if study.pooled:
        notes.append("The folds are too small to score one by one, so their predictions are scored together.")
    if np.isnan(best.test[task.main_metric].mean):
        notes.append("The test rows are all of one class, so they have no AUC and the algorithms are not ranked.")
    else:
        notes.append(
            f"p_value is the paired t-test against {best.algorithm}; below 0.05, the gap is unlikely to be luck."
        )
    if any(step.name == "select" for step in study.recipe.steps):
        counts = Counter(name for trial in best.trials for name in trial.attributes).most_common()
        splits = len(study.splits)
        chosen = (name if count == splits else f"{name} ({count} of {splits} splits)" for name, count in counts)
        notes.append(f"Selected within the training rows: {', '.join(chosen)}.")
    for result in study.results[:-1] if study.recipe.tune else ():
        [(settings, _)] = Counter(_spelt(trial.tuned) for trial in result.trials).most_common(1)
        notes.append(f"Tuning {result.algorithm} {'most often ' * (len(study.splits) > 1)}chose {settings}.")
    return notes


def _spelt(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "the defaults"


def _p_value(study: Study, result: Result, metric: str) -> float:
    best = study.results[0]
    return np.nan if result is best else result.test[metric].p_value(best.test[metric])
