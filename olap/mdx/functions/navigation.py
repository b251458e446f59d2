"""From one member, level or hierarchy to others."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from olap.mdx.context import Context
from olap.mdx.expressions import UNTRACKED, Expr, Slots, slots_of
from olap.mdx.functions.table import Hierarchies, define, nothing, unknowable
from olap.mdx.schema import Hierarchy, Level, Member, Set, Space, Tuple
from olap.mdx.syntax import Segment
from warehouse.errors import QueryError

_FLAGS = "SELF|AFTER|BEFORE|BEFORE_AND_AFTER|SELF_AND_AFTER|SELF_AND_BEFORE|SELF_BEFORE_AFTER|LEAVES"


def as_set(members: Iterable[Member]) -> Set:
    return list(zip(members))


def only_members(tuples: Set, function: str) -> list[Member]:
    if tuples and len(tuples[0]) > 1:
        raise QueryError(f"{function} needs a set of members of one hierarchy, not of tuples.")
    return [member for (member,) in tuples]


def require_same_hierarchy(first: Member | Level, second: Member | Level) -> None:
    if first.hierarchy is not second.hierarchy:
        raise QueryError(f"{first.unique_name} and {second.unique_name} must be of the same hierarchy.")


def own_hierarchy(args: Sequence[Expr], every: Slots) -> Slots:
    return slots_of(args[0]) or every


def _is_stored(member: Member) -> bool:
    return not member.measure or member.measure.function != "formula"


@define("hierarchy.Members -> set", "level.Members -> set")
def members(owner: Hierarchy | Level) -> Set:
    return as_set(owner.members if owner.members and owner.members[0].slot else filter(_is_stored, owner.members))


@define("hierarchy.AllMembers -> set", "level.AllMembers -> set", reads=nothing)
def all_members(ctx: Context, owner: Hierarchy | Level) -> Set:
    added = [m for m in ctx.run.binder.names.calculated.values() if owner in (m.level, m.hierarchy)]
    # Calculated measures keep the order in which they were written.
    return as_set(sorted([*owner.members, *added], key=lambda member: member.order[: None if member.slot else 1]))


@define("hierarchy.CurrentMember -> member", reads=own_hierarchy)
def current_member(ctx: Context, hierarchy: Hierarchy) -> Member:
    return ctx.current(hierarchy)


@define("set.CurrentOrdinal -> integer", reads=lambda _args, _every: frozenset([UNTRACKED]))
def current_ordinal(ctx: Context, tuples: Set) -> int:
    if id(tuples) not in ctx.run.positions:
        raise QueryError("Current and CurrentOrdinal need a named set that Filter, Generate or the like is iterating.")
    return ctx.run.positions[id(tuples)]


@define("set.Current -> tuple", reads=lambda _args, _every: frozenset([UNTRACKED]))
def current_tuple(ctx: Context, tuples: Set) -> Tuple:
    return tuples[current_ordinal(ctx, tuples)]


@define("hierarchy.DefaultMember -> member")
def default_member(hierarchy: Hierarchy) -> Member:
    return hierarchy.default


@define("member.DataMember -> member")
def data_member(member: Member) -> Member:
    return member.hierarchy.data_members.get(member, member) if member.hierarchy.is_tree else member


@define("member.Parent -> member")
def parent(member: Member) -> Member:
    return member.parent or member.hierarchy.null


@define("member.Children -> set")
def children(member: Member) -> Set:
    return as_set(member.children)


@define("member.FirstChild -> member")
def first_child(member: Member) -> Member:
    return member.children[0] if member.children else member.hierarchy.null


@define("member.LastChild -> member")
def last_child(member: Member) -> Member:
    return member.children[-1] if member.children else member.hierarchy.null


@define("member.CalculatedChild(text) -> member", reads=nothing)
def calculated_child(ctx: Context, member: Member, name: str | None) -> Member:
    return ctx.run.binder.names.calculated.get((member, (name or "").casefold()), member.hierarchy.null)


def _siblings(member: Member) -> list[Member]:
    if member.is_null:
        return []
    return member.parent.children if member.parent else list(filter(_is_stored, member.hierarchy.levels[0].members))


@define("member.Siblings -> set")
def siblings(member: Member) -> Set:
    return as_set(_siblings(member))


@define("member.FirstSibling -> member")
def first_sibling(member: Member) -> Member:
    return next(iter(_siblings(member)), member)


@define("member.LastSibling -> member")
def last_sibling(member: Member) -> Member:
    return next(reversed(_siblings(member)), member)


@define("member.Lead(integer) -> member")
def lead(member: Member, steps: int | None) -> Member:
    if not steps:
        return member
    index, peers = member.plain.index, member.level.members
    if index < 0 or not 0 <= index + steps < len(peers) or member.is_undated or peers[index + steps].is_undated:
        return member.hierarchy.null
    return peers[index + steps]


@define("member.Lag(integer) -> member")
def lag(member: Member, steps: int | None) -> Member:
    return lead(member, -(steps or 0))


@define("member.NextMember -> member")
def next_member(member: Member) -> Member:
    return lead(member, 1)


@define("member.PrevMember -> member")
def previous_member(member: Member) -> Member:
    return lead(member, -1)


@define("Ancestor(member, level) -> member", "Ancestor(member, integer) -> member")
def ancestor(member: Member, where: Level | int | None) -> Member:
    if isinstance(where, Level):
        require_same_hierarchy(member, where)
        found = (m for m in member.lineage() if m.level is where)
    else:
        found = (m for steps, m in enumerate(member.lineage()) if steps == where)
    return next(found, member.hierarchy.null)


@define("Ancestors(member, level) -> set", "Ancestors(member, integer) -> set")
def ancestors(member: Member, where: Level | int | None) -> Set:
    """Every ancestor from the parent up to the level or distance."""
    above = list(member.lineage())[1:]
    if isinstance(where, Level):
        require_same_hierarchy(member, where)
        return as_set(m for m in above if m.level.depth >= where.depth)
    return as_set(above[: max(where or 0, 0)])


@define("Ascendants(member) -> set")
def ascendants(member: Member) -> Set:
    return [] if member.is_null else as_set(member.lineage())


@define("Cousin(member, member) -> member")
def cousin(member: Member, uncle: Member) -> Member:
    require_same_hierarchy(member, uncle)
    if uncle.is_null or member.is_null or member.level.depth < uncle.level.depth:
        return member.hierarchy.null
    if member.level is uncle.level:
        return uncle
    if member.parent is None or member.plain.index < 0:
        return member.hierarchy.null
    place = bisect_left(member.parent.children, member.order, key=lambda sibling: sibling.order)
    others = cousin(member.parent, uncle).children
    return others[place] if place < len(others) else member.hierarchy.null


@define(
    f"Descendants(set, [level], [{_FLAGS}]) -> set",
    f"Descendants(set, integer, [{_FLAGS}]) -> set",
)
def descendants(tuples: Set, where: Level | int | None, flag: str | None) -> Set:
    if where is None and flag is None:
        where, flag = 0, "SELF_AND_AFTER"
    if flag == "LEAVES" and isinstance(where, int) and where < 0:
        where = None
    if where is None and flag != "LEAVES":
        raise QueryError("Descendants needs a level or a depth, unless its flag is LEAVES.")
    found: list[Member] = []
    for member in only_members(tuples, "Descendants"):
        if isinstance(where, Level):
            require_same_hierarchy(member, where)
        found += _descend(member, where, flag or "SELF")
    return as_set(dict.fromkeys(found))


def _descend(start: Member, where: Level | int | None, flag: str) -> Iterator[Member]:
    before, own, after = ("BEFORE" in flag), ("SELF" in flag), ("AFTER" in flag)
    pending = [(start, 0)]
    while pending:
        member, steps = pending.pop()
        beyond = (
            member.level.depth - where.depth if isinstance(where, Level) else -1 if where is None else steps - where
        )
        if flag != "LEAVES":
            taken = before if beyond < 0 else after if beyond else own
            deeper = beyond < 0 or after
        elif isinstance(where, Level):
            taken, deeper = beyond == 0 and not member.children, beyond <= 0
        else:
            taken, deeper = not member.children, beyond < 0
        if taken:
            yield member
        if deeper:
            pending += [(child, steps + 1) for child in reversed(member.children)]


@define("member.Level -> level")
def level_of(member: Member) -> Level:
    return member.level


@define("hierarchy.Levels(value) -> level")
def levels(hierarchy: Hierarchy, which: str | float | None) -> Level:
    for level in hierarchy.levels:
        if which in (level.depth, level.name):
            return level
    raise QueryError(f"{hierarchy.unique_name} has no level {which}. They run from 0 to {len(hierarchy.levels) - 1}.")


@define("Levels(text) -> level", hierarchies=unknowable, reads=nothing)
def level_named(ctx: Context, name: str | None) -> Level:
    level: Level = ctx.run.binder.bind_text(name or "", "level").run(ctx)
    return level


@define("hierarchy.Hierarchy -> hierarchy")
def hierarchy_of(hierarchy: Hierarchy) -> Hierarchy:
    return hierarchy


def _dimension_rule(args: Sequence[Expr], _space: Space) -> Hierarchies:
    return args[0].hierarchies and (dimension_of(args[0].hierarchies[0]),)


@define("hierarchy.Dimension -> hierarchy", hierarchies=_dimension_rule)
def dimension_of(hierarchy: Hierarchy) -> Hierarchy:
    """A dimension goes by its first hierarchy: Time, for Time.Weekly."""
    name = hierarchy.name.partition(".")[0]
    return next((other for other in hierarchy.space.hierarchies if other.name == name), hierarchy)


@define("Dimensions(value) -> hierarchy", hierarchies=unknowable, reads=nothing)
def dimensions(ctx: Context, which: str | float | None) -> Hierarchy:
    if isinstance(which, str):
        named = ctx.run.binder.names.first(Segment(which.strip("[]")))
        return named if isinstance(named, Hierarchy) else named.hierarchy
    known = list(dict.fromkeys(map(dimension_of, ctx.run.space.hierarchies)))
    if not isinstance(which, int | float) or not 0 <= which < len(known):
        raise QueryError(f"There is no dimension {which}. They run from 0 to {len(known) - 1}.")
    return known[int(which)]


def _item_rule(args: Sequence[Expr], _space: Space) -> Hierarchies:
    known, index = args[0].hierarchies or (), args[1].constant
    return (known[index],) if isinstance(index, int) and 0 <= index < len(known) else None


@define("tuple.Item(integer) -> member", hierarchies=_item_rule)
def tuple_item(members: Tuple, index: int | None) -> Member:
    return members[index] if index is not None and 0 <= index < len(members) else members[0].hierarchy.null


@define("set.Item(value...) -> tuple", reads=nothing)
def set_item(ctx: Context, tuples: Set, *which: str | float | None) -> Tuple:
    if isinstance(which[0], str):
        names = [str(name).casefold() for name in which]
        ctx.run.budget.spend(len(tuples))
        for members in tuples:
            if len(members) != len(names):
                raise QueryError(f"Item needs a name for each of the {len(members)} members of a tuple.")
            if all(n in (m.name.casefold(), m.unique_name.casefold()) for n, m in zip(names, members, strict=True)):
                return members
    elif isinstance(which[0], int | float) and 0 <= which[0] < len(tuples):
        return tuples[int(which[0])]
    return tuple(member.hierarchy.null for member in (tuples[0] if tuples else ctx.members[:1]))


@define("StrToMember(text) -> member", hierarchies=unknowable)
def text_to_member(ctx: Context, text: str | None) -> Member:
    member: Member = ctx.run.binder.bind_text(text or "", "member").run(ctx)
    return member


def _as_named(args: Sequence[Expr], _space: Space) -> Hierarchies:
    return tuple(hierarchy for arg in args[1:] for hierarchy in arg.hierarchies or ()) or None


def _require_hierarchies(members: Tuple, named: Sequence[Hierarchy | None]) -> None:
    if named[0] and [member.hierarchy for member in members] != list(named):
        raise QueryError(f"{members[0].unique_name} is not of the hierarchies named after the text.")


@define("StrToTuple(text, [hierarchy]...) -> tuple", hierarchies=_as_named)
def text_to_tuple(ctx: Context, text: str | None, *named: Hierarchy | None) -> Tuple:
    members: Tuple = ctx.run.binder.bind_text(text or "", "tuple").run(ctx)
    _require_hierarchies(members, named)
    return members


@define("StrToSet(text, [hierarchy]...) -> set", hierarchies=_as_named)
def text_to_set(ctx: Context, text: str | None, *named: Hierarchy | None) -> Set:
    tuples: Set = ctx.run.binder.bind_text(text or "", "set").run(ctx)
    for members in tuples[:1]:
        _require_hierarchies(members, named)
    return tuples
