"""Expressions whose names are resolved and whose kinds are known, and how one kind stands in for another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from olap.mdx import values
from olap.mdx.context import Applied, FixedCell, Lazy, applied
from olap.mdx.schema import Hierarchy, Level, Member, Tuple
from warehouse.errors import QueryError

Slots = frozenset[int]
UNTRACKED = -1
"""In `reads`: the value also depends on how far an iteration has got."""

SCALARS: dict[str, Callable[[Any], Any] | None] = {
    "value": None,
    "number": values.as_number,
    "integer": values.as_integer,
    "text": values.as_text,
    "logical": values.as_logical,
}


@dataclass(frozen=True, eq=False)
class Expr:
    kind: str
    """value, member, tuple, set, level, hierarchy, null, flag or omitted."""
    run: Lazy
    name: str = ""
    """The function, in lower case; `constant`; or `cell`, the value at its argument."""
    args: tuple[Expr, ...] = ()
    hierarchies: tuple[Hierarchy, ...] | None = None
    """Those of its members, where they are known before it runs. Those of NULL and {} are ()."""
    reads: Slots = frozenset()
    """The hierarchies whose current members it may depend on."""
    constant: Any = None

    def walk(self, through_values: bool = True) -> Iterator[Expr]:
        pending, seen = [self], {self}
        while pending:
            yield (expression := pending.pop())
            fresh = [a for a in expression.args if a not in seen and (through_values or a.kind != "value")]
            seen.update(fresh)
            pending += reversed(fresh)


def constant(value: Any, kind: str | None = None) -> Expr:
    hierarchy = value if isinstance(value, Hierarchy) else getattr(value, "hierarchy", None)
    kinds: dict[type, str] = {Member: "member", Level: "level", Hierarchy: "hierarchy", type(None): "null"}
    kind = kind or kinds.get(type(value), "value")
    run = Applied(lambda: value) if kind in ("value", "null") else lambda _: value
    return Expr(kind, run, "constant", hierarchies=(hierarchy,) if hierarchy else None, constant=value)


OMITTED = constant(None, "omitted")


def slots_of(expression: Expr) -> Slots:
    return frozenset(hierarchy.slot for hierarchy in expression.hierarchies or ())


def current_cell(every_slot: Slots) -> Expr:
    return Expr("value", FixedCell(), "cell", reads=every_slot)


# The steps by which a kind stands in for another. The overload that needs the fewest is chosen.
_ROUTES = {
    ("member", "tuple"): 1,
    ("member", "value"): 2,
    ("member", "set"): 3,
    ("member", "level"): 2,
    ("member", "hierarchy"): 4,
    ("tuple", "value"): 2,
    ("tuple", "set"): 3,
    ("level", "set"): 3,
    ("level", "hierarchy"): 4,
    ("hierarchy", "member"): 1,
    ("hierarchy", "tuple"): 2,
    ("hierarchy", "value"): 3,
    ("hierarchy", "set"): 4,
    ("null", "value"): 0,
    ("null", "member"): 1,
    ("null", "tuple"): 2,
    ("null", "set"): 3,
}


def distance(source: str, target: str) -> int | None:
    target = "value" if target in SCALARS else target
    return 0 if source == target else _ROUTES.get((source, target))


def convert(expression: Expr, target: str, measures: Hierarchy, every_slot: Slots) -> Expr:
    """The expression as another kind, to which it must have a `distance`."""
    source, run = expression.kind, expression.run
    if check := SCALARS.get(target):
        inner = convert(expression, "value", measures, every_slot)
        return replace(inner, run=applied(check, inner.run))
    if source == target:
        return expression

    def made(kind: str, run: Lazy, name: str = "as", reads: Slots = frozenset()) -> Expr:
        return Expr(kind, run, name, (expression,), expression.hierarchies, expression.reads | reads)

    if source == "null":
        if target == "value":
            return replace(expression, kind="value")
        step = replace(made("member", lambda _: measures.null), hierarchies=())
    elif source == "tuple" and target in ("member", "level", "hierarchy"):
        step = made("member", lambda ctx: _only_member(run(ctx)))
    elif target in ("level", "hierarchy"):
        return made(target, lambda ctx: getattr(run(ctx), target))
    elif source == "hierarchy":
        step = made("member", lambda ctx: ctx.current(run(ctx)), "currentmember", slots_of(expression) or every_slot)
    elif source == "level":
        return made("set", lambda ctx: list(zip(run(ctx).members)), "members")
    elif target == "value":
        return replace(made("value", _cell_at(expression), "cell", every_slot - slots_of(expression)), hierarchies=None)
    elif source == "member":
        step = made("tuple", lambda ctx: (run(ctx),))
    else:
        return made("set", lambda ctx: [members for members in [run(ctx)] if not any(m.is_null for m in members)])
    return convert(step, target, measures, every_slot)


def _only_member(members: Tuple) -> Member:
    if len(members) > 1:
        raise QueryError("Expected a member, not a tuple of several. Pick one with .Item(0).")
    return members[0]


def _cell_at(expression: Expr) -> Lazy:
    run, parts = expression.run, list(expression.walk())
    if all(part.name in ("()", "as") or isinstance(part.constant, Member) for part in parts):
        members = tuple(part.constant for part in parts if part.constant)
        if len({member.slot for member in members}) == len(members):
            return FixedCell(members)
    if expression.kind == "tuple":
        return lambda ctx: ctx.value_at(run(ctx))
    return lambda ctx: ctx.value_at((run(ctx),))
