"""DRILLTHROUGH: the fact rows behind a cell."""

import math

from olap.filters import filtered_rows
from olap.mdx.context import Context
from olap.mdx.expressions import Expr
from olap.mdx.filters import place_filter
from olap.mdx.functions.aggregates import stored_tuples
from olap.mdx.schema import Hierarchy, Level, Member, Tuple
from olap.mdx.syntax import DrillThrough
from olap.query import Or
from warehouse.database import fetch, scalar
from warehouse.errors import QueryError
from warehouse.model import Fact, names_in
from warehouse.sql import ident
from warehouse.table import Table


def drill_through(ctx: Context, statement: DrillThrough, limit: int) -> Table:
    space = ctx.run.space
    places: list[Tuple] = ctx.run.settle(lambda: stored_tuples(ctx, [ctx.members]))
    if calculated := [member for place in places for member in place if member.calculation]:
        raise QueryError(f"DRILLTHROUGH is not supported on the calculated member {calculated[0].unique_name}.")
    fact = space.facts_of(ctx.members[0])[0]
    shown = [name for name, field in fact.fields.items() if not field.column.private and not field.multiplies]
    returned = [_returned(fact, shown, ctx.run.binder.bind_any(node)) for node in statement.returned]
    columns = returned or [(name, ident(name)) for name in shown if name in space.cube.levels or name in fact.columns]
    needed = names_in(" ".join(sql for _, sql in columns), fact.fields)
    filter = Or(tuple(place_filter(fact, place[1:]) for place in places))
    rows, _ = filtered_rows(space.snapshot, fact, [], needed, filter, as_is=False)
    con, most = space.snapshot.con, statement.most_rows or math.inf
    if most > limit:
        most = min(most, max(scalar(con, f"SELECT count(*) FROM {rows}") - statement.skipped_rows, 0))
        if most > limit:
            raise QueryError(f"The cell has {most:,} fact rows; the limit is {limit:,}. Add MAXROWS, or narrow it.")
    values = ", ".join(sql for _, sql in columns)
    found = fetch(con, f"SELECT {values} FROM {rows} ORDER BY ALL LIMIT {most} OFFSET {statement.skipped_rows}")
    return Table.of([name for name, _ in columns], found)


def _returned(fact: Fact, shown: list[str], item: Expr) -> tuple[str, str]:
    """The heading and the SQL of an item after RETURN."""
    element = item.constant
    if isinstance(element, Hierarchy):
        element = element.levels[element.has_all]
    if isinstance(element, Level) and element.source:
        name = element.source.column.label or element.source.name
        if name in shown:
            return element.name, ident(name)
    measure = element.measure if isinstance(element, Member) else None
    if measure and measure.fact == fact.name:
        counted = next((ident(r.key[0]) for r in fact.references if r.member_no == measure.of), None)
        value = counted or ("1" if measure.of == "*" else f"({measure.of})")
        sql = f"CASE WHEN {measure.where} THEN {value} END" if measure.where else value
        if set(names_in(sql, fact.fields)) <= set(shown):
            return measure.caption, sql
    raise QueryError(f"RETURN takes the levels and stored measures of {fact.name}, other than private ones.")
