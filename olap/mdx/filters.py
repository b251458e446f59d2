"""From members to the planner's filters."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from operator import attrgetter

from olap.mdx.schema import Group, Level, Member, Tuple
from olap.query import EVERYTHING, And, Filter, In, Or
from warehouse.model import Fact

Shape = tuple[Level | Group, ...]
Block = Sequence[set[Member]]
"""Every combination of these members, a set for each hierarchy but the measures. Each set has one grain."""

LARGE_LEVEL = 100
grain_of = attrgetter("grain")


def place_filter(fact: Fact, place: Tuple) -> Filter:
    """The rows of a fact that lie under these members."""
    members = [(member,) for member in place if not member.group]
    groups = group_filters(fact, tuple(map(grain_of, place)))
    return And((*groups, *(_among(fact, [single]) for single in members)))


def records(fact: Fact, level: Level) -> bool:
    return all(name in fact.fields for name in level.fields)


def group_filters(fact: Fact, shape: Shape, but: Container[Group] = ()) -> list[Filter]:
    """A hierarchy that has moved on to another member no longer takes part in its group."""
    filters = []
    for group in dict.fromkeys(shape):
        if isinstance(group, Group) and group not in but:
            tuples = [tuple(m for m in members if shape[m.slot - 1] is group) for members in group.tuples]
            filters.append(_among(fact, tuples))
            if len(tuples[0]) > 1:
                # A balance is read on the last date that the filters on time alone allow.
                filters.append(_among(fact, (tuple(m for m in members if m.is_period) for members in tuples)))
    return filters


def _among(fact: Fact, tuples: Iterable[Tuple]) -> Filter:
    by_levels: dict[tuple[Level, ...], dict[Tuple, None]] = defaultdict(dict)
    for members in tuples:
        constraining = tuple(member for member in members if not member.is_all)
        if not constraining:
            return EVERYTHING
        by_levels[tuple(map(grain_of, constraining))][constraining] = None
    return Or(
        tuple(one_of(levels, chosen) for levels, chosen in by_levels.items() if all(records(fact, x) for x in levels))
    )


def one_of(levels: Sequence[Level], tuples: Iterable[Tuple]) -> In:
    keys = (
        tuple(key for level, m in zip(levels, members, strict=True) for key in level.keys_of(m)) for members in tuples
    )
    return In(tuple(name for level in levels for name in level.fields), tuple(keys))


def member_filters(blocks: dict[Shape, Block]) -> Iterable[Filter]:
    """For each hierarchy, the rows that any of the blocks needs, unless those are a good part of all."""
    for slot, grains in enumerate(zip(*blocks, strict=True)):
        wanted: dict[Level, set[Member]] = defaultdict(set)
        for grain, block in zip(grains, blocks.values(), strict=True):
            if not isinstance(grain, Level) or not grain.fields:
                break
            wanted[grain] |= block[slot]
        else:
            if not any(len(chosen) >= _worth_listing(level) for level, chosen in wanted.items()):
                yield Or(tuple(one_of([level], zip(chosen)) for level, chosen in wanted.items()))


def _worth_listing(level: Level) -> float:
    size = len(level.by_keys)
    return size if size <= LARGE_LEVEL else size / 4
