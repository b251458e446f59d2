"""The `--engine` option."""

import click

from mart.engines import ENGINES

engine_option = click.option(
    "--engine",
    type=click.Choice(ENGINES, case_sensitive=False),
    default=ENGINES[0],
    help="With spark, work on the files of `mart export`. Default: duckdb.",
)
