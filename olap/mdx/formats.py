"""Which format string a cell takes."""

from functools import cache

from olap.mdx.context import Context
from olap.mdx.expressions import Expr, constant
from olap.mdx.schema import Member, Set, Tuple
from olap.mdx.values import as_text


def formats_at(ctx: Context, places: Set) -> list[str | None]:
    """That of the calculated member with the highest solve order that has one, or else the measure's."""

    @cache
    def source(deciding: Tuple) -> Expr:
        members = ctx.at(deciding).members
        ranked = [(-member.calculation.solve_order, member.slot) for member in members if member.calculation]
        found = (_own_format(members[slot], set()) for _, slot in [*sorted(ranked), (0, 0)])
        return next(filter(None, found), constant(None))

    columns = zip(*places, strict=True)
    deciding = [column for column in columns if any(m.calculation or m.measure for m in set(column))]
    sources = map(source, zip(*deciding, strict=True) if deciding else [()] * len(places))
    return [
        as_text(found.constant if found.name == "constant" else found.run(ctx.at(place)))
        for place, found in zip(places, sources, strict=True)
    ]


def _own_format(member: Member, seen: set[Member]) -> Expr | None:
    """A calculated member with no format takes the first that a member in its formula has."""
    calculation = member.calculation
    if not calculation or not calculation.formula:
        return constant(member.measure.format) if member.measure and member.measure.format else None
    if given := calculation.properties.get("FORMAT_STRING") or calculation.properties.get("FORMAT"):
        return given
    seen.add(member)
    for part in calculation.formula.walk():
        is_new = isinstance(part.constant, Member) and part.constant not in seen
        if is_new and (found := _own_format(part.constant, seen)):
            return found
    return None
