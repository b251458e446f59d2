"""From a set to a value. Empty cells are left out, and an expression that is left out is the current cell."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

from olap.mdx.context import Context, FixedCell, Lazy, applied
from olap.mdx.expressions import Expr, slots_of
from olap.mdx.functions.maths import divide
from olap.mdx.functions.table import define, everything
from olap.mdx.schema import Calculation, Member, Set, Tuple
from olap.mdx.values import Number, as_number
from warehouse.errors import QueryError

Reducer = Callable[[list[float]], Number]
_LAST_SOLVED = -1e9


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _covariance(xs: Sequence[float], ys: Sequence[float], lost: int) -> Number:
    x_mean, y_mean = _mean(xs), _mean(ys)
    return divide(sum((x - x_mean) * (y - y_mean) for x, y in zip(xs, ys, strict=True)), len(xs) - lost)


def _variance(lost: int, power: float) -> Reducer:
    return lambda values: (_covariance(values, values, lost) or 0) ** power


def _reduced(ctx: Context, tuples: Set, expression: Lazy, reducer: Reducer) -> Number:
    values = [value for value in ctx.over(tuples, expression) if value is not None]
    return reducer(values) if values else None


def _define_reducer(reducer: Reducer, *names: str) -> None:
    @define(*(f"{name}(set, [each number]) -> number" for name in names))
    def reduce(ctx: Context, tuples: Set, expression: Lazy) -> Number:
        return _reduced(ctx, tuples, expression, reducer)


_define_reducer(sum, "Sum")
_define_reducer(_mean, "Avg")
_define_reducer(min, "Min")
_define_reducer(max, "Max")
_define_reducer(statistics.median, "Median")
_define_reducer(_variance(1, 1), "Var", "Variance")
_define_reducer(_variance(0, 1), "VarP", "VarianceP")
_define_reducer(_variance(1, 0.5), "Stdev", "Stddev")
_define_reducer(_variance(0, 0.5), "StdevP", "StddevP")


def _rollup(measure: Member) -> Reducer | None:
    """How a measure's cells combine, if they do."""
    declared = measure.measure
    reducers: dict[str, Reducer] = {"sum": sum, "count": sum, "min": min, "max": max}
    return reducers.get(declared.function) if declared and not declared.over_time else None


def _shares_facts(member: Member) -> bool:
    return bool(member.level.source and member.level.source.field.home == "bridge")


@define("Aggregate(set) -> value")
def aggregate(ctx: Context, tuples: Set) -> Any:
    """A measure that does not add up, such as a distinct count, is taken over the facts of all the tuples."""
    if not tuples:
        return None
    measures = {member for members in tuples for member in members if not member.slot} or {ctx.members[0]}
    rollups = set(map(_rollup, measures))
    if len(rollups) == 1 and (rollup := rollups.pop()) and not any(map(_shares_facts, tuples[-1])):
        return _reduced(ctx, tuples, applied(as_number, FixedCell()), rollup)
    tuples = stored_tuples(ctx, tuples)
    return ctx.within(_parent_of_all(tuples) or tuples).value() if tuples else None


def _parent_of_all(tuples: Set) -> Set:
    """If the tuples are all the children of one member, and have all its facts, that member in their place."""
    first, *others = zip(*tuples, strict=True)
    parent = first[0].parent
    if not parent or parent.is_all or parent.hierarchy.is_tree or parent.hierarchy.is_ragged:
        return []
    is_whole = len(first) == len(parent.below) and set(first) == set(parent.below)
    return [(parent, *tuples[0][1:])] if is_whole and all(len(set(column)) == 1 for column in others) else []


@define("Aggregate(set, each tuple) -> value", reads=lambda args, every: every - slots_of(args[0]))
def aggregate_at(ctx: Context, tuples: Set, place: Lazy) -> Any:
    moved = [
        tuple({member.slot: member for member in own + other}.values())
        for own, other in zip(tuples, ctx.over(tuples, place), strict=True)
        if not any(member.is_null for member in other)
    ]
    return aggregate(ctx, moved)


def total_of(tuples: Set) -> Calculation:
    """For a member that stands for these tuples. Every other formula is worked out before it."""
    is_stored = not any(member.calculation for members in tuples for member in members)
    return Calculation(Expr("value", lambda ctx: aggregate(ctx, tuples), "cell" if is_stored else ""), _LAST_SOLVED)


@define("Aggregate(set, each number) -> number", reads=lambda _args, _every: frozenset([0]))
def aggregate_expression(ctx: Context, tuples: Set, expression: Lazy) -> Number:
    if rollup := _rollup(ctx.members[0]):
        return _reduced(ctx, tuples, expression, rollup)
    raise QueryError(f"Aggregate cannot combine an expression as {ctx.members[0].unique_name} does. Use Sum.")


def stored_tuples(ctx: Context, tuples: Set) -> Set:
    """The tuples, with each member that is the Aggregate of a set of its own hierarchy replaced by that set."""
    stored: Set = []
    for members in tuples:
        for place, member in enumerate(members):
            formula = member.calculation.formula if member.calculation and member.slot else None
            if formula and formula.name == "aggregate" and len(formula.args) == 1:
                parts = formula.args[0].run(ctx.at([ctx.run.defaults[member.slot]]))
                if all([part.slot for part in own] == [member.slot] for own in parts):
                    stored += stored_tuples(ctx, [members[:place] + own + members[place + 1 :] for own in parts])
                    break
        else:
            stored.append(members)
    return stored


@define("Count(set, [INCLUDEEMPTY|EXCLUDEEMPTY]) -> integer", "set.Count -> integer")
def count(ctx: Context, tuples: Set, flag: str | None = None) -> int:
    if flag == "EXCLUDEEMPTY":
        return sum(value is not None for value in ctx.over(tuples, FixedCell()))
    return len(tuples)


Paired = Callable[[Sequence[float], Sequence[float]], Number]


def _over_pairs(ctx: Context, tuples: Set, first: Lazy, second: Lazy, combine: Paired) -> Number:
    both = zip(ctx.over(tuples, first), ctx.over(tuples, second), strict=True)
    pairs = [pair for pair in both if None not in pair]
    return combine(*zip(*pairs, strict=True)) if pairs else None


def _define_paired(name: str, combine: Paired) -> None:
    @define(f"{name}(set, each number, [each number]) -> number")
    def paired(ctx: Context, tuples: Set, first: Lazy, second: Lazy) -> Number:
        return _over_pairs(ctx, tuples, first, second, combine)


def _correlation(xs: Sequence[float], ys: Sequence[float]) -> Number:
    return divide(_covariance(xs, ys, 0), math.sqrt((_covariance(xs, xs, 0) or 0) * (_covariance(ys, ys, 0) or 0)))


def _slope(ys: Sequence[float], xs: Sequence[float]) -> Number:
    return divide(_covariance(xs, ys, 0), _covariance(xs, xs, 0))


def _fitted(ys: Sequence[float], xs: Sequence[float], x: float) -> float:
    return _mean(ys) + (_slope(ys, xs) or 0) * (x - _mean(xs))


_define_paired("Covariance", lambda xs, ys: _covariance(xs, ys, 0))
_define_paired("CovarianceN", lambda xs, ys: _covariance(xs, ys, 1))
_define_paired("Correlation", _correlation)
_define_paired("LinRegSlope", _slope)
_define_paired("LinRegIntercept", lambda ys, xs: _fitted(ys, xs, 0))


@define("LinRegPoint(number, set, each number, [each number]) -> number")
def regression_point(ctx: Context, x: Number, tuples: Set, first: Lazy, second: Lazy) -> Number:
    return None if x is None else _over_pairs(ctx, tuples, first, second, lambda ys, xs: _fitted(ys, xs, x))


@define("Percentile(set, each number, number) -> number")
def percentile(ctx: Context, tuples: Set, expression: Lazy, percent: Number) -> Number:
    def interpolated(values: list[float]) -> float:
        values = sorted(values)
        place = (len(values) - 1) * max(0, min(percent or 0, 100)) / 100
        low, high = values[math.floor(place)], values[math.ceil(place)]
        return low + (high - low) * (place % 1)

    return _reduced(ctx, tuples, expression, interpolated)


@define("tuple.Value -> value", reads=everything)
def cell_value(ctx: Context, members: Tuple) -> Any:
    return ctx.value_at(members)


@define("ValidMeasure(tuple) -> value")
def valid_measure(ctx: Context, members: Tuple) -> Any:
    """The cell, with the hierarchies that its measure is not recorded by at their tops."""
    if any(member.is_null for member in members):
        return None
    ctx, space = ctx.at(members), ctx.run.space
    if not ctx.members[0].measure:
        raise QueryError(f"ValidMeasure needs a stored measure, and {ctx.members[0].unique_name} is calculated.")
    return ctx.at(h.top for fact in space.facts_of(ctx.members[0]) for h in space.unrelated(fact.name)).value()
