"""A cube as MDX sees it: hierarchies of members, read a level at a time and kept with the snapshot."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from olap import members as stored
from olap.mdx.syntax import bracketed
from olap.plan import base_measures
from olap.query import Keys
from warehouse import model
from warehouse.snapshot import Snapshot

if TYPE_CHECKING:
    from olap.mdx.expressions import Expr

NULL_NAME = "#null"


@dataclass(eq=False, repr=False, slots=True)
class Member:
    level: Level
    name: str
    parent: Member | None = None
    keys: Keys = ()
    order: tuple[Any, ...] = ()
    """Sorts a hierarchy's members, parents first."""
    index: int = -1
    """Its place among the members of its level, if it is one of them."""
    properties: Mapping[str, Any] = field(default_factory=dict)
    measure: model.Measure | None = None
    calculation: Calculation | None = None
    stands_for: Member | None = None
    """The member that a visual total or a data member is made from."""
    group: Group | None = None
    slot: int = field(init=False)
    grain: Level | Group = field(init=False)
    """Cells whose members have the same grains come from one grouping set."""
    below: list[Member] = field(init=False, default_factory=list)
    _unique_name: str = field(init=False, default="")

    def __post_init__(self) -> None:
        self.slot, self.grain = self.level.hierarchy.slot, self.group or self.level

    @property
    def hierarchy(self) -> Hierarchy:
        return self.level.hierarchy

    @property
    def is_null(self) -> bool:
        return self is self.level.hierarchy.null

    @property
    def is_all(self) -> bool:
        return self is self.level.hierarchy.top

    @property
    def is_period(self) -> bool:
        return self.level.source is not None and self.level.source.field.home == "date"

    @property
    def is_undated(self) -> bool:
        """The calendar's `unknown`, which is listed last but follows no period."""
        return self.name == model.UNKNOWN and self.is_period

    @property
    def plain(self) -> Member:
        return self.stands_for or self

    @property
    def depth(self) -> int:
        if self.hierarchy.is_tree and self.keys:
            return self.level.depth + len(self.keys) - 1
        return self.level.depth

    @property
    def children(self) -> list[Member]:
        for level in self.hierarchy.levels[self.level.depth + 1 :]:
            level.load()
            if not self.hierarchy.is_ragged:
                break
        return self.stands_for.below if self.stands_for and self.calculation else self.below

    @property
    def unique_name(self) -> str:
        if not self._unique_name:
            parent = self.parent
            shown = parent and (not parent.is_all or (self.calculation and not self.stands_for))
            owner = parent.unique_name if parent and shown else self.hierarchy.unique_name
            self._unique_name = f"{owner}.{bracketed(self.name)}"
        return self._unique_name

    def key_names(self) -> list[str]:
        """Its keys as they are typed after &, its own first."""
        return [NULL_NAME if key is None else stored.key_text(key) for key in self.keys[::-1] or [self.name]]

    def lineage(self) -> Iterator[Member]:
        """This member, then its ancestors."""
        member: Member | None = self.plain
        while member:
            yield member
            member = member.parent


Tuple = tuple[Member, ...]
Set = list[Tuple]


@dataclass(eq=False)
class Calculation:
    formula: Expr | None = None
    solve_order: float = 0
    properties: dict[str, Expr] = field(default_factory=dict)


@dataclass(eq=False)
class Group:
    """Tuples that count as one: a cell under them covers each of their facts once."""

    tuples: Set


class Level:
    def __init__(self, hierarchy: Hierarchy, name: str, source: model.Level | None = None) -> None:
        self.hierarchy, self.name, self.source = hierarchy, name, source
        self.depth = len(hierarchy.levels)
        self.fields: tuple[str, ...] = ()
        """The fewest fields whose keys tell its members apart."""
        self.by_keys: dict[Keys, Member] = {}
        self.by_path: dict[Keys, Member] = {}
        """By all the keys from the top, with the members that a ragged hierarchy hides."""
        self._members: list[Member] | None = None if source else []

    @property
    def unique_name(self) -> str:
        return f"{self.hierarchy.unique_name}.{bracketed(self.name)}"

    @property
    def members(self) -> list[Member]:
        return self.load()

    def load(self) -> list[Member]:
        if self._members is None:
            with self.hierarchy.space.lock:
                if self._members is None:
                    self._members = self._read()
        return self._members

    def keys_of(self, member: Member) -> Keys:
        return member.keys[-len(self.fields) :]

    @cached_property
    def by_name(self) -> dict[str, list[Member]]:
        """Names are folded to lower case. A missing key answers to both of its names."""
        index: dict[str, list[Member]] = {}
        for member in self.members:
            names = {member.name.casefold()}
            if member.measure:
                names.add(member.measure.name)
            for name in (NULL_NAME, model.UNKNOWN) if names & {NULL_NAME, model.UNKNOWN} else names:
                index.setdefault(name, []).append(member)
        return index

    @cached_property
    def by_own_key(self) -> dict[str, list[Member]]:
        index: dict[str, list[Member]] = {}
        for member in self.members:
            index.setdefault(member.key_names()[0].casefold(), []).append(member)
        return index

    def _read(self) -> list[Member]:
        assert self.source is not None
        hierarchy, space = self.hierarchy, self.hierarchy.space
        above = hierarchy.levels[self.depth - 1] if self.depth else self
        if above is not self:
            above.load()
        rows = stored.members(space.snapshot, space.cube, self.source)
        nulls_first = self.source.field.home != "date"
        parents = self.by_path if hierarchy.is_tree else above.by_path
        shown: list[Member] = []
        for rank, (keys, name, properties) in enumerate(rows):
            parent = parents.get(keys[:-1]) or (hierarchy.top if hierarchy.has_all else None)
            if keys[-1] is None and nulls_first:
                name, rank = NULL_NAME, -1
            order = (*(parent.order if parent else ()), rank)
            while parent and parent.index < 0:
                parent = parent.parent
            member = self.by_path[keys] = Member(self, name, parent, keys, order, 0, properties)
            if stored.is_skipped(self.source, keys):
                member.index = -1
            else:
                shown.append(member)
        shown.sort(key=lambda member: member.order)
        for index, member in enumerate(shown):
            member.index = index
            if member.parent:
                member.parent.below.append(member)
        if hierarchy.is_ragged:
            for parent in {member.parent for member in shown if member.parent}:
                parent.below.sort(key=lambda member: member.order)
        lineage = self.source.lineage
        width = next(n for n in range(1, len(lineage) + 1) if len({keys[-n:] for keys in self.by_path}) == len(rows))
        self.fields = lineage[-width:]
        self.by_keys = {self.keys_of(member): member for member in shown}
        return shown


class Hierarchy:
    def __init__(self, space: Space, source: model.Hierarchy | None) -> None:
        """With no `source`, the measures."""
        self.space, self.source, self.slot = space, source, len(space.hierarchies)
        self.name = source.caption if source else "Measures"
        self.unique_name = bracketed(self.name)
        self.has_all = bool(source and source.all)
        self.is_tree, self.is_ragged = bool(source and source.parent), bool(source and source.ragged)
        self.levels: list[Level] = []
        summit = Level(self, "(All)" if source else "MeasuresLevel")
        self.top = Member(summit, (source and source.all) or "(All)", order=(0,), index=0)
        """Constrains nothing. Without `has_all`, queries cannot reach it."""
        self.null = Member(summit, NULL_NAME)
        if self.has_all:
            summit.members.append(self.top)
        if self.has_all or not source:
            self.levels.append(summit)
        for level in space.cube.levels_of(source) if source else ():
            self.levels.append(Level(self, level.column.caption or level.name, level))

    @cached_property
    def default(self) -> Member:
        if not self.source:
            return self.space.measures[self.space.cube.default_measures[0]]
        member = self.top if self.has_all else next(iter(self.levels[0].members), self.null)
        choices = self.levels[self.has_all].members if self.source.default else []
        for name in self.source.default:
            member = next((choice for choice in choices if choice.name == name), member)
            choices = member.children
        return member

    @cached_property
    def members(self) -> list[Member]:
        return sorted((member for level in self.levels for member in level.members), key=lambda member: member.order)

    @cached_property
    def data_members(self) -> dict[Member, Member]:
        """In a parent-child hierarchy, each member's own facts without those of its descendants."""
        level = self.levels[-1]
        reference = level.source.field.reference if level.source else None
        assert reference is not None
        own = Level(self, level.name)
        own.fields = (reference.prefix + reference.dimension.key[0],)
        made = {m: Member(level, m.name, m.parent, m.keys, m.order, stands_for=m) for m in level.members}
        for member in made.values():
            member.grain = own
            own.by_keys[own.keys_of(member)] = member
        return made


class Space:
    """A cube's hierarchies. A cell has a member of each, at the hierarchy's `slot`; the measure comes first."""

    def __init__(self, snapshot: Snapshot, cube: model.Cube) -> None:
        self.snapshot, self.cube = snapshot, cube
        self.lock = threading.RLock()
        self.hierarchies: list[Hierarchy] = []
        for source in (None, *cube.hierarchies.values()):
            self.hierarchies.append(Hierarchy(self, source))
        level = self.hierarchies[0].levels[0]
        self.measures: dict[str, Member] = {}
        for measure in sorted(cube.measures.values(), key=lambda measure: measure.function == "formula"):
            index = len(self.measures)
            self.measures[measure.name] = Member(level, measure.caption, order=(index,), index=index, measure=measure)
        level.members.extend(self.measures.values())
        self.time = next((h for h in self.hierarchies if h.source and h.source.time), None)

    def facts_of(self, measure: Member) -> list[model.Fact]:
        assert measure.measure is not None
        names = {part.fact for part in base_measures(self.cube, [measure.measure.name])}
        return [fact for name, fact in self.cube.facts.items() if name in names]

    def unrelated(self, fact: str) -> list[Hierarchy]:
        """The hierarchies that a fact is not recorded by."""
        fields = self.cube.facts[fact].fields
        return [h for h in self.hierarchies if h.source and h.source.levels[0] not in fields]


def space_of(snapshot: Snapshot, cube: model.Cube) -> Space:
    return snapshot.cached(("mdx", cube.name), lambda: Space(snapshot, cube))
