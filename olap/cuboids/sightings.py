"""Writing the bitmaps of the members seen in each month. See olap.bitmaps for their layout."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from glob import escape as glob_escaped
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pyroaring import BitMap

from olap import bitmaps
from olap.bitmaps import NOBODY, WHOLE, Bitmaps
from olap.cuboids.coded import MONTH, TABLE, Coded
from warehouse.database import Connection, fetch, scalar
from warehouse.sql import ident, literal, literals

Month = dict[tuple[str, str], Bitmaps]
"""By the counted member number and the level, with keys as text."""


def add_to_bitmaps(con: Connection, rows: Coded, cleared: Mapping[int, Mapping[str, BitMap]]) -> None:
    """Take the `cleared` members out of each month's bitmaps, and then put in those of the rows."""
    stock = rows.stock
    months = {month for (month,) in fetch(con, f"SELECT DISTINCT {MONTH} FROM {TABLE}")}
    for month in sorted(months | cleared.keys()):
        table = bitmaps.table(rows.fact.name, month)
        held = read_month(con, table) if month in stock.bitmap_months else defaultdict(dict)
        for (counted, _), by_key in held.items() if month in cleared else ():
            for bitmap in by_key.values():
                bitmap -= cleared[month][counted]
        for place, key, members in members_seen(con, rows, month):
            held[place][key] = held[place][key] | members if key in held[place] else members
        _write_month(con, table, held)
    stock.bitmap_months = sorted(months.union(stock.bitmap_months, cleared))


def read_month(con: Connection, table: str) -> Month:
    rows = fetch(con, f"SELECT counted, level, keys, ends, bitmaps FROM {table}")
    return defaultdict(dict, {(counted, level): bitmaps.split(*stored) for counted, level, *stored in rows})


def members_seen(con: Connection, rows: Coded, month: int) -> Iterator[tuple[tuple[str, str], Any, BitMap]]:
    stock = rows.stock
    numbers = [f"CAST(coalesce({ident(name)}, {NOBODY}) AS UINTEGER) AS {ident(name)}" for name in stock.bitmap_counts]
    codes = [
        f"CAST({rows.code(level)} AS {_code_type(rows, level)}) AS {ident(level)}" for level in stock.bitmap_levels
    ]
    columns = con.execute(f"SELECT {', '.join([*numbers, *codes])} FROM {TABLE} WHERE {MONTH} = {month}").fetchnumpy()
    for counted in stock.bitmap_counts:
        # A bitmap is made several times faster from sorted numbers, and a stable sort by code keeps them so.
        by_number = np.argsort(columns[counted])
        members = np.asarray(columns[counted])[by_number]
        yield (counted, WHOLE), None, _bitmap(members)
        for level in stock.bitmap_levels:
            level_codes = np.asarray(columns[level])[by_number]
            by_code = np.argsort(level_codes, kind="stable")
            keys = [*rows.keys[level], None]
            starts = np.searchsorted(level_codes[by_code], np.arange(1, len(keys), dtype=level_codes.dtype))
            for key, part in zip(keys, np.split(members[by_code], starts), strict=True):
                if len(part):
                    yield (counted, level), key, _bitmap(part)


def _code_type(rows: Coded, level: str) -> str:
    count = len(rows.keys[level])
    return "UTINYINT" if count < 2**8 else "USMALLINT" if count < 2**16 else "UINTEGER"


def _bitmap(numbers: np.ndarray) -> BitMap:
    return BitMap(array("I", numbers.tobytes()), optimize=False)


def _write_month(con: Connection, table: str, held: Month) -> None:
    """The bytes go through files, as binding them would import pandas. The files are as private as the database."""
    database = scalar(con, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
    with TemporaryDirectory(dir=Path(database).parent) as folder:
        described = []
        for number, ((counted, level), by_key) in enumerate(held.items()):
            blobs = {key: bitmap.serialize() for key, bitmap in by_key.items() if bitmap}
            Path(folder, str(number)).write_bytes(b"".join(blobs.values()))
            ends = list(accumulate(map(len, blobs.values())))
            described.append(f"({literals((str(number), counted, level, list(blobs), ends))})")
        files = literal([str(Path(glob_escaped(folder), str(number))) for number in range(len(held))])
        con.execute(f"""
            CREATE OR REPLACE TABLE {table} (
                counted VARCHAR, level VARCHAR, keys VARCHAR[], ends BIGINT[], bitmaps BLOB);
            INSERT INTO {table} SELECT counted, level, keys, ends, content
            FROM (VALUES {", ".join(described)}) AS described (file, counted, level, keys, ends)
            JOIN read_blob({files}) ON file = parse_filename(filename)""")
