"""What one statement's contexts share: its cells, what it has worked out, and how much it may still do."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from olap.mdx import limits
from olap.mdx.binder import Binder
from olap.mdx.cells import Cells
from olap.mdx.context import Context, Lazy
from olap.mdx.expressions import Expr
from olap.mdx.schema import Group, Member, Set, Tuple
from warehouse.errors import QueryError

Formatter = Callable[[float | None, str | None], str]

_STACKED_MEMBERS = 10
_KEPT_INDEXES = 1000
_UNKNOWN = sentinel("_UNKNOWN")


class _TooDeep(Exception):
    """Carries a calculated cell to work out first, so that long chains do not exhaust Python's stack."""


class Evaluation:
    def __init__(self, binder: Binder, format_number: Formatter) -> None:
        self.format_number = format_number
        self.binder, self.space = binder, binder.space
        self.cells = Cells(self.space)
        self.cells.expected = binder.names.measures_named
        self.formulas = {
            member: len(self.space.facts_of(member)) > 1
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
        self.budget = limits.Budget()
        self.columns_deep = 0
        """How many calculated measures are being worked out for a whole set."""
        self._final: dict[Hashable, Any] = {}
        self._tentative: dict[Hashable, Any] = {}
        self._indexes: OrderedDict[Hashable, Any] = OrderedDict()
        self._groups: dict[frozenset[Tuple], Tuple] = {}
        self._alone: dict[frozenset[Member], Member] = {}
        self._depth = self._batches = 0

    def settle[T](self, compute: Callable[[], T]) -> T:
        """Repeat a computation until every cell that it read was at hand."""
        while True:
            steps = self.budget.steps
            try:
                result = compute()
                if not self.cells.pending:
                    return result
            except QueryError:
                # A cell that only seemed empty may be to blame.
                if not self.cells.pending or self.budget.is_spent:
                    raise
            self._batches += 1
            limits.require_size(self._batches, limits.MOST_BATCHES, "batches of cells, each depending on the last")
            self.cells.load()
            self._tentative.clear()
            self.budget.steps = steps

    def remembered(self, key: Hashable, compute: Lazy, context: Context) -> Any:
        value = self._final.get(key, _UNKNOWN)
        if value is _UNKNOWN:
            value = self._tentative.get(key, _UNKNOWN)
            if value is _UNKNOWN:
                value = compute(context)
                (self._tentative if self.cells.pending else self._final)[key] = value
        return value

    def index[T](self, tuples: Set, make: Callable[[Set], T]) -> T:
        """Something made from a set, which is kept for as long as formulas keep giving that very set."""
        kept = self._indexes.pop((make, id(tuples)), None)
        if kept is None:
            self.budget.spend(len(tuples))
            kept = make(tuples), tuples  # holding the set, so that its id is not reused
        self._indexes[make, id(tuples)] = kept
        if len(self._indexes) > _KEPT_INDEXES:
            self._indexes.popitem(last=False)
        found: T = kept[0]
        return found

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
            self._groups[key] = tuple(self._standing_for(column, shared) for column in columns)
        return self._groups[key]

    def _standing_for(self, members: list[Member], shared: Group | None) -> Member:
        if len(members) == 1:
            return members[0]
        made = Member(members[0].level, "(set)", group=shared or Group(list(zip(members))))
        # Sets that differ only along other hierarchies then share a query.
        return made if shared else self._alone.setdefault(frozenset(members), made)

    def formula_of(self, member: Member) -> Expr:
        formula = (member.calculation or self.binder.model_formula(member)).formula
        assert formula is not None
        return formula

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
        formula = self.formula_of(member)
        self.budget.spend(1)
        self._depth += 1
        try:
            return formula.run(context.at((self.defaults[member.slot],)))
        finally:
            self._depth -= 1
