"""Handing to the cube's planner what no aggregate over one table gives: distinct counts from bitmaps, measures that
do not add up over time, and measures of several facts.

The SELECT then reads one finished row for each of its groups.
"""

from dataclasses import replace
from datetime import date

import duckdb
from sqlglot import exp

from olap.compile import GROUPING, compile_plan
from olap.inventory import inventory
from olap.plan import base_measures, plan
from olap.query import And, Between, Filter, In, Or, Query
from olap.rewrite.block import Aggregate, Block, fields_in, is_self_contained
from olap.rewrite.groups import grouping_sets, key_field
from olap.rewrite.parse import NoRoute, Splice, conjuncts, span
from olap.rewrite.rows import choose_rows, counted_members, measure_of, require_unshadowed
from warehouse import star
from warehouse.database import fetch
from warehouse.model import Fact, Measure
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents


def needs_planner(block: Block) -> bool:
    return block.source.fact is None or any(base.over_time for base in _bases(block))


def counts_members(block: Block) -> bool:
    return any(base.function == "distinct" for base in _bases(block))


def route_to_planner(snapshot: Snapshot, block: Block, text: Splice, use_cuboids: bool) -> list[str]:
    """Edit the text, and say where each measure is read from."""
    select, source = block.select, block.source
    if block.obstacle:
        raise NoRoute(block.obstacle)
    planned = [(aggregate, m.name) for aggregate in block.aggregates if (m := _as_measure(block, aggregate))]
    rest = [aggregate for aggregate in block.aggregates if not _as_measure(block, aggregate)]
    measures = tuple(dict.fromkeys(name for _, name in planned))
    conditions = _conditions(block)
    outline = And(tuple(In(levels, ()) for levels in conditions if levels))
    query = Query(source.cube.name, measures, tuple(grouping_sets(block)), outline, use_cuboids=use_cuboids)
    keys = query.levels
    if any(name not in keys for clause, names in block.loose.items() if clause != "where" for name in names):
        raise NoRoute("it uses a column that it does not group by")
    if source.fact and (foreign := [name for name in block.loose_fields if name not in source.fact.fields]):
        raise NoRoute(f"{foreign[0]} is not a level")
    scans = plan(snapshot, query).scans
    facts = list({scan.fact.name: scan.fact for scan in scans}.values())
    # Without bitmaps the planner still counts faster, unless the facts would be read a second time.
    reads_once = not rest and all(_few_rows(snapshot, f, levels, use_cuboids) for f in facts for levels in conditions)
    if not scans or not (needs_planner(block) or reads_once or any(scan.bitmaps for scan in scans)):
        raise NoRoute("no bitmaps cover it")

    filters = [
        _members(snapshot, block, facts, levels, parts, text, use_cuboids) for levels, parts in conditions.items()
    ]
    is_possible = Or(()) not in filters  # DuckDB sees at once that no fact row passes FALSE
    chosen = plan(snapshot, replace(query, filter=And(tuple(filters)), use_cuboids=use_cuboids and is_possible))
    names = {name: ident(f"{name} #") for name in measures}
    columns = ", ".join([*map(ident, keys), GROUPING, *names.values()])
    rows, why = f"SELECT * FROM ({compile_plan(snapshot, chosen)}) AS planned({columns})", str(chosen).splitlines()
    require_unshadowed(block, rows)
    values = [(aggregate, names[name]) for aggregate, name in planned]
    where = select.args.get("where")
    if rest:
        others = choose_rows(snapshot, block, rest, text, use_cuboids)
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
    return why


def _as_measure(block: Block, aggregate: Aggregate) -> Measure | None:
    """The measure of the model that a whole aggregate is."""
    fact = block.source.fact
    if aggregate.node is not aggregate.call:
        if aggregate.name == "measure" and fact is None:
            raise NoRoute("MEASURE() has a FILTER")
        return None
    if fact and (members := counted_members(fact, aggregate)):
        own = (m for m in fact.measures.values() if (m.function, m.of, m.where) == ("distinct", members, None))
        return next(own, None)
    return measure_of(block, aggregate)


def _bases(block: Block) -> list[Measure]:
    measures = [_as_measure(block, aggregate) for aggregate in block.aggregates]
    return base_measures(block.source.cube, [measure.name for measure in measures if measure])


def _conditions(block: Block) -> dict[tuple[str, ...], list[exp.Expr]]:
    """The conditions in WHERE, by the fields that they test."""
    found: dict[tuple[str, ...], list[exp.Expr]] = {}
    clauses = [block.select.args.get("where"), *(condition for _, condition in block.source.narrowing)]
    for part in (part for clause in clauses for part in conjuncts(clause)):
        if any(part is condition for condition in block.source.joining):
            continue
        if not is_self_contained(part):
            raise NoRoute("WHERE has a subquery, or a column from outside the cube")
        found.setdefault(tuple(sorted(fields_in(part))), []).append(part)
    return found


def _members(
    snapshot: Snapshot,
    block: Block,
    facts: list[Fact],
    levels: tuple[str, ...],
    conditions: list[exp.Expr],
    text: Splice,
    use_cuboids: bool,
) -> Filter:
    """The members that pass. DuckDB tests them, so a condition means just what it does in SQL."""
    candidates = " UNION ALL ".join(
        _few_rows(snapshot, fact, levels, use_cuboids) or star.flat_rows(fact, levels) for fact in facts
    )
    test = " AND ".join(f"({text.of(condition)})" for condition in conditions)
    columns = ", ".join([*map(ident, levels), f"({test}) IS TRUE"])
    try:
        tested = fetch(snapshot.con, f"SELECT DISTINCT {columns} FROM ({candidates}) AS {ident(block.source.alias)}")
    except duckdb.Error as error:
        raise NoRoute(f"WHERE fails: {str(error).splitlines()[0].rstrip('.')}") from error
    members = [row[:-1] for row in tested if row[-1]]
    if not levels:
        return And() if members else Or(())
    if members and all(len(keys) == 1 and isinstance(keys[0], date) for keys in members):
        [first], [last] = min(members), max(members)
        if all(passes for day, passes in tested if day and first <= day <= last):
            return Between(levels[0], first, last)  # quicker to test than a long list
    return In(levels, tuple(members))


def _few_rows(snapshot: Snapshot, fact: Fact, levels: tuple[str, ...], use_cuboids: bool) -> str | None:
    """A small relation that has every combination of these levels that the facts have, if there is one."""
    fields = [fact.fields[level] for level in levels]
    homes = {(field.home, field.date_key) for field in fields}
    if not levels:
        return "SELECT 1"
    if len(homes) == 1 and fields[0].home == "date":
        return f"SELECT {', '.join(f'{field.source} AS {ident(field.name)}' for field in fields)} FROM dim_date"
    if use_cuboids and (cuboid := inventory(snapshot, fact.name).smallest(set(levels))):
        return f"SELECT {idents(levels)} FROM {cuboid.table}"
    if homes == {("profile", None)}:
        return f"SELECT {idents(levels)} FROM {fact.profile_table}"
    return None


def _grouping_sql(block: Block, call: exp.Anonymous, keys: tuple[str, ...]) -> str:
    asked = [key_field(block, key) for key in call.expressions]
    if not asked or not set(asked) <= set(keys):
        raise NoRoute("GROUPING() does not name its groups")
    bits = [
        f"(({GROUPING} >> {len(keys) - 1 - keys.index(name)}) & 1) * {1 << place}"
        for place, name in enumerate(reversed(asked))
    ]
    return f"CAST({' + '.join(bits)} AS BIGINT)"
