"""The cuboids that a fact could have, as sets of levels, and the states that they would keep."""

from collections.abc import Iterable

from olap.states import ROWS, State, columns_used, reads_clock, states_of
from warehouse import calendar, star
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact, Model

Levels = frozenset[str]


def levels_of(model: Model, fact: Fact) -> list[str]:
    """The levels that some cube offers and that a fact has one value of."""
    offered = {name for cube in model.cubes.values() if fact.name in cube.facts for name in cube.levels}
    offered -= {field.name for field in fact.kept_in("segment")}  # they change while the facts do not
    return [name for name, field in fact.fields.items() if name in offered and not field.multiplies]


def closure(fact: Fact, levels: Iterable[str]) -> Levels:
    """These levels, those above them, and the calendar levels that they determine."""
    found = set()
    for name in levels:
        field = fact.fields[name]
        found.add(name)
        for hierarchy in fact.hierarchies:
            if name in hierarchy.levels:
                found.update(hierarchy.levels[: hierarchy.levels.index(name)])
        if field.home == "date" and field.source in calendar.GRAINS:
            same_date = (other for other in fact.kept_in("date") if other.date_key == field.date_key)
            found.update(other.name for other in same_date if calendar.determines(field.source, other.source))
    return frozenset(found)


def in_order(fact: Fact, levels: Iterable[str]) -> list[str]:
    """The calendar first."""
    wanted = set(levels)
    return sorted((name for name in fact.fields if name in wanted), key=lambda name: fact.fields[name].home != "date")


def finest(fact: Fact, levels: Iterable[str]) -> list[str]:
    """The levels that name a cuboid: those that no other brings with it."""
    ordered = in_order(fact, levels)
    implied = {other for name in ordered for other in closure(fact, [name]) - {name}}
    return [name for name in ordered if name not in implied]


def pinned(model: Model, fact: Fact) -> list[tuple[str, ...]]:
    return [levels for cube in model.cubes.values() if fact.name in cube.facts for levels in cube.pinned_cuboids]


def kept_states(con: Connection, fact: Fact) -> tuple[dict[str, State], dict[str, str]]:
    """The states of every measure that can roll up, and their SQL types, by column name."""
    wanted = {ROWS: "_rows"}
    for measure in fact.measures.values():
        for state in () if reads_clock(f"{measure.of} {measure.where}") else states_of(measure):
            wanted.setdefault(state, f"_{measure.name}_{state.function}")
    # Squares of floating-point numbers would lose the digits that a variance is made of.
    probes = [state._replace(function="min") if state.is_scaled else state for state in wanted]
    rows = star.flat_rows(fact, columns_used(fact, wanted))
    described = fetch(con, f"DESCRIBE SELECT {', '.join(state.over_rows() for state in probes)} FROM ({rows})")
    states, types = {}, {}
    for (state, name), (_, kind, *_) in zip(wanted.items(), described, strict=True):
        if not state.is_scaled or _scales_exactly(kind):
            states[name], types[name] = state, "HUGEINT" if state.is_scaled else kind
    return states, types


def _scales_exactly(kind: str) -> bool:
    if kind.startswith("DECIMAL"):
        return int(kind.rstrip(")").split(",")[1]) <= 4
    return "INT" in kind and kind != "INTERVAL"


def narrowed(state: State, kind: str) -> str:
    """A type of 64 bits for a total, which is several times quicker to add up than DuckDB's own 128."""
    if state.function != "sum":
        return kind
    if kind.startswith("DECIMAL") and _scales_exactly(kind):
        return kind.replace("(38,", "(18,")
    return "BIGINT" if kind == "HUGEINT" else kind


def count_cells(con: Connection, fact: Fact, levels: Iterable[str]) -> int:
    return int(scalar(con, f"SELECT count(*) FROM (SELECT DISTINCT * FROM ({star.flat_rows(fact, levels)}))"))
