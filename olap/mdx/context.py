"""Where an expression is evaluated: a current member for each hierarchy, and the cell that they give."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from olap.mdx import limits
from olap.mdx.cells import Cells, facts_of
from olap.mdx.schema import Calculation, Group, Hierarchy, Member, Set, Tuple
from warehouse.errors import QueryError

if TYPE_CHECKING:
    from olap.mdx.binder import Binder

T = TypeVar("T")
Lazy = Callable[["Context"], Any]
Formatter = Callable[[float | None, str | None], str]

_STACKED_MEMBERS = 10
_WORTH_COLUMNS = 20
_UNKNOWN = object()


class Context:
    __slots__ = ("members", "run")

    def __init__(self, run: "Evaluation", members: Tuple) -> None:
        self.run, self.members = run, members

    def at(self, changed: Iterable[Member]) -> "Context":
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
        run.spend(len(tuples))
        if isinstance(expression, FixedCell):
            found = self.values_at(tuples, expression.members)
            return list(map(expression.check, found)) if expression.check else found
        values, outer = [], run.positions.get(id(tuples))
        try:
            for position, members in enumerate(tuples):
                run.positions[id(tuples)] = position
                values.append(expression(self.at(members)))
        finally:
            run.positions.pop(id(tuples), None)
            if outer is not None:
                run.positions[id(tuples)] = outer
        return values

    def within(self, tuples: Set) -> "Context":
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
        """The cell at each tuple, moved on to the members of `then`. Stored cells are looked up together."""
        run, base = self.run, self.at(then)
        if len(tuples) >= _WORTH_COLUMNS and len(self.members) > 1:
            fixed = {member.slot for member in then}
            varying = {column[0].slot: column for column in zip(*tuples, strict=True) if column[0].slot not in fixed}
            block = [set(varying.get(member.slot, (member,))) for member in base.members]
            is_stored = not run.calculates or not any(
                member.calculation or run.formulas.get(member) for members in block for member in members
            )
            if is_stored and len(block[0]) == 1:
                columns = [varying.get(member.slot) or (member,) * len(tuples) for member in base.members[1:]]
                return run.cells.values(block[0].pop(), columns, block[1:])
        return [self.at(members + then).value() for members in tuples]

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


@dataclass(frozen=True)
class FixedCell:
    """An expression that is just a cell, which `Context.over` can read for a whole set at once."""

    members: Tuple = ()
    check: Callable[[Any], Any] | None = None

    def __call__(self, ctx: Context) -> Any:
        value = ctx.at(self.members).value()
        return self.check(value) if self.check else value


class _TooDeep(Exception):
    """Carries a calculated cell to work out first, so that long chains do not exhaust Python's stack."""


class Evaluation:
    """What one statement's contexts share."""

    def __init__(self, binder: "Binder", format_number: Formatter) -> None:
        self.format_number = format_number
        self.binder, self.space = binder, binder.space
        self.cells = Cells(self.space)
        self.cells.expected = binder.names.measures_named
        self.formulas = {
            member: len(facts_of(self.space, member)) > 1
            for member in self.space.measures.values()
            if member.measure and member.measure.function == "formula"
        }
        """The model's formula measures, and whether each spans facts, which the planner cannot always serve."""
        self.calculates = bool(binder.names.calculated) or any(self.formulas.values())
        self.defaults = tuple(hierarchy.default for hierarchy in self.space.hierarchies)
        if empty := [member.hierarchy.unique_name for member in self.defaults if member.is_null]:
            raise QueryError(f"{empty[0]} has no members yet. Load some with `mart load FILE`.")
        self.root = Context(self, self.defaults)
        """Where axes and named sets are evaluated: the default members, and then the slicer's."""
        self.positions: dict[int, int] = {}
        """How far each set that is being iterated has got, by its id."""
        self.aliases: dict[str, Set] = {}
        self._final: dict[Hashable, Any] = {}
        self._tentative: dict[Hashable, Any] = {}
        self._groups: dict[frozenset[Tuple], Tuple] = {}
        self._depth = self._steps = self._batches = 0

    def settle(self, compute: Callable[[], T]) -> T:
        """Repeat a computation until every cell that it read was at hand."""
        while True:
            steps = self._steps
            try:
                result = compute()
                if not self.cells.pending:
                    return result
            except QueryError:
                # A cell that only seemed empty may be to blame.
                if not self.cells.pending or self._steps > limits.MOST_STEPS:
                    raise
            self._batches += 1
            limits.require_size(self._batches, limits.MOST_BATCHES, "batches of cells, each depending on the last")
            self.cells.load()
            self._tentative.clear()
            self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps += steps
        limits.require_size(self._steps, limits.MOST_STEPS, "or more evaluations")

    def remembered(self, key: Hashable, compute: Lazy, context: Context) -> Any:
        value = self._final.get(key, _UNKNOWN)
        if value is _UNKNOWN:
            value = self._tentative.get(key, _UNKNOWN)
            if value is _UNKNOWN:
                value = compute(context)
                (self._tentative if self.cells.pending else self._final)[key] = value
        return value

    def as_one(self, tuples: Set) -> Tuple:
        """Members that stand for all the tuples. Hierarchies that vary independently get groups of their own."""
        key = frozenset(tuples)
        if key not in self._groups:
            columns = [list(dict.fromkeys(column)) for column in zip(*tuples, strict=True)]
            varying = [column for column in columns if len(column) > 1]
            for member in (member for column in varying for member in column):
                if member.calculation or member.measure:
                    raise QueryError(
                        f"Aggregating a set that holds {member.unique_name} is not supported here. "
                        "Use stored members of the other hierarchies, or Sum."
                    )
            slots = {column[0].slot for column in varying}
            shared = None
            if math.prod(map(len, columns)) > len(key):
                shared = Group([tuple(member for member in members if member.slot in slots) for members in tuples])
            self._groups[key] = tuple(
                Member(column[0].level, "(set)", group=shared or Group(list(zip(column)))) if column[1:] else column[0]
                for column in columns
            )
        return self._groups[key]

    def calculation_of(self, member: Member) -> Calculation:
        return member.calculation or self.binder.model_formula(member)

    def calculated(self, context: Context, member: Member) -> Any:
        if self._depth:
            return self.remembered(context.members, self._expand, context)
        waiting = {context.members: context}
        while True:
            latest = waiting[next(reversed(waiting))]
            try:
                value = self.remembered(latest.members, self._expand, latest)
            except _TooDeep as deep:
                latest, member = deep.args
                if latest.members in waiting:
                    raise QueryError(f"{member.unique_name} refers to itself without end. Give it a way out.") from None
                if len(waiting) * _STACKED_MEMBERS >= limits.MOST_CHAINED_MEMBERS:
                    raise QueryError(
                        f"{member.unique_name} leads through more than {limits.MOST_CHAINED_MEMBERS:,} calculated "
                        "cells, which is the limit. Use Sum over a set instead of recursion."
                    ) from None
                waiting[latest.members] = latest
                continue
            waiting.popitem()
            if not waiting:
                return value

    def _expand(self, context: Context) -> Any:
        member = context.first_calculated()
        assert member is not None
        if self._depth >= _STACKED_MEMBERS:
            raise _TooDeep(context, member)
        formula = self.calculation_of(member).formula
        assert formula is not None
        self._depth += 1
        try:
            return formula.run(context.at((self.defaults[member.slot],)))
        finally:
            self._depth -= 1
