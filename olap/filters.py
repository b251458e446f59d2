"""Filters as SQL, and the fact rows that pass them."""

from collections.abc import Sequence

from olap.query import And, Between, Filter, In, Not, Or, conjuncts, filtered_levels
from warehouse import star
from warehouse.model import Fact
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal, literals


def filter_sql(fact: Fact, filter: Filter, as_is: bool = False) -> str:
    """A condition on flat rows, in which as-is levels go by their `star.as_is_name`."""
    match filter:
        case And(parts=()):
            return "TRUE"
        case Or(parts=()) | In(members=()):
            return "FALSE"
        case And() | Or():
            joiner = " AND " if isinstance(filter, And) else " OR "
            return joiner.join(f"({filter_sql(fact, part, as_is)})" for part in filter.parts)
        case Not():
            inner = filter_sql(fact, filter.part, as_is)
            never_null = all(fact.fields[level].column.unknown for level in filtered_levels(filter))
            return f"NOT ({inner})" if never_null else f"({inner}) IS NOT TRUE"
        case Between():
            column, unknown = level_sql(fact, filter.level, as_is), fact.fields[filter.level].column.unknown
            ends = [(">=", filter.low), ("<=", filter.high), ("<>", unknown)]
            tests = [f"{column} {test} {literal(end)}" for test, end in ends if end is not None]
            return " AND ".join(tests) or f"{column} IS NOT NULL"
    columns = [level_sql(fact, level, as_is) for level in filter.levels]
    tests = [
        " AND ".join(f"{column} IS NOT DISTINCT FROM {literal(key)}" for column, key in zip(columns, keys, strict=True))
        for keys in filter.members
        if None in keys
    ]
    if known := [keys for keys in filter.members if None not in keys]:
        if len(columns) == 1:
            tests.append(f"{columns[0]} IN ({literals(key for (key,) in known)})")
        elif len(known) == 1:
            tests.append(" AND ".join(f"{c} = {literal(key)}" for c, key in zip(columns, known[0], strict=True)))
        else:
            paths = ", ".join(f"({literals(keys)})" for keys in known)
            tests.append(f"({', '.join(columns)}) IN (VALUES {paths})")
    return " OR ".join(tests)


def level_sql(fact: Fact, level: str, as_is: bool) -> str:
    return ident(star.as_is_name(level) if as_is and fact.fields[level].varies else level)


def filtered_rows(
    snapshot: Snapshot, fact: Fact, levels: Sequence[str], columns: Sequence[str], filter: Filter, as_is: bool
) -> tuple[str, str | None]:
    """The FROM and WHERE text for the fact rows that pass, with `levels` (see `level_sql`) and `columns`; and the
    column of their weights, if they have any. A fact appears once for each combination of the levels that it has."""
    every_level = [*levels, *filtered_levels(filter)]
    now = [level for level in every_level if as_is and fact.fields[level].varies]
    then = [*(level for level in every_level if level not in now), *columns]
    rows = f"({star.flat_rows(fact, then, as_is=now, today=snapshot.latest)})"
    where = where_sql(fact, filter, as_is)
    fields = [fact.fields[level] for level in every_level]
    if not any(field.multiplies for field in fields):
        return rows + where, None
    kept = ", ".join(dict.fromkeys([star.ROW_ID, *(level_sql(fact, n, as_is) for n in levels), *map(ident, columns)]))
    weighted = star.weighted_roles(fields)
    if weighted:
        # A link is repeated for each value of another many-valued level, and must weigh once.
        rows, where = f"(SELECT DISTINCT {kept}, {star.LINK_ID}, {star.WEIGHT} FROM {rows}{where})", ""
    once = f"(SELECT {kept}, sum({star.WEIGHT}) AS {star.WEIGHT} FROM {rows}{where} GROUP BY {kept})"
    return once, star.WEIGHT if weighted else None


def where_sql(fact: Fact, filter: Filter, as_is: bool) -> str:
    return f"\nWHERE {filter_sql(fact, filter, as_is)}" if conjuncts(filter) else ""
