"""Scoring every current member, and storing the scores."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from mining.propensity.datasets import in_batches, typed
from mining.propensity.extract import member_sql
from mining.propensity.history import classes
from mining.propensity.portrait import Bins, Tally, main_reasons
from mining.propensity.sample import MartContacts
from mining.propensity.setup import Setup
from mining.propensity.training import Fitted
from warehouse.errors import DataError
from warehouse.scores import listed_days_sql
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_WHOLE_LISTS = 7
_LARGE_SHIFT = 0.25


def rank_members(source: MartContacts, champion: Fitted, among: str) -> tuple[int, list[dict[str, Any]]]:
    """Write mining.ranking in a draft, a batch at a time. Returns how many it holds, and each feature's drift."""
    snapshot, setup, con = source.snapshot, source.setup, source.snapshot.con
    recent = source.recent(source.settled_before)
    probabilities = champion.calibrated(recent)
    own = [bins for bins in champion.portrait if setup.describes_member(bins.name)]
    tallies = {bins.name: bins.tally(recent.features[:0]) for bins in own}
    members = member_sql(snapshot, setup, setup.features, source.timeline.list_day, rests=True)
    count = 0
    for frame in in_batches(con, f"FROM ({members}) WHERE {among}"):
        features = typed(setup, frame, setup.features)
        reasons = {f"reason_{n}": reason for n, reason in enumerate(main_reasons(own, features), 1)}
        scores = frame[["_no", "_rests_until"]].assign(probability=probabilities(features).astype(np.float32))
        con.register("_batch", scores.assign(**reasons))
        con.execute(f"{'INSERT INTO _scored' if count else 'CREATE TEMP TABLE _scored AS'} FROM _batch")
        tallies = {bins.name: tallies[bins.name] + bins.tally(features) for bins in own}
        count += len(frame)
    if not count:
        raise DataError(f"There is no current {setup.require_member().role} to score. Load a file that describes them.")
    con.execute(f"""
        CREATE OR REPLACE TABLE mining.ranking AS
        SELECT _no AS member_no, probability, COLUMNS('^reason_'), CAST(_rests_until AS DATE) AS rests_until,
               CAST(row_number() OVER (ORDER BY probability DESC, _no) AS INTEGER) AS place,
               CAST((place - 1::BIGINT) * 10 // {count} + 1 AS TINYINT) AS decile
        FROM _scored;
        DROP TABLE _scored""")
    drift = [_drift(setup, bins, bins.tally(recent.features), tallies.get(bins.name)) for bins in champion.portrait]
    return count, drift


def store_scores(snapshot: Snapshot, setup: Setup, day: date, model: int) -> None:
    """Put a draft's ranking in force from `day`. Of older lists, only the members who were then contacted are kept."""
    con, start = snapshot.con, literal(day)
    positive = f"CAST({literal(classes(snapshot, setup)[0])} AS VARCHAR)"
    leaving = f"SELECT day FROM (FROM mining.lists ORDER BY day DESC OFFSET {_WHOLE_LISTS}) WHERE is_whole"
    con.execute(f"""
        DELETE FROM mining.lists WHERE day >= {start};
        DELETE FROM mining.scores WHERE day >= {start};
        DELETE FROM mining.picks WHERE day > {start};
        UPDATE mining.lists SET until = {start} WHERE day = (SELECT max(day) FROM mining.lists);
        INSERT INTO mining.lists VALUES ({start}, DATE '9999-12-31', {model}, {positive}, TRUE);
        INSERT INTO mining.scores SELECT {start}, member_no, probability, decile FROM mining.ranking""")
    for (old,) in con.execute(leaving).fetchall():
        days = f"SELECT date_key FROM {listed_days_sql()} WHERE day = {literal(old)}"
        dated = f"date_key IN ({days})" if setup.fact.time else "FALSE"
        contacted = f"SELECT {setup.require_member().member_no} FROM {setup.fact.table} WHERE {dated}"
        for table in ("mining.scores", "mining.picks"):
            # Deleting all and putting a few back frees whole blocks.
            con.execute(f"""
                CREATE OR REPLACE TEMP TABLE kept AS
                    FROM {table} WHERE day = {literal(old)} AND member_no IN ({contacted});
                DELETE FROM {table} WHERE day = {literal(old)};
                INSERT INTO {table} FROM kept""")
        con.execute(f"UPDATE mining.lists SET is_whole = FALSE WHERE day = {literal(old)}")


def drift_notes(setup: Setup, drift: Sequence[dict[str, Any]]) -> list[str]:
    notes = []
    if moved := [row["feature"] for row in drift if row["drifted"]]:
        notes.append(
            f"Warning: {', '.join(moved)} drifted from the training rows. See `mart mine models --show drift`."
        )
    notes += [
        f"Warning: {row['feature']} has values never seen in training: {row['unseen']}."
        for row in drift
        if row["unseen"]
    ]
    if blind := [name for name in setup.features if not setup.describes_member(name)]:
        notes.append(f"Scored without {', '.join(blind)}, which only a {setup.fact.name} has.")
    return notes


def _drift(setup: Setup, bins: Bins, recent: Tally, members: Tally | None) -> dict[str, Any]:
    """Those who are not being contacted have another history by nature, so only their attributes are compared."""
    current = bins.shift(members) if members and bins.name not in setup.history.columns else None
    shifts = {"recent_shift": bins.shift(recent), "current_shift": current}
    unseen = bins.unseen(recent) | (bins.unseen(members) if members else {})
    return {
        "feature": bins.name,
        **shifts,
        "drifted": bool(max(shift or 0 for shift in shifts.values()) >= _LARGE_SHIFT),
        "unseen": ", ".join(f"{value[:40]} ({count:,})" for value, count in list(unseen.items())[:5]) or None,
    }
