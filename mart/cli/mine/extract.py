"""`mart mine extract`."""

import click
import pandas as pd
from duckdb import DuckDBPyRelation

from mart.cli.mine.frames import as_result
from mart.cli.mine.options import source_options, with_notes_shown
from mart.cli.output import note, prints_table
from mart.datasets import Source, load_dataset, mart_extract
from mart.mining import opened
from mart.store import Store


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
