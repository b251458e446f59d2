"""`mart mine regress`."""

from dataclasses import replace
from pathlib import Path

import click

from mart.cli.mine.options import read_labelled, report_option, show_option
from mart.cli.mine.studies import VIEWS, Evaluation, RecipeFor, evaluate, evaluation_options, recipe_options
from mart.datasets import Source
from mart.reports import save_report
from mining.evaluation.tables import coefficient_table, equation_notes
from mining.evaluation.tasks import Regression
from mining.regression import LEAST_SQUARES, REGRESSORS
from mining.report.studies import regression_report
from warehouse.table import Table


@click.command()
@click.option(
    "-a",
    "--algorithm",
    "algorithms",
    type=click.Choice(list(REGRESSORS), case_sensitive=False),
    multiple=True,
    help="Repeat it for several. Default: all.",
)
@click.option("--degree", metavar="N", type=click.IntRange(1, 10), help="Of the polynomial. Default: 2.")
@evaluation_options
@show_option(*VIEWS, "coefficients")
@report_option
@recipe_options
def regress(
    source: Source,
    algorithms: tuple[str, ...],
    degree: int | None,
    evaluation: Evaluation,
    recipe_for: RecipeFor,
    view: str,
    report: Path | None,
) -> Table:
    """Predict a number: compare regressors on the same splits, best first, beside the mean."""
    if not source.target:
        raise click.UsageError("Name the number to predict with --target COLUMN.")
    chosen = list(algorithms or REGRESSORS)
    with_terms = [name for name in LEAST_SQUARES if name in chosen]
    if view == "coefficients" and not with_terms:
        raise click.UsageError(f"Only {', '.join(LEAST_SQUARES)} have coefficients. Choose one of them with -a.")
    recipe = recipe_for(Regression())
    recipe = replace(recipe, settings={**recipe.settings, "degree": degree}) if degree else recipe
    recipe.check(chosen)
    dataset = read_labelled(source, numeric=True)
    dataset.amounts()  # Refuses a target that is not a number.
    if view != "coefficients" or report:
        study = evaluate(source, dataset, chosen, lambda _: recipe, evaluation)
    if report:
        save_report(report, f"Predicting {dataset.outcome.name} in {dataset.name}", regression_report(study))
    if view == "coefficients":
        return coefficient_table(dataset, with_terms, recipe)
    table = VIEWS[view](study)
    if view == "leaderboard" and with_terms:
        equations = equation_notes(str(dataset.outcome.name), coefficient_table(dataset, with_terms, recipe))
        return replace(table, notes=(*table.notes, *equations))
    return table
