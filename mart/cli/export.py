"""`mart export`."""

from pathlib import Path

import click

from mart.cli.context import open_mart
from mart.cli.output import prints_table
from warehouse.table import Table


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@prints_table
@click.pass_context
def export(ctx: click.Context, folder: Path | None) -> Table:
    """Write the star and its cuboids as partitioned Parquet, for `--engine spark` and other readers.

    Only the files whose rows have changed are written, and DIR/current then switches to the new version at once.
    DIR defaults to `export` under [spark] in mart.toml, else to export/ in the mart's folder.
    """
    return open_mart(ctx).export(folder).table
