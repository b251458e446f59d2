"""Where a model's rows come from, and how their columns are named and spelt there."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from warehouse.errors import ModelError
from warehouse.model.section import Section
from warehouse.model.tables import Column, Dimension, Fact, MemberList, Stored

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
class Database:
    """A table or a query in another database."""

    url_env: str
    """The environment variable that holds its URL."""
    table: str | None
    query: str | None
    watermark: str | None
    overlap: timedelta | int | None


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
    database: Database | None

    @property
    def fact(self) -> Fact | None:
        return next((table for table in self.into if isinstance(table, Fact)), None)

    @property
    def dimensions(self) -> list[Dimension]:
        return [table for table in self.into if isinstance(table, Dimension)]

    @property
    def feeds_list(self) -> bool:
        return any(isinstance(table, MemberList) for table in self.into)

    @property
    def targets(self) -> dict[str, Column]:
        return _loaded_columns(self.into)


def _loaded_columns(tables: tuple[Stored, ...]) -> dict[str, Column]:
    return {column.name: column for table in tables for column in table.loaded}


def read_source(section: Section, tables: Mapping[str, Stored]) -> Source:
    into = tuple(tables[name] for name in section.names("into", tables, default=(section.name,)))
    if sum(isinstance(table, Fact) for table in into) > 1:
        raise section.error("into", "can name one fact at most. Declare a source for each.")
    if not into:
        raise section.error("into", f"must name at least one of: {', '.join(tables)}.")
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
        values=section.child("values").each(targets, Section.mapping),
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
        database=_read_database(section),
    )
    try:
        codecs.lookup(source.read_options.get("encoding", "utf-8"))
    except LookupError:
        raise section.error("encoding", "is unknown. Try utf-8, cp1252 or utf-16.") from None
    if not 0 <= source.max_closed <= 1:
        raise section.error("max_closed", "is a share, from 0 to 1.")
    section.finish()
    _require_keys(section, source)
    _require_increments(section, source)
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


def with_unlisted_columns(sources: list[Source]) -> dict[str, Source]:
    """A column that no source lists, as when it has just been added to its table, is read from any file that has it."""
    listed = {
        (table.name, name)
        for source in sources
        for table in source.into
        for name in (*(c.name for c in (*source.columns, *source.optional)), *source.set, *table.key, table.time)
    }

    def widened(source: Source) -> Source:
        unlisted = {c.name: c for table in source.into for c in table.loaded if (table.name, c.name) not in listed}
        return replace(source, optional=(*source.optional, *unlisted.values()))

    return {source.name: widened(source) for source in sources}


def _read_database(section: Section) -> Database | None:
    given = [key for key in ("url_env", "table", "query", "watermark", "overlap") if key in section]
    if not given:
        return None
    variable = section.get("url_env", object)
    if not isinstance(variable, str) or not re.fullmatch(r"[A-Za-z_]\w*", variable):
        # The value is not repeated, as it may well be the URL itself.
        raise section.error("url_env", 'is the name of an environment variable, such as "CRM_URL". Put the URL there.')
    table, query, watermark = (section.get(key, str, None) for key in ("table", "query", "watermark"))
    if bool(table) == bool(query):
        raise section.error("", "needs either `table` or `query`.")
    overlap = section.get("overlap", object, None)
    if length := re.fullmatch(r"(\d{1,6}) *(second|minute|hour|day|week)s?", str(overlap)):
        overlap = timedelta(**{f"{length[2]}s": int(length[1])})
    elif overlap is not None and (type(overlap) is not int or overlap < 0):
        raise section.error("overlap", 'must be a whole number, or a time such as "30 minutes", "6 hours" or "2 days".')
    if overlap is not None and not watermark:
        raise section.error("overlap", "needs a `watermark`.")
    return Database(variable, table, query, watermark, overlap)


def _require_increments(section: Section, source: Source) -> None:
    """Rows read from a watermark are some of the rows, and some of those come twice."""
    if not (source.database and source.database.watermark):
        return
    if source.snapshot:
        raise section.error("snapshot", "needs the whole table each time. Remove it, or remove `watermark`.")
    given = {column.name for column in source.columns} | set(source.set)
    if (fact := source.fact) and not (fact.key and given.issuperset(fact.key)):
        raise section.error(
            "watermark", f"needs facts.{fact.name}.key among its columns, or rows read twice would count twice."
        )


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
