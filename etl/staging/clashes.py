"""Rows that are fine alone but not together."""

import numpy as np

from etl.ledger import Delivery
from warehouse import star
from warehouse.database import Connection
from warehouse.model import Dimension, Fact, Stored
from warehouse.sql import ident, idents, literal

_MOST_HASHES = 16_000_000  # held at once, outside the memory setting


def identity_of(delivery: Delivery, table: Stored) -> tuple[str, ...]:
    """The columns that no two different rows of a file may share. Empty where ids are made up."""
    if not isinstance(table, Dimension | Fact) or not all(map(delivery.gives, table.key)):
        return ()
    return (*table.key, table.time) if isinstance(table, Dimension) and table.time else table.key


def has_repeats(con: Connection, rows: str, columns: tuple[str, ...], count: int) -> bool:
    """May be true of rows that merely hash alike. `count` is roughly how many there are."""
    hashes = f"SELECT hash({idents(columns)}) AS h FROM {rows}"
    shares = count // _MOST_HASHES + 1
    if shares == 1:
        return _repeats_among(con, hashes)
    con.execute(f"CREATE OR REPLACE TEMP TABLE hashes AS {hashes}")
    found = any(_repeats_among(con, f"FROM hashes WHERE h % {shares} = {share}") for share in range(shares))
    con.execute("DROP TABLE hashes")
    return found


def _repeats_among(con: Connection, query: str) -> bool:
    # NumPy sorts the hashes several times faster than DuckDB counts the distinct ones.
    hashes = np.asarray(con.execute(query).fetchnumpy()["h"])
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def find_conflicts(con: Connection, delivery: Delivery, rows: str, table: Stored) -> None:
    identity = identity_of(delivery, table)
    values = [column.name for column in table.loaded]
    what = "id" if len(identity) == len(table.key) else "id and time"
    _report(con, delivery, rows, identity, values, f"comes again with other values under the same {what}")


def find_duplicate_values(con: Connection, delivery: Delivery, rows: str, table: Stored) -> None:
    """Apply the model's `unique` rules, within the file and against what other members or facts already hold."""
    key = table.key if identity_of(delivery, table) else ("_row",)
    for column in (column for column in table.loaded if column.unique and delivery.gives(column.name)):
        name = ident(column.name)
        filled = f"(SELECT * FROM {rows} WHERE {name} IS NOT NULL)"
        _report(con, delivery, filled, (column.name,), list(key), "must be unique, and comes again")
        if isinstance(table, Fact):
            held = f"({star.flat_rows(table, [*table.key, column.name])})"
        elif isinstance(table, Dimension):
            held = f"(SELECT * FROM {table.table} WHERE is_current)"
        else:
            continue
        # Whatever the file itself describes may be giving the value up.
        others = f"(FROM {held} AS held ANTI JOIN {rows} AS own USING ({idents(key)}))" if key == table.key else held
        con.execute(f"""
            INSERT INTO problems
            SELECT _row, {literal(_header(delivery, column.name))}, CAST({name} AS VARCHAR),
                   'must be unique, and is already in the mart', NULL, NULL
            FROM {filled} AS new SEMI JOIN {others} AS others USING ({name})""")


def _report(
    con: Connection, delivery: Delivery, rows: str, same: tuple[str, ...], differing: list[str], reason: str
) -> None:
    shown = f"concat_ws(', ', {', '.join(f'CAST({ident(name)} AS VARCHAR)' for name in same)})"
    header = ", ".join(_header(delivery, name) for name in same)
    con.execute(f"""
        INSERT INTO problems
        SELECT _row, {literal(header)}, {shown}, {literal(reason)}, NULL,
               CASE WHEN _row = min(_row) OVER alike THEN max(_row) OVER alike ELSE min(_row) OVER alike END
        FROM {rows}
        WINDOW alike AS (PARTITION BY {idents(same)})
        QUALIFY count(DISTINCT row({idents(differing)})) OVER alike > 1""")


def _header(delivery: Delivery, name: str) -> str:
    match = delivery.match
    return match.table.columns[match.places[name]] if name in match.places else name
