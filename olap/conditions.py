"""From the slices and dices that users type to filters on keys."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

from olap.members import Member, among, key_text, members, plain_names
from olap.query import And, Between, Filter, In, Not, Or, matcher
from olap.request import Condition
from warehouse import calendar
from warehouse.errors import QueryError, suggest
from warehouse.model import UNKNOWN, Cube, Level
from warehouse.snapshot import Snapshot

_FULL_NAMES = """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday"""
_CALENDAR_FORMS = {
    "year": (r"(\d{4})", "{:04}", "2008"),
    "quarter": (r"(\d{4})-?Q([1-4])", "{:04}-Q{}", "2008-Q2"),
    "month": (r"(\d{4})-(0?[1-9]|1[0-2])", "{:04}-{:02}", "2008-05"),
    "day": (r"(\d{4})-(\d\d?)-(\d\d?)", "{:04}-{:02}-{:02}", "2008-05-05"),
    "week": (r"(\d{4})-?W(0?[1-9]|[1-4]\d|5[0-3])", "{:04}-W{:02}", "2008-W19"),
}


def resolve(snapshot: Snapshot, cube: Cube, given: Iterable[Condition]) -> Filter:
    return And(tuple(_resolve(snapshot, cube, condition) for condition in given))


def _resolve(snapshot: Snapshot, cube: Cube, condition: Condition) -> Filter:
    level = cube.level(condition.level)
    names, ranges = condition.members, condition.ranges
    parts: list[Filter] = []
    if level.field.home == "date" and level.field.source in _CALENDAR_FORMS:
        parts += [In((level.name,), tuple((_calendar_key(level, name),) for name in names))] if names else []
        for low, high in ranges:
            ends = [_calendar_key(level, end) if end else None for end in (low, high)]
            if UNKNOWN in (low.lower(), high.lower()) or (None not in ends and ends[0] > ends[1]):  # type: ignore[operator]
                raise _backwards(level, low, high)
            parts.append(Between(level.name, *ends))
    elif names and not ranges and _are_plain(plain_names(snapshot, cube, level), condition):
        parts.append(In((level.name,), tuple((name,) for name in names)))
    else:
        if condition.typed and _index(snapshot, cube, level).get(condition.typed.strip()):
            names, ranges = (condition.typed,), ()
        if names:
            parts.append(among(level, (member for name in names for member in find(snapshot, cube, level, name))))
        parts += [_range(snapshot, cube, level, low, high) for low, high in ranges]
    chosen = parts[0] if len(parts) == 1 else Or(tuple(parts))
    if level.hierarchy.parent:
        return _subtrees(snapshot, cube, level, chosen, condition)
    return Not(chosen) if condition.negated else chosen


def _are_plain(names: set[str], condition: Condition) -> bool:
    is_one_name = len(condition.members) > 1 and (condition.typed or "").strip() in names
    return names.issuperset(condition.members) and not is_one_name


def _subtrees(snapshot: Snapshot, cube: Cube, level: Level, roots: Filter, condition: Condition) -> Filter:
    """In a parent-child level, a member is kept or left out together with everyone below it."""
    reference = level.field.reference
    assert reference is not None
    inside = {level.column.unknown} if UNKNOWN in condition.members else set()
    is_root = matcher(roots)
    for member in members(snapshot, cube, level):
        if (len(member.keys) > 1 and member.keys[-2] in inside) or is_root({level.name: member.keys[-1]}):
            inside.add(member.keys[-1])
    keys = tuple((key,) for key in inside)
    # A fact also counts under the members above its own, so leaving it out must go by the dimension's key.
    own_key = reference.prefix + reference.dimension.key[0]
    return Not(In((own_key,), keys)) if condition.negated else In((level.name,), keys)


def find(snapshot: Snapshot, cube: Cube, level: Level, name: str) -> list[Member]:
    """The members of that name or key: several, where parents have children named alike."""
    index = _index(snapshot, cube, level)
    name = name.strip()
    cycle = _abbreviation(name) if level.field.home == "date" else None
    if found := index.get(name) or index.get(("folded", name.casefold())) or index.get(cycle):
        return found
    if name.lower() == UNKNOWN:
        return []
    known = (member.name for member in members(snapshot, cube, level))
    raise QueryError(
        f"The level {level.name} has no member '{name}'. {_dice_hint(name) or suggest(name, known)}".strip()
    )


def _abbreviation(name: str) -> str | None:
    """A month or a weekday as the calendar spells it."""
    typed = name.strip().lower()
    return typed[:3] if len(typed) >= 3 and any(full.startswith(typed) for full in _FULL_NAMES.split()) else None


def _dice_hint(name: str) -> str:
    return "For several members or a range, use a dice." if "," in name or ".." in name else ""


def _index(snapshot: Snapshot, cube: Cube, level: Level) -> dict[Any, list[Member]]:
    def build() -> dict[Any, list[Member]]:
        index: dict[Any, list[Member]] = {}
        for member in members(snapshot, cube, level):
            for name in {member.name, key_text(member.keys[-1])}:
                index.setdefault(name, []).append(member)
                index.setdefault(("folded", name.casefold()), []).append(member)
        return index

    return snapshot.cached(("member index", cube.name, level.hierarchy.name, level.name), build)


def _range(snapshot: Snapshot, cube: Cube, level: Level, low: str, high: str) -> Filter:
    column = level.column
    if column.type in ("integer", "number", "decimal") and all(_is_number(end) for end in (low, high) if end):
        kind = float if column.type == "number" else Decimal  # the float 0.1 is more than the decimal
        if low and high and kind(low) > kind(high):
            raise _backwards(level, low, high)
        return Between(level.name, *(kind(end) if end else None for end in (low, high)))
    known = [member for member in members(snapshot, cube, level) if member.keys[-1] not in (None, UNKNOWN)]
    first, last = (find(snapshot, cube, level, end) if end else known for end in (low, high))
    if not first or not last or first[0] not in known or last[-1] not in known:
        raise _backwards(level, low, high)
    by_key = not (column.order or column.members or level.hierarchy.parent)
    # A range of keys also serves where names repeat under every parent, as Q1..Q2 does in each year.
    if by_key and (len(level.lineage) == 1 or (len(level.path) > 1 and not column.label)):
        if low and high and first[0].keys[-1] > last[-1].keys[-1]:
            raise _backwards(level, low, high)
        return Between(level.name, first[0].keys[-1] if low else None, last[-1].keys[-1] if high else None)
    start, stop = known.index(first[0]), known.index(last[-1])
    if start > stop:
        raise _backwards(level, low, high)
    return among(level, known[start : stop + 1])


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", text))


def _backwards(level: Level, low: str, high: str) -> QueryError:
    return QueryError(f"The range {low}..{high} of {level.name} must run from an earlier known member to a later one.")


def _calendar_key(level: Level, name: str) -> Any:
    """Any well-formed period is a member, whether or not the data reaches it."""
    kind = level.field.source
    pattern, form, example = _CALENDAR_FORMS[kind]
    if name.strip().lower() == UNKNOWN:
        return level.column.unknown
    if match := re.fullmatch(pattern, name.strip(), re.IGNORECASE):
        text = form.format(*map(int, match.groups()))
        try:
            return int(text) if kind == "year" else date.fromisoformat(text) if kind == "day" else text
        except ValueError:
            pass
    month = _abbreviation(name)
    hint = f"Did you mean month_of_year={month}?" if month in calendar.MONTHS else _dice_hint(name)
    raise QueryError(f"The level {level.name} has no member '{name}'. Its members look like {example}. {hint}".strip())
