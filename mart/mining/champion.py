"""Training, promoting and applying the champion."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from mart.mining import opened
from mart.mining.state import TRAINED_ON, data_stamp, registry_of
from mart.store import Change, Store
from mining.propensity import recipe
from mining.propensity.extract import hindsight_notes
from mining.propensity.history import classes
from mining.propensity.new_rows import as_features
from mining.propensity.registry import CHAMPIONS, Record, UnusableModel, champion_ids, library_versions
from mining.propensity.sample import MartContacts, Sample
from mining.propensity.setup import Setup
from mining.propensity.training import Fitted, TooLittleData, Trial, fit_challenger, try_challenger
from mining.spelling import as_text
from warehouse import catalogue
from warehouse.database import scalar
from warehouse.errors import MartError
from warehouse.snapshot import Snapshot

_KEPT_MODELS = 10
_KEPT_CHAMPIONS = 5


@dataclass(frozen=True)
class Training:
    champion: int
    challenger: Record | None
    notes: tuple[str, ...]
    """The last says what was decided, and why."""


@dataclass(frozen=True)
class _Challenge:
    """A fitted challenger. It holds no connection, whose memory would add to that of the draft."""

    fitted: Fitted
    trial: Trial
    details: dict[str, Any]
    """Its record, but for the id."""
    champions: list[int]
    rival: int | None
    trained_on: str
    learnt_from: str
    notes: list[str]


def train(store: Store, before_publishing: Callable[[Change], None] = lambda _: None) -> Training:
    """Fit a challenger without the write lock, store it, and promote it if it is no worse than the champion."""
    challenge = _challenge(Store(store.folder, store.notify))
    if isinstance(challenge, Training):
        return challenge
    record, trial, rival = _publish(store, challenge, before_publishing), challenge.trial, challenge.rival
    notes = [*challenge.notes, f"Trained model {record.id} on {challenge.learnt_from}. {trial}"]
    if rival is None:
        return Training(record.id, record, (*notes, f"Model {record.id} is the champion."))
    to_beat = trial.metrics["champion_auc"]
    margin = "better" if trial.metrics["auc"] > to_beat else "level and fresher"
    verdict = f"Model {record.id} is {margin}, so it takes over." if trial.wins else "It stays champion."
    notes.append(f"Model {rival} has AUC {to_beat:.3f} on the same rows. {verdict}")
    return Training(record.id if trial.wins else rival, record, tuple(notes))


def _challenge(store: Store) -> _Challenge | Training:
    """The outcome already, if the champion stays unchallenged."""
    snapshot, setup = opened(store)
    source = MartContacts(snapshot, setup)
    timeline = source.timeline
    notes = timeline.held_back(setup.settle_days)
    if timeline.days and timeline.undated:
        notes.append(f"Left out {timeline.undated:,} undated rows.")
    holder, rival = None, None
    if champion_ids(snapshot):
        try:
            holder, rival = _load(store, setup, champion_ids(snapshot)[-1])
        except UnusableModel as reason:
            notes.append(f"{reason} Training its successor.")
    if holder and snapshot.state.get(TRAINED_ON) == data_stamp(snapshot):
        return Training(holder.id, None, (f"Model {holder.id} stays champion: there is no new data.",))
    if holder and holder.replaced_files != _replaced_files(snapshot):
        notes.append(f"The rows that model {holder.id} learnt from have been replaced. Training its successor.")
        rival = None
    sample = source.training(source.settled_before)
    try:
        trial = try_challenger(sample, source, rival)
    except TooLittleData as reason:
        if holder is None:
            raise TooLittleData(" ".join([*notes, f"{reason} Load more data."])) from None
        return Training(holder.id, None, (*notes, f"Model {holder.id} stays champion. {reason}"))
    if trial.half_life_days != setup.half_life_days:
        notes.append(
            f"Warning: behaviour has changed. A half-life of {trial.half_life_days:.2g} days now ranks clearly better "
            "than the usual one, so the challenger takes it."
        )
    if not rival:  # it takes a pass over all the facts, and would say the same every night
        notes += hindsight_notes(snapshot, setup)
    fitted = fit_challenger(sample, trial)
    details = _details(snapshot, setup, sample, trial, fitted)
    champions, rival_id = champion_ids(snapshot), holder.id if holder and rival else None
    return _Challenge(fitted, trial, details, champions, rival_id, data_stamp(snapshot), source.describe(sample), notes)


def promote(store: Store, id: int) -> int:
    snapshot, setup = opened(store)
    _load(store, setup, id)
    champions = champion_ids(snapshot)
    with _unchanged_since(store, snapshot.generation, champions, "promote", f"promoted model {id}") as change:
        _crown(change, [*(earlier for earlier in champions if earlier != id), id])
    return id


def roll_back(store: Store) -> int:
    """Give the title back to the champion before this one."""
    snapshot, setup = opened(store)
    if len(champions := champion_ids(snapshot)) < 2:
        raise MartError("There is no earlier champion to go back to. See `mart mine models`, and use --promote ID.")
    id = champions[-2]
    _load(store, setup, id)
    with _unchanged_since(store, snapshot.generation, champions, "promote", f"rolled back to model {id}") as change:
        _crown(change, champions[:-1])
    return id


def load_champion(store: Store, snapshot: Snapshot, setup: Setup) -> tuple[Record, Fitted]:
    if not champion_ids(snapshot):
        raise MartError("The mart has no trained model yet. Run `mart mine train`.")
    try:
        return _load(store, setup, champion_ids(snapshot)[-1])
    except UnusableModel as reason:
        raise UnusableModel(f"{reason} Run `mart mine train`.") from None


def predict(store: Store, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    snapshot, setup = opened(store)
    record, champion = load_champion(store, snapshot, setup)
    features, source = as_features(snapshot.model, setup, rows), MartContacts(snapshot, setup)
    probability = champion.calibrated(source.recent(source.settled_before))(features)
    positive, negative = classes(snapshot, setup)
    notes = [f"Predicted by model {record.id}. probability is that of {setup.target} = {as_text(positive)}."]
    for bins in champion.portrait:
        if unseen := bins.unseen(bins.tally(features)):
            notes.append(f"'{bins.name}' has values not seen in training, such as {', '.join(list(unseen)[:3])}.")
    prediction = np.array([negative, positive])[(probability >= 0.5).astype(int)]
    return pd.DataFrame({"prediction": prediction, "probability": probability}, rows.index), notes


def _load(store: Store, setup: Setup, id: int) -> tuple[Record, Fitted]:
    registry = registry_of(store)
    record = registry.record(id)
    if changed := [key for key, value in setup.recipe.items() if record.recipe.get(key) != value]:
        raise UnusableModel(f"Model {id} was trained before mining.{changed[0]} was changed in mart.toml.")
    return record, registry.load(record)


def _details(snapshot: Snapshot, setup: Setup, sample: Sample, trial: Trial, fitted: Fitted) -> dict[str, Any]:
    return {
        "trained_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}",
        "generation": snapshot.generation,
        "recipe": setup.recipe,
        "estimators": recipe.SETTINGS | {"half_life_days": trial.half_life_days},
        "versions": library_versions(),
        "rows": len(sample),
        "replaced_files": _replaced_files(snapshot),
        "through": fitted.through and fitted.through.isoformat(" "),
        "last_file": fitted.last_file,
        "slope": fitted.slope,
        "metrics": trial.metrics,
        "deciles": trial.deciles,
        "promoted": trial.wins,
        "portrait": [asdict(bins) for bins in fitted.portrait],
    }


def _publish(store: Store, challenge: _Challenge, before_publishing: Callable[[Change], None]) -> Record:
    registry, champions = registry_of(store), challenge.champions
    with _unchanged_since(store, challenge.details["generation"], champions, "train", "trained a model") as change:
        record = Record(max([0, *registry.ids(), *champions]) + 1, **challenge.details)
        registry.save(record, challenge.fitted, change.model.settings.group)
        _crown(change, [*champions, record.id] if record.promoted else champions)
        catalogue.put(change.con, TRAINED_ON, challenge.trained_on)
        before_publishing(change)
    if len(registry.ids()) > _KEPT_MODELS:
        with store.locked():
            registry.prune(_KEPT_MODELS, _needed_models(store))
    return record


@contextmanager
def _unchanged_since(
    store: Store, generation: int, champions: list[int], action: str, summary: str
) -> Iterator[Change]:
    with store.change(action) as change:
        since = [entry.action for entry in catalogue.read_log(change.con) if entry.generation > generation]
        if catalogue.read_state(change.con).get(CHAMPIONS, []) != champions or "undo" in since:
            raise MartError("Meanwhile, another command changed the champion or undid a load. Run this one again.")
        change.draft.summary = summary
        yield change


def _crown(change: Change, champions: list[int]) -> None:
    catalogue.put(change.con, CHAMPIONS, champions[-_KEPT_CHAMPIONS:])


def _needed_models(store: Store) -> set[int]:
    """Those that a rollback or an undo could bring back."""
    generations = store.generations
    return {id for kept in generations.kept() for id in champion_ids(Snapshot.open(generations.path(kept)))}


def _replaced_files(snapshot: Snapshot) -> int:
    return int(scalar(snapshot.con, "SELECT count(*) FROM loaded_files WHERE is_replaced"))
