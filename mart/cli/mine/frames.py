"""A data frame as a command's result."""

from typing import Any

import click
import pandas as pd
from duckdb import DuckDBPyRelation

from warehouse.database import connect


def beside(rows: pd.DataFrame, **added: Any) -> pd.DataFrame:
    """The rows plus new columns. A column that already has one of those names stays, as `input_NAME`."""
    clashes = {name: f"input_{name}" for name in rows.columns if name.lower() in added}
    return rows.rename(columns=clashes).assign(**added)


def as_result(rows: pd.DataFrame) -> DuckDBPyRelation:
    """A relation, which is written without a Python object for each cell. It lasts as long as the command."""
    plain = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    return click.get_current_context().with_resource(connect()).from_df(plain)
