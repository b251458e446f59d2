"""Where a model's rows come from, and how their columns are named and spelt there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from warehouse.errors import ModelError
from warehouse.model.section import Section
from warehouse.model.tables import Column, Dimension, Fact, Stored

REPEAT_POLICIES = ("refuse", "append", "replace")
_READ_OPTIONS = {
    "encoding": None,
    "delimiter": None,
    "sheet": None,
    "member": None,
    "date_order": ("dmy", "mdy"),
    "decimal": (".", ","),
}


@dataclass(frozen=True)
class Calendar:
    """The headers that hold parts of a date, in a file that has no years."""

    month: str
    day: str | None
    weekday: str | None
    first_year: int | None
    known: Mapping[int, tuple[int, ...]]
    """The first year of files that are recognised by their rows per month."""


@dataclass(frozen=True)
class Link:
    """The rule that recognises a member's earlier row, in a file that has no ids."""

    days_since: str
    same: tuple[str, ...]
    grows: Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Source:
    name: str
    into: tuple[Stored, ...]
    files: tuple[str, ...]
    columns: tuple[Column, ...]
    optional: tuple[Column, ...]
    headers: Mapping[str, tuple[str, ...]]
    values: Mapping[str, Mapping[str, Any]]
    set: Mapping[str, str]
    calendar: Calendar | None
    link: Link | None
    repeat: str
    snapshot: bool
    max_closed: float
    read_options: Mapping[str, str]

    @property
    def fact(self) -> Fact | None:
        return next((table for table in self.into if isinstance(table, Fact)), None)

    @property
    def dimensions(self) -> list[Dimension]:
        return [table for table in self.into if isinstance(table, Dimension)]

    @property
    def targets(self) -> dict[str, Column]:
        return _loaded_columns(self.into)


def _loaded_columns(tables: tuple[Stored, ...]) -> dict[str, Column]:
    return {column.name: column for table in tables for column in table.loaded}


def read_source(section: Section, tables: Mapping[str, Stored]) -> Source:
    into = tuple(tables[name] for name in section.names("into", tables, default=(section.name,)))
    if sum(isinstance(table, Fact) for table in into) > 1:
        raise section.error("into", "can name one fact at most. Declare a source for each.")
    targets = _loaded_columns(into)
    computed = section.child("set").each(targets, lambda child, name: child.get(name, str))
    calendar = _read_calendar(section.child("calendar")) if "calendar" in section else None
    optional = section.names("optional", targets)
    unread = {*optional, *computed, *(table.time for table in into if calendar)}
    columns = section.names("columns", targets, default=tuple(name for name in targets if name not in unread))
    source = Source(
        name=section.name,
        into=into,
        files=section.names("files"),
        columns=tuple(targets[name] for name in columns if name not in optional),
        optional=tuple(targets[name] for name in optional),
        headers=section.child("headers").each(targets, Section.names),
        values=section.child("values").each(targets, lambda child, name: child.get(name, dict)),
        set=computed,
        calendar=calendar,
        link=_read_link(section.child("link"), targets) if "link" in section else None,
        repeat=section.choice("repeat", REPEAT_POLICIES, "refuse"),
        snapshot=section.get("snapshot", bool, False),
        max_closed=section.get("max_closed", float, 0.5),
        read_options={
            key: value
            for key, choices in _READ_OPTIONS.items()
            if (value := section.choice(key, choices, None) if choices else section.get(key, str, None))
        },
    )
    section.finish()
    _require_keys(section, source)
    return source


def _require_keys(section: Section, source: Source) -> None:
    """Ids can be made up only for a fact's rows, and for the members described on those same rows."""
    given = {column.name for column in source.columns} | set(source.set)
    fact = source.fact
    if source.calendar and not (fact and fact.time):
        raise section.error("calendar", "needs a source that goes into a fact with a `time`.")
    generated = {*fact.key, *(name for table in source.dimensions for name in table.key)} if fact else set()
    if fact and source.calendar:
        generated.add(str(fact.time))
    for column in source.targets.values():
        if column.required and column.name not in given | generated:
            raise ModelError(f"{section.place('columns')} must include {column.name}, which every row needs.")


def _read_calendar(section: Section) -> Calendar:
    known = section.child("known")
    if not all(year.isdigit() for year in known.keys):
        raise section.error("known", "maps a first year to the rows in each month, as in { 2008 = [7957, 4486] }.")
    calendar = Calendar(
        month=section.get("month", str),
        day=section.get("day", str, None),
        weekday=section.get("weekday", str, None),
        first_year=section.get("first_year", int, None),
        known={int(year): known.numbers(year) for year in known.keys},
    )
    section.finish()
    return calendar


def _read_link(section: Section, columns: Mapping[str, Column]) -> Link:
    grows = section.child("grows").each(columns, Section.numbers)
    if any(len(bounds) != 2 for bounds in grows.values()):
        raise section.error("grows", "gives the least and the most that a column grows, as in { age = [0, 3] }.")
    link = Link(section.choice("days_since", columns), section.names("same", columns), grows)
    section.finish()
    return link
