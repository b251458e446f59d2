"""Recognising the same member on several rows of a file that has no ids."""

from warehouse.database import Connection, scalar
from warehouse.model.sources import Link
from warehouse.sql import ident


def link_rows(con: Connection, table: str, link: Link, time: str) -> int:
    """Set `_first` on each row to the `_number` of its member's first row, and count the links.

    A link is kept only if neither of its rows could belong to another.
    """
    tests = [
        f"later.{ident(link.days_since)} > 0",
        f"CAST(earlier.{ident(time)} AS DATE) = try(CAST(later.{ident(time)} AS DATE) - "
        f"CAST(later.{ident(link.days_since)} AS INTEGER))",
        *(f"later.{ident(name)} IS NOT DISTINCT FROM earlier.{ident(name)}" for name in link.same),
        *(f"later.{ident(n)} - earlier.{ident(n)} BETWEEN {low} AND {high}" for n, (low, high) in link.grows.items()),
    ]
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE links AS
        SELECT later._number AS later, earlier._number AS earlier
        FROM {table} AS later JOIN {table} AS earlier ON {" AND ".join(tests)}
        QUALIFY count(*) OVER (PARTITION BY later._number) = 1 AND count(*) OVER (PARTITION BY earlier._number) = 1;

        WITH RECURSIVE chains(number, first) AS (
            SELECT later, earlier FROM links WHERE earlier NOT IN (SELECT later FROM links)
            UNION ALL
            SELECT links.later, chains.first FROM chains JOIN links ON links.earlier = chains.number
        )
        UPDATE {table} SET _first = chains.first FROM chains WHERE _number = chains.number""")
    return int(scalar(con, "SELECT count(*) FROM links"))
