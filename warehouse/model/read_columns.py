"""Reading the columns and hierarchies of a table in mart.toml."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any

from warehouse.errors import suggest
from warehouse.model.cubes import title
from warehouse.model.section import Section
from warehouse.model.tables import SQL_TYPES, Column, Hierarchy
from warehouse.sql import literal

LEVEL_TYPES = ("category", "flag")


def read_columns(table: Section, default_scd: int | None = None) -> dict[str, Column]:
    """`default_scd` is None outside a dimension, where nothing changes slowly."""
    return {section.name: _read_column(section, default_scd) for section in table.children("columns", "type")}


def _read_column(section: Section, default_scd: int | None) -> Column:
    sql = section.get("sql", str, None)
    kind = section.choice("type", SQL_TYPES, "category" if sql else "text")
    members = section.names("members")
    if members and SQL_TYPES[kind] != "VARCHAR":
        raise section.error("members", f"orders text, not a column of type {kind}. Name a sort column with `order`.")
    if kind in LEVEL_TYPES and not sql:
        members = tuple(dict.fromkeys(member.lower() for member in members))  # as a load stores them
    if edges := section.numbers("bands"):
        if not sql or kind != "category" or sorted(set(edges)) != list(edges):
            raise section.error("bands", 'takes rising numbers and no `type`, as in { sql = "age", bands = [25, 65] }.')
        members = members or band_names(edges)
        if len(members) != len(edges) + 1:
            raise section.error("members", f"must name each of the {len(edges) + 1} bands.")
        sql = _band_sql(sql, edges, members)
    column = Column(
        name=section.name,
        type=kind,
        description=section.get("description", str, ""),
        sql=sql,
        scd=1 if default_scd is None else section.choice("scd", range(5), default_scd),
        private=default_scd is not None and section.get("private", bool, False),
        required=section.get("required", bool, False),
        unique=section.get("unique", bool, False),
        min=_bound(section, "min", kind),
        max=_bound(section, "max", kind),
        allowed=_listed(section, "allowed", kind),
        missing=_listed(section, "missing", kind),
        values=section.mapping("values"),
        level=section.get("level", bool, kind in LEVEL_TYPES),
        caption=section.get("caption", str, title(section.name)),
        label=section.get("label", str, None),
        order=section.get("order", str, None),
        members=members,
        properties=section.names("properties"),
    )
    section.finish()
    return column


def _bound(section: Section, key: str, kind: str) -> Any:
    value = section.get(key, object, None)
    if value is not None and (SQL_TYPES[kind] in ("VARCHAR", "BOOLEAN") or not _fits(value, kind)):
        raise section.error(key, f"cannot be {value!r} for a column of type {kind}. Give a bare number or date.")
    return value


def _listed(section: Section, key: str, kind: str) -> tuple[Any, ...]:
    """Any text can mark a missing value, and a text column's values may be written as bare numbers."""
    values = section.get(key, list, [])
    for value in values:
        if not (_fits(value, kind) or (key == "missing" and isinstance(value, str))):
            raise section.error(key, f"cannot have {value!r} for a column of type {kind}.")
    return tuple(str(value) if SQL_TYPES[kind] == "VARCHAR" else value for value in values)


def _fits(value: Any, kind: str) -> bool:
    if kind in ("date", "timestamp"):
        return isinstance(value, date)
    return type(value) in {"VARCHAR": (str, int), "BOOLEAN": (bool,)}.get(SQL_TYPES[kind], (int, float))


def band_names(edges: tuple[Any, ...]) -> tuple[str, ...]:
    """Each band holds its lower edge, and everything below the next.

    >>> band_names((25, 26, 35)), band_names((0.5, 1))
    (('<25', '25', '26-34', '35+'), ('<0.5', '0.5 to <1', '1+'))
    """
    if all(isinstance(edge, int) and edge >= 0 for edge in edges):
        inner = [f"{low}-{high - 1}" if high - low > 1 else str(low) for low, high in pairwise(edges)]
    else:
        inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
    return (f"<{edges[0]}", *inner, f"{edges[-1]}+")


def _band_sql(value: str, edges: tuple[Any, ...], names: tuple[str, ...]) -> str:
    below = " ".join(f"WHEN ({value}) < {edge} THEN {literal(name)}" for edge, name in zip(edges, names, strict=False))
    return f"CASE {below} WHEN ({value}) IS NOT NULL THEN {literal(names[-1])} END"


def with_implied(
    section: Section, key: str, implied: Iterable[Column], columns: dict[str, Column]
) -> dict[str, Column]:
    """Put first the columns that `key` names, as declared or else as implied."""
    named = {}
    for column in implied:
        section.require_name(key, column.name)
        declared = columns.get(column.name, column)
        if declared.sql:
            raise section.error(key, f"cannot be the derived column {column.name}. Compute it with a source's `set`.")
        if column.type == "timestamp" and declared.type not in ("date", "timestamp"):
            raise section.error(key, f"needs {column.name} to be a date or a timestamp.")
        named[column.name] = replace(declared, required=declared.required or column.required)
    return named | {name: column for name, column in columns.items() if name not in named}


def read_hierarchies(table: Section, columns: dict[str, Column], key: tuple[str, ...] = ()) -> list[Hierarchy]:
    """The declared hierarchies. Their columns become levels, in place. `key` is given for a dimension."""
    hierarchies = []
    for section in table.children("hierarchies", "levels"):
        caption = section.get("caption", str, title(section.name))
        parent = section.choice("parent", columns, None) if key else None
        if parent and (len(key) > 1 or section.name in columns):
            raise section.error("parent", "needs a dimension with a one-column key, and a name that no column has.")
        levels = (section.name,) if parent else section.names("levels", columns)
        if not levels:
            raise section.error("", "needs `levels`, from the top down.")
        top = section.get("all", object, True)
        hierarchies.append(
            Hierarchy(
                name=section.name,
                caption=caption,
                levels=levels,
                all=f"All {caption}s" if top is True else str(top) if top else None,
                default=section.names("default"),
                time=section.get("time", bool, False),
                ragged=section.get("ragged", bool, False),
                unique=section.get("unique", bool, len(levels) == 1),
                parent=parent,
            )
        )
        section.finish()
        columns.update({name: replace(columns[name], level=True) for name in levels if not parent})
    for column in columns.values():
        for name in filter(None, (column.label, column.order, *column.properties)):
            if name not in columns:
                problem = f"refers to {name}, which is not a column here. {suggest(name, columns)}"
                raise table.error(f"columns.{column.name}", problem)
    return hierarchies


def with_single_levels(hierarchies: list[Hierarchy], columns: Mapping[str, Column]) -> tuple[Hierarchy, ...]:
    """Add a hierarchy for each level that is in none."""
    placed = {name for hierarchy in hierarchies for name in hierarchy.levels}
    alone = [column for column in columns.values() if column.level and column.name not in placed]
    return (*hierarchies, *(Hierarchy(c.name, c.caption, (c.name,), f"All {c.caption}s", unique=True) for c in alone))


def prefixed_column(column: Column, prefix: str) -> Column:
    if not prefix:
        return column
    return replace(
        column,
        name=prefix + column.name,
        label=column.label and prefix + column.label,
        order=column.order and prefix + column.order,
        properties=tuple(prefix + name for name in column.properties),
    )


def prefixed_hierarchy(hierarchy: Hierarchy, prefix: str) -> Hierarchy:
    return replace(
        hierarchy,
        name=prefix + hierarchy.name,
        caption=f"{title(prefix)} {hierarchy.caption}".strip(),
        levels=tuple(prefix + name for name in hierarchy.levels),
    )
