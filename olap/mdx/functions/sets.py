"""Building and combining sets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from olap.mdx import limits
from olap.mdx.context import Context, Lazy
from olap.mdx.expressions import Expr
from olap.mdx.functions.navigation import as_set, only_members, own_hierarchy, require_same_hierarchy
from olap.mdx.functions.table import Hierarchies, define, joined, like_all, nothing
from olap.mdx.schema import Hierarchy, Member, Set, Space, Tuple
from olap.mdx.sparse import occupied_product, reach_of, require_separate, whole_product
from olap.mdx.values import require_length
from warehouse.errors import QueryError

_POSITIONS_A_STEP = 20


def require_alike(sets: Iterable[Set | None]) -> None:
    shapes = dict.fromkeys(tuple(member.hierarchy for member in tuples[0]) for tuples in sets if tuples)
    if len(shapes) > 1:
        first, second, *_ = (", ".join(hierarchy.unique_name for hierarchy in shape) for shape in shapes)
        raise QueryError(f"A set cannot mix ({first}) with ({second}). Its tuples need the same hierarchies, in order.")


def _plain(tuples: Set) -> Iterable[Tuple]:
    """A visual total counts as the member that it replaces."""
    return zip(
        *([m.plain if m.calculation else m for m in column] for column in zip(*tuples, strict=True)), strict=True
    )


@define("()(tuple...) -> tuple", hierarchies=joined)
def make_tuple(*parts: Tuple) -> Tuple:
    members = sum(parts, ())
    if len({member.slot for member in members}) < len(members):
        require_separate([[(member,)] for member in members if not member.is_null])
    return members


@define("{}([set]...) -> set", hierarchies=like_all)
def concatenate(*sets: Set | None) -> Set:
    require_alike(sets)
    limits.require_tuples(sum(len(tuples or ()) for tuples in sets))
    return [members for tuples in sets for members in tuples or ()]


@define(":(member, member) -> set", hierarchies=lambda args, _: args[0].hierarchies or args[1].hierarchies)
def member_range(first: Member, last: Member) -> Set:
    if first.is_null or last.is_null:
        return []
    require_same_hierarchy(first, last)
    if first.level is not last.level:
        raise QueryError(f"{first.unique_name} and {last.unique_name} must be at the same level to make a range.")
    start, end = sorted((first.plain.index, last.plain.index))
    if start < 0 and first is not last:
        raise QueryError("A range between calculated members is not supported. List the members.")
    return [(first,)] if first is last else as_set(first.level.members[start : end + 1])


@define("CrossJoin(set, set...) -> set", "*(set, set) -> set", "()(set...) -> set", hierarchies=joined)
def cross_join(*factors: Set) -> Set:
    return whole_product(factors)


def _with_values(ctx: Context, factors: Sequence[Set], probes: Set) -> Set:
    """The tuples of a product that have a value at any of the probes."""
    if not probes or not all(factors):
        return []
    moved = frozenset(member.slot for member in probes[0])
    ctx = ctx.at(ctx.run.defaults[slot] for slot in moved)
    free = reach_of(ctx.run.binder, (member for members in probes for member in members))
    candidates = whole_product(factors) if free is None else occupied_product(ctx, factors, free | moved)
    own = {member.slot for tuples in factors for member in tuples[0]}
    probes = distinct([tuple(m for m in members if m.slot or 0 not in own) for members in probes])

    ctx.run.budget.spend(len(candidates) * len(probes))
    empty = candidates
    for members in probes:
        empty = [own for own, value in zip(empty, ctx.values_at(empty, members), strict=True) if value is None]
    dropped = set(empty)
    return [members for members in candidates if members not in dropped]


@define("NonEmptyCrossJoin(set, set...) -> set", hierarchies=joined)
def non_empty_cross_join(ctx: Context, *factors: Set) -> Set:
    """As in Mondrian, a tuple stays if any stored measure that the statement names has a value there."""
    named = sorted(ctx.run.binder.names.measures_named, key=lambda measure: measure.index)
    return _with_values(ctx, factors, as_set(named or ctx.run.defaults[:1]))


@define("NonEmpty(set, [set]) -> set")
def non_empty(ctx: Context, tuples: Set, probes: Set | None) -> Set:
    return _with_values(ctx, [tuples], [()] if probes is None else probes)


@define("Filter(set, each logical) -> set")
def filter_set(ctx: Context, tuples: Set, condition: Lazy) -> Set:
    return list(compress(tuples, ctx.over(tuples, condition)))


@define("Distinct(set) -> set")
def distinct(tuples: Set) -> Set:
    return list(dict.fromkeys(tuples))


@define("Union(set, set, [ALL|DISTINCT]) -> set", "+(set, set) -> set", hierarchies=like_all)
def union(first: Set, second: Set, flag: str | None = None) -> Set:
    both = concatenate(first, second)
    return both if flag == "ALL" else distinct(both)


def _by_plain(tuples: Set) -> dict[Tuple, Tuple]:
    return dict(zip(_plain(tuples), tuples, strict=True))


@define("Except(set, set, [ALL]) -> set", "-(set, set) -> set", reads=nothing)
def except_set(ctx: Context, first: Set, second: Set, _flag: str | None = None) -> Set:
    """Mondrian keeps the first set's duplicates, with or without ALL."""
    require_alike([first, second])
    ctx.run.budget.spend(len(first) // _POSITIONS_A_STEP)
    unwanted = ctx.run.index(second, _by_plain)
    return [members for members, plain in zip(first, _plain(first), strict=True) if plain not in unwanted]


@define("Intersect(set, set, [ALL]) -> set", reads=nothing)
def intersect(ctx: Context, first: Set, second: Set, flag: str | None) -> Set:
    require_alike([first, second])
    ctx.run.budget.spend(len(first) // _POSITIONS_A_STEP)
    wanted = ctx.run.index(second, _by_plain)
    pairs = zip(first, _plain(first), strict=True)
    both = [members if members != plain else wanted[plain] for members, plain in pairs if plain in wanted]
    return both if flag else distinct(both)


@define("Head(set, [integer]) -> set")
def head(tuples: Set, count: int | None) -> Set:
    return tuples[: 1 if count is None else max(count, 0)]


@define("Tail(set, [integer]) -> set")
def tail(tuples: Set, count: int | None) -> Set:
    return tuples[max(len(tuples) - (1 if count is None else count), 0) :]


@define("Subset(set, integer, [integer]) -> set")
def subset(tuples: Set, start: int | None, count: int | None) -> Set:
    return [] if start is None or start < 0 else tuples[start : None if count is None else start + max(count, 0)]


def positions_of(tuples: Set) -> dict[Tuple, int]:
    """Where each tuple first is."""
    return dict(zip(reversed(tuples), range(len(tuples) - 1, -1, -1), strict=True))


@define("IN(tuple, set) -> logical", reads=nothing)
def is_in(ctx: Context, members: Tuple, tuples: Set) -> bool:
    return members in ctx.run.index(tuples, positions_of)


class _Lineages:
    """Finds the tuples of a set that have a member, or one of its ancestors or descendants."""

    def __init__(self, tuples: Set) -> None:
        self._at: dict[Member, list[int]] = defaultdict(list)
        self._under: dict[Member, list[int]] = defaultdict(list)
        self._related: dict[Member, set[int]] = {}
        for position, members in enumerate(tuples):
            for member in members:
                self._at[member.plain].append(position)
                for above in member.lineage():
                    self._under[above].append(position)

    def related(self, member: Member) -> set[int]:
        if member not in self._related:
            self._related[member] = set(self._under[member.plain]).union(*map(self._at.__getitem__, member.lineage()))
        return self._related[member]


def _related(first: Member, second: Member) -> bool:
    return first.plain in second.lineage() or second.plain in first.lineage()


@define("Exists(set, set) -> set", reads=nothing)
def exists(ctx: Context, tuples: Set, others: Set) -> Set:
    """A hierarchy that only one of the sets has is compared with its default member."""
    if not tuples or not others:
        return []
    slots, base = [member.slot for member in tuples[0]], Context(ctx.run, ctx.run.defaults)
    places = (
        base.at(members).members
        for members in others
        if all(member.slot in slots or _related(member, base.members[member.slot]) for member in members)
    )
    lineages = ctx.run.index(tuples, _Lineages)
    found: set[int] = set()
    ctx.run.budget.spend(len(others))
    for probe in {tuple(place[slot] for slot in slots) for place in places}:
        found |= _in_all(ctx, map(lineages.related, probe))
    return [tuples[position] for position in sorted(found)]


@define("Existing(set) -> set", reads=own_hierarchy)
def existing(ctx: Context, tuples: Set) -> Set:
    if not tuples:
        return []
    lineages = ctx.run.index(tuples, _Lineages)

    def fitting(current: Member) -> set[int]:
        if not current.group:
            return lineages.related(current)
        return set().union(
            *(lineages.related(m) for own in current.group.tuples for m in own if m.slot == current.slot)
        )

    found = _in_all(ctx, (fitting(ctx.members[member.slot]) for member in tuples[0]))
    return [tuples[position] for position in sorted(found)]


def _in_all(ctx: Context, positions: Iterable[set[int]]) -> set[int]:
    fewest, *others = sorted(positions, key=len)
    ctx.run.budget.spend(len(fewest) // _POSITIONS_A_STEP)
    return fewest.intersection(*others)


def _extracted(args: Sequence[Expr], space: Space) -> Hierarchies:
    return joined(args[1:], space)


@define("Extract(set, hierarchy...) -> set", hierarchies=_extracted)
def extract(tuples: Set, *hierarchies: Hierarchy) -> Set:
    if not tuples:
        return []
    present = [member.hierarchy for member in tuples[0]]
    if absent := [hierarchy for hierarchy in hierarchies if hierarchy not in present]:
        raise QueryError(f"Extract cannot take {absent[0].unique_name} from a set that does not have it.")
    places = [present.index(hierarchy) for hierarchy in hierarchies]
    return distinct([make_tuple(tuple(members[place] for place in places)) for members in tuples])


@define("Generate(set, each text, text) -> text", "Generate(set, each text) -> text")
def generate_text(ctx: Context, tuples: Set, expression: Lazy, separator: str | None = None) -> str:
    texts = [text or "" for text in ctx.over(tuples, expression)]
    require_length(sum(map(len, texts)) + len(texts) * len(separator or ""))
    return (separator or "").join(texts)


@define("Generate(set, each set, [ALL]) -> set", hierarchies=lambda args, _: args[1].hierarchies)
def generate(ctx: Context, tuples: Set, expression: Lazy, flag: str | None) -> Set:
    def counted(at: Context) -> Any:
        made = expression(at)
        ctx.run.budget.spend(len(made))
        return made

    made = concatenate(*ctx.over(tuples, counted))
    return made if flag else distinct(made)


@define("Unorder(set) -> set", "NativizeSet(set) -> set", *(f"Cache({k}) -> {k}" for k in ("value", "member", "set")))
def unchanged(argument: Any) -> Any:
    """Hints to Mondrian's evaluator."""
    return argument


@define("AddCalculatedMembers(set) -> set", reads=nothing)
def add_calculated_members(ctx: Context, tuples: Set) -> Set:
    """Adds those at the members' levels, whatever their parents."""
    members = only_members(tuples, "AddCalculatedMembers")
    levels, present = {member.level for member in members}, set(members)
    calculated = [*ctx.run.formulas, *ctx.run.binder.names.calculated.values()]
    return tuples + as_set(m for m in calculated if m.level in levels and m not in present)


@define("StripCalculatedMembers(set) -> set", reads=nothing)
def strip_calculated_members(ctx: Context, tuples: Set) -> Set:
    return [members for members in tuples if not any(m.calculation or m in ctx.run.formulas for m in members)]
