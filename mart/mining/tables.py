"""The stored models and scores as plain tables. Each is empty until there is a model; none imports an estimator."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date

from mart.mining import opened
from mart.mining.state import SCORING, data_stamp, registry_of
from mart.output.relations import to_table
from mart.store import Store
from mining.propensity.call_list import call_list
from mining.propensity.registry import Record, UnusableModel, champion_ids
from warehouse.table import Table

FORMATS = {"auc": "0.000", "champion_auc": "0.000", "lift": "0.00", "rows": "#,##0", "test_rows": "#,##0"}


def champion_summary(store: Store) -> str | None:
    record = _champion(store)
    if record is None:
        return None
    return (
        f"model {record.id}, trained {record.trained_at[:16]} UTC on {record.rows:,} rows: "
        f"AUC {record.metrics['auc']:.3f}, top-decile lift {record.metrics['lift']:.2f}"
    )


def models_table(store: Store) -> Table:
    """Quality over time: each kept model, oldest first."""
    registry, records = registry_of(store), []
    for id in registry.ids():
        with suppress(UnusableModel):
            records.append(registry.record(id))
    return describe_models(store, records)


def describe_models(store: Store, records: Iterable[Record]) -> Table:
    champions = champion_ids(store.snapshot())[-1:]
    measured = ["auc", "lift", "champion_auc", "test_rows"]
    rows = [
        (
            record.id,
            "champion" if record.id in champions else "retired" if record.promoted else "challenger",
            *(record.metrics[name] for name in measured),
            record.rows,
            record.through and record.through[:10],
            record.generation,
            record.trained_at,
            record.versions.get("scikit-learn"),
        )
        for record in records
    ]
    names = ["model", "status", *measured, "rows", "through", "generation", "trained_at_utc", "scikit_learn"]
    return Table.of(names, rows, FORMATS | {"model": "0", "generation": "0"})


def lift_table(store: Store) -> Table:
    """The champion's recipe on its test rows, by tenths from the best."""
    record = _champion(store)
    rates = record.deciles if record else []
    rows = [(n, rate, rate * len(rates) / sum(rates), sum(rates[:n]) / sum(rates)) for n, rate in enumerate(rates, 1)]
    formats = {"actual_rate": "0.0%", "lift": "0.00", "captured": "0%"}
    return Table.of(["decile", *formats], rows, formats)


def importance_table(store: Store) -> Table:
    """Each feature's share of what moves the champion's scores."""
    record = _champion(store)
    moves = {
        bins["name"]: sum(abs(effect) * share for effect, share in zip(bins["effects"], bins["shares"], strict=True))
        for bins in (record.portrait if record else ())
    }
    total = sum(moves.values()) or 1
    rows = sorted(((name, move / total) for name, move in moves.items()), key=lambda row: -row[1])
    return Table.of(["feature", "importance"], rows, {"importance": "0.0%"})


def drift_table(store: Store) -> Table:
    """As measured at the last scoring. A shift is a population stability index."""
    names = ["feature", "recent_shift", "current_shift", "drifted", "unseen"]
    rows = [tuple(row[name] for name in names) for row in store.snapshot().state.get(SCORING, {}).get("drift", ())]
    return Table.of(names, rows, {"recent_shift": "0.00", "current_shift": "0.00"})


def call_list_table(store: Store, top: int = 100, private: bool = False) -> Table:
    """The head of the list as last scored. Private attributes, such as names, are shown only if asked for."""
    if SCORING not in store.snapshot().state:
        return Table.of(["probability"], [])
    snapshot, setup = opened(store)
    if snapshot.state[SCORING].get("data") != data_stamp(snapshot):
        return Table.of(["probability"], [], notes=["The data has changed since the last list. Run `mart mine score`."])
    attributes = setup.require_member().dimension.attributes
    rules = replace(setup.rules, show=tuple(n for n in setup.rules.show if private or not attributes[n].private))
    listed = call_list(snapshot, setup, rules, date.fromisoformat(snapshot.state[SCORING]["day"]))
    table = to_table(snapshot.cursor().sql(listed.sql), limit=top)
    return Table.of(table.names, table.rows, {"probability": "0.0%"}, listed.notes)


def _champion(store: Store) -> Record | None:
    with suppress(UnusableModel):
        for id in champion_ids(store.snapshot())[-1:]:
            return registry_of(store).record(id)
    return None
