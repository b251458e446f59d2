"""Which format string a cell takes."""

from olap.mdx.context import Context
from olap.mdx.schema import Member
from olap.mdx.values import as_text


def format_of(ctx: Context) -> str | None:
    """That of the calculated member with the highest solve order that has one, or else the measure's."""
    measure = ctx.members[0]
    ranked = [(member.calculation.solve_order, member) for member in ctx.members if member.calculation]
    for _, member in sorted(ranked, key=lambda pair: -pair[0]):
        if found := _own_format(ctx, member, set()):
            return found
    return measure.measure.format if measure.measure else None


def _own_format(ctx: Context, member: Member, seen: set[Member]) -> str | None:
    """A calculated member with no format takes the first that a member in its formula has."""
    calculation = member.calculation
    if not calculation or not calculation.formula:
        return member.measure.format if member.measure else None
    if given := calculation.properties.get("FORMAT_STRING") or calculation.properties.get("FORMAT"):
        return as_text(given.run(ctx))
    seen.add(member)
    for part in calculation.formula.walk():
        is_new = isinstance(part.constant, Member) and part.constant not in seen
        if is_new and (found := _own_format(ctx, part.constant, seen)):
            return found
    return None
