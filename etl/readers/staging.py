"""A file read once into a temporary table. What its first rows suggest is checked in every cell on the way."""

import re
from collections.abc import Mapping
from dataclasses import replace

import duckdb

from etl import values
from etl.readers.table import RawTable, is_scan_failure
from warehouse.database import Connection, scalar
from warehouse.sql import literals

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NOT_WHOLE = "a cell is no plain whole number"


def stage(con: Connection, table: RawTable, name: str, categories: Mapping[int, list[str]]) -> RawTable:
    """Columns of whole numbers come back as BIGINT, and those with `categories` as ENUM, to be read by `decoded`."""
    return _stage(con, table, name, _starting_whole(table), categories)


def decoded(con: Connection, table: RawTable, index: int) -> str:
    """SQL for a staged ENUM column: itself, unless some cell was not among its categories."""
    column, stray = f"c{index}", f"strays[{table.types[: index + 1].count('ENUM')}]"
    if not scalar(con, f"SELECT 1 FROM {table.sql} WHERE {column} IS NULL AND {stray} <> '' LIMIT 1"):
        return column
    return f"coalesce(CAST({column} AS VARCHAR), {values.parse(stray, 'VARCHAR', 'text', values.PLAIN, 'UTC')})"


def is_whole(cell: str) -> str:
    return f"CAST(TRY_CAST({cell} AS BIGINT) AS VARCHAR) = {cell}"


def _starting_whole(table: RawTable) -> frozenset[int]:
    """The text columns whose first rows hold plain whole numbers, and nothing else but gaps."""
    found = set()
    for index, cells in enumerate(zip(*table.sample, strict=False)):
        given = [cell for cell in cells if not values.is_marker(cell)]
        if given and all(map(_WHOLE.fullmatch, given)) and table.types[index : index + 1] == ("VARCHAR",):
            found.add(index)
    return frozenset(found - table.nominal)


def _stage(
    con: Connection, table: RawTable, name: str, whole: frozenset[int], categories: Mapping[int, list[str]]
) -> RawTable:
    """If one cell of the `whole` columns objects, the file is read again with them as text."""
    cells, types = [], list(table.types)
    for index, raw_type in enumerate(table.types):
        cell = f"c{index}"
        if index in categories:
            cell, types[index] = f"TRY_CAST({cell} AS ENUM({literals(categories[index])}))", "ENUM"
        elif index in whole:
            unusual = f"CASE WHEN {values.is_blank(cell, raw_type, 'number')} THEN NULL ELSE error('{_NOT_WHOLE}') END"
            cell = f"CASE WHEN {is_whole(cell)} THEN TRY_CAST({cell} AS BIGINT) ELSE {unusual} END"
            types[index] = "BIGINT"
        elif raw_type == "VARCHAR":
            cell = f"nullif({cell}, '')"
        cells.append(f"{cell} AS t{index}")
    kept = [f"t{index} AS c{index}" for index in range(len(types))]
    if categories:
        missed = " OR ".join(f"t{index} IS NULL AND c{index} <> ''" for index in categories)
        texts = ", ".join(f"c{index}" for index in categories)
        kept.append(f"CASE WHEN {missed} THEN [{texts}] END AS strays")
    try:
        rows = f"(SELECT *, {', '.join(cells)} FROM {table.sql})"
        con.execute(f"CREATE TEMP TABLE {name} AS SELECT {', '.join(kept)} FROM {rows}")
    except duckdb.Error as error:
        if whole and _NOT_WHOLE in str(error):
            return _stage(con, table, name, frozenset(), categories)
        if table.tidied and is_scan_failure(error):
            return _stage(con, table.tidied(), name, whole, categories)
        raise table.explain(error) from None
    return replace(table, sql=name, types=tuple(types))
