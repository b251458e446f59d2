"""The rows that some aggregates are taken over: a cuboid's cells if they will do, else the facts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from olap.formulas import value_sql
from olap.inventory import inventory
from olap.plan import base_measures, why_cuboid
from olap.rewrite.block import Aggregate, Block, field_of, measure_name
from olap.rewrite.parse import NoRoute, Splice
from olap.rewrite.rollup import Roller, index_states
from olap.rewrite.source import find_cte
from olap.states import ROWS, State, columns_used, from_rows, with_filter
from warehouse import star
from warehouse.model import Cube, Fact, Measure
from warehouse.snapshot import Snapshot
from warehouse.sql import ident


@dataclass(frozen=True)
class Rows:
    sql: str
    values: list[str]
    """Each aggregate, as written over these rows."""
    why: str
    cells: int | None = None
    """How many there are, if they are a cuboid's."""


def measure_of(block: Block, aggregate: Aggregate) -> Measure | None:
    return block.source.cube.measure(measure_name(aggregate.call)) if aggregate.name == "measure" else None


def counted_members(fact: Fact, aggregate: Aggregate) -> str | None:
    """The member number that `count(DISTINCT key)` comes down to."""
    if aggregate.name == "count" and len(keys := aggregate.distinct_of or []) == 1:
        for reference in fact.references:
            is_key = (field_of(keys[0]),) == reference.key and fact.columns[reference.key[0]].required
            if is_key or field_of(keys[0]) == reference.member_no:
                return reference.member_no
    return None


def choose_rows(
    snapshot: Snapshot, block: Block, aggregates: Sequence[Aggregate], text: Splice, use_cuboids: bool
) -> Rows:
    fact = block.source.fact
    if fact is None:
        raise NoRoute(f"{block.source.name} has several facts, and so no rows to aggregate")
    try:
        if not use_cuboids or block.obstacle:
            raise NoRoute(block.obstacle or "cuboids are turned off")
        rows = _from_cuboid(snapshot, fact, block, aggregates, text)
    except NoRoute as reason:
        why = f"from {fact.table}, the {snapshot.fact_rows(fact.name):,} fact rows, as {reason}"
        rows = _from_facts(fact, block, aggregates, text, why)
    where = " AND ".join(f"({text.of(condition)})" for _, condition in block.source.narrowing)
    return replace(rows, sql=f"SELECT * FROM ({rows.sql}) WHERE {where}") if where else rows


def _from_cuboid(snapshot: Snapshot, fact: Fact, block: Block, aggregates: Sequence[Aggregate], text: Splice) -> Rows:
    stock = inventory(snapshot, fact.name)
    if not stock.cuboids:
        raise NoRoute("no cuboid is built")
    held, index = snapshot.cached(
        ("states", fact.name), lambda: ({name for c in stock.cuboids for name in c.levels}, index_states(stock))
    )
    mentioned = [*block.loose_fields, *(name for aggregate in aggregates for name in aggregate.fields)]
    flags = [
        name for name in dict.fromkeys(mentioned) if name not in held and _is_counted_flag(fact, stock.states, name)
    ]

    def attempt(flag: str | None) -> Rows:
        """A flag whose true rows are counted splits each cell in two, and so serves as a level for counts."""
        if missing := [name for name in block.loose_fields if name not in held and name != flag]:
            raise NoRoute(f"no cuboid has {missing[0]}")
        states = {key: state for key, state in index.items() if not flag or state == ROWS}
        roller = Roller(fact, stock, states, text, lambda name: name in held or name == flag)
        values = [_rolled(roller, block, aggregate) for aggregate in aggregates]
        levels = [name for name in dict.fromkeys(mentioned) if name in held]
        cuboid = stock.smallest(set(levels))
        if cuboid is None:
            raise NoRoute(f"no cuboid has all of {', '.join(sorted(levels))}")
        kept = {name: ident(str(stock.column(state))) for state, name in roller.used.items()}

        def cells(counts: dict[str, str], *more: str) -> str:
            columns = [*map(ident, levels), *more, *(f"{column} AS {name}" for name, column in counts.items())]
            return f"SELECT {', '.join(columns) or 1} FROM {cuboid.table}"

        sql = cells(kept)
        if flag:
            rows, hits = (ident(str(stock.column(state))) for state in (ROWS, State("count", "*", flag)))
            sql = " UNION ALL ".join(
                f"{cells(dict.fromkeys(kept, count), f'{value} AS {ident(flag)}')} WHERE {count} > 0"
                for value, count in (("TRUE", hits), ("FALSE", f"{rows} - {hits}"))
            )
        return Rows(sql, values, f"from {cuboid.table}, {why_cuboid(snapshot, fact, cuboid)}", cuboid.rows)

    try:
        return attempt(None)
    except NoRoute:
        if not flags:
            raise
    return attempt(flags[0])


def _is_counted_flag(fact: Fact, states: dict[str, State], name: str) -> bool:
    column = fact.columns.get(name)
    is_flag = column is not None and column.type == "boolean" and column.required
    return is_flag and {ROWS, State("count", "*", name)} <= set(states.values())


def _rolled(roller: Roller, block: Block, aggregate: Aggregate) -> str:
    try:
        if aggregate.has_subquery:
            raise NoRoute
        if measure := measure_of(block, aggregate):
            return _expand(block.source.cube, measure, lambda base: roller.measure(base, aggregate.filter))
        return roller.aggregate(aggregate)
    except NoRoute:
        written = " ".join(roller.text.original(aggregate.node).split())
        raise NoRoute(f"{written} cannot be rolled up from the totals that cuboids keep") from None


def _from_facts(fact: Fact, block: Block, aggregates: Sequence[Aggregate], text: Splice, why: str) -> Rows:
    """Only the tables that hold the fields in use are joined."""
    source, names, values = block.source, block.loose_fields, []
    if block.obstacle:
        names += [name for columns in source.tables.values() for name in columns.values() if name]
    for aggregate in aggregates:
        where = text.of(aggregate.filter) if aggregate.filter else None
        if measure := measure_of(block, aggregate):
            names += [*aggregate.fields, *columns_used(fact, base_measures(source.cube, [measure.name]))]
            values.append(_expand(source.cube, measure, lambda base: from_rows(_narrowed(base, where))))  # noqa: B023
        elif members := counted_members(fact, aggregate):
            names += [members, *aggregate.fields[:-1]]  # the key is read last, after any FILTER
            values.append(with_filter(f"count(DISTINCT {ident(members)})", where))
        else:
            names += aggregate.fields
            values.append(text.of(aggregate.node))
    sql = star.flat_rows(fact, names)
    require_unshadowed(block, sql)
    return Rows(sql, values, why)


def require_unshadowed(block: Block, sql: str) -> None:
    for table in re.findall(r"(?:FROM|JOIN) (\w+)", sql):
        if find_cte(block.select.args["from_"], table):
            raise NoRoute(f"a WITH clause hides the table {table}")


def _narrowed(measure: Measure, where: str | None) -> Measure:
    return replace(measure, where=" AND ".join(f"({part})" for part in (measure.where, where) if part) or None)


def _expand(cube: Cube, measure: Measure, write: Callable[[Measure], str]) -> str:
    """A measure's formula, with each base measure written as an aggregate."""
    if any(base.over_time for base in base_measures(cube, [measure.name])):
        raise NoRoute(f"{measure.name} does not add up over time")
    return f"({value_sql(cube, measure, lambda base: f'({write(base)})')})"
