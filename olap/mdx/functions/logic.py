"""Conditions. A comparison with an empty cell is false."""

import operator
from collections.abc import Callable
from typing import Any

from olap.mdx.context import Context, Lazy
from olap.mdx.functions.table import define, like_all
from olap.mdx.schema import Hierarchy, Level, Tuple
from warehouse.errors import QueryError


def _define_comparison(symbol: str, compare: Callable[[Any, Any], bool]) -> None:
    @define(f"{symbol}(value, value) -> logical")
    def comparison(left: Any, right: Any) -> bool:
        if left is None or right is None or left != left or right != right:
            return False
        if type(left) is not type(right) and not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise QueryError(f"Cannot compare {left!r} with {right!r}. Convert one with CStr or CDbl.")
        return compare(left, right)


_define_comparison("=", operator.eq)
_define_comparison("<>", operator.ne)
_define_comparison("<", operator.lt)
_define_comparison("<=", operator.le)
_define_comparison(">", operator.gt)
_define_comparison(">=", operator.ge)


@define("AND(logical, lazy logical) -> logical")
def both(ctx: Context, left: bool, right: Lazy) -> bool:
    # While cells are missing the left side may only seem false, so the right side's join the same batch.
    return bool((left or ctx.run.cells.pending) and right(ctx) and left)


@define("OR(logical, lazy logical) -> logical")
def either(ctx: Context, left: bool, right: Lazy) -> bool:
    return left or bool(right(ctx))


@define("XOR(logical, logical) -> logical")
def exactly_one(left: bool, right: bool) -> bool:
    return left != right


@define("NOT(logical) -> logical")
def negate(value: bool) -> bool:
    return not value


@define("IS(tuple, tuple) -> logical")
def is_same(left: Tuple, right: Tuple) -> bool:
    nulls = [any(member.is_null for member in members) for members in (left, right)]
    return all(nulls) if any(nulls) else [m.plain for m in left] == [m.plain for m in right]


@define("IS(level, level) -> logical", "IS(hierarchy, hierarchy) -> logical")
def is_same_element(left: Level | Hierarchy, right: Level | Hierarchy) -> bool:
    return left is right


@define("IsEmpty(value) -> logical", "IsNull(value) -> logical")
def is_empty(value: Any) -> bool:
    return value is None


@define("CoalesceEmpty(lazy value...) -> value")
def coalesce_empty(ctx: Context, *choices: Lazy) -> Any:
    return next((value for choice in choices if (value := choice(ctx)) is not None), None)


@define(
    *(f"IIf(logical, lazy {kind}, lazy {kind}) -> {kind}" for kind in ("value", "member", "tuple", "set", "level")),
    "IIf(logical, lazy hierarchy, lazy hierarchy) -> hierarchy",
    hierarchies=like_all,
)
def choose(ctx: Context, condition: bool, then: Lazy, otherwise: Lazy) -> Any:
    return then(ctx) if condition else otherwise(ctx)
