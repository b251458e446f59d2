"""Exact distinct counts, from Roaring bitmaps of the members that were seen in each month.

Their tables have a row for each month, counted dimension and level. It holds a bitmap for each of the level's keys,
end to end; the row of the level WHOLE holds one, of the whole month.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from pyroaring import BitMap

from olap.compile import distinct_sets
from olap.inventory import inventory
from olap.plan import is_monthly
from olap.query import Keys, Query, filtered_levels, holds
from warehouse.database import Connection, fetch
from warehouse.model import Fact
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal

WHOLE = ""
NOBODY = 2**32 - 1
"""Stands for a fact without a member, whose cell exists but counts 0."""

Bitmaps = dict[Any, BitMap]
"""By a level's key."""


def month_sql(fact: Fact) -> str:
    """A month is yyyymm, with zeros for what is not known."""
    return "date_key // 100" if fact.time else "0"


def split(keys: Iterable[Any], ends: list[int], blob: bytes) -> Bitmaps:
    places = pairwise([0, *ends])
    return {key: BitMap.deserialize(blob[start:end]) for key, (start, end) in zip(keys, places, strict=True)}


def read(con: Connection, fact: Fact, tables: Iterable[str], counted: str, level: str) -> dict[int, Bitmaps]:
    """A level's bitmaps in each month."""
    keys = f"CAST(keys AS {key_type(fact, level)}[])" if level else "keys"
    where = f"counted = {literal(counted)} AND level = {literal(level)}"
    selects = [f"SELECT month, {keys}, ends, bitmaps FROM {table} WHERE {where}" for table in tables]
    return {month: split(*stored) for month, *stored in fetch(con, " UNION ALL ".join(selects))} if selects else {}


def key_type(fact: Fact, level: str) -> str:
    field = fact.fields[level]
    return "INTEGER" if field.home == "date" and field.source == "year" else field.column.sql_type


def count_members(snapshot: Snapshot, fact: Fact, counted: str, query: Query) -> list[tuple[Any, ...]]:
    """Rows of the query's levels, the grouping mask and the count. Besides months it may use one level."""
    levels, tested = query.levels, filtered_levels(query.filter)
    level = next((name for name in (*levels, *tested) if not is_monthly(fact, name)), WHOLE)
    tables = inventory(snapshot, fact.name).bitmap_tables
    stored = snapshot.cached(
        ("bitmaps", fact.name, counted, level), lambda: read(snapshot.con, fact, tables, counted, level)
    )
    periods = snapshot.cached(("months", fact.name), lambda: _periods(snapshot.con, fact))
    cells: dict[Keys, list[BitMap]] = defaultdict(list)
    for month, bitmaps in stored.items():
        keys = dict(periods.get(month, {}))
        for keys[level], bitmap in bitmaps.items():
            if holds(query.filter, keys):
                cells[tuple([keys[name] for name in levels])].append(bitmap)
    finest = {cell: _union(bitmaps) for cell, bitmaps in cells.items()}
    rows = []
    for grouping, grouped in distinct_sets(query).items():
        groups: dict[Keys, list[BitMap]] = defaultdict(list, {} if grouped else {(None,) * len(levels): []})
        kept = [name in grouped for name in levels]
        for cell, bitmap in finest.items():
            groups[tuple([key if keep else None for key, keep in zip(cell, kept, strict=True)])].append(bitmap)
        for cell, bitmaps_of_cell in groups.items():
            members = _union(bitmaps_of_cell)
            rows.append((*cell, grouping, len(members) - (NOBODY in members)))
    return rows


def _union(bitmaps: list[BitMap]) -> BitMap:
    return bitmaps[0] if len(bitmaps) == 1 else BitMap.union(BitMap(), *bitmaps)


def _periods(con: Connection, fact: Fact) -> dict[int, dict[str, Any]]:
    """Each month's keys at the levels that it determines."""
    names = [name for name in fact.fields if is_monthly(fact, name)]
    if not names:
        return {}
    rows = fetch(con, f"SELECT DISTINCT {month_sql(fact)}, {', '.join(map(ident, names))} FROM dim_date")
    return {month: dict(zip(names, keys, strict=True)) for month, *keys in rows}
