"""What a database says about itself: its format, its model, its ledger of files and its log of changes."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from warehouse import scores
from warehouse.database import Connection, fetch
from warehouse.errors import MartError
from warehouse.schema import create_table
from warehouse.sql import literal, literals

FORMAT_VERSION = 1
FORGETTING_SALT = "forgetting_salt"

FILE_ORDER = "as_of, stem, file_id"
"""Of two files, the later in this order has the last word. Only under one name and date does the later load win."""


@dataclass(frozen=True)
class LogEntry:
    generation: int
    parent: int | None
    action: str
    at: datetime
    summary: str


def create(con: Connection) -> None:
    con.execute("""
        CREATE SCHEMA meta;
        CREATE TABLE meta.state (key VARCHAR, value VARCHAR);
        CREATE TABLE meta.log (generation INTEGER, parent INTEGER, action VARCHAR, "at" TIMESTAMP, summary VARCHAR);
        CREATE TABLE meta.forgotten (dimension VARCHAR, fingerprint VARCHAR, member_no INTEGER)""")
    files = [
        ("file_id", "INTEGER", ""),
        ("generation", "INTEGER", "The generation that loaded it"),
        ("source", "VARCHAR", ""),
        ("tables", "VARCHAR[]", "The dimensions, facts and lists that it went into"),
        ("path", "VARCHAR", ""),
        ("stem", "VARCHAR", "Its name without extensions"),
        ("digest", "VARCHAR", "SHA-256 of its bytes"),
        ("as_of", "TIMESTAMP", "The file's date: given, else in its name, else when it was loaded"),
        ("is_snapshot", "BOOLEAN", "Whether it closed the members that it did not list"),
        ("is_unstamped", "BOOLEAN", "Whether its rows took their time from the file's date"),
        ("is_keyless", "BOOLEAN", "Whether its facts came without ids"),
        ("is_replaced", "BOOLEAN", "Whether a later load removed its rows"),
        ("rows_read", "BIGINT", "Always loaded + unchanged + set aside"),
        ("rows_loaded", "BIGINT", "New or corrected"),
        ("rows_unchanged", "BIGINT", "Already there, repeated, or outranked by a later file"),
        ("rows_set_aside", "BIGINT", "See rejected_rows"),
    ]
    create_table(con, "loaded_files", "Every file that has been loaded", files)
    rejected = [
        ("file_id", "INTEGER", "See loaded_files"),
        ("file", "VARCHAR", ""),
        ("line", "BIGINT", ""),
        ("column", "VARCHAR", ""),
        ("value", "VARCHAR", ""),
        ("reason", "VARCHAR", ""),
        ("row", "MAP(VARCHAR, VARCHAR)", "The row's values as they were read"),
    ]
    create_table(con, "rejected_rows", "Bad rows that --max-rejects set aside", rejected)
    con.execute("""
        CREATE VIEW mart_info AS
        SELECT generation, "at" AS published_at_utc, action,
               (SELECT max("at") FROM meta.log WHERE action = 'load') AS last_load_at_utc,
               (SELECT CAST(value ->> '$' AS TIMESTAMP) FROM meta.state WHERE key = 'latest') AS latest_fact_at,
               (SELECT CAST(value AS INTEGER) FROM meta.state WHERE key = 'format_version') AS format_version
        FROM meta.log ORDER BY generation DESC LIMIT 1""")
    con.execute(scores.TABLES_SQL)
    put(con, "format_version", FORMAT_VERSION)


def read_state(con: Connection) -> dict[str, Any]:
    state = {key: json.loads(value) for key, value in fetch(con, "SELECT key, value FROM meta.state")}
    if state["format_version"] != FORMAT_VERSION:
        raise MartError(
            f"This mart is stored in format {state['format_version']}, and this release reads format {FORMAT_VERSION}. "
            "Upgrade campaign-mart."
        )
    return state


def put(con: Connection, key: str, value: Any) -> None:
    """Keep a small JSON value with the generation."""
    row = literals((key, json.dumps(value, default=str)))
    con.execute(f"DELETE FROM meta.state WHERE key = {literal(key)}; INSERT INTO meta.state VALUES ({row})")


def forgotten_sql(dimension: str) -> str:
    """A SELECT of the forgotten members' numbers. One that never had a number is 0, so that NOT IN is safe."""
    return f"SELECT coalesce(member_no, 0) FROM meta.forgotten WHERE dimension = {literal(dimension)}"


def read_log(con: Connection) -> list[LogEntry]:
    return [LogEntry(*row) for row in fetch(con, "SELECT * FROM meta.log ORDER BY generation")]


def append_log(con: Connection, entry: LogEntry) -> None:
    con.execute(f"INSERT INTO meta.log VALUES ({literals(vars(entry).values())})")
