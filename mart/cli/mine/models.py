"""`mart mine models`."""

import click

from mart.cli.context import open_mart
from mart.cli.output import note, prints_table
from mart.mining import tables
from warehouse.table import Table
lazy from mart.mining import champion

_VIEWS = {
    "models": tables.models_table,
    "lift": tables.lift_table,
    "importance": tables.importance_table,
    "drift": tables.drift_table,
}


@click.command()
@click.option("--promote", metavar="ID", type=click.IntRange(1), help="Make this model the champion.")
@click.option("--rollback", is_flag=True, help="Go back to the champion before this one.")
@click.option("--show", "view", type=click.Choice(list(_VIEWS)), default="models", help="Which table to print.")
@prints_table
@click.pass_context
def models(ctx: click.Context, promote: int | None, rollback: bool, view: str) -> Table:
    """List the stored models, or change the champion."""
    store = open_mart(ctx).store
    if promote and rollback:
        raise click.UsageError("Give --promote or --rollback, not both.")
    if promote or rollback:
        note(f"Model {champion.promote(store, promote) if promote else champion.roll_back(store)} is the champion.")
    table = _VIEWS[view](store)
    if not table.rows:
        note(f"There is nothing to show yet. Run `mart mine {'score' if view == 'drift' else 'train'}`.")
    return table
