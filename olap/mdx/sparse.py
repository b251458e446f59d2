"""Cross joins that start from the facts, so that the empty part of a large product is never built."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain, islice, product, starmap
from operator import add, itemgetter
from typing import Any

from olap.mdx import limits
from olap.mdx.context import Context
from olap.mdx.expressions import UNTRACKED, Expr, Slots, current_cell, slots_of
from olap.mdx.schema import Member, Set, Tuple
from warehouse.errors import QueryError
lazy from olap.mdx.binder import Binder

SMALL_PRODUCT = 500
_CROSS_JOINS = ("crossjoin", "*", "()")
_OPEN_ENDED = ("allmembers", "addcalculatedmembers", "strtoset", "strtomember", "strtotuple", "calculatedchild")
_EMPTY_WITHOUT_VALUES = ("sum", "aggregate", "avg", "min", "max", "median")
# Dropping empty tuples from these functions' first arguments drops just those tuples from their results.
_TRANSPARENT = {"{}": None, "union": 2, "hierarchize": 1, "order": 1, "filter": 1, "distinct": 1, "except": 1}


def require_separate(factors: Sequence[Set]) -> None:
    slots = [member.hierarchy for factor in factors if factor for member in factor[0]]
    if repeated := [hierarchy for hierarchy in slots if slots.count(hierarchy) > 1]:
        raise QueryError(f"A tuple cannot have two members of {repeated[0].unique_name}. Use each hierarchy once.")


def whole_product(factors: Sequence[Set]) -> Set:
    require_separate(factors)
    limits.require_tuples(math.prod(map(len, factors)))
    tuples = factors[0] if all(factors) else []
    for factor in factors[1:]:
        tuples = [left + right for left in tuples for right in factor]
    return tuples


def factors_of(expression: Expr) -> list[Expr]:
    if expression.name == "{}" and len(expression.args) == 1:
        return factors_of(expression.args[0])
    if expression.name in _CROSS_JOINS:
        return [factor for arg in expression.args for factor in factors_of(arg)]
    return [expression]


def occupied_product(ctx: Context, factors: Sequence[Set], free: Slots) -> Set:
    """The tuples of a product, in order, under which there may be facts. The `free` hierarchies are not looked at."""
    if math.prod(map(len, factors)) <= SMALL_PRODUCT:
        return whole_product(factors)
    require_separate(factors)
    own = {member.slot for factor in factors for member in factor[0]}
    around = [member for member in ctx.members if member.slot not in own]
    reach = reach_of(ctx.run.binder, chain(around, *map(chain.from_iterable, factors)))
    if reach is None:
        return whole_product(factors)
    free |= reach

    def stored(member: Member) -> Member:
        return member.hierarchy.top if member.slot in free or member.calculation else member

    # For each factor and each shape in it, the positions of the tuples that come down to the same stored members.
    shapes: list[list[dict[Tuple, list[int]]]] = []
    for factor in factors:
        by_shape: dict[Any, dict[Tuple, list[int]]] = defaultdict(lambda: defaultdict(list))
        sides = [list(map(stored, column)) for column in zip(*factor, strict=True) if column[0].slot]
        keys = zip(*sides, strict=True) if sides else [()] * len(factor)
        grains = zip(*([member.grain for member in side] for side in sides), strict=True) if sides else keys
        for position, (shape, key) in enumerate(zip(grains, keys, strict=True)):
            by_shape[shape][key].append(position)
        shapes.append(list(by_shape.values()))
    limits.require_size(math.prod(map(len, shapes)), 4096, "combinations of levels")
    outer = [{stored(member)} for member in ctx.members[1:]]
    found: set[tuple[int, ...]] = set()
    for chosen, measure in product(product(*shapes), _witnesses(ctx)):
        block = list(outer)
        for column in (column for positions in chosen for column in zip(*positions, strict=True)):
            block[column[0].slot - 1] = set(column)
        places = ctx.run.cells.occupied(measure, block)
        positions = chain.from_iterable(starmap(product, _matches(places, chosen, outer)))
        found.update(islice(positions, limits.MOST_TUPLES + 1))
        limits.require_tuples(len(found))
    if not found:
        return []
    columns = zip(*sorted(found), strict=True)
    parts = [map(factor.__getitem__, column) for factor, column in zip(factors, columns, strict=True)]
    return list(reduce(partial(map, add), parts))


def _matches(places: list[Tuple], chosen: Sequence[dict[Tuple, list[int]]], outer: list[set[Member]]) -> Iterator[Any]:
    """For each place that agrees with the context, the positions in each factor that it lies under."""
    slots = [[member.slot - 1 for member in next(iter(positions))] for positions in chosen]
    for slot in set(range(len(outer))).difference(*slots):
        [member] = outer[slot]
        if not member.is_all:
            places = [place for place in places if place[slot] is member]
    columns = [
        map(positions.get, zip(*(map(itemgetter(slot), places) for slot in own), strict=True))
        if own
        else [positions[()]] * len(places)
        for positions, own in zip(chosen, slots, strict=True)
    ]
    return filter(all, zip(*columns, strict=True))


def _witnesses(ctx: Context) -> list[Member]:
    """A measure of each fact, if possible one that is wanted anyway."""
    space = ctx.run.space
    ranked = [*sorted(ctx.run.cells.expected, key=lambda m: m.index), ctx.run.defaults[0], *space.measures.values()]
    by_fact = {}
    for measure in reversed(ranked):
        if len(facts := space.facts_of(measure)) == 1:
            by_fact[facts[0].name] = measure
    return list(by_fact.values())


def without_empty_products(binder: Binder, axes: Sequence[Expr], slicer: Expr | None, number: int) -> Expr:
    """A NON EMPTY axis, with its cross joins cut down to the tuples that may have a cell."""
    shown = [*axes, *([slicer] if slicer else [])]
    free = reach_of(binder, _calculated_in(binder, shown))
    if free is None or any(axis.hierarchies is None for axis in axes):
        return axes[number]
    others = frozenset(chain.from_iterable(slots_of(axis) for n, axis in enumerate(axes) if n != number))

    @cache
    def pruned(expression: Expr, free: Slots) -> Expr | None:
        name = expression.name
        if name == "named":
            return pruned(expression.args[0], free)
        if name in _CROSS_JOINS:
            own = slots_of(expression)
            factors = [pruned(factor, free | (own - slots_of(factor))) or factor for factor in factors_of(expression)]
            return replace(expression, run=lambda ctx: occupied_product(ctx, [f.run(ctx) for f in factors], free))
        if name not in _TRANSPARENT or UNTRACKED in expression.reads:
            return None
        count = _TRANSPARENT[name] or len(expression.args)
        cut = [pruned(arg, free) for arg in expression.args[:count]]
        args = [new or old for new, old in zip(cut, expression.args, strict=False)]
        return binder.call(name, [*args, *expression.args[count:]]) if any(cut) else None

    return pruned(axes[number], free | others) or axes[number]


def occupied_axis(ctx: Context, axes: Sequence[Set], number: int) -> Set:
    """The tuples of an axis that may have a cell, so that a large grid need not be filled to find them."""
    others = {member for n, axis in enumerate(axes) if n != number for members in axis for member in members}
    reach = reach_of(ctx.run.binder, others)
    return axes[number] if reach is None else occupied_product(ctx, [axes[number]], reach | {m.slot for m in others})


def with_sparse_set(binder: Binder, function: str, args: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """A function's arguments, with a cross join cut down to the tuples that can make a difference to it."""
    name = function.lower()
    if name == "count" and args[-1].constant == "EXCLUDEEMPTY":
        tested = current_cell(binder.every_slot)
    elif name in (*_EMPTY_WITHOUT_VALUES, "filter", "topcount") and args[-1].kind == "value":
        tested = args[-1]
    else:
        return args
    factors = factors_of(args[0])
    if len(factors) < 2 or (name == "topcount" and len(args) < 3):
        return args
    reach = _Reach(binder).of_condition if name == "filter" else _Reach(binder).of_value
    # Formulas are not all bound yet, so this waits for the first run.
    free = cache(lambda: reach(tested))

    def run(ctx: Context) -> Any:
        if (slots := free()) is None:
            return args[0].run(ctx)
        tuples = occupied_product(ctx, [factor.run(ctx) for factor in factors], slots)
        if name == "topcount":
            filled = sum(value is not None for value in ctx.over(tuples, args[2].run))
            if filled < (args[1].run(ctx) or 0) and not ctx.run.cells.pending:
                return args[0].run(ctx)  # empty tuples make up the number
        return tuples

    return replace(args[0], run=run), *args[1:]


def _calculated_in(binder: Binder, expressions: Iterable[Expr]) -> list[Member]:
    """The calculated members that these sets or tuples may hold."""
    parts = [part for expression in expressions for part in expression.walk(through_values=False)]
    if any(part.name in _OPEN_ENDED for part in parts):
        return list(binder.names.calculated.values())
    return [part.constant for part in parts if isinstance(part.constant, Member) and part.constant.calculation]


def reach_of(binder: Binder, members: Iterable[Member]) -> Slots | None:
    """The hierarchies along which these members' formulas look for facts. None if one has a value without any."""
    return _Reach(binder).of_members(members)


class _Reach:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._seen: set[Member] = set()

    def of_members(self, members: Iterable[Member]) -> Slots | None:
        reaches = []
        for member in members:
            if member.calculation and member.calculation.formula and member not in self._seen:
                self._seen.add(member)
                reach = self.of_value(member.calculation.formula)
                reaches.append(None if reach is None else reach - {member.slot})
        return _united(reaches)

    def of_condition(self, expression: Expr) -> Slots | None:
        """None unless it is false without facts."""
        name, args = expression.name, expression.args
        if name == "not" and args[0].name == "isempty":
            return self.of_value(args[0].args[0])
        if name in ("=", "<>", "<", "<=", ">", ">="):
            return self._of_either(*((arg, self.of_value) for arg in args))
        if name == "and":
            return self._of_either(*((arg, self.of_condition) for arg in args))
        return _united(map(self.of_condition, args)) if name == "or" else None

    def of_value(self, expression: Expr) -> Slots | None:
        name, args = expression.name, expression.args
        if name == "constant":
            return frozenset() if expression.constant is None else None
        if name == "cell":
            return self._moving(args[0]) if args else frozenset()
        if name in ("+", "-", "coalesceempty"):
            return _united(map(self.of_value, args))
        if name == "iif":
            return self._of_choice(*args)
        if name == "*":
            return self._of_either(*((arg, self.of_value) for arg in args))
        if name in ("/", "abs", "round"):
            return self.of_value(args[0])
        if name in _EMPTY_WITHOUT_VALUES:
            value = self._of_any(args[1]) if args[1:] else frozenset()
            return _united([self._moving(args[0]), value])
        return None

    def _of_choice(self, condition: Expr, then: Expr, otherwise: Expr) -> Slots | None:
        if condition.name == "isempty":
            return _united(
                [self.of_value(then), self._of_either((otherwise, self.of_value), (condition.args[0], self.of_value))]
            )
        return _united(
            [self.of_value(otherwise), self._of_either((then, self.of_value), (condition, self.of_condition))]
        )

    def _of_any(self, expression: Expr) -> Slots | None:
        return self.of_value(expression) if expression.kind == "value" else self._moving(expression)

    def _of_either(self, *choices: tuple[Expr, Callable[[Expr], Slots | None]]) -> Slots | None:
        """The first reach that is bounded, where any one of them being without facts empties the result."""
        for expression, of in choices:
            seen = set(self._seen)
            if (reach := of(expression)) is not None:
                return reach
            self._seen = seen
        return None

    def _moving(self, members: Expr) -> Slots | None:
        if members.hierarchies is None:
            return None
        return _united([slots_of(members), self.of_members(_calculated_in(self._binder, [members]))])


def _united(reaches: Iterable[Slots | None]) -> Slots | None:
    united: Slots = frozenset()
    for reach in reaches:
        if reach is None:
            return None
        united |= reach
    return united
