"""Saving segments as a level, giving new members theirs, and dropping them."""

import re
from collections.abc import Sequence

from mart.mining import drafted, opened
from mart.store import Store
from mining.propensity.extract import is_current_sql, member_sql
from mining.propensity.filters import member_filter
from mining.propensity.setup import Setup
from mining.propensity.timeline import read_timeline
from olap.request import parse_dice, parse_slice
from warehouse import catalogue, star
from warehouse.database import scalar
from warehouse.errors import DataError, QueryError, suggest
from warehouse.model.cubes import snake_case
from warehouse.segments import Saved, record, saved_in, taken_names
from warehouse.snapshot import Snapshot
from warehouse.sql import idents, literal
lazy from mining.clustering import Segmentation
lazy from mining.clustering.rules import NOISE
lazy from mining.clustering.segmenter import Segmenter
lazy from mining.propensity.datasets import in_batches, typed

_NOISE_LABEL = "noise"


def level_name(store: Store, typed: str, slices: Sequence[str] = (), dices: Sequence[str] = ()) -> str:
    """The name as the cube will have it, if segments can be saved under it."""
    name = snake_case(typed)
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        raise QueryError(f"'{typed}' cannot name a level. Use up to 63 letters, digits and _, starting with a letter.")
    if name in taken_names(store.model()):
        raise QueryError(f"The mart already has a level, column, measure or cube named {name}. Choose another name.")
    if any(snake_case(part.level) == name for part in (*map(parse_slice, slices), *map(parse_dice, dices))):
        raise QueryError(f"These segments are filtered by {name}, so they cannot replace it. Choose another name.")
    return name


def save_segments(
    store: Store, name: str, found: Segmentation, slices: Sequence[str] = (), dices: Sequence[str] = ()
) -> str:
    """Replace any segments of that `level_name`, and say what was done."""
    labels = [str(number) for number in range(1, found.labels.max() + 1)] + [_NOISE_LABEL] * int(found.labels.min() < 0)
    store.snapshot()
    with store.change("segment") as change:
        snapshot, setup = drafted(change)
        member, others = setup.require_member(), saved_in(snapshot.state)
        verb = "Replaced" if others.pop(name, None) else "Saved"
        saved = Saved(member.role, member.dimension.name, labels, list(slices), list(dices))
        record(change.con, change.model, others)
        record(change.con, change.model, others | {name: saved})
        change.con.execute("INSERT INTO mining.segmenters VALUES (?, ?)", [name, found.segmenter.to_bytes()])
        count = _assign(snapshot, setup, name, saved, found.segmenter, "TRUE")
        change.draft.summary = f"saved {name}"
    return f"{verb} the level {name}, with {count:,} {member.role}s. Try `mart cube --by {name}`."


def drop_segments(store: Store, typed: str) -> str:
    name = snake_case(typed)
    with store.change("segment") as change:
        saved = saved_in(catalogue.read_state(change.con))
        if not saved.pop(name, None):
            raise QueryError(f"No segments are saved as '{typed}'. {suggest(typed, saved) if saved else ''}".strip())
        record(change.con, change.model, saved)
        change.draft.summary = f"dropped {name}"
    return f"Dropped the level {name}."


def assign_new_members(store: Store, name: str) -> int:
    """Give a segment to the current members who have none, and count them. Nobody else's changes."""
    snapshot, setup = opened(store)
    member = setup.require_member()
    dimension, assigned = member.dimension, f"SELECT member_no FROM ({star.segments_sql(name)})"
    lacking = f"{is_current_sql(member)} AND d.{dimension.member_no} NOT IN ({assigned})"
    if not scalar(snapshot.con, f"SELECT 1 FROM {dimension.table} AS d WHERE {lacking} LIMIT 1"):
        return 0

    with store.change("segment") as change:
        snapshot, setup = drafted(change)
        stored = scalar(snapshot.con, f"SELECT segmenter FROM mining.segmenters WHERE name = {literal(name)}")
        saved, segmenter = saved_in(snapshot.state)[name], Segmenter.from_bytes(stored)
        count = _assign(snapshot, setup, name, saved, segmenter, f"_no NOT IN ({assigned})")
        change.draft.summary, change.draft.discard = f"assigned {count:,} to {name}", not count
    return count


def _assign(snapshot: Snapshot, setup: Setup, name: str, saved: Saved, segmenter: Segmenter, among: str) -> int:
    columns = segmenter.columns
    known = [column for column in columns if column in setup.fact.fields and setup.describes_member(column)]
    if gone := [column for column in columns if column not in known]:
        raise DataError(f"The segments use {gone[0]}, which a {saved.role} no longer has. Cluster and save again.")
    day = read_timeline(snapshot, setup).list_day
    chosen, _ = member_filter(snapshot, setup, saved.slices, saved.dices, day)
    rows = member_sql(snapshot, setup, columns, day)
    con, count = snapshot.con, 0
    label = f"if(label = {NOISE}, {literal(_NOISE_LABEL)}, CAST(label AS VARCHAR))"
    for frame in in_batches(
        con, f"SELECT _no, {idents(columns)} FROM ({rows}) WHERE {chosen} AND {among} ORDER BY _no"
    ):
        con.register("_batch", frame[["_no"]].assign(label=segmenter.assign(typed(setup, frame, columns))))
        count += scalar(con, f"INSERT INTO mining.segments SELECT {literal(name)}, _no, {label} FROM _batch")
    return count
