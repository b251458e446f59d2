"""SQL for a cuboid's cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from olap.inventory import Cuboid, Inventory
from olap.states import columns_used
from warehouse import star
from warehouse.constants import constants_of, declared
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact
from warehouse.sql import ident, idents


def from_facts(fact: Fact, stock: Inventory, levels: Sequence[str], table: str | None = None) -> str:
    """The cells of the fact table, or of a `table` laid out like it."""
    rows = star.flat_rows(fact, [*levels, *columns_used(fact, stock.states.values())], table=table)
    states = {name: state.over_rows() for name, state in stock.states.items()}
    return grouped(stock, levels, states, f"({rows})")


def from_cells(stock: Inventory, levels: Sequence[str], table: str) -> str:
    """The cells that finer or fragmented ones roll up to."""
    states = {name: f"{state.combine}({ident(name)})" for name, state in stock.states.items()}
    return grouped(stock, levels, states, table)


def grouped(stock: Inventory, levels: Sequence[str], states: dict[str, str], rows: str) -> str:
    values = [f"CAST({sql} AS {stock.state_types[name]}) AS {ident(name)}" for name, sql in states.items()]
    return f"SELECT {', '.join([*map(ident, levels), *values])} FROM {rows} GROUP BY ALL HAVING count(*) > 0"


def store(con: Connection, cuboid: Cuboid, sql: str, constants: Mapping[str, str] | None = None) -> None:
    """Replace a cuboid's cells, which `sql` may read. Levels among the fact's `constants` are virtual here too."""
    fresh = replace(cuboid, table=f"{cuboid.table}_next", rows=0)
    described = fetch(con, f"DESCRIBE {sql}")
    columns = (f"{ident(name)} {declared(name, kind, constants or {})}" for name, kind, *_ in described)
    con.execute(f"CREATE OR REPLACE TABLE {fresh.table} ({', '.join(columns)})")
    append(con, fresh, sql)
    con.execute(
        f"DROP TABLE IF EXISTS {cuboid.table}; ALTER TABLE {fresh.table} RENAME TO {cuboid.table.split('.')[1]}"
    )
    cuboid.rows = cuboid.cells = fresh.rows


def append(con: Connection, cuboid: Cuboid, sql: str) -> None:
    virtual = constants_of(con, cuboid.table)
    stored = f"* EXCLUDE ({idents(virtual)})" if virtual else "*"
    cuboid.rows += scalar(con, f"INSERT INTO {cuboid.table} SELECT {stored} FROM ({sql})")


def merge(con: Connection, stock: Inventory, cuboid: Cuboid) -> None:
    """Leave one row for each cell."""
    store(con, cuboid, from_cells(stock, cuboid.levels, cuboid.table), constants_of(con, cuboid.table))
