"""Columns that hold one value throughout, kept as virtual columns: they read like any other and cost nothing to write.

DuckDB takes as long to write a constant as real data, and a model has many columns that a given feed never fills.
"""

from collections.abc import Mapping

from warehouse.database import Connection, fetch, scalar
from warehouse.schema import create_table
from warehouse.sql import ident, literal


def constants_of(con: Connection, table: str) -> dict[str, str]:
    """Each virtual column's value, as SQL."""
    return dict(
        fetch(con, f"SELECT name, dflt_value FROM pragma_table_info({literal(table)}) WHERE dflt_value NOTNULL")
    )


def declared(name: str, kind: str, constants: Mapping[str, str]) -> str:
    """What follows a column's name in CREATE TABLE."""
    return f"{kind} AS ({constants[name]})" if name in constants else kind


def set_constants(con: Connection, table: str, constants: Mapping[str, str]) -> None:
    """Write a table of the main schema again, with these columns virtual and all others stored."""
    own = f"database_name = current_database() AND schema_name = 'main' AND table_name = {literal(table)}"
    columns = fetch(
        con, f"SELECT column_name, data_type, comment FROM duckdb_columns() WHERE {own} ORDER BY column_index"
    )
    layout = [(name, declared(name, kind, constants), text) for name, kind, text in columns]
    stored = ", ".join(ident(name) for name, _, _ in columns if name not in constants)
    comment = scalar(con, f"SELECT comment FROM duckdb_tables() WHERE {own}")
    con.execute(f"ALTER TABLE {table} RENAME TO _outgrown")
    create_table(con, table, comment, layout)
    con.execute(f"INSERT INTO {table} SELECT {stored} FROM _outgrown; DROP TABLE _outgrown")
