"""Where an expression is evaluated: a current member for each hierarchy, and the cell that they give."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from olap.mdx.schema import Hierarchy, Member, Set, Tuple
from warehouse.errors import QueryError
lazy from olap.mdx.evaluation import Evaluation

Lazy = Callable[["Context"], Any]

_STACKED_COLUMNS = 4
_WORTH_COLUMNS = 20


class Context:
    __slots__ = ("members", "run")

    def __init__(self, run: Evaluation, members: Tuple) -> None:
        self.run, self.members = run, members

    def at(self, changed: Iterable[Member]) -> Context:
        members = list(self.members)
        for member in changed:
            members[member.slot] = member
        return Context(self.run, tuple(members))

    def current(self, hierarchy: Hierarchy) -> Member:
        member = self.members[hierarchy.slot]
        if member.group:
            raise QueryError(
                f"{hierarchy.unique_name} has no single current member, as it is aggregated over a set. "
                "Name one member, or use EXISTING."
            )
        return member

    def over(self, tuples: Set, expression: Lazy) -> list[Any]:
        """The expression's value at each tuple."""
        run = self.run
        run.budget.spend(len(tuples))
        if isinstance(expression, Columnar):
            return expression.column(self, tuples)
        values, outer = [], run.positions.get(id(tuples))
        try:
            for position, members in enumerate(run.budget.paced(tuples)):
                run.positions[id(tuples)] = position
                values.append(expression(self.at(members)))
        finally:
            run.positions.pop(id(tuples), None)
            if outer is not None:
                run.positions[id(tuples)] = outer
        return values

    def within(self, tuples: Set) -> Context:
        """The context in which a cell covers the facts of all the tuples together. There must be some."""
        return self.at(self.run.as_one(tuples))

    def value(self) -> Any:
        members, run = self.members, self.run
        if run.calculates and (member := self.first_calculated()):
            return run.calculated(self, member)
        return run.cells.value(members[0], members[1:])

    def value_at(self, members: Tuple) -> Any:
        for member in members:
            if member.is_null:
                return None
        return self.at(members).value()

    def values_at(self, tuples: Set, then: Tuple = ()) -> list[Any]:
        """The cell at each tuple, moved on to the members of `then`. Where it can, it finds them together."""
        run, base = self.run, self.at(then)
        if len(tuples) >= _WORTH_COLUMNS and len(self.members) > 1:
            fixed = {member.slot for member in then}
            varying = {column[0].slot: column for column in zip(*tuples, strict=True) if column[0].slot not in fixed}
            [measure, *others], *block = (set(varying.get(member.slot, (member,))) for member in base.members)
            if not others and not (run.calculates and any(m.calculation for members in block for m in members)):
                if not (measure.calculation or run.formulas.get(measure)):
                    columns = [varying.get(member.slot) or (member,) * len(tuples) for member in base.members[1:]]
                    return run.cells.values(measure, columns, block)
                formula = run.formula_of(measure).run
                varying[0] = run.defaults[:1] * len(tuples)
                if isinstance(formula, Columnar) and run.columns_deep < _STACKED_COLUMNS:
                    run.columns_deep += 1
                    try:
                        return base.over(list(zip(*varying.values(), strict=True)), formula)
                    finally:
                        run.columns_deep -= 1
        return [self.at(members + then).value() for members in run.budget.paced(tuples)]

    def first_calculated(self) -> Member | None:
        """The member whose formula gives the cell: the highest solve order, then the earliest hierarchy."""
        first, highest = None, -math.inf
        for member in self.members:
            if member.calculation and member.calculation.solve_order > highest:
                first, highest = member, member.calculation.solve_order
        measure = self.members[0]
        if measure in self.run.formulas and ((first and highest <= 0) or (not first and self.run.formulas[measure])):
            return measure
        return first


@dataclass(frozen=True, eq=False, slots=True)
class FixedCell:
    """An expression that is just a cell."""

    members: Tuple = ()

    def __call__(self, ctx: Context) -> Any:
        return ctx.at(self.members).value()

    def column(self, ctx: Context, tuples: Set) -> list[Any]:
        return ctx.values_at(tuples, self.members)


@dataclass(frozen=True, eq=False, slots=True)
class Applied:
    """A function of nothing but such cells and constants."""

    body: Callable[..., Any]
    args: tuple[Columnar, ...] = ()

    def __call__(self, ctx: Context) -> Any:
        return self.body(*[arg(ctx) for arg in self.args])

    def column(self, ctx: Context, tuples: Set) -> list[Any]:
        if not self.args:
            return [self.body()] * len(tuples)
        return list(map(self.body, *[arg.column(ctx, tuples) for arg in self.args], strict=False))


Columnar = FixedCell | Applied
"""The expressions that can be worked out for a whole set at once."""


def applied(body: Callable[..., Any], *args: Lazy) -> Lazy:
    """A function of the arguments' values."""
    columnar = tuple(arg for arg in args if isinstance(arg, Columnar))
    if len(columnar) == len(args):
        return Applied(body, columnar)
    if len(args) == 1:
        [only] = args
        return lambda ctx: body(only(ctx))
    if len(args) == 2:
        first, second = args
        return lambda ctx: body(first(ctx), second(ctx))
    return lambda ctx: body(*[arg(ctx) for arg in args])
