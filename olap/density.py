"""Estimates from cuboids of how many groups a query has, which decide the quickest way to answer it."""

from math import prod
from typing import Any

from olap.inventory import inventory
from olap.query import Query, conjuncts, filtered_levels, holds
from warehouse.database import fetch, scalar
from warehouse.model import Fact
from warehouse.snapshot import Snapshot
from warehouse.sql import ident

_BYTES_PER_ROW = 16  # beyond this, clearing and merging the groups' bits takes as long as hashing would
_MOST_BYTES = 64 * 2**20
_MOST_KEYS = 2_000
_FEW_ROWS = 300


def highest_if_dense(snapshot: Snapshot, fact: Fact, counted: str, query: Query) -> int | None:
    """The highest member number, if `counted` is one and a bit for each in every group is cheap."""
    tests = [(filtered_levels(part), part) for part in conjuncts(query.filter)]
    is_member = any(reference.member_no == counted for reference in fact.references)
    if not (is_member and query.use_cuboids) or query.as_is or any(len(levels) != 1 for levels, _ in tests):
        return None
    rows, keys = float(snapshot.fact_rows(fact.name)), {}
    for level in {*query.levels, *filtered_levels(query.filter)}:
        spread = _rows_by_key(snapshot, fact, level)
        if not spread:
            return None
        own = [part for levels, part in tests if levels == (level,)]
        passing = [count for key, count in spread.items() if all(holds(part, {level: key}) for part in own)]
        rows *= sum(passing) / sum(spread.values())
        keys[level] = len(passing)
    groups = sum(prod(keys[level] for level in grouped) for grouped in query.sets)
    sql = f"SELECT max({ident(counted)}) FROM {fact.table}"
    highest: int | None = snapshot.cached(("highest", fact.name, counted), lambda: scalar(snapshot.con, sql))
    return highest if highest and groups * highest / 8 <= min(rows * _BYTES_PER_ROW, _MOST_BYTES) else None


def may_be_long(snapshot: Snapshot, query: Query) -> bool:
    """Whether the answer could have more than a few hundred rows."""
    facts = snapshot.model.cube(query.cube).facts.values()
    fact = next((fact for fact in facts if fact.fields.keys() >= set(query.levels)), None)
    return fact is None or prod(len(_rows_by_key(snapshot, fact, n)) or _MOST_KEYS for n in query.levels) > _FEW_ROWS


def _rows_by_key(snapshot: Snapshot, fact: Fact, level: str) -> dict[Any, int]:
    """Empty unless a cuboid has the level, and its keys are few."""

    def read() -> dict[Any, int]:
        cuboid = inventory(snapshot, fact.name).smallest({level})
        if cuboid is None:
            return {}
        rows = fetch(
            snapshot.con, f"SELECT {ident(level)}, sum(_rows) FROM {cuboid.table} GROUP BY 1 LIMIT {_MOST_KEYS}"
        )
        return dict(rows) if len(rows) < _MOST_KEYS else {}

    return snapshot.cached(("rows by key", fact.name, level), read)
