"""The commands for the mart's own model: extract, train, backtest and score."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click
import pandas as pd
from duckdb import DuckDBPyRelation

from mart.cli.mine.frames import as_result, beside
from mart.cli.mine.options import Number, read_labelled, source_options, typed_option, with_notes_shown
from mart.cli.output import note, output_options, prints_table, show
from mart.datasets import Source, load_dataset, mart_extract
from mart.mining import champion, opened, scores, tables
from mart.mining.state import registry_of
from mart.store import Store
from mining.propensity.backtest import replay_months
from mining.propensity.sample import Contacts, MartContacts, Sample, TableContacts
from mining.propensity.training import Trial, fit_challenger, try_challenger
from warehouse.errors import DataError
from warehouse.table import Table


def _store(source: Source, *allowed: str) -> Store:
    """A mart's model is what mart.toml declares, so that every night trains the same one."""
    if option := typed_option(vars(source).keys() - allowed):
        raise click.UsageError(
            f"On a mart, this command follows [mining] in mart.toml, so it takes no {option}. "
            "Edit that section, or experiment with `mart mine compare`."
        )
    return Store(source.folder, note)


@click.command()
@prints_table
@source_options
def extract(source: Source) -> DuckDBPyRelation:
    """Print the training table: each contact, with what was known before it."""
    if source.data or source.target or source.use or source.ignore:
        dataset = with_notes_shown(load_dataset(source))
        return as_result(pd.concat([part for part in (dataset.features, dataset.target) if part is not None], axis=1))
    found = mart_extract(*opened(Store(source.folder, note)), source)
    for text in found.notes:
        note(text)
    return found.rows


@click.command()
@prints_table
@source_options
def train(source: Source) -> Table:
    """Train a model on the mart. It becomes the champion if it is no worse than the last.

    With --data, the recipe is only tested: a model is stored with the mart that it was trained on.
    """
    if source.data:
        sample, trial = _tried(TableContacts(read_labelled(source)))
        names = ["auc", "lift", "test_rows"]
        notes = [str(trial), "No model was stored. To apply one to new rows, use `mart mine predict --data`."]
        row = (*(trial.metrics[name] for name in names), len(sample))
        return Table.of([*names, "rows"], [row], tables.FORMATS, notes)
    store = _store(source)
    training = champion.train(store)
    for text in training.notes:
        note(text)
    return tables.describe_models(store, [training.challenger or registry_of(store).record(training.champion)])


@click.command()
@click.option(
    "--from",
    "start",
    metavar="YYYY-MM",
    type=click.DateTime(["%Y-%m"]),
    help="The first month to score. Default: after six months of data.",
)
@prints_table
@source_options
def backtest(source: Source, start: datetime | None) -> Table:
    """Replay the retraining month by month, and score each month with what was known before it."""
    rows: Contacts = TableContacts(read_labelled(source)) if source.data else MartContacts(*opened(_store(source)))
    return replay_months(rows, start.date() if start else None)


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
        rows, listed = scores.score(_store(source, "slices", "dices"), source.slices, source.dices, top=top, **rules)
        show(rows, format, output)
        note("\n".join(listed.notes))
    elif any(value is not None for value in rules.values()):
        raise click.UsageError("--control, --cost and --value apply to a mart's call list, not to --data.")
    else:
        show(as_result(_rank_unlabelled(source).iloc[:top]), format, output)


def _tried(rows: Contacts) -> tuple[Sample, Trial]:
    sample = rows.training(rows.settled_before)
    return sample, try_challenger(sample, rows, None)


def _rank_unlabelled(source: Source) -> pd.DataFrame:
    dataset = with_notes_shown(load_dataset(source))
    unknown = dataset.outcome.isna().to_numpy()
    if not unknown.any():
        raise DataError(
            f"Every row of {dataset.name} has its {dataset.outcome.name}. Leave that empty in the rows to rank, "
            "or give them to `mart mine predict --new FILE`."
        )
    rows = TableContacts(dataset.labelled())
    sample, trial = _tried(rows)
    note(str(trial))
    chances = fit_challenger(sample, trial).calibrated(rows.recent(rows.settled_before))(dataset.features[unknown])
    return beside(dataset.as_given()[unknown], probability=chances).sort_values("probability", ascending=False)
