"""The members of a level, in their order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

from olap.inventory import inventory
from olap.query import In, Keys
from warehouse import star
from warehouse.database import fetch
from warehouse.model import UNKNOWN, Column, Cube, Level
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents


class Member(NamedTuple):
    keys: Keys
    """From the top of the hierarchy down to this member. In a parent-child one, from its root."""
    name: str
    properties: Mapping[str, Any]


def key_text(key: Any) -> str:
    """A key as users read and type it."""
    if key is None:
        return UNKNOWN
    if isinstance(key, bool):
        return str(key).lower()
    if isinstance(key, Decimal):
        return f"{key.normalize():f}"
    return key.isoformat() if isinstance(key, date) and not isinstance(key, datetime) else str(key)


def path_of(level: Level, member: Member) -> Keys:
    """A member's keys at `level.path`."""
    return member.keys[-len(level.path) :]


def among(level: Level, chosen: Iterable[Member]) -> In:
    return In(level.path, tuple(dict.fromkeys(path_of(level, member) for member in chosen)))


def is_skipped(level: Level, keys: Keys) -> bool:
    """Whether a ragged hierarchy leaves out the member with these keys from the top."""
    return level.hierarchy.ragged and (keys[-1] in (None, UNKNOWN) or keys[-2:-1] == keys[-1:])


def key_ranks(keys: Iterable[Any], listed: Sequence[str] = ()) -> dict[Any, int]:
    """The order of a level's own keys: the listed members first, unknown last.

    >>> list(key_ranks(["unknown", "x", "tue", "a", "mon"], ["mon", "tue", "wed"]))
    ['mon', 'tue', 'a', 'x', 'unknown']
    """
    rest = set(keys)
    first, last = (
        [key for key in own if key in rest] for own in ([k for k in listed if k != UNKNOWN], [UNKNOWN, None])
    )
    rest.difference_update(first, last)
    return dict(zip([*first, *sorted(rest), *last], count()))


def members(snapshot: Snapshot, cube: Cube, level: Level) -> list[Member]:
    """Every member, whether or not it has facts; parents before children in a parent-child level."""
    read = _read_tree if level.hierarchy.parent else _read_level
    return snapshot.cached(
        ("members", cube.name, level.hierarchy.name, level.name), lambda: read(snapshot, cube, level)
    )


def plain_names(snapshot: Snapshot, cube: Cube, level: Level) -> set[str]:
    """The names that are their members' whole keys, far sooner than `members` if there are very many."""
    if level.column.sql_type != "VARCHAR" or level.column.label or len(level.lineage) > 1 or level.hierarchy.parent:
        return set()
    return snapshot.cached(
        ("names", cube.name, level.name), lambda: {key for (key,) in _member_rows(snapshot, cube, level, [])}
    )


def _read_level(snapshot: Snapshot, cube: Cube, level: Level) -> list[Member]:
    column, depth = level.column, len(level.lineage)
    described = [name for name in (column.order, column.label, *column.properties) if name]
    found = {row[:depth]: row[depth:] for row in _member_rows(snapshot, cube, level, described)}
    if depth == 1:
        found = {(name,): (None,) * len(described) for name in column.members} | found
    parents = members(snapshot, cube, cube.levels_of(level.hierarchy)[depth - 2]) if depth > 1 else []
    parent_ranks = {parent.keys: rank for rank, parent in enumerate(parents)}
    by_key = key_ranks((keys[-1] for keys in found), column.members)
    by_column = key_ranks(values[0] for values in found.values()) if column.order else {}

    def place(keys: Keys) -> tuple[int, int, int]:
        return parent_ranks.get(keys[:-1], 0), by_column[found[keys][0]] if by_column else 0, by_key[keys[-1]]

    return [_member(column, keys, dict(zip(described, found[keys], strict=True))) for keys in sorted(found, key=place)]


def _member(column: Column, keys: Keys, described: Mapping[str, Any]) -> Member:
    label = described[column.label] if column.label else None
    properties = {name: described[name] for name in column.properties}
    return Member(keys, key_text(keys[-1] if label is None else label), properties)


def _member_rows(snapshot: Snapshot, cube: Cube, level: Level, described: list[str]) -> list[tuple[Any, ...]]:
    """The keys from the top and then the `described` columns, from each table that knows members."""
    if level.field.home == "segment":
        return [(UNKNOWN,)]  # its column lists the others
    rows = []
    for fact in (fact for fact in cube.facts.values() if level.name in fact.fields):
        names = [*level.lineage, *described]
        field = fact.fields[level.name]
        reference, latest = field.reference, "NULL"
        sources = [fact.fields[name].source for name in names]
        if field.home == "date":
            table = "dim_date"
        elif reference and not any(fact.fields[name].column.sql for name in names):
            table, latest = reference.dimension.table, "version"
        else:
            cuboid = inventory(snapshot, fact.name).smallest(set(names))
            table, sources = cuboid.table if cuboid else f"({star.flat_rows(fact, names)})", names
        depth = len(level.lineage)
        values = [f"arg_max_null({ident(name)}, coalesce({latest}, 0))" for name in sources[depth:]]
        keys = idents(sources[:depth])
        rows += fetch(snapshot.con, f"SELECT {', '.join([keys, *values])} FROM {table} GROUP BY {keys}")
        if reference and (reference.bridge or not all(fact.columns[name].required for name in reference.key)):
            rows.append(tuple(fact.fields[name].column.unknown for name in names))
        if reference and field.column.scd == 4 and latest == "version" and depth == 1 and not described:
            rows += fetch(snapshot.con, f"SELECT DISTINCT {keys} FROM {reference.dimension.timeline}")
    return rows


def _read_tree(snapshot: Snapshot, cube: Cube, level: Level) -> list[Member]:
    assert level.field.reference is not None
    dimension = level.field.reference.dimension
    column = dimension.columns[dimension.key[0]]
    described = [name for name in (column.order, column.label, *column.properties) if name]
    sql = f"""
        SELECT tree.ancestor, {idents([column.name, *described], "member")} FROM {dimension.table} AS member
        LEFT JOIN {dimension.tree_table(level.field.source)} AS tree
            ON tree.{dimension.member_no} = member.{dimension.member_no} AND tree.distance = 1
        WHERE member.applies_to IS NULL
        ORDER BY {idents([column.order or column.name, column.name], "member")}"""
    children = defaultdict(list)
    for parent, key, *values in fetch(snapshot.con, sql):
        children[parent].append((key, dict(zip(described, values, strict=True))))
    found = []
    pending: list[tuple[Keys, dict[str, Any]]] = [((), {})]
    while pending:
        keys, details = pending.pop()
        if keys:
            found.append(_member(column, keys, details))
        pending += [((*keys, key), own) for key, own in reversed(children[keys[-1] if keys else None])]
    return found
