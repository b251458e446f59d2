"""Parquet, scanned in place."""

from typing import Any

import duckdb

from etl.readers.files import path_literal
from etl.readers.headers import header_texts
from etl.readers.table import RawTable, Source
from warehouse.database import Connection, fetch
from warehouse.errors import DataError


def read_parquet(con: Connection, source: Source) -> RawTable:
    path = path_literal(source.data, source.scratch)
    scan = f"read_parquet({path}, hive_partitioning = false)"
    try:
        with con.cursor() as cursor:  # A failure must not abort the caller's transaction.
            types = tuple(row[1] for row in fetch(cursor, f"DESCRIBE FROM {scan}"))
            schema = fetch(cursor, f"SELECT name, num_children FROM parquet_schema({path})")
    except duckdb.Error:
        raise DataError(f"{source.name} is not a whole Parquet file. Export or copy it again.") from None
    aliases = ", ".join(f"c{index}" for index in range(len(types)))
    return RawTable(
        source.path,
        source.name,
        header_texts(_top_level_names(schema)),
        types,
        f"(FROM {scan} AS file({aliases}))",
        lambda indexes: [index + 1 for index in indexes],
    )


def _top_level_names(schema: list[tuple[Any, ...]]) -> list[str]:
    """Names as the file has them: a scan would rename duplicates."""
    names, nested = [], 0
    for name, children in schema[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
