"""SQL for a cuboid's cells."""

from collections.abc import Sequence

from olap.inventory import Cuboid, Inventory
from olap.states import columns_used
from warehouse import star
from warehouse.database import Connection, scalar
from warehouse.model import Fact
from warehouse.sql import ident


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


def store(con: Connection, cuboid: Cuboid, sql: str) -> None:
    cuboid.rows = cuboid.cells = scalar(con, f"CREATE OR REPLACE TABLE {cuboid.table} AS {sql}")
