"""`mart mine prepare`."""

import click
import pandas as pd
from duckdb import DuckDBPyRelation

from mart.cli.mine.frames import as_result
from mart.cli.mine.options import prepare_option, seed_option, source_options, with_notes_shown
from mart.cli.output import prints_table
from mart.datasets import Source, load_dataset
from mining import preparation


@click.command()
@seed_option
@prints_table
@source_options
@prepare_option
def prepare(source: Source, steps: tuple[preparation.Step, ...], seed: int) -> DuckDBPyRelation:
    """Print the rows as the --prepare steps leave them.

    The steps see every row here. To evaluate a model, give them to `compare` or `regress` instead.
    """
    rows, _ = preparation.prepare(with_notes_shown(load_dataset(source)), steps, seed)
    parts = [part.reset_index(drop=True) for part in (rows.features, rows.target) if part is not None]
    return as_result(pd.concat(parts, axis="columns"))
