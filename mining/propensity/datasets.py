"""The extract as the workbench and `mart mine extract` take it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from duckdb import DuckDBPyRelation as Relation

from mining.columns import as_categories
from mining.dataset import Dataset
from mining.propensity.extract import contact_sql, hindsight_notes, member_sql
from mining.propensity.filters import contact_filter, member_filter
from mining.propensity.setup import Setup
from mining.propensity.timeline import between_sql, read_timeline
from warehouse.database import fetch
from warehouse.errors import DataError
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents, literal


@dataclass(frozen=True)
class Extract:
    rows: Relation
    """Ids and the time, then the attributes, then the target."""
    attributes: list[str]
    notes: tuple[str, ...]


def extract(
    snapshot: Snapshot,
    setup: Setup,
    slices: Sequence[str],
    dices: Sequence[str],
    with_after: bool = False,
    ordered: bool = True,
) -> Extract:
    fact, timeline = setup.fact, read_timeline(snapshot, setup)
    chosen, notes = contact_filter(snapshot, setup, slices, dices)
    if held := timeline.held_back(setup.settle_days):
        chosen += f" AND (f.date_key < 10000 OR {between_sql(setup, None, timeline.settled_before(setup.settle_days))})"
    after = _with_values(snapshot, setup, setup.after)
    attributes = [*setup.features, *_with_values(snapshot, setup, setup.context), *(after if with_after else ())]
    if after and not with_after:
        notes.append(f"Left out as unknown beforehand: {', '.join(after)}. To keep them, use --with-duration.")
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
    return Extract(snapshot.cursor().sql(sql), attributes, (*notes, *held, *hindsight_notes(snapshot, setup)))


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


def member_dataset(snapshot: Snapshot, setup: Setup, slices: Sequence[str], dices: Sequence[str]) -> Dataset:
    member, day = setup.require_member(), read_timeline(snapshot, setup).list_day
    names = [name for name in setup.features if setup.describes_member(name)]
    chosen, notes = member_filter(snapshot, setup, slices, dices, day)
    rows = member_sql(snapshot, setup, [*member.key, *names], day)
    keys = idents(member.key)
    frame = snapshot.con.sql(f"SELECT * EXCLUDE (_no, _rests_until) FROM ({rows}) WHERE {chosen} ORDER BY {keys}").df()
    if frame.empty or not names:
        raise DataError(f"No current {member.role} has attributes to mine. Load some, or widen the slice.")
    features, ids = typed(setup, frame, names), _member_ids(setup, frame)
    return Dataset(f"the mart's {member.role} list", features, groups=ids, notes=tuple(notes), given=frame)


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
