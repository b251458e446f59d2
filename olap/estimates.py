"""Estimates of a query's size, which choose between ways of working out the same answer on DuckDB."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from olap.inventory import inventory
from olap.query import PART, Query, filtered_levels, matcher, restricted
from olap.states import columns_used
from warehouse import star
from warehouse.database import fetch, scalar
from warehouse.model import Cube, Fact, Measure
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents

_MOST_KEYS = 10_000
_FEW_ROWS = 1_500
_BITS_PER_ROW = 128  # beyond this, clearing and merging the groups' bits takes as long as hashing would
_MOST_BYTES = 64 * 2**20
_SORTED_BYTES = 48  # for each value: 8, three times over while its list grows, in half of the memory
_SAMPLE_ROWS = 20_000
_REPEATS = 200  # of each value in each group, from which counting them is quicker than sorting them


class Size(NamedTuple):
    rows: float
    """The facts that pass the filter."""
    groups: int
    """At most, in all the grouping sets."""


def memory(snapshot: Snapshot) -> int:
    """The bytes that queries may use."""
    sql = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
    return int(snapshot.cached("memory", lambda: scalar(snapshot.con, sql)))


def may_be_long(snapshot: Snapshot, cube: Cube, levels: Sequence[str]) -> bool:
    """Whether an answer could have so many rows that DuckDB would sort them sooner than Python."""
    facts = (next(fact for fact in cube.facts.values() if level in fact.fields) for level in levels)
    keys = (len(_spread(snapshot, fact, (level,))) or _MOST_KEYS for fact, level in zip(facts, levels, strict=True))
    return prod(keys) > _FEW_ROWS


def highest_if_dense(snapshot: Snapshot, fact: Fact, counted: str, query: Query) -> int | None:
    """The highest member number, if `counted` is one and a bit for each in every group is cheap."""
    if all(reference.member_no != counted for reference in fact.references):
        return None
    size = _size(snapshot, fact, query)
    if size is None:
        return None
    sql = f"SELECT max({ident(counted)}), current_setting('threads') FROM {fact.table}"
    [(highest, threads)] = snapshot.cached(("highest", fact.name, counted), lambda: fetch(snapshot.con, sql))
    room = min(_MOST_BYTES, memory(snapshot) / threads / 8)  # each thread has bits of its own, and they do not spill
    return highest if highest and size.groups * highest <= min(size.rows * _BITS_PER_ROW, room * 8) else None


def outgrows_memory(snapshot: Snapshot, fact: Fact, query: Query) -> bool:
    """Whether the values that a percentile is taken from might. Estimates of what a filter keeps are no bound."""
    parts = Counter(keys for part in query.parts for keys in part.members)
    needed = snapshot.fact_rows(fact.name) * len(query.sets) * max(parts.values(), default=1) * _SORTED_BYTES
    return snapshot.engine == "duckdb" and needed > memory(snapshot)


def counts_values(snapshot: Snapshot, fact: Fact, percentile: Measure, query: Query) -> bool:
    """Whether to count each value rather than keep them all, which DuckDB cannot spill."""
    if snapshot.engine != "duckdb":
        return False
    if outgrows_memory(snapshot, fact, query):
        return True
    size = _size(snapshot, fact, query)
    if size is None:
        return False
    sample = f"{star.flat_rows(fact, columns_used(fact, [percentile]))} LIMIT {_SAMPLE_ROWS}"
    sql = f"SELECT count(DISTINCT ({percentile.of})) FROM ({sample})"
    values: int = snapshot.cached(("values", fact.name, percentile.of), lambda: scalar(snapshot.con, sql))
    return values < _SAMPLE_ROWS / 4 and (bool(query.parts) or size.groups * values * _REPEATS <= size.rows)


def _size(snapshot: Snapshot, fact: Fact, query: Query) -> Size | None:
    """From cuboids. The levels of one date go together, and the others are taken to be independent."""
    families: dict[str, list[str]] = {}
    for level in sorted({*query.levels, *filtered_levels(query.filter)} - {PART}):
        if query.as_is and fact.fields[level].varies:
            return None
        families.setdefault(fact.fields[level].date_key or level, []).append(level)
    if not query.use_cuboids or snapshot.engine != "duckdb":
        return None
    total = snapshot.fact_rows(fact.name)
    rows, groups = float(total), [[len(query.parts) if PART in grouped else 1] for grouped in query.sets]
    for levels in families.values():
        spread = _spread(snapshot, fact, tuple(levels))
        if not spread:
            return None
        passing = list(filter(matcher(restricted(query.filter, levels.__contains__)), spread))
        rows *= sum(keys["_rows"] for keys in passing) / total
        for grouped, factors in zip(query.sets, groups, strict=True):
            own = [[keys[level] for keys in passing] for level in levels if level in grouped]
            factors.append(len(set(zip(*own, strict=True))) or 1)
    return Size(rows, sum(map(prod, groups)))


def _spread(snapshot: Snapshot, fact: Fact, levels: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each combination of keys with its `_rows`. Empty unless a cuboid has the levels, and those are few."""

    def read() -> list[dict[str, Any]]:
        cuboid = inventory(snapshot, fact.name).smallest(set(levels))
        if cuboid is None or snapshot.engine != "duckdb":
            return []
        keys = idents(levels)
        rows = fetch(snapshot.con, f"SELECT {keys}, sum(_rows) FROM {cuboid.table} GROUP BY {keys} LIMIT {_MOST_KEYS}")
        return [dict(zip((*levels, "_rows"), row, strict=True)) for row in rows] if len(rows) < _MOST_KEYS else []

    return snapshot.cached(("spread", fact.name, levels), read)
