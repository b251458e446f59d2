"""Answering a query."""

from typing import Any

from olap.compile import GROUPING, compile_plan, distinct_sets, grouping_of
from olap.plan import plan
from olap.query import Keys, Query
from warehouse.database import fetch
from warehouse.model import UNKNOWN
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal

Cells = dict[Keys, tuple[Any, ...]]
"""The measures' values, by the keys of a grouping set's levels. Only the grand total is there without facts."""


def run(snapshot: Snapshot, query: Query) -> dict[tuple[str, ...], Cells]:
    """The cells of each grouping set, in no order."""
    levels = query.levels
    width = len(levels)
    rows: dict[int, list[tuple[Any, ...]]] = {grouping: [] for grouping in distinct_sets(query)}
    for row in fetch(snapshot.con, compile_plan(snapshot, plan(snapshot, query))):
        rows[row[width]].append(row)
    answer = {}
    for grouped in query.sets:
        own = rows[grouping_of(levels, grouped)]
        if grouped == levels[: len(grouped)]:
            answer[grouped] = {row[: len(grouped)]: row[width + 1 :] for row in own}
        else:
            places = [levels.index(level) for level in grouped]
            answer[grouped] = {tuple([row[place] for place in places]): row[width + 1 :] for row in own}
    return answer


def run_in_order(snapshot: Snapshot, query: Query) -> list[tuple[Any, ...]]:
    """The keys and then the measures of a query's one grouping set, sorted as `members.key_order` would."""
    chosen = plan(snapshot, query)
    order = []
    for level in query.levels:
        key, column = ident(level), chosen.cube.levels[level].column
        known = f"nullif({key}, {literal(UNKNOWN)})" if column.unknown else key
        order += [f"list_position({literal(column.members)}, {known}) NULLS LAST"] if column.members else []
        order.append(f"{known} NULLS LAST")
    rows = compile_plan(snapshot, chosen)
    return fetch(snapshot.con, f"SELECT * EXCLUDE ({GROUPING}) FROM ({rows}) ORDER BY {', '.join(order)}")


def explain(snapshot: Snapshot, query: Query) -> str:
    """The tables chosen, why, and the SQL."""
    chosen = plan(snapshot, query)
    return f"{chosen}\n\n{compile_plan(snapshot, chosen)}"
