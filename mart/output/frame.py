"""A Table as a pandas DataFrame."""

from decimal import Decimal
from typing import Any

import pandas as pd

from warehouse.table import Column, Table


def to_frame(table: Table) -> pd.DataFrame:
    series = {n: _series(column, [row[n] for row in table.rows]) for n, column in enumerate(table.columns)}
    return pd.DataFrame(series).set_axis(table.names, axis="columns")


def _series(column: Column, values: list[Any]) -> pd.Series:
    kinds = set(map(type, values))
    present = kinds - {type(None)}
    if present == {int} and kinds != present and all(abs(value or 0) < 2**63 for value in values):
        return pd.Series(values, dtype="Int64")  # left alone, pandas turns 2008 into 2008.0 beside a gap
    if present == {bool} and kinds != present:
        return pd.Series(values, dtype="boolean")
    if present == {Decimal} or (not present and column.role == "measure"):
        return pd.Series(values, dtype="float64")
    return pd.Series(values)
