"""What the database remembers about training and scoring."""

from mart.store import Store
from mining.propensity.registry import Registry
from warehouse import catalogue
from warehouse.snapshot import Snapshot

TRAINED_ON = "trained_on"
"""The `data_stamp` at the last training."""
SCORING = "scoring"
"""The stored ranking's `basis`, `data` stamp, `day`, `model`, `drift` and `notes`."""

_LEAVE_THE_DATA = ("train", "promote", "score", "materialize", "segment")


def data_stamp(snapshot: Snapshot) -> str:
    """Differs whenever the star's rows may."""
    entry = [entry for entry in catalogue.read_log(snapshot.con) if entry.action not in _LEAVE_THE_DATA][-1]
    return f"{entry.generation} {entry.at}"


def registry_of(store: Store) -> Registry:
    return Registry(store.generations.home)
