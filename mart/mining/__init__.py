"""The mart's extract and stored model, by folder. Importing this package imports neither pandas nor scikit-learn."""

from mart.store import Change, Store
from mining.propensity.setup import Setup, read_setup
from warehouse.snapshot import Snapshot


def opened(store: Store) -> tuple[Snapshot, Setup]:
    snapshot = store.snapshot()
    return snapshot, read_setup(snapshot.model)


def drafted(change: Change) -> tuple[Snapshot, Setup]:
    """Reading the draft itself keeps to one memory limit, and to the member numbers that will be published."""
    snapshot = Snapshot(change.con, change.model)
    return snapshot, read_setup(snapshot.model)
