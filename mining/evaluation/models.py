"""Fitting one algorithm to training rows: preparation, tuning, then the fit itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from mining.dataset import Dataset
from mining.evaluation.splits import deal
from mining.evaluation.tasks import Task
from mining.preparation import Preparation, Step, prepare
from warehouse.errors import MartError, suggest

_MOST_CANDIDATES = 16
_INNER_FOLDS = 5
_SEEDS_AVERAGED = 3
_ROWS_TO_JUDGE_BY = 1000


@dataclass(frozen=True)
class Recipe:
    """How every algorithm of a study is to be fitted."""

    task: Task
    steps: tuple[Step, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Each applies to the algorithms that have a parameter of that name."""
    tune: bool = False
    seed: int = 0

    def settings_of(self, algorithm: str) -> dict[str, Any]:
        known = () if algorithm == self.task.baseline else self.task.estimator(algorithm, self.seed, {}).get_params()
        return {name: value for name, value in self.settings.items() if name in known}

    def check(self, algorithms: list[str]) -> None:
        """Refuse a setting that no algorithm would take."""
        known = {name for algorithm in algorithms for name in self.task.estimator(algorithm, 0, {}).get_params()}
        for name in self.settings.keys() - known:
            raise MartError(f"'{name}' is no parameter of {', '.join(algorithms)}. {suggest(name, sorted(known))}")


@dataclass(frozen=True)
class Model:
    task: Task
    preparation: Preparation
    estimators: list[Any]
    """Their outputs are averaged."""
    tuned: dict[str, Any]
    seconds: float
    """Spent on tuning and fitting."""

    def outputs(self, features: pd.DataFrame) -> np.ndarray:
        return self.outputs_of_prepared(self.preparation.apply(features))

    def outputs_of_prepared(self, features: pd.DataFrame) -> np.ndarray:
        return np.mean([self.task.outputs(estimator, features) for estimator in self.estimators], axis=0)


def fit_model(rows: Dataset, algorithm: str, recipe: Recipe) -> Model:
    return fit_prepared(*prepare(rows, recipe.steps, recipe.seed), algorithm, recipe)


def fit_prepared(
    rows: Dataset, preparation: Preparation, algorithm: str, recipe: Recipe, tuned: dict[str, Any] | None = None
) -> Model:
    """`tuned` is the outcome of an earlier search on these rows."""
    started = perf_counter()
    if tuned is None:
        tuned = _tune(rows, algorithm, recipe) if recipe.tune else {}
    # Boosting is a committee already, so averaging away its randomness leaves it the same kind of model.
    seeds = range(recipe.seed, recipe.seed + (_SEEDS_AVERAGED if recipe.tune and algorithm == "boosting" else 1))
    estimators = [_fit(rows, algorithm, replace(recipe, seed=seed), tuned) for seed in seeds]
    return Model(recipe.task, preparation, estimators, tuned, perf_counter() - started)


def _fit(rows: Dataset, algorithm: str, recipe: Recipe, tuned: Mapping[str, Any]) -> Any:
    given = recipe.settings_of(algorithm)
    estimator = recipe.task.estimator(algorithm, recipe.seed, given | dict(tuned))
    try:
        return estimator.fit(rows.features, recipe.task.truth(rows))
    except (ValueError, TypeError) as error:
        if not given:
            raise
        typed = ", ".join(f"{name}={value}" for name, value in given.items())
        raise MartError(f"{algorithm} cannot work with {typed}: {error}") from error


def _tune(rows: Dataset, algorithm: str, recipe: Recipe) -> dict[str, Any]:
    """A race over inner folds. The defaults run too, and the worse half drops out whenever enough rows have judged."""
    task = recipe.task
    space = {name: values for name, values in task.search_space(algorithm).items() if name not in recipe.settings}
    if not space:
        return {}
    grid = ParameterGrid(space)
    drawn = np.random.default_rng(recipe.seed).permutation(len(grid))[:_MOST_CANDIDATES]
    candidates: list[dict[str, Any]] = [{}, *(grid[index] for index in sorted(drawn))]
    # A row that resampling drew twice must not be tested against itself.
    groups = rows.groups if rows.groups is not None else rows.features.index.to_series()
    fold_of = deal(task.strata(rows), groups, _INNER_FOLDS, recipe.seed)
    if not fold_of.any():
        return {}
    truth = task.truth(rows)
    outputs: dict[int, list[np.ndarray]] = {number: [] for number in range(len(candidates))}
    running = list(outputs)
    judged = np.empty(0, dtype=int)
    for fold in range(fold_of.max() + 1):
        train, test = rows.take(np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
        judged = np.append(judged, test)
        merit = {}
        for number in running:
            estimator = _fit(train, algorithm, recipe, candidates[number])
            outputs[number].append(task.outputs(estimator, rows.features.iloc[test]))
            merit[number] = task.goodness(task.score(truth[judged], np.concatenate(outputs[number]))[task.main_metric])
        running = sorted(merit, key=lambda number: (-merit[number], number))
        if len(judged) >= _ROWS_TO_JUDGE_BY:
            running = running[: (len(running) + 1) // 2]
        if len(running) == 1:
            break
    return candidates[running[0]]
