"""Scoring every current member, and storing the scores."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from mining.propensity.datasets import typed
from mining.propensity.extract import member_sql
from mining.propensity.history import classes
from mining.propensity.portrait import Bins, main_reasons
from mining.propensity.sample import MartContacts
from mining.propensity.setup import Setup
from mining.propensity.training import Fitted
from warehouse.database import Connection
from warehouse.errors import DataError
from warehouse.scores import listed_days_sql
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_WHOLE_LISTS = 7
_LARGE_SHIFT = 0.25


def score_members(source: MartContacts, champion: Fitted) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The members, best first; and how far each feature has drifted."""
    snapshot, setup, timeline = source.snapshot, source.setup, source.timeline
    frame = snapshot.con.sql(
        f"FROM ({member_sql(snapshot, setup, setup.features, timeline.list_day)}) ORDER BY _no"
    ).df()
    if frame.empty:
        raise DataError(f"There is no current {setup.require_member().role} to score. Load a file that describes them.")
    features = typed(setup, frame, setup.features)
    recent = source.recent(source.settled_before)
    scores = pd.DataFrame(
        {
            "member_no": frame["_no"],
            "probability": champion.probabilities(features, recent).astype(np.float32),
            "reasons": main_reasons(
                [bins for bins in champion.portrait if setup.describes_member(bins.name)], features
            ),
            "rests_until": frame["_rests_until"],
        }
    )
    place = scores["probability"].rank(method="first", ascending=False).astype(np.int32)
    scores = scores.assign(place=place, decile=((place - 1).astype(np.int64) * 10 // len(scores) + 1).astype(np.int8))
    return scores, [_drift(setup, bins, recent.features, features) for bins in champion.portrait]


def store_scores(
    con: Connection, snapshot: Snapshot, setup: Setup, scores: pd.DataFrame, day: date, model: int
) -> None:
    """Make these the scores in force from `day`. Of older lists, only the members who were then contacted are kept."""
    start = literal(day)
    positive = f"CAST({literal(classes(snapshot, setup)[0])} AS VARCHAR)"
    leaving = f"SELECT day FROM (FROM mining.lists ORDER BY day DESC OFFSET {_WHOLE_LISTS}) WHERE is_whole"
    con.register("new_scores", scores)
    con.execute(f"""
        CREATE OR REPLACE TABLE mining.ranking AS
            SELECT * REPLACE (CAST(reasons AS VARCHAR) AS reasons, CAST(rests_until AS DATE) AS rests_until)
            FROM new_scores;
        DELETE FROM mining.lists WHERE day >= {start};
        DELETE FROM mining.scores WHERE day >= {start};
        DELETE FROM mining.picks WHERE day > {start};
        UPDATE mining.lists SET until = {start} WHERE day = (SELECT max(day) FROM mining.lists);
        INSERT INTO mining.lists VALUES ({start}, DATE '9999-12-31', {model}, {positive}, TRUE);
        INSERT INTO mining.scores SELECT {start}, member_no, probability, decile FROM mining.ranking""")
    con.unregister("new_scores")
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


def _drift(setup: Setup, bins: Bins, recent: pd.DataFrame, members: pd.DataFrame) -> dict[str, Any]:
    """Those who are not being contacted have another history by nature, so only their attributes are compared."""
    is_attribute = setup.describes_member(bins.name) and bins.name not in setup.history.columns
    shifts = {"recent_shift": bins.shift(recent), "current_shift": bins.shift(members) if is_attribute else None}
    unseen = bins.unseen(recent) | (bins.unseen(members) if setup.describes_member(bins.name) else {})
    return {
        "feature": bins.name,
        **shifts,
        "drifted": bool(max(shift or 0 for shift in shifts.values()) >= _LARGE_SHIFT),
        "unseen": ", ".join(f"{value[:40]} ({count:,})" for value, count in list(unseen.items())[:5]) or None,
    }
