"""Slices and dices as conditions on contacts and on members."""

from collections.abc import Sequence
from datetime import date

from mining.propensity.extract import member_sql
from mining.propensity.setup import Setup
from olap.conditions import resolve
from olap.dates import check_time_filter
from olap.filters import filter_sql
from olap.query import And, Filter, conjuncts, filtered_levels
from olap.request import parse_dice, parse_slice
from warehouse import star
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot


def contact_filter(
    snapshot: Snapshot, setup: Setup, slices: Sequence[str], dices: Sequence[str]
) -> tuple[str, list[str]]:
    """A condition on the fact row `f` that picks the same rows as the cube does, and notes on it."""
    if not slices and not dices:
        return "TRUE", []
    wanted = _resolved(snapshot, setup, slices, dices)
    return f"f.rowid IN ({_passing(setup, 'rowid', wanted)})", check_time_filter(snapshot, setup.fact, wanted)


def member_filter(
    snapshot: Snapshot, setup: Setup, slices: Sequence[str], dices: Sequence[str], day: date
) -> tuple[str, list[str]]:
    """A condition on `_no`. A member's own levels are as of `day`; any other keeps the members with such a contact."""
    member = setup.require_member()
    parts = conjuncts(_resolved(snapshot, setup, slices, dices))
    now = And(tuple(part for part in parts if all(_is_own(setup, level) for level in filtered_levels(part))))
    past = And(tuple(part for part in parts if part not in now.parts))
    tests, notes = ["TRUE"], []
    if now.parts:
        rows = member_sql(snapshot, setup, filtered_levels(now), day)
        tests.append(f"_no IN (SELECT _no FROM ({rows}) WHERE {filter_sql(setup.fact, now)})")
    if past.parts:
        tests.append(f"_no IN ({_passing(setup, member.member_no, past)})")
        levels = ", ".join(filtered_levels(past))
        notes = [f"The filter on {levels} keeps each {member.role} who has had such a {setup.fact.name}."]
        notes += check_time_filter(snapshot, setup.fact, past)
    return " AND ".join(tests), notes


def _is_own(setup: Setup, level: str) -> bool:
    return setup.describes_member(level) and not setup.fact.fields[level].multiplies


def _resolved(snapshot: Snapshot, setup: Setup, slices: Sequence[str], dices: Sequence[str]) -> Filter:
    wanted = resolve(snapshot, setup.cube, [*map(parse_slice, slices), *map(parse_dice, dices)])
    if foreign := [level for level in filtered_levels(wanted) if level not in setup.fact.fields]:
        raise QueryError(f"The fact {setup.fact.name} has no level {foreign[0]}. Filter on another.")
    return wanted


def _passing(setup: Setup, column: str, wanted: Filter) -> str:
    rows = star.flat_rows(setup.fact, [column, *filtered_levels(wanted)])
    return f"SELECT {column} FROM ({rows}) WHERE {filter_sql(setup.fact, wanted)}"
