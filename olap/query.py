"""The one query value behind the command line, Python, SQL, MDX and HTTP."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Keys = tuple[Any, ...]
"""A key for each of some levels. A missing key is 'unknown' in a text level, and None in any other."""


@dataclass(frozen=True)
class In:
    """The rows whose keys at `levels` are those of one of the `members`."""

    levels: tuple[str, ...]
    members: tuple[Keys, ...]


@dataclass(frozen=True)
class Between:
    """The rows whose key is known and in a range that includes its ends. None leaves an end open."""

    level: str
    low: Any
    high: Any


@dataclass(frozen=True)
class Not:
    """Every other row, those with unknown keys included."""

    part: "Filter"


@dataclass(frozen=True)
class And:
    parts: tuple["Filter", ...] = ()


@dataclass(frozen=True)
class Or:
    parts: tuple["Filter", ...]


Filter = In | Between | Not | And | Or
EVERYTHING = And()
PART = "_part"


@dataclass(frozen=True)
class Query:
    cube: str
    measures: tuple[str, ...]
    sets: tuple[tuple[str, ...], ...] = ((),)
    """Grouping sets, each a tuple of levels. The empty one is the grand total."""
    filter: Filter = EVERYTHING
    as_is: bool = False
    use_cuboids: bool = True
    parts: tuple[In, ...] = ()
    """Sets of members of the same levels, which may overlap. Grouping by PART gives a cell for each, by its index.
    Not for semi-additive measures, or levels that multiply facts."""

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(level for levels in self.sets for level in levels))


def conditions(filter: Filter) -> Iterator[In | Between]:
    match filter:
        case And() | Or():
            for part in filter.parts:
                yield from conditions(part)
        case Not():
            yield from conditions(filter.part)
        case _:
            yield filter


def conjuncts(filter: Filter) -> list[Filter]:
    """Filters that must all hold."""
    return [inner for part in filter.parts for inner in conjuncts(part)] if isinstance(filter, And) else [filter]


def filtered_levels(filter: Filter) -> tuple[str, ...]:
    named = (c.levels if isinstance(c, In) else (c.level,) for c in conditions(filter))
    return tuple(dict.fromkeys(level for levels in named for level in levels))


def holds(filter: Filter, keys: Mapping[str, Any]) -> bool:
    """Whether a row with these keys passes.

    >>> holds(Not(Between("year", 2009, None)), {"year": None})
    True
    """
    match filter:
        case In():
            return tuple(keys[level] for level in filter.levels) in filter.members
        case Between():
            key, low, high = keys[filter.level], filter.low, filter.high
            return key not in (None, "unknown") and (low is None or key >= low) and (high is None or key <= high)
        case Not():
            return not holds(filter.part, keys)
    return (all if isinstance(filter, And) else any)(holds(part, keys) for part in filter.parts)
