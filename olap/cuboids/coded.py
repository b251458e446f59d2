"""Fact rows copied with small codes in place of text, so that the many passes over them are quick."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from olap import bitmaps
from olap.cuboids import cells
from olap.inventory import Cuboid, Inventory
from olap.states import ROWS, State, columns_used
from warehouse import star
from warehouse.database import Connection, fetch, scalar, sibling
from warehouse.model import Fact
from warehouse.sql import ident, idents

TABLE = "_coded.rows"
"""In a database of its own and not temporary, so that several connections can read it at once."""
MONTH = "_month"
_CALENDAR = "_coded.calendar"
_WORKERS = 2

Job = Callable[[Connection], None]


class Coded:
    """TABLE has MONTH, the levels, the member numbers that are counted, and the values that the states aggregate."""

    def __init__(self, con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], table: str) -> None:
        self.fact, self.stock = fact, stock
        # All of a cuboid's calendar levels share one code.
        periods = dict.fromkeys(filter(None, (self._calendar(cuboid.levels) for cuboid in cuboids)))
        self._periods = {period: f"_period_{number}" for number, period in enumerate(periods)}
        self._radixes = _make_calendar(con, self._periods) if periods else {}
        inputs = dict.fromkeys((state.of, state.where) for state in stock.states.values() if cuboids and state != ROWS)
        self._values = {value: f"_value_{number}" for number, value in enumerate(inputs)}
        held = (level for cuboid in cuboids for level in cuboid.levels if not self._calendar([level]))
        levels = list(dict.fromkeys([*held, *stock.bitmap_levels]))
        self.keys = {
            level: _make_enum(con, fact, level, table)
            for level in levels
            if fact.fields[level].column.unknown or level in stock.bitmap_levels
        }
        """For each coded level, its keys as text in the order of their codes. A NULL key's code comes after them."""
        for level, keys in self.keys.items():
            self._radixes[level] = len(keys) + (not fact.fields[level].column.unknown)
        con.execute(f"CREATE TABLE {TABLE} AS {self._rows(levels, table)}")

    def is_constant(self, level: str) -> bool:
        """TABLE has no column for such a level."""
        return self._radixes.get(level) == 1

    def cells(self, levels: Sequence[str]) -> str:
        """The codes are grouped as the digits of one number, which is a third quicker than grouping by each."""
        period = self._periods.get(self._calendar(levels))
        others = [level for level in levels if not self._calendar([level])]
        apart, packed, unpacked, span = [], [], {}, 1
        for name in [*others, period] if period else others:
            radix = self._radixes.get(name)
            if radix and span * radix < 2**62:
                digit = ident(name) if span * radix < 2**31 else f"CAST({ident(name)} AS BIGINT)"
                packed += [f"{digit} * {span}" if span > 1 else digit] if radix > 1 else []
                unpacked[name] = f"_cell // {span} % {radix}" if radix > 1 else "0"
                span *= radix
            else:
                apart.append(name)
                unpacked[name] = f"cell.{ident(name)}"
        states = {
            name: (state if state == ROWS else State(state.function, self._values[state.of, state.where])).over_rows()
            for name, state in self.stock.states.items()
        }
        rows = f"(SELECT *, {' + '.join(packed) or 0} AS _cell FROM {TABLE})"
        rows = f"({cells.grouped(self.stock, ['_cell', *apart], states, rows)}) AS cell"
        if period:
            dates = f"SELECT DISTINCT {period} AS _period, {idents(self._calendar(levels))} FROM {_CALENDAR}"
            rows += f" JOIN ({dates}) AS dates ON _period = {unpacked[period]}"
        columns = [f"{self._decoded(n, unpacked[n]) if n in others else ident(n)} AS {ident(n)}" for n in levels]
        return f"SELECT {', '.join([*columns, idents(states)])} FROM {rows}"

    def _rows(self, levels: list[str], table: str) -> str:
        fact, stock = self.fact, self.stock
        columns = [f"{bitmaps.month_sql(fact)} AS {MONTH}", *map(ident, stock.bitmap_counts), *self._periods.values()]
        for level in levels:
            if level not in self.keys:
                columns.append(ident(level))
            elif not self.is_constant(level):
                # Unlike CAST, TRY_CAST is worked out once for each entry of a column's dictionary.
                code = f"enum_code(TRY_CAST(CAST({ident(level)} AS VARCHAR) AS {_enum(level)}))"
                columns.append(f"coalesce(CAST({code} AS INTEGER), {len(self.keys[level])}) AS {ident(level)}")
        for (of, where), name in self._values.items():
            value = "TRUE" if of == "*" else f"({of})"
            columns.append(f"CASE WHEN {where} THEN {value} END AS {name}" if where else f"{value} AS {name}")
        read = [*levels, *stock.bitmap_counts, *columns_used(fact, stock.states.values())]
        rows = f"({star.flat_rows(fact, [*read, 'date_key'] if fact.time else read, table=table)})"
        if self._periods:
            rows += f" JOIN (SELECT date_key, {', '.join(self._periods.values())} FROM {_CALENDAR}) USING (date_key)"
        return f"SELECT {', '.join(columns)} FROM {rows}"

    def _calendar(self, levels: Iterable[str]) -> tuple[str, ...]:
        return tuple(level for level in levels if self.fact.fields[level].date_key == "date_key")

    def _decoded(self, level: str, code: str) -> str:
        if level not in self.keys:
            return code
        return f"CAST(enum_range(NULL::{_enum(level)})[{code} + 1] AS {bitmaps.key_type(self.fact, level)})"


@contextmanager
def coded(con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], table: str) -> Iterator[Coded]:
    """Code the fact table, or a `table` laid out like it, for these cuboids and the bitmaps."""
    con.execute("ATTACH ':memory:' AS _coded")
    try:
        yield Coded(con, fact, stock, cuboids, table)
    finally:
        con.execute("DETACH _coded")


def run_together(con: Connection, jobs: Iterable[Job]) -> None:
    """On a few connections at once, since most jobs have stretches that would leave all but one core idle."""
    own = threading.local()
    with ExitStack() as stack:
        cursors = [stack.enter_context(sibling(con)) for _ in range(_WORKERS)]
        with ThreadPoolExecutor(_WORKERS, initializer=lambda: setattr(own, "cursor", cursors.pop())) as pool:
            list(pool.map(lambda job: job(own.cursor), jobs))


def _make_calendar(con: Connection, periods: dict[tuple[str, ...], str]) -> dict[str, int]:
    """Give each date its code in each of these sets of levels, and count the codes."""
    codes = [f"CAST(dense_rank() OVER (ORDER BY {idents(p)}) - 1 AS INTEGER) AS {name}" for p, name in periods.items()]
    con.execute(f"CREATE TABLE {_CALENDAR} AS SELECT *, {', '.join(codes)} FROM dim_date")
    [counts] = fetch(
        con, f"SELECT {', '.join(f'count(DISTINCT {name})' for name in periods.values())} FROM {_CALENDAR}"
    )
    return dict(zip(periods.values(), counts, strict=True))


def _enum(level: str) -> str:
    return f"_coded.main.{ident(f'{level} code')}"


def _make_enum(con: Connection, fact: Fact, level: str, table: str) -> list[str]:
    is_profiled = fact.fields[level].home == "profile"
    rows = fact.profile_table if is_profiled else f"({star.flat_rows(fact, [level], table=table)})"
    texts = f"SELECT DISTINCT CAST({ident(level)} AS VARCHAR) FROM {rows} WHERE {ident(level)} IS NOT NULL"
    return list(scalar(con, f"CREATE TYPE {_enum(level)} AS ENUM ({texts}); SELECT enum_range(NULL::{_enum(level)})"))
