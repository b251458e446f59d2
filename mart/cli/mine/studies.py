"""What `compare`, `regress` and `predict` share: the options that describe a study, and running one."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial, wraps
from pathlib import Path
from time import monotonic
from typing import Any

import click

from mart.cli.mine.options import INPUT_FILE, Command, Number, prepare_option, seed_option, source_options, stacked
from mart.cli.output import note, prints_table
from mart.datasets import Source, load_test_rows
from mart.store import Store
from mining.dataset import Dataset
from mining.evaluation.importance import importance_table
from mining.evaluation.models import Recipe
from mining.evaluation.splits import Protocol
from mining.evaluation.study import Progress, Study, run_study, with_test_rows
from mining.evaluation.tables import all_scores, leaderboard, split_scores
from mining.evaluation.tasks import Task
from mining.preparation import Step
from warehouse.table import Table

VIEWS: dict[str, Callable[[Study], Table]] = {
    "leaderboard": leaderboard,
    "scores": all_scores,
    "splits": split_scores,
    "importance": importance_table,
}

RecipeFor = Callable[[Task], Recipe]

_MOST_SPLITS = 1000
_SECONDS_BETWEEN_LINES = 5


@dataclass(frozen=True)
class Evaluation:
    protocol: Protocol
    test: Path | None
    jobs: int | None


@dataclass(frozen=True)
class _Typed:
    """The ways to evaluate, of which the user may choose one."""

    test: Path | None
    repeats: int | None
    folds: int | None
    leave_one_out: bool
    bootstrap: int | None
    by_time: bool

    def protocol(self, test_share: float | None) -> Protocol:
        chosen = [f"--{part.name.replace('_', '-')}" for part in fields(self) if getattr(self, part.name)]
        if len(chosen) > 1:
            raise click.UsageError(f"{' and '.join(chosen)} are different ways to evaluate. Choose one.")
        if test_share and chosen not in ([], ["--repeats"], ["--by-time"]):
            raise click.UsageError(f"--test-share has no meaning with {chosen[0]}. Leave it out.")
        if self.folds or self.bootstrap:
            return Protocol("folds" if self.folds else "bootstrap", self.folds or self.bootstrap or 1)
        if self.leave_one_out:
            return Protocol("leave-one-out")
        return Protocol("time" if self.by_time else "holdout", self.repeats or 1, test_share or Protocol.test_share)


_evaluation_options = stacked(
    click.option("--test", metavar="FILE", type=INPUT_FILE, help="Train on all the rows, and test on this file."),
    click.option("--repeats", metavar="N", type=click.IntRange(1, _MOST_SPLITS), help="N random splits. Default: 1."),
    click.option("--folds", metavar="K", type=click.IntRange(2, _MOST_SPLITS), help="K-fold cross-validation."),
    click.option("--leave-one-out", is_flag=True, help="Test each row on a model of the others."),
    click.option("--bootstrap", metavar="N", type=click.IntRange(1, _MOST_SPLITS), help="N bootstrap samples."),
    click.option("--by-time", is_flag=True, help="Train on the earlier rows, and test on the later."),
    click.option(
        "--test-share",
        metavar="SHARE",
        type=Number(0, 1, min_open=True, max_open=True),
        help=f"The share of the rows to test on. Default: {Protocol.test_share}.",
    ),
    click.option("-j", "--jobs", metavar="N", type=click.IntRange(1, 256), help="Processes. Default: one a core."),
)


def evaluation_options(command: Command) -> Command:
    """Add the options, and pass the command an `evaluation`."""

    @wraps(command)
    def with_evaluation(*args: Any, test_share: float | None, jobs: int | None, **options: Any) -> Any:
        typed = _Typed(**{part.name: options.pop(part.name) for part in fields(_Typed)})
        return command(*args, evaluation=Evaluation(typed.protocol(test_share), typed.test, jobs), **options)

    return _evaluation_options(with_evaluation)


def _settings(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for text in typed:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise click.BadParameter(f"Write '{text}' as NAME=VALUE, such as kernel=linear.")
        try:
            settings[name] = json.loads(value.lower().replace("none", "null"))
        except ValueError:
            settings[name] = value
    return settings


_recipe_options = stacked(
    click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, callback=_settings, help="Set a parameter."),
    click.option("--tune", is_flag=True, help="Search for the best parameters, within the training rows."),
    seed_option,
    prints_table,
    source_options,
    prepare_option,
)


def recipe_options(command: Command) -> Command:
    """Add the options for the rows, the fitting and the output, and pass the command a `source` and `recipe_for`."""

    @wraps(command)
    def with_recipe(steps: tuple[Step, ...], settings: dict[str, Any], tune: bool, seed: int, **options: Any) -> Any:
        return command(recipe_for=partial(Recipe, steps=steps, settings=settings, tune=tune, seed=seed), **options)

    return _recipe_options(with_recipe)


def evaluate(
    source: Source,
    dataset: Dataset,
    algorithms: Sequence[str],
    recipe_of: Callable[[Dataset], Recipe],
    evaluation: Evaluation,
) -> Study:
    """`recipe_of` sees the test file's rows too, since they may have a class of their own."""
    protocol = evaluation.protocol
    if evaluation.test:
        test = load_test_rows(source, evaluation.test, dataset)
        for text in test.notes:
            note(f"{test.name}: {text}")
        dataset, protocol = with_test_rows(dataset, test)
    cores = None if source.data else Store(source.folder).model().settings.threads
    chosen = list(dict.fromkeys(algorithms))
    return run_study(dataset, chosen, recipe_of(dataset), protocol, evaluation.jobs, _progress(), cores)


def _progress() -> Progress:
    """A counter on a terminal, and an occasional line in a log."""
    last = monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        line = f"Fitted {done:,} of {total:,} models."
        if sys.stderr.isatty():
            click.echo(f"\r{line}", err=True, nl=done == total)
        elif done == total or monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = monotonic()
            note(line)

    return report
