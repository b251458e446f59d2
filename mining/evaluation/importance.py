"""How much a model relies on each attribute, and which way the attribute pushes it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mining.dataset import Dataset, is_nominal
from mining.evaluation.models import Model
from mining.evaluation.study import Study
from mining.evaluation.tables import table_of
from mining.evaluation.tasks import Classification
from mining.spelling import as_text
from warehouse.errors import DataError
from warehouse.table import Table

_MOST_ROWS = 5000
_ROWS_FOR_DIRECTION = 500
_SHUFFLES = 5
_MOST_CATEGORIES_TRIED = 20
_STEADY = 0.6


@dataclass(frozen=True)
class Importance:
    attribute: str
    loss: float
    """How much worse the main metric gets when the attribute is shuffled."""
    deviation: float
    direction: str


def permutation_importance(model: Model, rows: Dataset, seed: int = 0) -> list[Importance]:
    """On rows that the model was not fitted on. Most important first."""
    rng = np.random.default_rng(seed)
    rows = rows.take(rng.permutation(len(rows))[:_MOST_ROWS])
    task, truth, features = model.task, model.task.truth(rows), rows.features

    def merit(shown: pd.DataFrame) -> float:
        return task.goodness(task.score(truth, model.outputs(shown))[task.main_metric])

    intact = merit(features)
    if not np.isfinite(intact):
        raise DataError("The test rows are all of one class, so importance cannot be measured. Give more rows.")
    found = []
    for name, values in features.items():
        shuffled, losses = features.copy(deep=False), []
        for _ in range(_SHUFFLES):
            shuffled[name] = values.array[rng.permutation(len(values))]
            losses.append(intact - merit(shuffled))
        direction = _direction(model, features.iloc[:_ROWS_FOR_DIRECTION], values)
        found.append(Importance(str(name), float(np.mean(losses)), float(np.std(losses, ddof=1)), direction))
    return sorted(found, key=lambda importance: -importance.loss)


def importance_table(study: Study) -> Table:
    """For the best algorithm, on the test rows of the first split."""
    if study.pooled:
        raise DataError("Importance needs more test rows than these folds have. Use a holdout, which is the default.")
    task, best = study.task, study.results[0].algorithm
    found = permutation_importance(study.refit(best), study.dataset.take(study.splits[0].test), study.recipe.seed)
    records = [
        {"attribute": i.attribute, "importance": i.loss, "sd": i.deviation, "direction": i.direction} for i in found
    ]
    subject = str(study.dataset.outcome.name)
    if isinstance(task, Classification):
        subject = (
            f"the chance of {as_text(task.labels[1]) if len(task.labels) == 2 else 'the class that it moves most'}"
        )
    note = (
        f"Importance is how much worse {best}'s test {task.main_metric} gets when the attribute is shuffled. "
        f"Direction is what the attribute does to {subject}."
    )
    return table_of(records, [note])


def _direction(model: Model, rows: pd.DataFrame, values: pd.Series) -> str:
    """From partial dependence: the mean prediction when every row is given the same value."""
    unordered = is_nominal(values) and not values.cat.ordered
    if is_nominal(values):
        grid = (
            values.value_counts().loc[lambda counts: counts > 0].index[:_MOST_CATEGORIES_TRIED].sort_values().tolist()
        )
    else:
        grid = values.dropna().astype(float).quantile(np.linspace(0.01, 0.99, 11), "nearest").dropna().unique().tolist()
    if len(grid) < 2:
        return "none"
    tried = pd.concat([rows] * len(grid), ignore_index=True)
    tried[values.name] = pd.Series(np.repeat(grid, len(rows))).astype(values.dtype if is_nominal(values) else float)
    curves = model.outputs(tried).reshape(len(grid), len(rows), -1).mean(axis=1)
    moved = int(np.ptp(curves, axis=0).argmax()) if curves.shape[1] > 2 else -1
    curve = curves[:, moved]
    if np.ptp(curve) <= 1e-9 * np.abs(curve).max():
        return "none"
    subject = f"{as_text(model.task.labels[moved])}: " if isinstance(model.task, Classification) and moved >= 0 else ""
    if unordered:
        return f"{subject}highest for {grid[curve.argmax()]}, lowest for {grid[curve.argmin()]}"
    steadiness = (curve[-1] - curve[0]) / np.abs(np.diff(curve)).sum()
    if abs(steadiness) >= _STEADY:
        return subject + ("higher raises it" if steadiness > 0 else "higher lowers it")
    high, low = (
        value if isinstance(value, str) else f"{value:.6g}" for value in (grid[curve.argmax()], grid[curve.argmin()])
    )
    return f"{subject}mixed: highest near {high}, lowest near {low}"
