"""Fact rows copied with small codes in place of text, so that the many passes over them are quick."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from olap import bitmaps
from olap.cuboids import cells
from olap.inventory import Inventory
from olap.states import ROWS, State, columns_used
from warehouse import star
from warehouse.database import Connection, scalar
from warehouse.model import Fact
from warehouse.sql import ident, literal

TABLE = "_coded"
MONTH = "_month"


@dataclass(frozen=True)
class Coded:
    """TABLE has MONTH, the levels, the member numbers that are counted, and the values that the states aggregate."""

    fact: Fact
    stock: Inventory
    keys: dict[str, list[str]]
    """For each coded level, its keys as text in the order of their codes."""
    states: dict[str, State]
    """The inventory's, over TABLE's columns."""

    def code(self, level: str) -> str:
        """SQL for a level's code. A NULL key comes after the others."""
        return "0" if self.is_constant(level) else f"coalesce(enum_code({ident(level)}), {len(self.keys[level])})"

    def cells(self, levels: Sequence[str]) -> str:
        varying = [level for level in levels if not self.is_constant(level)]
        grouped = cells.grouped(self.stock, varying, {n: state.over_rows() for n, state in self.states.items()}, TABLE)
        columns = [*(f"{self._decoded(level)} AS {ident(level)}" for level in levels), *map(ident, self.states)]
        return f"SELECT {', '.join(columns)} FROM ({grouped})"

    def _decoded(self, level: str) -> str:
        if level not in self.keys:
            return ident(level)
        text = literal(self.keys[level][0]) if self.is_constant(level) else f"CAST({ident(level)} AS VARCHAR)"
        return f"CAST({text} AS {bitmaps.key_type(self.fact, level)})"

    def is_constant(self, level: str) -> bool:
        return len(self.keys.get(level, ())) == 1 and bool(self.fact.fields[level].column.unknown)


@contextmanager
def coded(con: Connection, fact: Fact, stock: Inventory, levels: Sequence[str], table: str) -> Iterator[Coded]:
    """Code the rows of the fact table, or of a `table` laid out like it."""
    levels = list(dict.fromkeys([*levels, *stock.bitmap_levels]))
    keys, types = {}, {}
    for level in levels:
        if fact.fields[level].column.unknown or level in stock.bitmap_levels:
            types[level] = kind = ident(f"_codes of {level}")
            texts = f"SELECT DISTINCT CAST({ident(level)} AS VARCHAR) AS key FROM {_home(fact, level, table)}"
            create = f"CREATE OR REPLACE TEMP TYPE {kind} AS ENUM (FROM ({texts}) WHERE key IS NOT NULL ORDER BY key)"
            keys[level] = scalar(con, f"{create}; SELECT enum_range(CAST(NULL AS {kind}))")
    inputs = {(state.of, state.where): None for state in stock.states.values() if state != ROWS}
    names = {value: f"_value_{number}" for number, value in enumerate(inputs)}
    states = {name: s if s == ROWS else State(s.function, names[s.of, s.where]) for name, s in stock.states.items()}
    result = Coded(fact, stock, keys, states)
    columns = [f"{bitmaps.month_sql(fact)} AS {MONTH}", *map(ident, stock.bitmap_counts)]
    for level in levels:
        if level not in types:
            columns.append(ident(level))
        elif not result.is_constant(level):
            # Unlike CAST, TRY_CAST is worked out once for each entry of a column's dictionary.
            columns.append(f"TRY_CAST(CAST({ident(level)} AS VARCHAR) AS {types[level]}) AS {ident(level)}")
    for (of, where), name in names.items():
        value = "TRUE" if of == "*" else f"({of})"
        columns.append(f"CASE WHEN {where} THEN {value} END AS {name}" if where else f"{value} AS {name}")
    read = [*levels, *stock.bitmap_counts, *columns_used(fact, stock.states.values()), *["date_key"] * bool(fact.time)]
    rows = star.flat_rows(fact, read, table=table)
    con.execute(f"CREATE OR REPLACE TEMP TABLE {TABLE} AS SELECT {', '.join(columns)} FROM ({rows})")
    yield result
    con.execute("; ".join([f"DROP TABLE {TABLE}", *(f"DROP TYPE {kind}" for kind in types.values())]))


def _home(fact: Fact, level: str, table: str) -> str:
    """The smallest relation that has all of a level's keys."""
    field = fact.fields[level]
    if field.home == "date":
        return f"(SELECT {field.source} AS {ident(level)} FROM dim_date)"
    return fact.profile_table if field.home == "profile" else f"({star.flat_rows(fact, [level], table=table)})"
