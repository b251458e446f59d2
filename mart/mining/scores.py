"""Bringing the stored scores up to date, and listing whom to call."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from duckdb import DuckDBPyRelation as Relation

from etl.ledger import made_up_sql
from mart.mining import drafted, opened
from mart.mining.opt_outs import refuse_while_lists_wait
from mart.mining.state import SCORING, data_stamp, registry_of
from mart.store import Change, Store
from mining.propensity.call_list import CallList, call_list
from mining.propensity.extract import is_current_sql
from mining.propensity.registry import UnusableModel, champion_ids, library_versions
from mining.propensity.setup import Setup
from mining.propensity.timeline import read_timeline
from warehouse import catalogue
from warehouse.database import fetch, scalar
from warehouse.snapshot import Snapshot
lazy from mart.mining.champion import load_champion
lazy from mining.propensity.sample import MartContacts
lazy from mining.propensity.scoring import drift_notes, rank_members, store_scores


def score(
    store: Store, slices: Sequence[str] = (), dices: Sequence[str] = (), **overrides: Any
) -> tuple[Relation, CallList]:
    """The list's rows, and what to know about it. `overrides` are keys of [mining.call_list]."""
    snapshot, setup = opened(store)
    setup.require_member()
    refuse_while_lists_wait(store)
    asked = {key: value for key, value in overrides.items() if value is not None}

    def listing(snapshot: Snapshot, setup: Setup) -> CallList:
        return call_list(snapshot, setup, replace(setup.rules, **asked), _day(snapshot), slices, dices)

    is_scored = _is_scored(store, snapshot, setup)
    if not is_scored or _has_new_picks(snapshot, listed := listing(snapshot, setup)):
        with store.change("score") as change:
            if not is_scored:
                _rescore(store, change)
            if asked.get("control", setup.rules.control):
                _keep_picks(change, listing(*drafted(change)))
        snapshot, setup = opened(store)
        listed = listing(snapshot, setup)
    return snapshot.cursor().sql(listed.sql), replace(listed, notes=(*snapshot.state[SCORING]["notes"], *listed.notes))


def score_draft(store: Store, change: Change) -> None:
    """Do in a draft what a plain `score` would need a generation of its own for."""
    _rescore(store, change)
    snapshot, setup = drafted(change)
    if setup.rules.control:
        _keep_picks(change, call_list(snapshot, setup, setup.rules, _day(snapshot)))


def _day(snapshot: Snapshot) -> date:
    return date.fromisoformat(snapshot.state[SCORING]["day"])


def _has_new_picks(snapshot: Snapshot, listed: CallList) -> bool:
    return bool(
        listed.picks_sql
        and scalar(snapshot.con, f"SELECT 1 FROM ({listed.picks_sql} EXCEPT FROM mining.picks) LIMIT 1")
    )


def _keep_picks(change: Change, listed: CallList) -> None:
    change.con.execute(f"""
        CREATE TEMP TABLE _picks AS {listed.picks_sql};
        DELETE FROM mining.picks WHERE (day, member_no) IN (SELECT day, member_no FROM _picks);
        INSERT INTO mining.picks FROM _picks""")
    _tell(change, "drew a control group")


def _tell(change: Change, done: str) -> None:
    change.draft.summary = "; ".join(filter(None, (change.draft.summary, done)))


def _is_scored(store: Store, snapshot: Snapshot, setup: Setup) -> bool:
    scoring = snapshot.state.get(SCORING)
    if not scoring or scoring["basis"] != _basis(snapshot, setup):
        return False
    try:
        versions = registry_of(store).record(scoring["model"]).versions
    except UnusableModel:
        return False  # scoring says what to do about it
    return versions["scikit-learn"] == library_versions()["scikit-learn"]


def _basis(snapshot: Snapshot, setup: Setup) -> str:
    """All that the scores depend on."""
    rests = setup.rules.rest_days, setup.rules.rest_days_after_success
    day = read_timeline(snapshot, setup).list_day
    return str([data_stamp(snapshot), champion_ids(snapshot)[-1:], str(day), rests, setup.recipe])


def _rescore(store: Store, change: Change) -> None:
    snapshot, setup = drafted(change)
    record, champion = load_champion(store, snapshot, setup)
    source = MartContacts(snapshot, setup)
    timeline = source.timeline
    among, notes = _reachable(snapshot, setup)
    count, drift = rank_members(source, champion, among)
    day, notes = timeline.list_day, notes + drift_notes(setup, drift)
    if timeline.undated and setup.fact.time:
        notes.append(f"{timeline.undated:,} rows are undated, so they keep nobody off the list as recent.")
    store_scores(snapshot, setup, day, record.id)
    scoring = {"day": day, "model": record.id, "drift": drift, "notes": notes}
    catalogue.put(change.con, SCORING, scoring | {"basis": _basis(snapshot, setup), "data": data_stamp(snapshot)})
    _tell(change, f"scored {count:,} for {day} with model {record.id}")


def _reachable(snapshot: Snapshot, setup: Setup) -> tuple[str, list[str]]:
    """A condition on `_no`. Beside members with real ids, those inferred from files without ids are left out."""
    member = setup.require_member()
    dimension = member.dimension
    if not (keyless := scalar(snapshot.con, "SELECT list(file_id) FROM loaded_files WHERE is_keyless")):
        return "TRUE", []
    made_up, current = made_up_sql(dimension.key[0], keyless), f"{dimension.table} AS d WHERE {is_current_sql(member)}"
    [(everyone, inferred)] = fetch(snapshot.con, f"SELECT count(*), count(*) FILTER ({made_up}) FROM {current}")
    if inferred in (0, everyone):
        return "TRUE", []
    note = f"Left out {inferred:,} {member.role}s inferred from files without ids, since nobody could reach them."
    return f"_no NOT IN (SELECT {dimension.member_no} FROM {current} AND {made_up})", [note]
