"""Periods. A member that is left out is the current one of the level's hierarchy, or else of the cube's time."""

from collections.abc import Sequence

from olap.mdx.context import Context
from olap.mdx.expressions import Expr, Slots
from olap.mdx.functions.navigation import ancestor, as_set, cousin, descendants, lag, require_same_hierarchy
from olap.mdx.functions.sets import member_range
from olap.mdx.functions.table import Hierarchies, define, like_first
from olap.mdx.schema import Level, Member, Set, Space
from warehouse.errors import QueryError


def _timed(args: Sequence[Expr], space: Space) -> Hierarchies:
    if any(arg.kind in ("member", "level") for arg in args):
        return like_first(args, space)
    return (space.time,) if space.time else None


def _implied(args: Sequence[Expr], every: Slots) -> Slots:
    return every if args[-1].kind == "omitted" else frozenset()


def _member(ctx: Context, level: Level | None, member: Member | None) -> Member:
    if member:
        if level and not member.is_null:
            require_same_hierarchy(level, member)
        return member
    hierarchy = level.hierarchy if level else ctx.run.space.time
    if hierarchy is None:
        raise QueryError(f"The cube {ctx.run.space.cube.caption} has no time hierarchy. Name a level or a member.")
    return ctx.current(hierarchy)


def _edge(member: Member, level: Level, end: int) -> Member:
    found = descendants([(member,)], level, "SELF") if not member.is_null else []
    found = [period for period in found if not period[0].is_undated] or found
    return found[end][0] if found else member.hierarchy.null


@define("PeriodsToDate([level], [member]) -> set", hierarchies=_timed, reads=_implied)
def periods_to_date(ctx: Context, level: Level | None, member: Member | None) -> Set:
    member = _member(ctx, level, member)
    period = ancestor(member, level or 1) if not member.is_null else member
    return member_range(_edge(period, member.level, 0), member)


def _define_to_date(name: str, unit: str) -> None:
    @define(f"{name}([member]) -> set", hierarchies=_timed, reads=_implied)
    def to_date(ctx: Context, member: Member | None) -> Set:
        member = _member(ctx, None, member)
        hierarchy = member.hierarchy
        for level in hierarchy.levels if hierarchy.source and hierarchy.source.time else ():
            if level.source and unit in (*level.source.name.split("_")[-1:], level.name.lower()):
                return periods_to_date(ctx, level, member)
        raise QueryError(f"{name} needs a time hierarchy with a {unit} level, and {hierarchy.unique_name} is not one.")


_define_to_date("Ytd", "year")
_define_to_date("Qtd", "quarter")
_define_to_date("Mtd", "month")
_define_to_date("Wtd", "week")


@define("ParallelPeriod([level], [integer], [member]) -> member", hierarchies=_timed, reads=_implied)
def parallel_period(ctx: Context, level: Level | None, steps: int | None, member: Member | None) -> Member:
    member = _member(ctx, level, member)
    if member.is_null:
        return member
    return cousin(member, lag(ancestor(member, level or 1), 1 if steps is None else steps))


@define("LastPeriods(integer, [member]) -> set", hierarchies=_timed, reads=_implied)
def last_periods(ctx: Context, count: int | None, member: Member | None) -> Set:
    member = _member(ctx, None, member)
    index, peers = member.plain.index, member.level.members
    if not count or member.is_null:
        return []
    if index < 0 or member.is_undated:
        return [(member,)]
    periods = peers[max(index - count + 1, 0) : index + 1] if count > 0 else peers[index : index - count]
    return as_set(period for period in periods if not period.is_undated)


def _define_edge(name: str, end: int) -> None:
    @define(f"{name}([level], [member]) -> member", hierarchies=_timed, reads=_implied)
    def edge(ctx: Context, level: Level | None, member: Member | None) -> Member:
        member = _member(ctx, level, member)
        below = [level] if level else member.hierarchy.levels[member.level.depth + 1 :]
        return _edge(member, below[0], end) if below else member.hierarchy.null


_define_edge("OpeningPeriod", 0)
_define_edge("ClosingPeriod", -1)
