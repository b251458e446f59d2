"""The extract as the workbench and `mart mine extract` take it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from duckdb import DuckDBPyRelation as Relation

from mining.columns import as_categories
from mining.dataset import Dataset
from mining.propensity.extract import contact_sql, draw_sql, hindsight_notes, member_sql
from mining.propensity.filters import contact_filter, member_filter
from mining.propensity.history import outcome_sql
from mining.propensity.setup import Setup
from mining.propensity.timeline import between_sql, read_timeline
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents, literal

_BATCH_ROWS = 200_000


@dataclass(frozen=True)
class Cut:
    """Which of a mart's rows to take."""

    slices: Sequence[str] = ()
    dices: Sequence[str] = ()
    most: int | None = None
    """Of more rows than this, about this many are drawn at random."""


@dataclass(frozen=True)
class Extract:
    rows: Relation
    """Ids and the time, then the attributes, then the target."""
    attributes: list[str]
    notes: tuple[str, ...]


def extract(
    snapshot: Snapshot, setup: Setup, cut: Cut, with_after: Collection[str] = (), ordered: bool = True
) -> Extract:
    """`with_after` names the columns to keep though they are unknown beforehand."""
    fact, timeline = setup.fact, read_timeline(snapshot, setup)
    chosen, notes = contact_filter(snapshot, setup, cut.slices, cut.dices)
    if held := timeline.held_back(setup.settle_days):
        chosen += f" AND (f.date_key < 10000 OR {between_sql(setup, None, timeline.settled_before(setup.settle_days))})"
    chosen, sampled = _thinned(snapshot, f"{fact.table} AS f", chosen, draw_sql(setup), cut.most, "rows")
    after = _with_values(snapshot, setup, setup.after)
    attributes = [*setup.features, *_with_values(snapshot, setup, setup.context)]
    attributes += [name for name in after if name in with_after]
    if left_out := [name for name in after if name not in with_after]:
        notes.append(f"Left out as unknown beforehand: {', '.join(left_out)}. To keep them, use --with-duration.")
    ids = list(dict.fromkeys([*fact.key, *(setup.member.key if setup.member else ())]))
    target = f"nullif(_target, {literal(fact.fields[setup.target].column.unknown)}) AS {ident(setup.target)}"
    decimals = [name for name in attributes if fact.fields[name].column.type == "decimal"]
    values = [f"CAST({ident(n)} AS DOUBLE) AS {ident(n)}" if n in decimals else ident(n) for n in attributes]
    columns = [*map(ident, ids), *([f"_at AS {ident(fact.time)}"] if fact.time else []), *values, target]
    rows = contact_sql(
        snapshot, setup, [*ids, *attributes], chosen, {"_row": "f.rowid", "_target": f"f.{ident(setup.target)}"}
    )
    keys = (f"length(CAST({ident(name)} AS VARCHAR)), {ident(name)}" for name in fact.key)
    order = ", ".join(["_at", *keys, "_row"])
    sql = f"SELECT {', '.join(columns)} FROM ({rows})" + f" ORDER BY {order}" * ordered
    return Extract(snapshot.cursor().sql(sql), attributes, (*sampled, *notes, *held, *hindsight_notes(snapshot, setup)))


def contact_dataset(setup: Setup, found: Extract) -> Dataset:
    frame = found.rows.df()
    if frame.empty:
        raise DataError("The extract has no rows. Load some data, or widen the slice.")
    target = frame[setup.target]
    times = frame[setup.fact.time] if setup.fact.time else None
    return Dataset(
        name="the mart's extract",
        features=typed(setup, frame, found.attributes),
        target=target.astype(float) if setup.is_number(setup.target) else as_categories(target),
        groups=_member_ids(setup, frame),
        times=times if times is not None and times.notna().any() else None,
        notes=found.notes,
        positive=setup.positive,
        given=frame,
    )


def member_dataset(snapshot: Snapshot, setup: Setup, cut: Cut, names: Sequence[str]) -> Dataset:
    """A row for each current member. Its target is the share of their contacts that succeeded."""
    member, day = setup.require_member(), read_timeline(snapshot, setup).list_day
    chosen, notes = member_filter(snapshot, setup, cut.slices, cut.dices, day)
    keys, rows = idents(member.key), f"({member_sql(snapshot, setup, [*member.key, *names], day)})"
    chosen, sampled = _thinned(snapshot, rows, chosen, f"hash({keys}) / 2 ** 64", cut.most, f"{member.role}s")
    frame = snapshot.con.sql(f"FROM {rows} WHERE {chosen} ORDER BY {keys}").df()
    if frame.empty or not names:
        raise DataError(f"No current {member.role} has attributes to mine. Load some, or widen the slice.")
    features, ids, given = typed(setup, frame, names), _member_ids(setup, frame), frame.drop(columns="_no")
    dataset = Dataset(f"the mart's {member.role} list", features, groups=ids, notes=(*sampled, *notes), given=given)
    try:
        won = outcome_sql(snapshot, setup)
    except DataError:
        return dataset  # a target of more than two values has no rate
    contacts = f"FROM {setup.fact.table} AS f SELECT f.{member.member_no} AS _no, CAST({won} AS INTEGER) AS _won"
    drawn = f"WHERE _no IN (SELECT _no FROM {rows} WHERE {chosen})" if sampled else ""
    tallies = snapshot.con.sql(
        f"SELECT _no, avg(_won) AS rate, count(_won) AS trials FROM ({contacts}) {drawn} GROUP BY 1"
    )
    matched = frame[["_no"]].merge(tallies.df(), how="left")
    return replace(dataset, target=matched["rate"].rename(setup.target), trials=matched["trials"])


def in_batches(con: Connection, sql: str) -> Iterator[pd.DataFrame]:
    """A query's rows. They wait in a table, which may spill, so the connection is free between batches."""
    count = scalar(con, f"CREATE OR REPLACE TEMP TABLE _batches AS {sql}")
    for start in range(0, count, _BATCH_ROWS):
        yield con.sql(f"FROM _batches WHERE rowid >= {start} AND rowid < {start + _BATCH_ROWS}").df()
    con.execute("DROP TABLE _batches")


def typed(setup: Setup, frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The named columns as floats and categories."""
    columns: dict[str, pd.Series] = {}
    for name in names:
        if setup.is_number(name):
            columns[name] = frame[name].astype(float)
            continue
        values = as_categories(frame[name])
        listed = [member for member in setup.fact.fields[name].column.members if member in values.cat.categories]
        columns[name] = values.cat.reorder_categories(list(dict.fromkeys([*listed, *values.cat.categories])))
    return pd.DataFrame(columns, index=frame.index)


def _thinned(
    snapshot: Snapshot, rows: str, chosen: str, draw: str, most: int | None, noun: str
) -> tuple[str, list[str]]:
    """The condition `chosen`, narrowed to a sample if too many rows pass it; and then a note that says so."""
    if most is None or (count := scalar(snapshot.con, f"SELECT count(*) FROM {rows} WHERE {chosen}")) <= most:
        return chosen, []
    note = f"Working on a random sample of about {most:,} of the {count:,} {noun}. To change that, use --max-rows."
    return f"{chosen} AND {draw} < {literal(most / count)}", [note]


def _member_ids(setup: Setup, frame: pd.DataFrame) -> pd.Series | None:
    if setup.member is None:
        return None
    first, *others = setup.member.key
    return frame[first].astype(str).str.cat(frame[others].astype(str), sep="/") if others else frame[first]


def _with_values(snapshot: Snapshot, setup: Setup, names: Sequence[str]) -> list[str]:
    """Without the fact's columns that no loaded file had."""
    fields = setup.fact.fields
    own = [name for name in names if fields[name].home == "fact"]
    counts = ", ".join(f"count(nullif({ident(name)}, {literal(fields[name].column.unknown)}))" for name in own)
    filled = (
        dict(zip(own, fetch(snapshot.con, f"SELECT {counts} FROM {setup.fact.table}")[0], strict=True)) if own else {}
    )
    return [name for name in names if filled.get(name, 1)]
