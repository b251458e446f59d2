"""`mart mine compare`."""

from dataclasses import replace
from pathlib import Path

import click

from mart.cli.mine.options import read_labelled, report_option, show_option
from mart.cli.mine.studies import VIEWS, Evaluation, RecipeFor, evaluate, evaluation_options, recipe_options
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
@show_option(*_VIEWS)
@report_option
@recipe_options
def compare(
    source: Source,
    algorithms: tuple[str, ...],
    search: str | None,
    evaluation: Evaluation,
    recipe_for: RecipeFor,
    view: str,
    report: Path | None,
) -> Table:
    """Compare classifiers on the same splits, best first, beside the majority baseline."""

    def recipe_of(rows: Dataset) -> Recipe:
        recipe = recipe_for(Classification(rows.classes().labels))
        return replace(recipe, steps=(*recipe.steps, Step("select", search))) if search else recipe

    dataset = read_labelled(source)
    dataset.classes()  # Refuses training rows of one class, whatever the test rows hold.
    study = evaluate(source, dataset, algorithms or list(CLASSIFIERS), recipe_of, evaluation)
    if report:
        save_report(report, f"Classifying {dataset.outcome.name} in {dataset.name}", classification_report(study))
    return _VIEWS[view](study)
