"""What a model offers to queries: cubes, with their levels and measures."""

from collections.abc import Mapping
from dataclasses import dataclass

from warehouse.errors import QueryError, suggest
from warehouse.model.tables import Column, Fact, Field, Hierarchy, Measure


@dataclass(frozen=True)
class Level:
    field: Field
    hierarchy: Hierarchy

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def column(self) -> Column:
        return self.field.column

    @property
    def lineage(self) -> tuple[str, ...]:
        """The levels from the top of the hierarchy down to this one."""
        levels = self.hierarchy.levels
        return levels[: levels.index(self.name) + 1]

    @property
    def path(self) -> tuple[str, ...]:
        """The levels whose keys together identify a member of this one."""
        return (self.name,) if self.hierarchy.unique else self.lineage


@dataclass(frozen=True)
class Cube:
    name: str
    caption: str
    facts: Mapping[str, Fact]
    hierarchies: Mapping[str, Hierarchy]
    levels: Mapping[str, Level]
    """A level that is in several hierarchies is listed with the first."""
    measures: Mapping[str, Measure]
    default_measures: tuple[str, ...]
    pinned_cuboids: tuple[tuple[str, ...], ...]

    def levels_of(self, hierarchy: Hierarchy) -> list[Level]:
        return [Level(self.levels[name].field, hierarchy) for name in hierarchy.levels]

    def level(self, name: str) -> Level:
        """The level that a user means: by its name or its label's, or as `hierarchy.level`."""
        wanted = snake_case(name)
        if wanted in self.levels:
            return self.levels[wanted]
        for hierarchy in self.hierarchies.values():
            for level in self.levels_of(hierarchy):
                if wanted in (f"{hierarchy.name}.{level.name}", level.column.label):
                    return level
        raise QueryError(f"The cube {self.name} has no level '{name}'. {suggest(name, self.levels)}")

    def measure(self, name: str) -> Measure:
        if measure := self.measures.get(snake_case(name)):
            return measure
        raise QueryError(f"The cube {self.name} has no measure '{name}'. {suggest(name, self.measures)}")


def snake_case(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def title(name: str) -> str:
    return name.replace("_", " ").strip().title()
