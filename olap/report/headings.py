"""How the keys of some levels are ordered, and shown in a report."""

from collections.abc import Callable, Sequence
from typing import Any

from olap.members import Member, key_order, key_text, members
from olap.query import Keys
from olap.report.layout import Layout
from warehouse.model import UNKNOWN, Level
from warehouse.table import Column


class _Other:
    def __str__(self) -> str:
        return "(other)"


OTHER = _Other()
"""The key of the row that stands for every member outside the top ones."""

_AFTER_MEMBERS = (float("inf"), 0)
_AFTER_ALL = (float("inf"), 1)


class Heading:
    """One level, at its `place` among the keys of a row or of a pivoted column."""

    def __init__(self, layout: Layout, levels: Sequence[Level], place: int) -> None:
        self.level = level = levels[place]
        self.place = place
        self._own_order = key_order(level.column)
        self._members: dict[Keys, tuple[int, Member]] = {}
        self._ordered = bool(level.column.order or level.hierarchy.parent)
        if self._ordered or level.column.label:
            names = [own.name for own in levels[: place + 1]]
            path = tuple(name for name in level.path if name in names)
            self._path = [names.index(name) for name in path]
            self._members = _members_by(layout, level, path)

    def member(self, keys: Keys) -> Member | None:
        found = self._find(keys)
        return found[1] if found else None

    def order(self, keys: Keys) -> tuple[Any, ...]:
        """Members in their order, then unknown, then the other members, then the subtotal."""
        if len(keys) <= self.place:
            return _AFTER_ALL
        key = keys[self.place]
        if key is OTHER:
            return _AFTER_MEMBERS
        if not self._ordered:
            return self._own_order(key)
        found = self._find(keys) if key not in (None, UNKNOWN) else None
        return (0, found[0]) if found else (1, self._own_order(key))

    def name(self, keys: Keys) -> str:
        member = self.member(keys)
        return member.name if member else key_text(keys[self.place])

    def columns(self, beyond: str | None) -> list[tuple[Column, Callable[[Keys], Any]]]:
        """The key, its label and its depth in a tree. `beyond` fills the key of a row that stops above this level."""
        level, place = self.level, self.place

        def key(keys: Keys) -> Any:
            if len(keys) <= place:
                return beyond
            return UNKNOWN if keys[place] is None else str(OTHER) if keys[place] is OTHER else keys[place]

        def depth(keys: Keys) -> int | None:
            member = self.member(keys)
            return len(member.keys) if member else None

        is_year = level.field.home == "date" and level.field.source == "year"
        kind = "INTEGER" if is_year else level.column.sql_type
        own = Column(level.name, role="time" if level.hierarchy.time else "level", type=kind)
        columns: list[tuple[Column, Callable[[Keys], Any]]] = [(own, key)]
        if level.column.label:
            label = Column(level.column.label, type="VARCHAR")
            columns.append((label, lambda keys: self.name(keys) if len(keys) > place else None))
        if level.hierarchy.parent:
            columns.append((Column(f"{level.name}_depth", type="INTEGER"), depth))
        return columns

    def _find(self, keys: Keys) -> tuple[int, Member] | None:
        if not self._members or len(keys) <= self.place:
            return None
        return self._members.get(tuple(keys[place] for place in self._path))


def headings(layout: Layout, levels: Sequence[Level]) -> list[Heading]:
    return [Heading(layout, levels, place) for place in range(len(levels))]


def in_order(own: Sequence[Heading]) -> Callable[[Keys], Any]:
    """A sort key that puts members in their order, and each subtotal after its rows."""
    if len(own) == 1:
        return own[0].order
    orders = [heading.order for heading in own]
    return lambda keys: [order(keys) for order in orders]


def short_names(own: Sequence[Heading], chosen: Sequence[Keys]) -> list[str]:
    """Members' own names; or, where those repeat, their paths; or else their keys too."""

    def path(keys: Keys) -> str:
        return " / ".join(heading.name(keys) for heading in own if heading.place < len(keys))

    def last(keys: Keys) -> Heading:
        return next(heading for heading in reversed(own) if heading.place < len(keys))

    distinct = {tuple(keys[own[0].place : own[-1].place + 1]) for keys in chosen}
    for name in (lambda keys: last(keys).name(keys), path):
        names = list(map(name, chosen))
        if len(set(names)) == len(distinct):
            return names
    return [f"{path(keys)} ({key_text(keys[last(keys).place])})" for keys in chosen]


def _members_by(layout: Layout, level: Level, path: tuple[str, ...]) -> dict[Keys, tuple[int, Member]]:
    """Each member and its rank, by its keys at `path`."""

    def build() -> dict[Keys, tuple[int, Member]]:
        places = [level.lineage.index(name) - len(level.lineage) for name in path]
        ranked = reversed(list(enumerate(members(layout.snapshot, layout.cube, level))))
        return {tuple(member.keys[place] for place in places): (rank, member) for rank, member in ranked}

    return layout.snapshot.cached(("ranked members", layout.cube.name, level.hierarchy.name, level.name, path), build)
