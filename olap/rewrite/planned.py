"""Handing to the cube's planner what no aggregate over one table gives, or gives as well: distinct counts, percentiles,
measures that do not add up over time, and measures of several facts.

The SELECT then reads one finished row for each of its groups.
"""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from olap.compile import GROUPING, compile_plan
from olap.estimates import outgrows_memory
from olap.plan import Plan, base_measures, plan
from olap.query import And, In, Or, Query
from olap.rewrite.block import Aggregate, Block, field_of
from olap.rewrite.groups import grouping_sets, key_field
from olap.rewrite.parse import NoRoute, Splice, span
from olap.rewrite.rows import choose_rows, counted_members, measure_of, require_unshadowed
from olap.rewrite.where import conditions_by_fields, few_rows, passing_members
from olap.states import reads_clock
from warehouse.model import Fact, Measure
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents


class Planned(NamedTuple):
    reasons: list[str]
    """Where each measure is read from."""
    rows_read: int | None
    reusable: bool
    gaps: dict[str, Plan]
    """As in `Rewritten`."""


def needs_planner(block: Block) -> bool:
    return block.source.fact is None or any(base.over_time for base in _bases(block))


def gains_by_planner(block: Block, use_cuboids: bool) -> bool:
    return any(base.function == "percentile" or (use_cuboids and base.function == "distinct") for base in _bases(block))


def route_to_planner(snapshot: Snapshot, block: Block, text: Splice, use_cuboids: bool) -> Planned:
    """Edit the text."""
    select, source = block.select, block.source
    if block.obstacle:
        raise NoRoute(block.obstacle)
    planned = [(aggregate, m.name) for aggregate in block.aggregates if (m := _as_measure(block, aggregate))]
    rest = [aggregate for aggregate in block.aggregates if not _as_measure(block, aggregate)]
    measures = tuple(dict.fromkeys(name for _, name in planned))
    conditions = conditions_by_fields(block)
    outline = And(tuple(In(levels, ()) for levels in conditions if levels))
    query = Query(source.cube.name, measures, tuple(grouping_sets(block)), outline, use_cuboids=use_cuboids)
    keys = query.levels
    if any(name not in keys for clause, names in block.loose.items() if clause != "where" for name in names):
        raise NoRoute("it uses a column that it does not group by")
    if source.fact and (foreign := [name for name in block.loose_fields if name not in source.fact.fields]):
        raise NoRoute(f"{foreign[0]} is not a level")
    draft = plan(snapshot, query)
    facts = list({scan.fact.name: scan.fact for scan in draft.scans}.values())
    others = choose_rows(snapshot, block, rest, text, use_cuboids) if rest else None
    percentiles = any(base.function == "percentile" for base in _bases(block))
    is_needed = needs_planner(block) or (percentiles and any(outgrows_memory(snapshot, f, query) for f in facts))
    # Without bitmaps the planner is still quicker on DuckDB, unless the facts would be read a second time.
    rereads = others is not None and others.cells is None
    rereads |= not all(few_rows(snapshot, fact, levels, use_cuboids) for fact in facts for levels in conditions)
    if not (is_needed or draft.reads_bitmaps) and (rereads or snapshot.engine != "duckdb"):
        raise NoRoute("no bitmaps cover it")

    filters = [
        passing_members(snapshot, block, facts, levels, [text.of(part) for part in parts], use_cuboids, is_needed)
        for levels, parts in conditions.items()
    ]
    is_possible = Or(()) not in filters  # DuckDB sees at once that no fact row passes FALSE
    chosen = plan(snapshot, replace(query, filter=And(tuple(filters)), use_cuboids=use_cuboids and is_possible))
    names = {name: ident(f"{name} #") for name in measures}
    columns = ", ".join([*map(ident, keys), GROUPING, *names.values()])
    # Counts from bitmaps are written into the SQL, so that is left for each time it is asked. No query holds a NUL.
    gaps = {f"\0{source.place}\0": chosen} if chosen.reads_bitmaps and chosen.rows_read is not None else {}
    compiled = next(iter(gaps)) if gaps else compile_plan(snapshot, chosen)
    require_unshadowed(block, compiled)
    rows, why = f"SELECT * FROM ({compiled}) AS planned({columns})", str(chosen).splitlines()
    values = [(aggregate, names[name]) for aggregate, name in planned]
    where = select.args.get("where")
    if others:
        values += [(aggregate, f'"#{n}"') for n, aggregate in enumerate(rest, 1)]
        totals = [f'{value} AS "#{n}"' for n, value in enumerate(others.values, 1)]
        grouping = f"{f'grouping({idents(keys)})' if keys else 0} AS {GROUPING}"
        rows += (
            f"\nUNION ALL BY NAME\nSELECT {', '.join([*map(ident, keys), grouping, *totals])}"
            f"\nFROM ({others.sql}) AS {ident(source.alias)} WHERE {text.of(where.this) if where else 'TRUE'}"
            f"\nGROUP BY GROUPING SETS ({', '.join(f'({idents(levels)})' for levels in query.sets)})"
        )
        why.append(f"The other aggregates: {others.why}.")

    text.replace(source.place, f"({rows}) AS {ident(source.alias)}")
    for aggregate, name in values:
        text.replace(span(aggregate.node), f"max({name})")
    for call in block.groupings:
        text.replace(span(call), _grouping_sql(block, call, keys))
    if where:
        text.replace(span(where.this), "TRUE")
    if group := select.args.get("group"):
        text.replace(span(group), f"GROUP BY {idents(keys, ident(source.alias))}, {GROUPING}" if keys else "")
    reusable = (bool(gaps) or not chosen.reads_bitmaps) and not reads_clock(text.text)
    return Planned(why, None if others else chosen.rows_read, reusable, gaps)


def _as_measure(block: Block, aggregate: Aggregate) -> Measure | None:
    """The measure of the model that a whole aggregate is."""
    fact = block.source.fact
    if aggregate.node is not aggregate.call:
        if aggregate.name == "measure" and fact is None:
            raise NoRoute("MEASURE() has a FILTER")
        return None
    if fact and (wanted := _definition(fact, aggregate)):
        return next((m for m in fact.measures.values() if (m.function, m.of, m.where, m.fraction) == wanted), None)
    return measure_of(block, aggregate)


def _definition(fact: Fact, aggregate: Aggregate) -> tuple[str, str, None, float] | None:
    if members := counted_members(fact, aggregate):
        return "distinct", members, None, Measure.fraction
    if aggregate.name == "median" and len(aggregate.call.expressions) == 1:
        field = fact.fields.get(field_of(aggregate.call.expressions[0]) or "")
        if field and field.column.type in ("integer", "number"):  # a decimal's median is a decimal
            return "percentile", field.name, None, 0.5
    return None


def _bases(block: Block) -> list[Measure]:
    measures = [_as_measure(block, aggregate) for aggregate in block.aggregates]
    return base_measures(block.source.cube, [measure.name for measure in measures if measure])


def _grouping_sql(block: Block, call: exp.Anonymous, keys: tuple[str, ...]) -> str:
    asked = [key_field(block, key) for key in call.expressions]
    if not asked or not set(asked) <= set(keys):
        raise NoRoute("GROUPING() does not name its groups")
    bits = [
        f"(({GROUPING} >> {len(keys) - 1 - keys.index(name)}) & 1) * {1 << place}"
        for place, name in enumerate(reversed(asked))
    ]
    return f"CAST({' + '.join(bits)} AS BIGINT)"
