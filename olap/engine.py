"""Answering a query."""

from typing import Any

from olap.compile import GROUPING, compile_plan, distinct_sets, grouping_of
from olap.estimates import may_be_long
from olap.members import key_ranks
from olap.plan import plan
from olap.query import Keys, Query, picker
from olap.statements import Statement, remembered
from warehouse.model import UNKNOWN, Column
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal

Cells = dict[Keys, tuple[Any, ...]]
"""The measures' values, by the keys of a grouping set's levels. Only the grand total is there without facts."""


def run(snapshot: Snapshot, query: Query, doubles: tuple[str, ...] = ()) -> dict[tuple[str, ...], Cells]:
    """The cells of each grouping set, in no order. Measures in `doubles` come as floats, far faster than decimals."""
    levels = query.levels
    width = len(levels)
    rows: dict[int, list[tuple[Any, ...]]] = {grouping: [] for grouping in distinct_sets(query)}
    for row in _fetch(snapshot, query, doubles=doubles):
        rows[row[width]].append(row)
    answer = {}
    for grouped in query.sets:
        keys_of = picker(levels, grouped)
        answer[grouped] = {keys_of(row): row[width + 1 :] for row in rows[grouping_of(levels, grouped)]}
    return answer


def run_in_order(snapshot: Snapshot, query: Query) -> list[tuple[Any, ...]]:
    """The keys and then the measures of a query's one grouping set, sorted as `members.key_ranks` would."""
    levels, cube = query.levels, snapshot.model.cube(query.cube)
    columns, width = [cube.levels[level].column for level in levels], len(levels)
    if may_be_long(snapshot, cube, levels):
        return _fetch(snapshot, query, order=", ".join(map(_order_sql, levels, columns)))
    rows = [row[:width] + row[width + 1 :] for row in _fetch(snapshot, query)]
    for place, column in reversed(list(enumerate(columns))):
        rows = _sorted_by(rows, place, column)
    return rows


def _order_sql(level: str, column: Column) -> str:
    known = f"nullif({ident(level)}, {literal(UNKNOWN)})" if column.unknown else ident(level)
    listed = f"list_position({literal(column.members)}, {known}) NULLS LAST, " if column.members else ""
    return f"{listed}{known} NULLS LAST"


def _sorted_by(rows: list[tuple[Any, ...]], place: int, column: Column) -> list[tuple[Any, ...]]:
    ranks = key_ranks([row[place] for row in rows], column.members)
    return sorted(rows, key=lambda row: ranks[row[place]])


def _fetch(snapshot: Snapshot, query: Query, order: str = "", doubles: tuple[str, ...] = ()) -> list[tuple[Any, ...]]:
    """With an `order`, the rows have no GROUPING."""

    def compile() -> Statement:
        chosen = plan(snapshot, query)
        sql = compile_plan(snapshot, chosen)
        if doubles:
            values = [f"CAST({ident(name)} AS DOUBLE)" if name in doubles else ident(name) for name in query.measures]
            sql = f"SELECT {', '.join([*map(ident, query.levels), GROUPING, *values])} FROM ({sql})"
        sql = f"SELECT * EXCLUDE ({GROUPING}) FROM ({sql}) ORDER BY {order}" if order else sql
        return Statement(sql=sql, rows_read=chosen.rows_read, reusable=not chosen.reads_bitmaps)

    statement = remembered(snapshot, (query, order, doubles), compile)
    return statement.connection(snapshot).execute(statement.sql).fetchall()


def explain(snapshot: Snapshot, query: Query) -> str:
    """The tables chosen, why, and the SQL."""
    chosen = plan(snapshot, query)
    return f"{chosen}\n\n{snapshot.as_run(compile_plan(snapshot, chosen))}"
