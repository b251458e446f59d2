"""A file read once into a temporary table. What its first rows suggest is checked in every cell on the way."""

import re
from collections.abc import Mapping
from dataclasses import replace

import duckdb

from etl import values
from etl.readers.table import RawTable, ReadOptions, is_scan_failure
from etl.values.numbers import SURELY_POINT
from etl.values.spelling import matches
from warehouse.database import Connection, scalar
from warehouse.sql import literals

_PLAIN_FORMS = {
    "BIGINT": r"0|-?[1-9][0-9]{0,17}",
    "DOUBLE": r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e-[0-9]{1,2})?",
    "DATE": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
}
_NOT_PLAIN = "a cell is no plain "


def stage(
    con: Connection, table: RawTable, name: str, options: ReadOptions, categories: Mapping[int, list[str]]
) -> RawTable:
    """Plain numbers and dates come back typed, and columns with `categories` as ENUM, to be read by `decoded`."""
    return _stage(con, table, name, _starting_plain(table, options), categories)


def decoded(con: Connection, table: RawTable, index: int) -> str:
    """SQL for a staged ENUM column: itself, unless some cell was not among its categories."""
    column, stray = f"c{index}", f"strays[{table.types[: index + 1].count('ENUM')}]"
    if not scalar(con, f"SELECT 1 FROM {table.sql} WHERE {column} IS NULL AND {stray} <> '' LIMIT 1"):
        return column
    return f"coalesce(CAST({column} AS VARCHAR), {values.parse(stray, 'VARCHAR', 'text', values.PLAIN, 'UTC')})"


def is_whole(cell: str) -> str:
    return f"CAST(TRY_CAST({cell} AS BIGINT) AS VARCHAR) = {cell}"


def _starting_plain(table: RawTable, options: ReadOptions) -> dict[int, str]:
    """The type of each text column whose first rows hold one plain form, and nothing else but gaps."""
    found = {}
    for index, cells in enumerate(zip(*table.sample, strict=False)):
        given = [cell for cell in cells if not values.is_marker(cell)]
        if not given or index in table.nominal or table.types[index : index + 1] != ("VARCHAR",):
            continue
        kind = next((kind for kind, form in _PLAIN_FORMS.items() if all(re.fullmatch(form, c) for c in given)), None)
        if kind and (kind != "DOUBLE" or (options.decimal != "," and any(map(_is_fraction, given)))):
            found[index] = kind
    return found


def _is_fraction(cell: str) -> bool:
    """Surely so: 2.143 might be thousands, and 2.0 is whole."""
    return bool(re.fullmatch(SURELY_POINT, cell.lstrip("-"))) and float(cell) % 1 > 0


def _plainly(cell: str, kind: str) -> str:
    cast = f"TRY_CAST({cell} AS {kind})"
    is_plain = is_whole(cell) if kind == "BIGINT" else f"{matches(cell, _PLAIN_FORMS[kind])} AND {cast} IS NOT NULL"
    blank = values.is_blank(cell, "VARCHAR", "number")
    return f"CASE WHEN {is_plain} THEN {cast} WHEN {blank} THEN NULL ELSE error('{_NOT_PLAIN}{kind}') END"


def _stage(
    con: Connection, table: RawTable, name: str, plain: Mapping[int, str], categories: Mapping[int, list[str]]
) -> RawTable:
    """If one cell of the `plain` columns objects, the file is read again with those of its type as text."""
    cells, types = [], list(table.types)
    for index, raw_type in enumerate(table.types):
        cell = f"c{index}"
        if index in categories:
            cell, types[index] = f"TRY_CAST({cell} AS ENUM({literals(categories[index])}))", "ENUM"
        elif index in plain:
            cell, types[index] = _plainly(cell, plain[index]), plain[index]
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
        others = {index: kind for index, kind in plain.items() if f"{_NOT_PLAIN}{kind}" not in str(error)}
        if others != plain:
            return _stage(con, table, name, others, categories)
        if table.tidied and is_scan_failure(error):
            return _stage(con, table.tidied(), name, plain, categories)
        raise table.explain(error) from None
    return replace(table, sql=name, types=tuple(types))
