"""`mart mine compare`."""

from pathlib import Path
from typing import Any

import click

from mart.cli.mine.options import prepare_option, read_labelled, report_option, seed_option, show_option, source_options
from mart.cli.mine.studies import VIEWS, Evaluation, evaluate, evaluation_options, parameter_options
from mart.cli.output import prints_table
from mart.datasets import Source
from mart.reports import save_report
from mining.classifiers import CLASSIFIERS
from mining.dataset import Dataset
from mining.evaluation.models import Recipe
from mining.evaluation.tables import confusion_matrices
from mining.evaluation.tasks import Classification
from mining.preparation import Step
from mining.report.studies import classification_report
from mining.selection import SEARCHES
from warehouse.table import Table

_VIEWS = VIEWS | {"confusion": confusion_matrices}


@click.command()
@click.option(
    "-a",
    "--algorithm",
    "algorithms",
    type=click.Choice(list(CLASSIFIERS), case_sensitive=False),
    metavar="ALGORITHM",
    multiple=True,
    help=f"Repeat it for several. Default: all of {', '.join(CLASSIFIERS)}.",
)
@click.option(
    "--select",
    "search",
    type=click.Choice(list(SEARCHES)),
    is_flag=False,
    flag_value="best-first",
    default=None,
    help="Select attributes within each training split. Default search: best-first.",
)
@evaluation_options
@parameter_options
@seed_option
@show_option(*_VIEWS)
@report_option
@prints_table
@source_options
@prepare_option
def compare(
    source: Source,
    algorithms: tuple[str, ...],
    search: str | None,
    evaluation: Evaluation,
    steps: tuple[Step, ...],
    settings: dict[str, Any],
    tune: bool,
    seed: int,
    view: str,
    report: Path | None,
) -> Table:
    """Compare classifiers on the same splits, best first, beside the majority baseline."""
    if search:
        steps += (Step("select", search),)

    def recipe_for(rows: Dataset) -> Recipe:
        return Recipe(Classification(rows.classes().labels), steps, settings, tune, seed)

    dataset = read_labelled(source)
    dataset.classes()  # Refuses training rows of one class, whatever the test rows hold.
    study = evaluate(source, dataset, algorithms or list(CLASSIFIERS), recipe_for, evaluation)
    if report:
        save_report(report, f"Classifying {dataset.outcome.name} in {dataset.name}", classification_report(study))
    return _VIEWS[view](study)
