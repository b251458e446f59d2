"""The one query value behind the command line, Python, SQL, MDX and HTTP."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from warehouse.model import UNKNOWN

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

    part: Filter


@dataclass(frozen=True)
class And:
    parts: tuple[Filter, ...] = ()


@dataclass(frozen=True)
class Or:
    parts: tuple[Filter, ...]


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


def picker(levels: Sequence[str], wanted: Sequence[str]) -> Callable[[Keys], Keys]:
    """From keys at some levels to those at the wanted ones.

    >>> picker(["year", "job"], ["job"])((2009, "student"))
    ('student',)
    """
    places = [levels.index(level) for level in wanted]
    return (
        itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
    )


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


def matcher(filter: Filter) -> Callable[[Mapping[str, Any]], bool]:
    """A test of whether a row with some keys passes.

    >>> matcher(Not(Between("year", 2009, None)))({"year": None})
    True
    """
    match filter:
        case In(levels, members):
            keys_of, kept = itemgetter(*levels), {keys if len(levels) > 1 else keys[0] for keys in members}
            return lambda keys: keys_of(keys) in kept
        case Between(level, low, high):
            return lambda keys: (
                (key := keys[level]) not in (None, UNKNOWN)
                and (low is None or key >= low)
                and (high is None or key <= high)
            )
        case Not(part):
            passes = matcher(part)
            return lambda keys: not passes(keys)
    tests, combine = list(map(matcher, filter.parts)), all if isinstance(filter, And) else any
    return tests[0] if len(tests) == 1 else lambda keys: combine(test(keys) for test in tests)


def restricted(filter: Filter, is_kept: Callable[[str], bool]) -> Filter:
    """The part of a filter that tests only some levels."""
    return And(tuple(part for part in conjuncts(filter) if all(map(is_kept, filtered_levels(part)))))
