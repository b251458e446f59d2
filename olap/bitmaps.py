"""Exact distinct counts, from Roaring bitmaps of the members that were seen in each month.

Their tables have a row for each month, counted dimension and level. It holds a bitmap for each of the level's keys,
end to end; the row of the level WHOLE holds one, of the whole month.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from sys import getsizeof
from typing import Any

from pyroaring import BitMap

from olap.compile import GROUPING, distinct_sets
from olap.estimates import memory
from olap.given import rows_sql
from olap.inventory import inventory
from olap.plan import is_monthly
from olap.query import Keys, Query, filtered_levels, matcher
from warehouse.database import Connection, fetch
from warehouse.model import Fact, Measure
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


def counts_sql(snapshot: Snapshot, fact: Fact, measure: Measure, query: Query) -> str:
    """A SELECT that holds the counts, in the columns of `compile_plan`."""
    types = {level: key_type(fact, level) for level in query.levels} | {GROUPING: "INTEGER", measure.name: "BIGINT"}
    return rows_sql(types, _count_members(snapshot, fact, measure.of, query))


def _count_members(snapshot: Snapshot, fact: Fact, counted: str, query: Query) -> list[tuple[Any, ...]]:
    """Rows of the query's levels, the grouping mask and the count. Besides months it may use one level."""
    levels, tested = query.levels, filtered_levels(query.filter)
    level = next((name for name in (*levels, *tested) if not is_monthly(fact, name)), WHOLE)
    periods = snapshot.cached(("months", fact.name), lambda: _periods(snapshot.con, fact))
    cells: dict[Keys, list[BitMap]] = defaultdict(list)
    passes = matcher(query.filter)
    for month, bitmaps in _decoded(snapshot, fact, counted, level).items():
        keys = dict(periods.get(month, {}))
        for keys[level], bitmap in bitmaps.items():
            if passes(keys):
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


def _decoded(snapshot: Snapshot, fact: Fact, counted: str, level: str) -> dict[int, Bitmaps]:
    """Levels are kept as they are read, until they take a quarter as much memory as DuckDB may."""
    kept: dict[Keys, tuple[int, dict[int, Bitmaps]]] = snapshot.cached("bitmaps", dict)
    key = fact.name, counted, level
    if (found := kept.get(key)) is None:
        if sum(size for size, _ in list(kept.values())) > memory(snapshot) / 4:
            kept.clear()
        months = read(snapshot.con, fact, inventory(snapshot, fact.name).bitmap_tables, counted, level)
        found = kept[key] = sum(getsizeof(bitmap) for month in months.values() for bitmap in month.values()), months
    return found[1]


def _union(bitmaps: list[BitMap]) -> BitMap:
    return bitmaps[0] if len(bitmaps) == 1 else BitMap.union(BitMap(), *bitmaps)


def _periods(con: Connection, fact: Fact) -> dict[int, dict[str, Any]]:
    """Each month's keys at the levels that it determines."""
    names = [name for name in fact.fields if is_monthly(fact, name)]
    if not names:
        return {}
    rows = fetch(con, f"SELECT DISTINCT {month_sql(fact)}, {', '.join(map(ident, names))} FROM dim_date")
    return {month: dict(zip(names, keys, strict=True)) for month, *keys in rows}
