"""What a model stores: dimensions, facts and lists, and the columns that they hold."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

UNKNOWN = "unknown"

SQL_TYPES = {
    "text": "VARCHAR",
    "category": "VARCHAR",
    "flag": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "decimal": "DECIMAL(18,4)",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}

_WORD = re.compile(r"'[^']*'|\b([A-Za-z_]\w*)\b(?!\s*\()")


def names_in(sql: str | None, known: Iterable[str]) -> list[str]:
    """The known names that an expression mentions.

    >>> names_in("Price * 2 + length('cost')", ["cost", "length", "price"])
    ['price']
    """
    words = {word.lower() for word in _WORD.findall(sql or "")}
    return [name for name in known if name in words]


@dataclass(frozen=True)
class Column:
    name: str
    type: str = "text"
    description: str = ""
    sql: str | None = None
    """The expression of a derived column."""
    scd: int = 1
    private: bool = False
    # Reading
    required: bool = False
    unique: bool = False
    min: Any = None
    max: Any = None
    allowed: tuple[Any, ...] = ()
    missing: tuple[Any, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    # As a level
    level: bool = False
    caption: str = ""
    label: str | None = None
    order: str | None = None
    members: tuple[str, ...] = ()
    """The members in order, where that is not the order of their text."""
    properties: tuple[str, ...] = ()

    @property
    def sql_type(self) -> str:
        return SQL_TYPES[self.type]

    @property
    def unknown(self) -> str | None:
        """How a missing value is stored."""
        return UNKNOWN if self.level and self.sql_type == "VARCHAR" else None

    def filled(self, sql: str) -> str:
        return f"coalesce({sql}, '{UNKNOWN}')" if self.unknown else sql


@dataclass(frozen=True)
class Hierarchy:
    name: str
    caption: str
    levels: tuple[str, ...]
    all: str | None
    """The top member's name, if there is one."""
    default: tuple[str, ...] = ()
    """The path of the default member, where that is not the top one."""
    time: bool = False
    ragged: bool = False
    """A member that is missing, or named like its parent, is skipped."""
    unique: bool = False
    """A member's own key identifies it, without the keys above it."""
    parent: str | None = None
    """In a parent-child hierarchy, the column that holds the parent's key. Its one level holds every ancestor."""


@dataclass(frozen=True)
class Reference:
    """The role that a dimension plays for a fact, or for a dimension that includes it."""

    role: str
    dimension: Dimension
    key: tuple[str, ...]
    prefix: str = ""
    bridge: Bridge | None = None

    @property
    def member_no(self) -> str:
        return f"{self.role}_no"

    @property
    def version_key(self) -> str:
        return f"{self.role}_key"


@dataclass(frozen=True)
class Bridge:
    """A many-to-many step: `links` pairs the members that the fact refers to as `start` with others."""

    links: Dimension
    start: Reference
    weight: str | None


@dataclass(frozen=True)
class Stored:
    """A table that files are loaded into."""

    name: str
    key: tuple[str, ...]
    time: str | None
    columns: Mapping[str, Column]

    @property
    def loaded(self) -> list[Column]:
        return [column for column in self.columns.values() if column.sql is None]

    @property
    def derived(self) -> list[Column]:
        return [column for column in self.columns.values() if column.sql is not None]


@dataclass(frozen=True)
class Dimension(Stored):
    attributes: Mapping[str, Column]
    """What a version holds besides its key: loaded, included and derived columns, and previous values."""
    hierarchies: tuple[Hierarchy, ...]
    includes: tuple[Reference, ...]

    @property
    def table(self) -> str:
        return f"dim_{self.name}"

    @property
    def timeline(self) -> str:
        """The table with a row for each period in which nothing about a member changed."""
        return f"{self.table}_history" if self.of_type(4) else self.table

    @property
    def observations(self) -> str:
        return f"history.{self.name}"

    @property
    def sightings(self) -> str:
        return f"history.{self.name}_sightings"

    @property
    def member_no(self) -> str:
        return f"{self.name}_no"

    @property
    def version_key(self) -> str:
        return f"{self.name}_key"

    def tree_table(self, hierarchy: str) -> str:
        return f"{self.table}_{hierarchy}_tree"

    def of_type(self, *scd: int) -> list[Column]:
        return [column for column in self.attributes.values() if column.scd in scd]


@dataclass(frozen=True)
class MemberList(Stored):
    """A list of a dimension's members that only grows."""

    dimension: str

    @property
    def table(self) -> str:
        return self.name


@dataclass(frozen=True)
class Field:
    """A column of a fact's flat rows, and where in the star it is kept."""

    column: Column
    home: Literal["fact", "profile", "date", "dimension", "bridge", "tree", "segment"]
    source: str
    """Its name in the dimension that it comes from, else its own name. For a segment, the fact's member number."""
    reference: Reference | None = None
    """The dimension whose current state gives this field's as-is value."""
    date_key: str | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def varies(self) -> bool:
        """Whether the as-is value can differ from the value at the time of the fact."""
        return self.reference is not None and self.column.scd in (2, 4)

    @property
    def multiplies(self) -> bool:
        """Whether one fact can have several values of it."""
        return self.home in ("bridge", "tree")


@dataclass(frozen=True)
class Measure:
    name: str
    caption: str
    function: str
    """count, distinct, sum, min, max, avg, variance, stddev, percentile or formula."""
    of: str
    """An expression over the fact's fields; for a formula, over other measures."""
    fact: str | None = None
    where: str | None = None
    fraction: float = 0.5
    over_time: str | None = None
    """For a semi-additive sum: last, first or average."""
    format: str | None = None
    description: str = ""


@dataclass(frozen=True)
class Fact(Stored):
    grain: str
    references: tuple[Reference, ...]
    """The dimensions whose keys its rows hold."""
    dates: Mapping[str, str]
    """Each date key and the column that it is made from."""
    fields: Mapping[str, Field]
    hierarchies: tuple[Hierarchy, ...]
    measures: Mapping[str, Measure]

    @property
    def table(self) -> str:
        return f"fact_{self.name}"

    @property
    def profile_table(self) -> str:
        return f"dim_{self.name}_profile"

    def kept_in(self, home: str) -> list[Field]:
        return [field for field in self.fields.values() if field.home == home]
