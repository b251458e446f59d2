"""How the keys of some levels are ordered, and shown in a report."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from olap.members import Member, key_ranks, key_text, members
from olap.query import Keys
from olap.report.layout import Layout
from warehouse.model import UNKNOWN, Level
from warehouse.table import Column


class _Other:
    def __str__(self) -> str:
        return "(other)"


OTHER = _Other()
"""The key of the row that stands for every member outside the top ones."""

_ABSENT = sentinel("_ABSENT")

Filled = tuple[Column, list[Any]]


class Heading:
    """One level, at its `place` among the keys of a row or of a pivoted column."""

    def __init__(self, layout: Layout, levels: Sequence[Level], place: int) -> None:
        self.level = level = levels[place]
        self.place = place
        self._members: dict[Keys, tuple[int, Member]] = {}
        if level.column.order or level.column.label or level.hierarchy.parent:
            names = [own.name for own in levels[: place + 1]]
            path = tuple(name for name in level.path if name in names)
            self._path = [names.index(name) for name in path]
            self._members = _members_by(layout, level, path)

    def member(self, keys: Keys) -> Member | None:
        found = self._find(keys)
        return found[1] if found else None

    def ranks(self, rows: Sequence[Keys]) -> list[int]:
        """Numbers that put members in their order, then unknown, then the other members, then the subtotal."""
        keys = self._keys(rows)
        by_key = key_ranks(set(keys) - {OTHER, _ABSENT}, self.level.column.members)
        by_key |= {OTHER: len(by_key), _ABSENT: len(by_key) + 1}
        ranks = list(map(by_key.__getitem__, keys))
        if not (self.level.column.order or self.level.hierarchy.parent):
            return ranks
        found = (None if key in (None, UNKNOWN) else self._find(row) for key, row in zip(keys, rows, strict=True))
        return [member[0] - sys.maxsize if member else rank for member, rank in zip(found, ranks, strict=True)]

    def name(self, keys: Keys) -> str:
        member = self.member(keys)
        return member.name if member else key_text(keys[self.place])

    def columns(self, rows: Sequence[Keys], beyond: str | None) -> list[Filled]:
        """The key, its label and its depth in a tree. `beyond` fills the key of a row that stops above this level."""
        level, keys = self.level, self._keys(rows)
        is_year = level.field.home == "date" and level.field.source == "year"
        kind = "INTEGER" if is_year else level.column.sql_type
        shown = {None: UNKNOWN, OTHER: str(OTHER), _ABSENT: beyond}
        own = Column(level.name, role="time" if level.hierarchy.time else "level", type=kind)
        columns: list[Filled] = [(own, list(map(shown.get, keys, keys, strict=True)))]
        if level.column.label:
            labels = [self.name(row) if len(row) > self.place else None for row in rows]
            columns.append((Column(level.column.label, type="VARCHAR"), labels))
        if level.hierarchy.parent:
            depths = [len(member.keys) if member else None for member in map(self.member, rows)]
            columns.append((Column(f"{level.name}_depth", type="INTEGER"), depths))
        return columns

    def _keys(self, rows: Sequence[Keys]) -> list[Any]:
        place = self.place
        return [keys[place] if len(keys) > place else _ABSENT for keys in rows]

    def _find(self, keys: Keys) -> tuple[int, Member] | None:
        if not self._members or len(keys) <= self.place:
            return None
        return self._members.get(tuple(keys[place] for place in self._path))


def headings(layout: Layout, levels: Sequence[Level]) -> list[Heading]:
    return [Heading(layout, levels, place) for place in range(len(levels))]


def in_order(own: Sequence[Heading], rows: Iterable[Keys]) -> list[Keys]:
    """Members in their order, and each subtotal after its rows."""
    rows = list(rows)
    return sorted_by(rows, [heading.ranks(rows) for heading in own])


def sorted_by(rows: list[Keys], ranks: Sequence[list[int]]) -> list[Keys]:
    """By the first of some lists that have a number for each row, then by the second. Tuples would be far slower."""
    order = list(range(len(rows)))
    for own in reversed(ranks):
        order.sort(key=own.__getitem__)
    return [rows[n] for n in order]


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
