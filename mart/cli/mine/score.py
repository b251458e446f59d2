"""`mart mine score`."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from mart.cli.mine.frames import as_result, beside
from mart.cli.mine.options import Number, declared_store, source_options, with_notes_shown
from mart.cli.output import note, output_options, show
from mart.datasets import Source, load_dataset
from mart.mining import scores
from warehouse.errors import DataError
lazy from mining.propensity.sample import TableContacts
lazy from mining.propensity.training import first_trial, fit_challenger


@click.command()
@click.option("--top", metavar="N", type=click.IntRange(1), help="Only the best N.")
@click.option("--control", metavar="SHARE", type=Number(0, 0.5), help="Draw this share of the list at random.")
@click.option("--cost", metavar="AMOUNT", type=Number(0, 1e12), help="The cost of a call.")
@click.option("--value", metavar="AMOUNT", type=Number(0, 1e12), help="The value of a sale.")
@output_options
@source_options
def score(source: Source, format: str | None, output: Path | None, top: int | None, **rules: Any) -> None:
    """Print the call list: the eligible clients, best first, each with their main reasons.

    With --data, rank the rows whose target is empty, by a model of the others.
    """
    if not source.data:
        rows, listed = scores.score(
            declared_store(source, "slices", "dices"), source.slices, source.dices, top=top, **rules
        )
        show(rows, format, output)
        note("\n".join(listed.notes))
    elif any(value is not None for value in rules.values()):
        raise click.UsageError("--control, --cost and --value apply to a mart's call list, not to --data.")
    else:
        show(as_result(_rank_unlabelled(source).iloc[:top]), format, output)


def _rank_unlabelled(source: Source) -> pd.DataFrame:
    # A mart's stored list needs no estimator, and scikit-learn takes a second to import.
    dataset = with_notes_shown(load_dataset(source))
    unknown = dataset.outcome.isna().to_numpy()
    if not unknown.any():
        raise DataError(
            f"Every row of {dataset.name} has its {dataset.outcome.name}. Leave that empty in the rows to rank, "
            "or give them to `mart mine predict --new FILE`."
        )
    rows = TableContacts(dataset.labelled())
    sample, trial = first_trial(rows)
    note(str(trial))
    chances = fit_challenger(sample, trial).calibrated(rows.recent(rows.settled_before))(dataset.features[unknown])
    return beside(dataset.as_given()[unknown], probability=chances).sort_values("probability", ascending=False)
