"""`mart mine train` and `mart mine backtest`."""

from datetime import datetime

import click

from mart.cli.mine.options import declared_store, read_labelled, source_options
from mart.cli.output import note, prints_table
from mart.datasets import Source
from mart.mining import champion, opened, tables
from mart.mining.state import registry_of
from mining.propensity.backtest import replay_months
from mining.propensity.sample import Contacts, MartContacts, TableContacts
from mining.propensity.training import first_trial
from warehouse.table import Table


@click.command()
@prints_table
@source_options
def train(source: Source) -> Table:
    """Train a model on the mart. It becomes the champion if it is no worse than the last.

    With --data, the recipe is only tested: a model is stored with the mart that it was trained on.
    """
    if source.data:
        sample, trial = first_trial(TableContacts(read_labelled(source)))
        names = ["auc", "lift", "test_rows"]
        notes = [str(trial), "No model was stored. To apply one to new rows, use `mart mine predict --data`."]
        row = (*(trial.metrics[name] for name in names), len(sample))
        return Table.of([*names, "rows"], [row], tables.FORMATS, notes)
    store = declared_store(source)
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
    rows: Contacts = (
        TableContacts(read_labelled(source)) if source.data else MartContacts(*opened(declared_store(source)))
    )
    return replay_months(rows, start.date() if start else None)
