"""Telling by their text which rows of a file were loaded before. Most of a nightly snapshot was in the last one."""

import zlib
from collections.abc import Sequence

import duckdb

from etl.matching import Match
from etl.readers.table import Lines
from etl.staging.rules import Reading
from warehouse.database import Connection, joining_as_written, scalar
from warehouse.hashing import hash_sql, text_hash_sql
from warehouse.model import Dimension
from warehouse.sql import literal


def raw_hash_sql(match: Match, readings: Sequence[Reading]) -> str:
    """The hash of a row's cells, which equals that of its line where whole lines are compared."""
    salt = _salt(match, readings)
    if not _whole_lines(match):
        return f"hash({salt}, {hash_sql((f'c{r.place}', match.table.types[r.place]) for r in readings)})"
    cells, delimiter = _cells(match), match.table.delimiter
    line = f"concat({f', {literal(delimiter)}, '.join(cells)})"
    too_many = literal(f"%{delimiter}" * len(cells) + "%")
    # Cells that hold a separator or a quote are not what this line would be read as, so they hash differently.
    return f"hash({salt}, {text_hash_sql(line)}, {line} LIKE {too_many}, contains({line}, '\"'))"


def recognise(
    con: Connection, match: Match, readings: Sequence[Reading], dimension: Dimension, seen: str
) -> str | None:
    """Fill the table `seen` with each row's `_id` and `_no`, and return a FROM item of the rows that have none."""
    if lines := _whole_lines(match):
        rows, text, hashed = lines.sql, "line", f"hash({_salt(match, readings)}, {text_hash_sql('line')}, false, false)"
    else:
        # In a list, which takes no room where it is NULL.
        text = f"[struct_pack({', '.join(_cells(match))})]"
        rows, hashed = match.table.sql, raw_hash_sql(match, readings)
    with joining_as_written(con):  # DuckDB takes a file for a few rows, and would hold all its text in memory
        con.execute(f"""
            CREATE OR REPLACE TABLE {seen} AS
            SELECT _id, _no, CASE WHEN _id IS NULL THEN {text} END AS text
            FROM {rows} LEFT JOIN {dimension.observations} ON _raw_hash = {hashed}""")
    unseen = f"FROM {seen} WHERE _id IS NULL"
    if not lines:
        return f"(SELECT unnest(text[1]) {unseen})"
    if scalar(con, f"SELECT 1 {unseen} AND len(string_split(text, '\"')) % 2 = 0 LIMIT 1"):
        return None  # a row spans lines
    return lines.split(con, f"SELECT text {unseen} AND text <> ''")


def _whole_lines(match: Match) -> Lines | None:
    """Lines are read five times faster than cells, but a column that is not loaded could change in every row."""
    return match.table.lines if len(set(match.places.values())) == len(match.table.columns) else None


def _salt(match: Match, readings: Sequence[Reading]) -> int:
    """The same text means the same row only when it is read in the same way."""
    method = [(r.column, r.spelling, r.timezone, match.table.types[r.place]) for r in readings]
    layout = _whole_lines(match) and (match.table.delimiter, [reading.place for reading in readings])
    return zlib.crc32(repr((method, layout, match.source.set, duckdb.__version__)).encode())


def _cells(match: Match) -> list[str]:
    return [f"c{place}" for place in range(len(match.table.columns))]
