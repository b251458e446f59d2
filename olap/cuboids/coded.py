"""Fact rows copied with small codes in place of text, so that the many passes over them are quick."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from olap import bitmaps
from olap.cuboids import cells
from olap.inventory import Cuboid, Inventory
from olap.states import ROWS, State, columns_used
from warehouse import star
from warehouse.database import Connection, scalar
from warehouse.model import Fact
from warehouse.sql import ident, idents, literal

TABLE = "_coded.rows"
"""In a database of its own and not temporary, so that several connections can read it at once."""
MONTH = "_month"
_WORKERS = 3

Job = Callable[[Connection], None]


class Coded:
    """TABLE has MONTH, the levels, the member numbers that are counted, and the values that the states aggregate."""

    def __init__(self, con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], table: str) -> None:
        self.fact, self.stock = fact, stock
        # All of a cuboid's calendar levels share one code: the first date key that has the same members.
        periods = dict.fromkeys(filter(None, (self._calendar(cuboid.levels) for cuboid in cuboids)))
        self._periods = {period: f"_period_{number}" for number, period in enumerate(periods)}
        inputs = dict.fromkeys((state.of, state.where) for state in stock.states.values() if cuboids and state != ROWS)
        self._values = {value: f"_value_{number}" for number, value in enumerate(inputs)}
        held = (level for cuboid in cuboids for level in cuboid.levels if not self._calendar([level]))
        levels = list(dict.fromkeys([*held, *stock.bitmap_levels]))
        self.keys = {
            level: _make_enum(con, fact, level, table)
            for level in levels
            if fact.fields[level].column.unknown or level in stock.bitmap_levels
        }
        """For each coded level, its keys as text in the order of their codes."""
        con.execute(f"CREATE TABLE {TABLE} AS {self._rows(levels, table)}")

    def code(self, level: str) -> str:
        """SQL for the code of one of the bitmaps' levels. A NULL key comes after the others."""
        return "0" if self._is_constant(level) else f"coalesce(enum_code({ident(level)}), {len(self.keys[level])})"

    def cells(self, levels: Sequence[str]) -> str:
        period = self._calendar(levels)
        codes = [level for level in levels if level not in period and not self._is_constant(level)]
        states = {
            name: (state if state == ROWS else State(state.function, self._values[state.of, state.where])).over_rows()
            for name, state in self.stock.states.items()
        }
        rows = f"({cells.grouped(self.stock, [self._periods[period], *codes] if period else codes, states, TABLE)})"
        dates = f" JOIN dim_date ON date_key = {self._periods[period]}" if period else ""
        columns = [f"{f'dim_date.{n}' if n in period else self._decoded(n)} AS {ident(n)}" for n in levels]
        return f"SELECT {', '.join([*columns, idents(states)])} FROM {rows} AS cell{dates}"

    def _rows(self, levels: list[str], table: str) -> str:
        fact, stock = self.fact, self.stock
        columns = [f"{bitmaps.month_sql(fact)} AS {MONTH}", *map(ident, stock.bitmap_counts), *self._periods.values()]
        for level in levels:
            if level not in self.keys:
                columns.append(ident(level))
            elif not self._is_constant(level):
                # Unlike CAST, TRY_CAST is worked out once for each entry of a column's dictionary.
                columns.append(f"TRY_CAST(CAST({ident(level)} AS VARCHAR) AS {_enum(level)}) AS {ident(level)}")
        for (of, where), name in self._values.items():
            value = "TRUE" if of == "*" else f"({of})"
            columns.append(f"CASE WHEN {where} THEN {value} END AS {name}" if where else f"{value} AS {name}")
        read = [*levels, *stock.bitmap_counts, *columns_used(fact, stock.states.values())]
        rows = f"({star.flat_rows(fact, [*read, 'date_key'] if fact.time else read, table=table)})"
        if self._periods:
            firsts = [f"min(date_key) OVER (PARTITION BY {idents(p)}) AS {name}" for p, name in self._periods.items()]
            rows += f" JOIN (SELECT date_key, {', '.join(firsts)} FROM dim_date) USING (date_key)"
        return f"SELECT {', '.join(columns)} FROM {rows}"

    def _calendar(self, levels: Iterable[str]) -> tuple[str, ...]:
        return tuple(level for level in levels if self.fact.fields[level].date_key == "date_key")

    def _decoded(self, level: str) -> str:
        column = f"cell.{ident(level)}"
        if level not in self.keys:
            return column
        text = literal(self.keys[level][0]) if self._is_constant(level) else f"CAST({column} AS VARCHAR)"
        return f"CAST({text} AS {bitmaps.key_type(self.fact, level)})"

    def _is_constant(self, level: str) -> bool:
        return len(self.keys.get(level, ())) == 1 and bool(self.fact.fields[level].column.unknown)


@contextmanager
def coded(con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], table: str) -> Iterator[Coded]:
    """Code the fact table, or a `table` laid out like it, for these cuboids and the bitmaps."""
    con.execute("ATTACH ':memory:' AS _coded")
    try:
        yield Coded(con, fact, stock, cuboids, table)
    finally:
        con.execute("DETACH _coded")


def run_together(con: Connection, jobs: Iterable[Job]) -> None:
    """Each job gets a connection of its own. Most have stretches that would leave all but one core idle."""

    def run(job: Job) -> None:
        with con.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            job(cursor)

    with ThreadPoolExecutor(_WORKERS) as pool:
        list(pool.map(run, jobs))


def _enum(level: str) -> str:
    return f"_coded.main.{ident(f'{level} code')}"


def _make_enum(con: Connection, fact: Fact, level: str, table: str) -> list[str]:
    is_profiled = fact.fields[level].home == "profile"
    rows = fact.profile_table if is_profiled else f"({star.flat_rows(fact, [level], table=table)})"
    texts = f"SELECT DISTINCT CAST({ident(level)} AS VARCHAR) FROM {rows} WHERE {ident(level)} IS NOT NULL"
    return list(scalar(con, f"CREATE TYPE {_enum(level)} AS ENUM ({texts}); SELECT enum_range(NULL::{_enum(level)})"))
