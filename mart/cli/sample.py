"""`mart sample`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from etl.sample import FIRST_NIGHT, write_sample
from mart.cli.output import note, prints_table
from warehouse.table import Table


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--clients", type=click.IntRange(1), default=20_000, show_default=True, help="On the first night.")
@click.option("--contacts", type=click.IntRange(0), default=100_000, show_default=True, help="Over all the files.")
@click.option("--nights", type=click.IntRange(1), default=1, show_default=True, help="Each has two files.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same files.")
@click.option(
    "--first-night",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    default=str(FIRST_NIGHT),
    show_default=True,
    help="The day on which the history ends.",
)
@click.option("--nightly-contacts", type=click.IntRange(0), help="On each later night. Default: 1% of --contacts.")
@click.option(
    "--changed-share",
    type=click.FloatRange(0, 1),
    default=0.02,
    show_default=True,
    help="The share of clients who change each night.",
)
@click.option("--drift-from", type=click.IntRange(2), metavar="NIGHT", help="Change who subscribes from this night on.")
@click.option(
    "--optional-columns/--no-optional-columns",
    default=True,
    help="Name, phone, campaign_id, product, agent, pdays, previous and poutcome. Default: written.",
)
@click.option("--overwrite", is_flag=True, help="Replace files of the same names that hold other data.")
@prints_table
def sample(folder: Path, first_night: datetime, **options: Any) -> Table:
    """Write generated feed files to DIR.

    Each night has a full snapshot of the clients and a file of contacts. The first night carries two and a half
    years of history.
    """
    paths = write_sample(folder, first_night=first_night.date(), **options)
    note("This data is generated: it describes nobody.")
    return Table.of(["file", "bytes"], [(str(path), path.stat().st_size) for path in paths], {"bytes": "#,##0"})
