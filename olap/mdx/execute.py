"""Running a statement: the slicer, then the axes, then the cells."""

import gc
import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, compress
from typing import Any

from olap.mdx import limits
from olap.mdx.binder import Binder
from olap.mdx.context import Context
from olap.mdx.drillthrough import drill_through
from olap.mdx.evaluation import Evaluation, Formatter
from olap.mdx.expressions import Expr
from olap.mdx.formats import formats_at
from olap.mdx.functions.aggregates import stored_tuples, total_of
from olap.mdx.schema import Group, Hierarchy, Member, Set, Tuple, space_of
from olap.mdx.sparse import occupied_axis, without_empty_products
from olap.mdx.syntax import DrillThrough, Select, parse_statement
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.table import Table

_WORTH_PRUNING = 20
"""Cells to a tuple of an axis."""


@dataclass(frozen=True)
class CellSet:
    axes: list[Set]
    hierarchies: list[tuple[Hierarchy, ...]]
    """Those of each axis."""
    cells: list[Any]
    """The first axis varies fastest."""
    context: Context | None
    """The slicer's, unless that is an empty set."""

    @cached_property
    def rows(self) -> list[Tuple]:
        """The combinations of every axis but the first, in the order of the cells."""
        return _places(self.axes[1:])

    def formats(self, rows: slice) -> list[str | None]:
        """The format string of each cell of these rows."""
        context, places = self.context, _places([_places(self.axes[:1]), self.rows[rows]])
        return context.run.settle(lambda: formats_at(context, places)) if context else [None] * len(places)


def execute(snapshot: Snapshot, text: str, format_number: Formatter, most_facts: int) -> CellSet | Table:
    """The cells of a SELECT, or the fact rows of a DRILLTHROUGH."""
    # Tuples of members make no garbage cycles, yet scanning them for some takes half the time on a large level.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        statement = parse_statement(text)
        if isinstance(statement, DrillThrough):
            answer = _select(snapshot, statement.select, format_number)
            first = next(iter(_places(answer.axes)), None)
            if answer.context is None or first is None:
                raise QueryError("The SELECT has no cell to drill through. Give each axis a member.")
            return drill_through(answer.context.at(first), statement, most_facts)
        return _select(snapshot, statement, format_number)
    except RecursionError:
        raise limits.too_nested() from None
    finally:
        if was_collecting:
            gc.enable()


def _select(snapshot: Snapshot, select: Select, format_number: Formatter) -> CellSet:
    cubes = snapshot.model.cubes.values()
    cube = next((c for c in cubes if c.caption.casefold() == select.cube.casefold()), None)
    binder = Binder(space_of(snapshot, cube or snapshot.model.cube(select.cube)), select.definitions)
    slicer = binder.bind(select.slicer, "set") if select.slicer else None
    bound = [binder.bind(axis.set, "set") for axis in select.axes]
    sets = [
        without_empty_products(binder, bound, slicer, axis.number) if axis.non_empty else bound[axis.number]
        for axis in select.axes
    ]
    run = Evaluation(binder, format_number)
    sliced: Set = run.settle(lambda: slicer.run(run.root)) if slicer else [()]
    if len({member for members in sliced for member in members if not member.slot}) > 1:
        raise QueryError("WHERE takes one measure. Put several on an axis, or add them up with WITH MEMBER.")
    if len(sliced) > 1:
        sliced = _totalled(run.settle(lambda: stored_tuples(run.root, sliced)))
    if sliced:
        run.root = run.root.within(sliced)
    axes: list[Set] = run.settle(lambda: [expression.run(run.root) for expression in sets])
    hierarchies = [_hierarchies(expression, tuples) for expression, tuples in zip(bound, axes, strict=True)]
    used = [hierarchy for own in (*hierarchies, _hierarchies(slicer, sliced) if slicer else ()) for hierarchy in own]
    if repeated := [hierarchy for hierarchy in used if used.count(hierarchy) > 1]:
        raise QueryError(f"{repeated[0].unique_name} is on more than one axis, counting WHERE. Use it on one.")

    for axis in select.axes:
        if axis.non_empty and math.prod(map(len, axes)) > _WORTH_PRUNING * len(axes[axis.number]):
            axes[axis.number] = run.settle(partial(occupied_axis, run.root, axes, axis.number))
    size = math.prod(map(len, axes))
    limits.require_size(size, limits.MOST_CELLS, "cells")
    root = run.root
    cells = run.settle(lambda: _cells(root, axes)) if sliced else [None] * size
    for axis in select.axes:
        if axis.non_empty:
            axes[axis.number], cells = _without_empty(axes, axis.number, cells)
    return CellSet(axes, hierarchies, cells, root if sliced else None)


def _totalled(tuples: Set) -> Set:
    """No filter can stand for calculated members, so a slicer of them that varies along one hierarchy is added up."""
    columns = [list(dict.fromkeys(column)) for column in zip(*tuples, strict=True)]
    varying = [column for column in columns if column[1:]]
    if len(varying) != 1 or not any(member.calculation for member in varying[0]):
        return tuples
    parts: Set = list(zip(varying[0]))
    total = Member(varying[0][0].level, "(set)", calculation=total_of(parts), group=Group(parts))
    return [tuple(total if column[1:] else column[0] for column in columns)]


def _hierarchies(expression: Expr, tuples: Set) -> tuple[Hierarchy, ...]:
    return tuple(member.hierarchy for member in tuples[0]) if tuples else expression.hierarchies or ()


def _places(axes: list[Set]) -> list[Tuple]:
    places: Set = axes[-1] if axes else [()]
    for axis in reversed(axes[:-1]):
        places = [outer + inner for outer in places for inner in axis]
    return places


def _cells(root: Context, axes: list[Set]) -> list[Any]:
    across, down, paced = _places(axes[:1]), _places(axes[1:]), root.run.budget.paced
    if len(across) > len(down):
        return [value for members in paced(down) for value in root.values_at(across, members)]
    return list(chain.from_iterable(zip(*(root.values_at(down, members) for members in paced(across)), strict=True)))


def _without_empty(axes: list[Set], number: int, cells: list[Any]) -> tuple[Set, list[Any]]:
    if not cells:
        return [], []
    if None not in cells:
        return axes[number], cells
    stride, length = math.prod(map(len, axes[:number])), len(axes[number])
    filled = {n // stride % length for n, value in enumerate(cells) if value is not None}
    kept = [position in filled for position in range(length)]
    return list(compress(axes[number], kept)), [value for n, value in enumerate(cells) if kept[n // stride % length]]
