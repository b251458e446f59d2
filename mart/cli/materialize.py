"""`mart materialize`."""

import click

from mart import materializing
from mart.cli.context import open_mart
from mart.cli.engine import engine_option
from mart.cli.output import prints_table
from warehouse.table import Table


@click.command()
@click.option("--full", is_flag=True, help="Cover every combination of levels. Refused if that is over the budget.")
@click.option("--none", is_flag=True, help="Keep no cuboids or bitmaps, except cuboids that mart.toml pins.")
@click.option("--cuboid", "cuboids", multiple=True, metavar="LEVEL,LEVEL...", help="Keep just this one. Repeatable.")
@engine_option
@prints_table
@click.pass_context
def materialize(ctx: click.Context, full: bool, none: bool, cuboids: tuple[str, ...], engine: str) -> Table:
    """Choose the cuboids, and show their sizes and the expected gain.

    With no option the mart chooses, under a budget. Later loads keep to the last choice, and keep it current.
    """
    if full + none + bool(cuboids) > 1:
        raise click.UsageError("Choose one of --full, --none and --cuboid.")
    return materializing.materialize(open_mart(ctx).store, full=full, none=none, cuboids=cuboids, engine=engine)
