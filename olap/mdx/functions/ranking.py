"""Sorting sets, and taking their best or worst."""

import math
from bisect import bisect_right
from itertools import chain
from typing import Any

from olap.mdx.context import Context, Lazy
from olap.mdx.functions.sets import head, positions_of, require_alike, tail
from olap.mdx.functions.table import define, nothing
from olap.mdx.schema import Set, Tuple
from olap.mdx.values import sort_key, sort_keys

_LAST = (math.inf, "\U0010ffff")


@define("Hierarchize(set, [PRE|POST]) -> set")
def hierarchize(tuples: Set, flag: str | None) -> Set:
    end = _LAST if flag == "POST" else ()
    return sorted(tuples, key=lambda members: [member.order + end for member in members])


@define("Order(set, each value..., [ASC|DESC|BASC|BDESC]...) -> set")
def order(ctx: Context, tuples: Set, *keys: Any) -> Set:
    positions = list(range(len(tuples)))
    for expression, flag in reversed(list(zip(keys[::2], keys[1::2], strict=True))):
        if flag in ("BASC", "BDESC"):
            ranks: list[Any] = sort_keys(ctx.over(tuples, expression))
        else:
            ranks = _ranks_among_siblings(ctx, tuples, expression, flag == "DESC")
        positions.sort(key=ranks.__getitem__, reverse=flag == "BDESC")
    return [tuples[position] for position in positions]


def _ranks_among_siblings(ctx: Context, tuples: Set, expression: Lazy, descending: bool) -> list[Any]:
    """Sort keys that keep parents before their children. A member is valued under those before it in its tuple."""
    above: dict[Tuple, Tuple] = {}  # each place and the one that it is ranked within, which comes before it
    for members in tuples:
        new = []
        while members and members not in above:
            parent = members[-1].plain.parent
            new.append((members, members := (*members[:-1], parent) if parent else members[:-1]))
        above.update(reversed(new))
    others = set(above).difference(tuples)
    parts = [tuples, *([place for place in others if len(place) == size] for size in set(map(len, others)))]
    found = sort_keys([value for part in parts for value in ctx.over(part, expression)])
    values = dict(zip(chain.from_iterable(parts), found, strict=True))
    places = sorted(above, key=lambda place: place[-1].order)
    if descending and tuples and len(tuples[0]) > 1:
        places.reverse()  # Mondrian reverses ties between tuples, but not between members
    ranks = {place: rank for rank, place in enumerate(sorted(places, key=values.__getitem__, reverse=descending))}
    keys: dict[Tuple, tuple[int, ...]] = {(): ()}
    for place, within in above.items():
        keys[place] = (*keys[within], ranks[place] - len(place) * len(places))
    return [keys[members] for members in tuples]


def _by_value(ctx: Context, tuples: Set, expression: Lazy, descending: bool) -> tuple[Set, list[Any]]:
    values = ctx.over(tuples, expression)
    keys = sort_keys(values)
    positions = sorted(range(len(tuples)), key=keys.__getitem__, reverse=descending)
    return [tuples[position] for position in positions], [values[position] for position in positions]


@define("TopCount(set, integer) -> set", "TopCount(set, integer, each value) -> set")
def top_count(ctx: Context, tuples: Set, count: int | None, expression: Lazy | None = None) -> Set:
    ranked = _by_value(ctx, tuples, expression, True)[0] if expression else tuples
    return head(ranked, count or 0)


@define("BottomCount(set, integer) -> set", "BottomCount(set, integer, each value) -> set")
def bottom_count(ctx: Context, tuples: Set, count: int | None, expression: Lazy | None = None) -> Set:
    if expression is None:
        return tail(tuples, count or 0)
    return head(_by_value(ctx, tuples, expression, False)[0], count or 0)


def _define_running_total(name: str, descending: bool, percent: bool) -> None:
    @define(f"{name}(set, number, each number) -> set")
    def until_total(ctx: Context, tuples: Set, target: float | None, expression: Lazy) -> Set:
        ranked, values = _by_value(ctx, tuples, expression, descending)
        total = sum(value or 0 for value in values)
        if percent and all(value is None for value in values):
            return []
        taken, running = [], 0.0
        for members, value in zip(ranked, values, strict=True):
            if running >= (target or 0):
                break
            taken.append(members)
            running += (value or 0) / (total or math.nan) * 100 if percent else value or 0
        return taken


_define_running_total("TopSum", descending=True, percent=False)
_define_running_total("BottomSum", descending=False, percent=False)
_define_running_total("TopPercent", descending=True, percent=True)
_define_running_total("BottomPercent", descending=False, percent=True)


@define("Rank(tuple, set) -> integer", reads=nothing)
def position_in(ctx: Context, members: Tuple, tuples: Set) -> int | None:
    if any(member.is_null for member in members):
        return None
    require_alike([[members], tuples])
    return ctx.run.index(tuples, positions_of).get(members, -1) + 1


@define("Rank(tuple, set, lazy value) -> integer", reads=lambda _args, every: every)
def rank(ctx: Context, members: Tuple, tuples: Set, expression: Lazy) -> int | None:
    """One more than the number of tuples with a greater value."""
    if any(member.is_null for member in members):
        return None
    require_alike([[members], tuples])

    def sorted_values(at: Context) -> Any:
        return tuples, sorted(sort_key(value) for value in at.over(tuples, expression) if value is not None)

    elsewhere = ctx.at(member.hierarchy.top for member in members).members
    values = ctx.run.remembered((expression, id(tuples), elsewhere), sorted_values, ctx)[1]
    return 1 + len(values) - bisect_right(values, sort_key(expression(ctx.at(members))))
