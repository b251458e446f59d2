"""The table that every miner takes, whether it came from the mart or from a file."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    """Nominal columns are `category` (ordered when ordinal), the others are numeric; a missing value is NaN."""
    target: pd.Series | None = None
    groups: pd.Series | None = None
    """Rows of one group, such as a client, stay on one side of a random split."""
    times: pd.Series | None = None
    """When each row happened, where that is known."""
    notes: tuple[str, ...] = ()
