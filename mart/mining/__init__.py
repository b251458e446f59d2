"""The mart's extract and stored model, by folder. Importing this package imports neither pandas nor scikit-learn."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mart.store import Store
from mining.propensity.setup import Setup, read_setup
from warehouse.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyRelation

    from mining.dataset import Dataset


def opened(store: Store) -> tuple[Snapshot, Setup]:
    snapshot = store.snapshot()
    return snapshot, read_setup(snapshot.model)


def extract_relation(
    folder: Path, slices: Sequence[str] = (), dices: Sequence[str] = (), with_duration: bool = False
) -> "DuckDBPyRelation":
    """A row for each contact: ids and time, what was known before it, and the target."""
    from mining.propensity.datasets import extract

    return extract(*opened(Store(folder)), slices, dices, with_duration).rows


def training_dataset(
    folder: Path, slices: Sequence[str] = (), dices: Sequence[str] = (), with_duration: bool = False
) -> "Dataset":
    from mining.propensity.datasets import contact_dataset, extract

    snapshot, setup = opened(Store(folder))
    return contact_dataset(setup, extract(snapshot, setup, slices, dices, with_duration))


def client_dataset(folder: Path, slices: Sequence[str] = (), dices: Sequence[str] = ()) -> "Dataset":
    """A row for each current client, with no target."""
    from mining.propensity.datasets import member_dataset

    return member_dataset(*opened(Store(folder)), slices, dices)


def predict_stored(folder: Path, new: "pd.DataFrame") -> tuple["pd.DataFrame", list[str]]:
    """The champion's `prediction` and `probability` for each of the rows, and notes on them."""
    from mart.mining.champion import predict

    return predict(Store(folder), new)
