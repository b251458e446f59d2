"""Opening and closing members of a set, and totals of what is shown."""

from collections.abc import Callable

from olap.mdx.context import Context, Lazy
from olap.mdx.functions.aggregates import total_of
from olap.mdx.functions.navigation import as_set, only_members
from olap.mdx.functions.ranking import bottom_count, top_count
from olap.mdx.functions.table import define, nothing
from olap.mdx.schema import Level, Member, Set, Tuple


def _is_below(member: Member, above: Member) -> bool:
    return member.plain is not above.plain and above.plain in member.lineage()


def _opened(members: Tuple, place: int) -> Set:
    return [(*members[:place], child, *members[place + 1 :]) for child in members[place].children]


@define("DrilldownLevel(set, [level], [integer]) -> set")
def drill_down_level(tuples: Set, level: Level | None, index: int | None) -> Set:
    if not tuples or not 0 <= (index or 0) < len(tuples[0]):
        return tuples
    if index is not None:
        return [each for members in tuples for each in (members, *_opened(members, index))]
    place = next((n for n, member in enumerate(tuples[0]) if level and member.hierarchy is level.hierarchy), 0)
    depth = level.depth if level else max(members[place].level.depth for members in tuples)
    drilled = []
    for members, following in zip(tuples, [*tuples[1:], None], strict=True):
        drilled.append(members)
        is_open = following and _is_below(following[place], members[place])
        if members[place].level.depth == depth and not is_open:
            drilled += _opened(members, place)
    return drilled


def _define_ranked(end: str, choose: Callable[[Context, Set, int | None, Lazy], Set]) -> None:
    def drill(ctx: Context, tuples: Set, count: int | None, opens: Callable[[Member], bool], value: Lazy) -> Set:
        drilled: Set = []
        for member in only_members(tuples, f"Drilldown…{end}"):
            drilled.append((member,))
            if opens(member):
                drilled += choose(ctx, as_set(member.children), count, value)
        return drilled

    @define(f"DrilldownLevel{end}(set, integer, [level], [each value]) -> set")
    def by_level(ctx: Context, tuples: Set, count: int | None, level: Level | None, value: Lazy) -> Set:
        return drill(ctx, tuples, count, lambda member: level in (None, member.level), value)

    @define(f"DrilldownMember{end}(set, set, integer, [each value]) -> set")
    def by_member(ctx: Context, tuples: Set, targets: Set, count: int | None, value: Lazy) -> Set:
        return drill(ctx, tuples, count, set(only_members(targets, f"DrilldownMember{end}")).__contains__, value)


_define_ranked("Top", top_count)
_define_ranked("Bottom", bottom_count)


@define("DrilldownMember(set, set, [RECURSIVE]) -> set")
def drill_down_member(tuples: Set, targets: Set, flag: str | None) -> Set:
    wanted = set(only_members(targets, "DrilldownMember"))

    def below(members: Tuple) -> Set:
        place = next((n for n, member in enumerate(members) if member in wanted), None)
        opened = [] if place is None else _opened(members, place)
        return [each for child in opened for each in (child, *below(child))] if flag else opened

    return [each for members in tuples for each in (members, *below(members))]


@define("DrillupLevel(set, [level]) -> set")
def drill_up_level(tuples: Set, level: Level | None) -> Set:
    members = only_members(tuples, "DrillupLevel")
    depth = level.depth if level else max((member.level.depth for member in members), default=0) - 1
    return as_set(member for member in members if member.level.depth <= depth) or tuples


@define("DrillupMember(set, set) -> set")
def drill_up_member(tuples: Set, targets: Set) -> Set:
    members = only_members(tuples, "DrillupMember")
    closed = set(only_members(targets, "DrillupMember")) & set(members)
    return as_set(member for member in members if closed.isdisjoint(list(member.lineage())[1:]))


@define("VisualTotals(set, [text]) -> set", reads=nothing)
def visual_totals(ctx: Context, tuples: Set, pattern: str | None) -> Set:
    """A member that is followed by descendants becomes their total. In the pattern, * is its name and ** a star."""
    members = only_members(tuples, "VisualTotals")
    shown = list(members)
    for start, member in enumerate(members):
        end = start + 1
        while end < len(members) and _is_below(members[end], member):
            end += 1
        if end > start + 1:
            following = zip(members[start + 1 : end], [*members[start + 2 : end], member], strict=True)
            parts = as_set(own for own, after in following if not _is_below(after, own))
            name = "*".join(piece.replace("*", member.name) for piece in (pattern or "*").split("**"))
            shown[start] = _total(member, name, parts)
            ctx.run.calculates = True
    return as_set(shown)


def _total(member: Member, name: str, parts: Set) -> Member:
    return Member(
        member.level,
        name,
        member.parent,
        member.keys,
        member.order,
        properties=member.properties,
        calculation=total_of(parts),
        stands_for=member.plain,
    )
