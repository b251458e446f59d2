"""What a member, level or hierarchy is called, and what else is known about it."""

import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from olap.mdx.context import Context
from olap.mdx.functions.table import define, nothing
from olap.mdx.schema import Hierarchy, Level, Member, Set, Tuple
from olap.mdx.values import require_length
from warehouse.errors import QueryError, suggest
from warehouse.model.cubes import snake_case, title

_INTRINSIC: dict[str, Callable[[Member], Any]] = {
    "name": lambda member: member.name,
    "caption": lambda member: member.name,
    "key": lambda member: member.keys[-1] if member.keys else None,
    "unique_name": lambda member: member.unique_name,
    "level_number": lambda member: member.level.depth,
    "level_unique_name": lambda member: member.level.unique_name,
    "hierarchy_unique_name": lambda member: member.hierarchy.unique_name,
    "dimension_unique_name": lambda member: f"[{member.hierarchy.name.partition('.')[0]}]",
    "parent_unique_name": lambda member: member.parent.unique_name if member.parent else None,
    "parent_level": lambda member: member.parent.level.depth if member.parent else 0,
    "parent_count": lambda member: int(member.parent is not None),
    "children_cardinality": lambda member: len(member.children),
    "depth": lambda member: member.depth,
}


@define("member.Name -> text", "level.Name -> text", "hierarchy.Name -> text")
def name(element: Member | Level | Hierarchy) -> str:
    return element.name


@define("member.Caption -> text", "level.Caption -> text", "hierarchy.Caption -> text")
def caption(ctx: Context, element: Member | Level | Hierarchy) -> Any:
    given = element.calculation.properties if isinstance(element, Member) and element.calculation else {}
    own = given.get("CAPTION") or given.get("MEMBER_CAPTION")
    return own.run(ctx) if own else element.name


@define("member.UniqueName -> text", "level.UniqueName -> text", "hierarchy.UniqueName -> text")
def unique_name(element: Member | Level | Hierarchy) -> str:
    return element.unique_name


@define("level.Ordinal -> integer")
def ordinal(level: Level) -> int:
    return level.depth


@define("member.OrderKey -> value")
def order_key(member: Member) -> Any:
    if member.calculation and not member.stands_for:
        return f"{chr(sys.maxunicode)}{member.name}"  # after every stored member
    source = member.level.source
    return member.name if not member.keys or (source and source.column.order) else member.keys[-1]


@define("member.Properties(text) -> value")
def properties(ctx: Context, member: Member, name: str | None) -> Any:
    wanted = snake_case(name or "")
    if member.calculation and (given := member.calculation.properties.get((name or "").upper())):
        return given.run(ctx)
    if wanted.removeprefix("member_") == "caption":
        return caption(ctx, member)
    if intrinsic := _INTRINSIC.get(wanted.removeprefix("member_")):
        return intrinsic(member)
    fields = {key: field for fact in ctx.run.space.cube.facts.values() for key, field in fact.fields.items()}
    declared = [key for level in member.hierarchy.levels if level.source for key in level.source.column.properties]
    for key in declared:
        if wanted in (key, fields[key].source, snake_case(fields[key].column.caption)):
            own = fields[key].source if member.hierarchy.is_tree else key
            value = next((m.properties[own] for m in member.lineage() if own in m.properties), None)
            return float(value) if isinstance(value, Decimal) else value
    hint = suggest(name or "", [*map(title, declared), *map(str.upper, _INTRINSIC)])
    raise QueryError(f"{member.unique_name} has no property '{name}'. {hint}")


@define("IsLeaf(member) -> logical")
def is_leaf(member: Member) -> bool:
    return not member.children


@define("TupleToStr(tuple) -> text", "MemberToStr(tuple) -> text")
def tuple_to_text(members: Tuple) -> str:
    if any(member.is_null for member in members):
        return ""
    names = ", ".join(member.unique_name for member in members)
    return f"({names})" if len(members) > 1 else names


@define("SetToStr(set) -> text", reads=nothing)
def set_to_text(ctx: Context, tuples: Set) -> str:
    ctx.run.budget.spend(len(tuples))
    text = f"{{{', '.join(map(tuple_to_text, tuples))}}}"
    require_length(len(text))
    return text
