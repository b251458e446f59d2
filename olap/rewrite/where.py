"""From the conditions in a WHERE clause to the planner's filters."""

from datetime import date

import duckdb
from sqlglot import exp

from olap.inventory import inventory
from olap.query import And, Between, Filter, In, Not, Or
from olap.rewrite.block import Block, fields_in, is_self_contained
from olap.rewrite.parse import NoRoute, conjuncts
from warehouse import star
from warehouse.database import fetch
from warehouse.model import Fact
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents

_MOST_MEMBERS = 1_000  # a longer list takes more time to parse than the planner would save


def conditions_by_fields(block: Block) -> dict[tuple[str, ...], list[exp.Expr]]:
    found: dict[tuple[str, ...], list[exp.Expr]] = {}
    clauses = [block.select.args.get("where"), *(condition for _, condition in block.source.narrowing)]
    for part in (part for clause in clauses for part in conjuncts(clause)):
        if any(part is condition for condition in block.source.joining):
            continue
        if not is_self_contained(part):
            raise NoRoute("WHERE has a subquery, or a column from outside the cube")
        found.setdefault(tuple(sorted(fields_in(part))), []).append(part)
    return found


def passing_members(
    snapshot: Snapshot,
    block: Block,
    facts: list[Fact],
    levels: tuple[str, ...],
    conditions: list[str],
    use_cuboids: bool,
    insist: bool,
) -> Filter:
    """DuckDB tests them, so a condition means just what it does in SQL."""
    candidates = " UNION ALL ".join(
        few_rows(snapshot, fact, levels, use_cuboids) or star.flat_rows(fact, levels) for fact in facts
    )
    test = " AND ".join(f"({condition})" for condition in conditions)
    columns = ", ".join([*map(ident, levels), f"({test}) IS TRUE"])
    try:
        tested = fetch(snapshot.con, f"SELECT DISTINCT {columns} FROM ({candidates}) AS {ident(block.source.alias)}")
    except duckdb.Error as error:
        raise NoRoute(f"WHERE fails: {str(error).splitlines()[0].rstrip('.')}") from error
    members, failing = (tuple(row[:-1] for row in tested if row[-1] is passes) for passes in (True, False))
    if not levels:
        return And() if members else Or(())
    if members and all(len(keys) == 1 and isinstance(keys[0], date) for keys in members):
        [first], [last] = min(members), max(members)
        if not any(day and first <= day <= last for (day,) in failing):
            return Between(levels[0], first, last)  # quicker to test than a long list
    if len(members) <= _MOST_MEMBERS:
        return In(levels, members)
    if len(failing) <= _MOST_MEMBERS:
        return Not(In(levels, failing))
    if not insist:
        raise NoRoute("WHERE keeps too many members to list")
    return In(levels, members)


def few_rows(snapshot: Snapshot, fact: Fact, levels: tuple[str, ...], use_cuboids: bool) -> str | None:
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
