"""The shape of a report: which levels make its rows and columns, and which totals it has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from olap.conditions import find, resolve
from olap.members import is_skipped, members
from olap.query import Filter, Keys, Query
from olap.request import Condition, Request
from warehouse.errors import QueryError
from warehouse.model import Cube, Level
from warehouse.snapshot import Snapshot

Grouping = tuple[str, ...]
RowTest = Callable[[dict[str, object]], bool]


@dataclass(frozen=True)
class Layout:
    snapshot: Snapshot
    request: Request
    cube: Cube
    filter: Filter
    rows: tuple[Level, ...]
    depths: tuple[int, ...]
    """How many of the row levels each kind of row has keys for, most first. A grand total has none."""
    outer: int
    """How many row levels come before the last that was asked for, and its path."""
    pivot: tuple[Level, ...]
    is_child: RowTest | None
    """Picks a drill-down's rows, where they are not simply the members of the next level."""

    @property
    def levels(self) -> dict[str, Level]:
        return {level.name: level for level in (*self.rows, *self.pivot)}

    def grouping(self, depth: int, pivoted: bool = False) -> Grouping:
        return tuple(level.name for level in (*self.rows[:depth], *(self.pivot if pivoted else ())))

    def is_subtotal(self, keys: Keys) -> bool:
        return bool(self.request.rollup) and len(keys) < len(self.rows)

    def group_depth(self, depth: int) -> int:
        """How many keys a row shares with the rows that it is ranked among."""
        if self.request.rollup:
            return next((above for above in self.depths if above < depth), 0)
        return self.outer

    def shown(self, rows: Iterable[Keys]) -> Iterable[Keys]:
        """Without the rows that a drill-down leaves out, and the subtotals of levels that a member skips."""
        return filter(self._shows, rows) if self.is_child or any(own.hierarchy.ragged for own in self.rows) else rows

    def _shows(self, keys: Keys) -> bool:
        named = dict(zip(self.grouping(len(keys)), keys, strict=True))
        if keys and self.is_subtotal(keys):
            level = self.rows[len(keys) - 1]
            if is_skipped(level, tuple(named.get(name) for name in level.lineage)):
                return False
        return self.is_child is None or self.is_child(named)

    def query(self, measures: tuple[str, ...], sets: tuple[Grouping, ...], filter: Filter | None = None) -> Query:
        request = self.request
        return Query(self.cube.name, measures, sets, filter or self.filter, request.as_is, request.use_cuboids)


def conditions_of(request: Request) -> tuple[Condition, ...]:
    return (*request.conditions, *([request.drill_down] if request.drill_down else []))


def lay_out(snapshot: Snapshot, request: Request) -> Layout:
    cube = snapshot.model.cube(request.cube)
    filter = resolve(snapshot, cube, conditions_of(request))
    by, rolled = _named(cube, request.by), _named(cube, request.rollup)
    children, is_child = _children(snapshot, cube, request.drill_down) if request.drill_down else ([], None)
    by += children[-1:]
    across = cube.level(request.pivot) if request.pivot else None
    if across and across.name in (level.name for level in (*by, *rolled)):
        raise QueryError(f"{across.name} cannot make both the rows and the columns. Pivot by another level.")

    # A level of a hierarchy that is rolled up takes its place in that hierarchy.
    inside = {level.hierarchy.name for level in rolled}
    chains = [_chain(cube, level, level.path) for level in by if level.hierarchy.name not in inside]
    fixed = len({level.name for chain in chains for level in chain} - {across.name if across else None})
    for level in rolled:
        finer = [own for own in by if own.hierarchy == level.hierarchy]
        chains.append(_chain(cube, level, (*level.lineage, *(name for own in finer for name in own.path))))
    rows: dict[str, Level] = {}
    outer = 0
    for chain in chains:
        new = {own.name: own for own in chain if own.name not in rows and not (across and own.name == across.name)}
        outer = len(rows) if new else outer
        rows |= new

    depths = [len(rows)]
    if rolled:
        depths = list(dict.fromkeys([*range(len(rows), fixed - 1, -1), 0]))
        is_child = is_child if len(children) == 1 and children[0].hierarchy.parent else None
    elif len(children) > 1:
        depths = [list(rows).index(level.name) + 1 for level in reversed(children) if level.name in rows]
    pivot = tuple(level for level in _chain(cube, across, across.path) if level.name not in rows) if across else ()
    return Layout(snapshot, request, cube, filter, tuple(rows.values()), tuple(depths), outer, pivot, is_child)


def overview(cube: Cube, request: Request) -> Request:
    """A roll-up of the top of the calendar, or else of the first hierarchy."""
    for hierarchy in sorted(cube.hierarchies.values(), key=lambda hierarchy: not hierarchy.time):
        level = hierarchy.levels[:2][-1]
        if all(level in fact.fields for fact in cube.facts.values()):
            return replace(request, rollup=(level,))
    return request


def _named(cube: Cube, names: tuple[str, ...]) -> list[Level]:
    return [cube.level(name) for text in names for name in text.split(",")]


def _chain(cube: Cube, level: Level, names: tuple[str, ...]) -> list[Level]:
    if len(names) == 1:
        return [level]
    return [own for own in cube.levels_of(level.hierarchy) if own.name in names]


def _children(snapshot: Snapshot, cube: Cube, parent: Condition) -> tuple[list[Level], RowTest | None]:
    """The levels that a member's children are on, and how to tell them from those levels' other members."""
    level = cube.level(parent.level)
    if parent.negated or len(parent.members) != 1:
        raise QueryError(f"A drill-down takes one member, as in {level.name}=MEMBER.")
    if level.hierarchy.parent:
        chosen = {member.keys for member in find(snapshot, cube, level, parent.members[0])}
        keys = {member.keys[-1] for member in members(snapshot, cube, level) if member.keys[:-1] in chosen}
        return [level], lambda row: level.name not in row or row[level.name] in keys
    below = cube.levels_of(level.hierarchy)[len(level.lineage) :]
    if not below:
        raise QueryError(
            f"There is no level below {level.name}. Slice by it and group by another level, "
            "or drill through to the fact rows."
        )
    if not level.hierarchy.ragged:
        return below[:1], None

    passed = {member.keys for member in find(snapshot, cube, level, parent.members[0])}
    levels = []
    found: set[tuple[str, Keys]] = set()
    for own in below:
        under = [member.keys for member in members(snapshot, cube, own) if member.keys[:-1] in passed]
        passed = {keys for keys in under if is_skipped(own, keys) and own is not below[-1]}
        found |= {(own.name, keys[-len(own.path) :]) for keys in under if keys not in passed}
        levels += [own] if len(under) > len(passed) else []

    def is_child(row: dict[str, object]) -> bool:
        own = next(own for own in reversed(levels) if own.name in row)
        return (own.name, tuple(row.get(name) for name in own.path)) in found

    return levels or below[:1], is_child if len(levels) > 1 else None
