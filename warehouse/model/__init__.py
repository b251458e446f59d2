"""The model: mart.toml as frozen values."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import zoneinfo

from warehouse.errors import ModelError, QueryError, suggest
from warehouse.model.cubes import Cube, Level, snake_case
from warehouse.model.read_cubes import RESERVED_NAMES, read_cube
from warehouse.model.read_dimensions import read_dimension, read_list
from warehouse.model.read_facts import read_fact
from warehouse.model.section import Section
from warehouse.model.settings import Settings, read_settings
from warehouse.model.sources import Source, read_source, with_unlisted_columns
from warehouse.model.tables import (
    UNKNOWN,
    Column,
    Dimension,
    Fact,
    Field,
    Hierarchy,
    Measure,
    MemberList,
    Reference,
    Stored,
    names_in,
)
lazy from warehouse import scores

__all__ = [
    "UNKNOWN",
    "Column",
    "Cube",
    "Dimension",
    "Fact",
    "Field",
    "Hierarchy",
    "Level",
    "Measure",
    "MemberList",
    "Model",
    "Reference",
    "Section",
    "Settings",
    "Source",
    "Stored",
    "names_in",
    "parse_model",
    "read_model_text",
]

# These sections are read by the packages that they configure.
_DELEGATED = ("mining", "nightly", "serve", "spark")
_STAR = ("timezone", "fiscal_year_starts", "dimensions", "lists", "facts", "cubes")


@dataclass(frozen=True)
class Model:
    text: str
    content: Mapping[str, Any]
    timezone: str
    fiscal_year_starts: int | None
    settings: Settings
    dimensions: Mapping[str, Dimension]
    """Each comes after those that it includes."""
    lists: Mapping[str, MemberList]
    facts: Mapping[str, Fact]
    cubes: Mapping[str, Cube]
    sources: Mapping[str, Source]

    def cube(self, name: str | None = None) -> Cube:
        """The named cube, or the first."""
        if name is None:
            return next(iter(self.cubes.values()))
        if cube := self.cubes.get(snake_case(name)):
            return cube
        if snake_case(name) == scores.CUBE and (cube := scores.scores_cube(self)):
            return cube
        first, hint = self.cube(), suggest(name, self.cubes)
        if snake_case(name) in first.levels:
            hint = f"To group by that level, write --by {name}."
        elif snake_case(name) in first.measures:
            hint = f"To show that measure, write -m {name}."
        raise QueryError(f"The mart has no cube '{name}'. {hint}")

    @property
    def tables(self) -> dict[str, Stored]:
        return {**self.dimensions, **self.lists, **self.facts}

    @property
    def databases(self) -> dict[str, Source]:
        """The sources that are pulled from a database."""
        return {name: source for name, source in self.sources.items() if source.database}

    def section(self, name: str) -> Section:
        return Section(self.content).child(name)

    def same_star(self, other: Model) -> bool:
        """Whether a database built from one of the two models is right for the other."""
        return all(repr(self.content.get(key)) == repr(other.content.get(key)) for key in _STAR)


def read_model_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def parse_model(text: str) -> Model:
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Text goes in double quotes." if str(error).startswith("Invalid value") else ""
        raise ModelError(f"mart.toml is not valid TOML: {error}.{hint}") from error
    root = Section(content)
    fiscal_year_starts = root.choice("fiscal_year_starts", range(1, 13), None)

    dimensions: dict[str, Dimension] = {}
    for section in root.children("dimensions"):
        dimensions[section.name] = read_dimension(section, dimensions)
    if "date" in dimensions:
        raise root.error("dimensions.date", "is the built-in calendar's name. Choose another.")
    lists = {section.name: read_list(section, dimensions) for section in root.children("lists")}
    facts = {s.name: read_fact(s, dimensions, fiscal_year_starts is not None) for s in root.children("facts")}
    tables: dict[str, Stored] = {**dimensions, **lists, **facts}
    if len(tables) < len(dimensions) + len(lists) + len(facts):
        names = [*dimensions, *lists, *facts]
        raise ModelError(f"mart.toml: two of its dimensions, lists and facts are named {max(names, key=names.count)}.")

    def declared_or_one_each(key: str, names: Mapping[str, Any]) -> list[Section]:
        return list(root.children(key)) or [Section({}, (key, name)) for name in names]

    cubes, sources = declared_or_one_each("cubes", facts), declared_or_one_each("sources", tables)
    taken = {*RESERVED_NAMES, "dim_date", *(d.table for d in dimensions.values()), *(f.table for f in facts.values())}
    for key, name in [*(("lists", name) for name in lists), *(("cubes", section.name) for section in cubes)]:
        if name in taken:
            raise root.error(f"{key}.{name}", "has the name of another table in the mart. Choose another.")
        taken.add(name)
    timezone, settings = _read_timezone(root), read_settings(root.child("settings"))
    for name in _DELEGATED:
        root.child(name)
    root.finish()
    if not facts:
        raise ModelError("mart.toml declares no fact. Add a [facts.NAME] table.")
    return Model(
        text=text,
        content=content,
        timezone=timezone,
        fiscal_year_starts=fiscal_year_starts,
        settings=settings,
        dimensions=dimensions,
        lists=lists,
        facts=facts,
        cubes={section.name: read_cube(section, facts) for section in cubes},
        sources=with_unlisted_columns([read_source(section, tables) for section in sources]),
    )


def _read_timezone(root: Section) -> str:
    name: str = root.get("timezone", str, "UTC")
    if name != "UTC":
        try:
            zoneinfo.ZoneInfo(name)
        except KeyError, ValueError, OSError:
            root.choice("timezone", sorted(zoneinfo.available_timezones()))
    return name
