"""Answering a query."""

from typing import Any, NamedTuple

from olap.compile import GROUPING, compile_plan, distinct_sets, grouping_of
from olap.estimates import may_be_long
from olap.members import key_ranks
from olap.plan import plan
from olap.query import Keys, Query, picker
from olap.statements import Statement, remembered
from warehouse.model import UNKNOWN, Column
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents, literal

Cells = dict[Keys, tuple[Any, ...]]
"""The measures' values, by the keys of a grouping set's levels. Only the grand total is there without facts."""


class Shortlist(NamedTuple):
    """Which rows of a query to keep, by the values of its measures."""

    shown: list[str]
    tests: list[tuple[str, str, float]]
    """A measure, a comparison in SQL, and a bound."""
    orders: list[tuple[str, bool]]
    """A measure, and whether it descends."""
    limit: int | None


def run(
    snapshot: Snapshot, query: Query, doubles: tuple[str, ...] = (), to_be_sorted: bool = False
) -> dict[tuple[str, ...], Cells]:
    """The cells of each grouping set, in no order. Measures in `doubles` come as floats, far faster than decimals.

    Many cells that are `to_be_sorted` are fetched in that order, since Python is slow to jump about in memory.
    """
    levels = query.levels
    width = len(levels)
    rows: dict[int, list[tuple[Any, ...]]] = {grouping: [] for grouping in distinct_sets(query)}
    values = (f"CAST({ident(name)} AS DOUBLE)" if name in doubles else ident(name) for name in query.measures)
    columns = ", ".join([*map(ident, levels), GROUPING, *values]) if doubles else "*"
    order = f"ORDER BY {_order(snapshot, query)}" if to_be_sorted and is_long(snapshot, query) else ""
    for row in _fetch(snapshot, query, columns, order):
        rows[row[width]].append(row)
    answer = {}
    for grouped in query.sets:
        keys_of = picker(levels, grouped)
        answer[grouped] = {keys_of(row): row[width + 1 :] for row in rows[grouping_of(levels, grouped)]}
    return answer


def run_in_order(snapshot: Snapshot, query: Query) -> list[tuple[Any, ...]]:
    """The keys and then the measures of a query's one grouping set, sorted as `members.key_ranks` would."""
    if is_long(snapshot, query):
        return _fetch(snapshot, query, f"* EXCLUDE ({GROUPING})", f"ORDER BY {_order(snapshot, query)}")
    levels, cube, width = query.levels, snapshot.model.cube(query.cube), len(query.levels)
    rows = [row[:width] + row[width + 1 :] for row in _fetch(snapshot, query)]
    for place in reversed(range(width)):
        rows = _sorted_by(rows, place, cube.levels[levels[place]].column)
    return rows


def run_shortlist(snapshot: Snapshot, query: Query, shortlist: Shortlist) -> tuple[list[tuple[Any, ...]], int]:
    """As `run_in_order`, and how many rows there were before the limit."""
    tests = [f"CAST({ident(name)} AS DOUBLE) {sign} {literal(bound)}" for name, sign, bound in shortlist.tests]
    orders = [f"{ident(name)} {'DESC' if descends else 'ASC'} NULLS LAST" for name, descends in shortlist.orders]
    clauses = f"WHERE {' AND '.join(tests) or 'TRUE'} ORDER BY {', '.join([*orders, _order(snapshot, query)])}"
    columns = idents([*query.levels, *shortlist.shown])
    if shortlist.limit is None:
        rows = _fetch(snapshot, query, columns, clauses)
        return rows, len(rows)
    rows = _fetch(
        snapshot, query, f"{columns}, count(*) OVER ()", f"{clauses} LIMIT {min(int(shortlist.limit), 2**62)}"
    )
    return [row[:-1] for row in rows], rows[0][-1] if rows else 0


def is_long(snapshot: Snapshot, query: Query) -> bool:
    return may_be_long(snapshot, snapshot.model.cube(query.cube), query.levels)


def _order(snapshot: Snapshot, query: Query) -> str:
    cube = snapshot.model.cube(query.cube)
    return ", ".join(_order_sql(level, cube.levels[level].column) for level in query.levels)


def _order_sql(level: str, column: Column) -> str:
    known = f"nullif({ident(level)}, {literal(UNKNOWN)})" if column.unknown else ident(level)
    listed = f"list_position({literal(column.members)}, {known}) NULLS LAST, " if column.members else ""
    return f"{listed}{known} NULLS LAST"


def _sorted_by(rows: list[tuple[Any, ...]], place: int, column: Column) -> list[tuple[Any, ...]]:
    ranks = key_ranks([row[place] for row in rows], column.members)
    return sorted(rows, key=lambda row: ranks[row[place]])


def _fetch(snapshot: Snapshot, query: Query, columns: str = "*", clauses: str = "") -> list[tuple[Any, ...]]:
    """These `columns` of the compiled query, with `clauses` such as ORDER BY."""

    def compile() -> Statement:
        chosen = plan(snapshot, query)
        sql = compile_plan(snapshot, chosen)
        if columns != "*" or clauses:
            sql = f"SELECT {columns} FROM ({sql}) {clauses}"
        return Statement(sql=sql, rows_read=chosen.rows_read, reusable=not chosen.reads_bitmaps)

    statement = remembered(snapshot, (query, columns, clauses), compile)
    return statement.connection(snapshot).execute(statement.sql).fetchall()


def explain(snapshot: Snapshot, query: Query) -> str:
    """The tables chosen, why, and the SQL."""
    chosen = plan(snapshot, query)
    return f"{chosen}\n\n{snapshot.as_run(compile_plan(snapshot, chosen))}"
