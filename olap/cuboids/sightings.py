"""Writing the bitmaps of the members seen in each month. See olap.bitmaps for their layout."""

import glob
import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyroaring import BitMap

from olap import bitmaps
from olap.bitmaps import NOBODY, WHOLE, Bitmaps
from olap.cuboids.coded import MONTH, TABLE, Coded
from warehouse.database import Connection, fetch, scalar
from warehouse.sql import ident, literal

_SMALL_FACT = 300_000

Place = tuple[int, str, str]
"""A month, the member number that is counted, and a level."""


def add_to_bitmaps(con: Connection, rows: Coded, cleared: Mapping[int, Mapping[str, BitMap]]) -> None:
    """Take the `cleared` members out of each month's bitmaps, and then put in those of the rows."""
    stock = rows.stock
    months_in = defaultdict(list)
    for month in {month for (month,) in fetch(con, f"SELECT DISTINCT {MONTH} FROM {TABLE}")} | cleared.keys():
        # A table is rewritten whole, so each month of a large fact has its own.
        part = month if stock.chosen_at > _SMALL_FACT else "all"
        months_in[f"cuboid.{rows.fact.name}_bitmaps_{part}"].append(month)
    for table, months in months_in.items():
        held: dict[Place, Bitmaps] = defaultdict(dict, _read(con, table) if table in stock.bitmap_tables else {})
        for (month, counted, _), by_key in held.items():
            for bitmap in by_key.values() if month in cleared else ():
                bitmap.difference_update(cleared[month][counted])
        for month in months:
            for place, key, members in _members_seen(con, rows, month):
                held[place][key] = held[place][key] | members if key in held[place] else members
        _write(con, table, held)
    stock.bitmap_tables = sorted({*stock.bitmap_tables, *months_in})


def _read(con: Connection, table: str) -> dict[Place, Bitmaps]:
    """Their keys are text."""
    return {row[:3]: bitmaps.split(*row[3:]) for row in fetch(con, f"FROM {table}")}


def _members_seen(con: Connection, rows: Coded, month: int) -> Iterator[tuple[Place, str | None, BitMap]]:
    stock = rows.stock
    numbers = [f"CAST(coalesce({ident(name)}, {NOBODY}) AS UINTEGER) AS {ident(name)}" for name in stock.bitmap_counts]
    codes = [ident(level) for level in stock.bitmap_levels if not rows.is_constant(level)]
    columns = con.execute(f"SELECT {', '.join([*numbers, *codes])} FROM {TABLE} WHERE {MONTH} = {month}").fetchnumpy()
    for counted in stock.bitmap_counts:
        members = np.asarray(columns[counted])
        if not len(members):
            return
        everyone = _bitmap(np.sort(members))
        yield (month, counted, WHOLE), None, everyone
        for level in stock.bitmap_levels:
            keys = [*rows.keys[level], None]
            parts = _by_code(members, np.asarray(columns[level])) if level in columns else [(0, everyone.copy())]
            for code, bitmap in parts:
                yield (month, counted, level), keys[code], bitmap


def _by_code(members: np.ndarray, codes: np.ndarray) -> Iterator[tuple[int, BitMap]]:
    """One sort of code and number together splits the members, in the order that a bitmap is made fastest from."""
    shift, count = int(members.max()).bit_length(), int(codes.max()) + 1
    kind: str = "uint32" if count << shift < 2**32 else "uint64"
    pairs = np.sort(codes.astype(kind) << shift | members)
    starts = np.searchsorted(pairs, np.arange(1, count, dtype=kind) << shift)
    for code, part in enumerate(np.split((pairs & (1 << shift) - 1).astype(np.uint32, copy=False), starts)):
        if len(part):
            yield code, _bitmap(part)


def _bitmap(numbers: np.ndarray) -> BitMap:
    return BitMap(array("I", numbers.tobytes()), optimize=False)


def _write(con: Connection, table: str, held: Mapping[Place, Bitmaps]) -> None:
    """The bytes go through files, as binding them would import pandas. The files are as private as the database."""
    database = scalar(con, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
    with TemporaryDirectory(dir=Path(database).parent) as folder:
        described = []
        for number, (place, by_key) in enumerate(held.items()):
            blobs = {key: bitmap.serialize() for key, bitmap in by_key.items() if bitmap}
            Path(folder, str(number)).write_bytes(b"".join(blobs.values()))
            described.append([number, *place, list(blobs), list(accumulate(map(len, blobs.values())))])
        con.execute(f"""
            CREATE OR REPLACE TABLE {table} (
                month INTEGER, counted VARCHAR, level VARCHAR, keys VARCHAR[], ends BIGINT[],
                bitmaps BLOB USING COMPRESSION uncompressed);  -- zstd saves under a third, on one thread
            INSERT INTO {table} SELECT entry ->> 1, entry ->> 2, entry ->> 3, entry -> 4, entry -> 5, content
            FROM (SELECT unnest(CAST(CAST({literal(json.dumps(described))} AS JSON) AS JSON[])) AS entry)
            JOIN read_blob({literal(glob.escape(folder) + "/*")}) ON (entry ->> 0) = parse_filename(filename)""")
