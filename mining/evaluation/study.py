"""Running several algorithms over the same splits, and summing up how each did."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mining.dataset import Dataset
from mining.evaluation.estimates import Estimate
from mining.evaluation.models import Model, Recipe, fit_prepared
from mining.evaluation.splits import Protocol, Split, deal, make_splits
from mining.evaluation.tasks import Classification, Task
from mining.preparation import Preparation, prepare
from warehouse.errors import DataError

Progress = Callable[[int, int], None]

_JACKKNIFE_BLOCKS = 30
_FEWEST_TEST_ROWS = 5
_ROWS_WORTH_A_PROCESS = 200_000
_ROWS_A_FIT_COSTS_ANYWAY = 2_000


@dataclass(frozen=True)
class Trial:
    """One algorithm on one split."""

    train: dict[str, float]
    test: dict[str, float]
    outputs: np.ndarray
    """For the test rows."""
    seconds: float
    tuned: dict[str, Any]
    attributes: list[str]


@dataclass(frozen=True)
class Result:
    algorithm: str
    trials: list[Trial]
    train: dict[str, Estimate]
    test: dict[str, Estimate]

    @property
    def outputs(self) -> np.ndarray:
        """For `Study.tested`."""
        return np.concatenate([trial.outputs for trial in self.trials])


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    recipe: Recipe
    protocol: Protocol
    splits: list[Split]
    results: list[Result]
    """Best first, and the baseline last."""
    pooled: bool
    """Whether the folds were too small to score one by one."""

    @property
    def task(self) -> Task:
        return self.recipe.task

    @property
    def tested(self) -> np.ndarray:
        """The test rows of one split after another."""
        return np.concatenate([split.test for split in self.splits])

    def refit(self, algorithm: str) -> Model:
        """The model of the first split, again."""
        [tuned] = [result.trials[0].tuned for result in self.results if result.algorithm == algorithm]
        return fit_prepared(*_prepared(self.dataset, self.splits[0], self.recipe), algorithm, self.recipe, tuned)


def run_study(
    dataset: Dataset,
    algorithms: Sequence[str],
    recipe: Recipe,
    protocol: Protocol,
    jobs: int | None = None,
    progress: Progress = lambda done, total: None,
    cores: int | None = None,
) -> Study:
    """`jobs` is the number of processes. By default a big study uses all the `cores`, and a small one uses one."""
    task = recipe.task
    recipe.check(list(algorithms))
    dataset = replace(dataset, given=None)  # It would be sent to every process, and none needs it.
    splits = make_splits(protocol, task.strata(dataset), dataset.groups, dataset.times, recipe.seed)
    names = [*algorithms, task.baseline]
    total = len(splits) * len(names)
    if jobs is None:
        work = (len(dataset) + _ROWS_A_FIT_COSTS_ANYWAY) * len(splits) * len(algorithms) * (20 if recipe.tune else 1)
        jobs = (cores or -1) if work > _ROWS_WORTH_A_PROCESS else 1

    def calls() -> Iterator[Any]:
        for split in splits:
            train, preparation = _prepared(dataset, split, recipe)
            test = dataset.take(split.test)
            yield from (delayed(_trial)(train, preparation, test, name, recipe) for name in names)

    trials: list[Trial] = []
    progress(0, total)
    for trial in Parallel(jobs, return_as="generator", batch_size=1)(calls()):
        trials.append(trial)
        progress(len(trials), total)
    study = Study(dataset, recipe, protocol, splits, [], _needs_pooling(dataset, task, protocol, splits))
    *results, baseline = (_result(study, name, trials[start :: len(names)]) for start, name in enumerate(names))
    results.sort(key=lambda result: -task.goodness(result.test[task.main_metric].mean))
    return replace(study, results=[*results, baseline])


def with_test_rows(dataset: Dataset, test: Dataset) -> tuple[Dataset, Protocol]:
    """One dataset that ends in the test rows, whose categories extend the training rows', and the protocol for it."""
    features = pd.concat([dataset.features.astype(test.features.dtypes), test.features], ignore_index=True)
    target = pd.concat([dataset.outcome.astype(test.outcome.dtype), test.outcome], ignore_index=True)
    groups = None if dataset.groups is None else dataset.groups.reset_index(drop=True).reindex(features.index)
    joined = replace(dataset, features=features, target=target, groups=groups, times=None)
    return joined, Protocol("given", len(test))


def _prepared(dataset: Dataset, split: Split, recipe: Recipe) -> tuple[Dataset, Preparation]:
    if not len(split.train) or not len(split.test):
        raise DataError("A split has no rows on one side. Give more rows.")
    return prepare(dataset.take(split.train), recipe.steps, recipe.seed)


def _trial(train: Dataset, preparation: Preparation, test: Dataset, algorithm: str, recipe: Recipe) -> Trial:
    task = recipe.task
    model = fit_prepared(train, preparation, algorithm, recipe)
    outputs = model.outputs(test.features)
    return Trial(
        task.score(task.truth(train), model.outputs_of_prepared(train.features)),
        task.score(task.truth(test), outputs),
        outputs,
        model.seconds,
        model.tuned,
        list(train.features.columns),
    )


def _needs_pooling(dataset: Dataset, task: Task, protocol: Protocol, splits: list[Split]) -> bool:
    if protocol.kind != "folds":
        return protocol.kind == "leave-one-out"
    strata = task.strata(dataset)
    fewest = 2 if isinstance(task, Classification) else 1
    return any(len(split.test) < _FEWEST_TEST_ROWS or len(np.unique(strata[split.test])) < fewest for split in splits)


def _result(study: Study, algorithm: str, trials: list[Trial]) -> Result:
    overlap = sum(len(split.test) for split in study.splits) / sum(
        len(np.unique(split.train)) for split in study.splits
    )

    def over_splits(scores: list[dict[str, float]]) -> dict[str, Estimate]:
        return {name: Estimate.over_splits(np.array([one[name] for one in scores]), overlap) for name in scores[0]}

    result = Result(algorithm, trials, over_splits([t.train for t in trials]), over_splits([t.test for t in trials]))
    if len(trials) > 1 and not study.pooled:
        return result
    return replace(result, test=_jackknife(study.task, study.dataset.take(study.tested), result.outputs))


def _jackknife(task: Task, rows: Dataset, outputs: np.ndarray) -> dict[str, Estimate]:
    """The scores of one set of predictions, with the uncertainty that comes from which rows were tested."""
    truth = task.truth(rows)
    # Not stratified: how many rows of each class were tested is part of the uncertainty.
    block = deal(np.zeros(len(rows), dtype=int), rows.groups, _JACKKNIFE_BLOCKS)
    rests = [block != number for number in range(block.max() + 1)] if block.any() else []
    without = [task.score(truth[rest], outputs[rest]) for rest in rests]
    return {
        name: Estimate(score, np.array([scores[name] for scores in without]), None)
        for name, score in task.score(truth, outputs).items()
    }
