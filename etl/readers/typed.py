"""Any table with its types inferred, for work that has no model to go by."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import duckdb
lazy import pandas as pd

from etl import values
from etl.readers.headers import is_figure
from etl.readers.opening import open_table
from etl.readers.staging import decoded, is_whole, stage
from etl.readers.table import RawTable, ReadOptions
from warehouse.database import Connection, connect, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import ident, literal

_serials = count(1)
_HEAD_ROWS = 2048
_TELLING_ROWS = 20
_LONG_FILE_ROWS = 100_000
_MOST_CATEGORIES = 250
_SPREADSHEET_ERROR = "#[A-Z/0]+[!?]"
_IDENTIFIER = r"0\d+|\+\d{8,}|\d{19,}"  # Leading zeros, a phone number, or more digits than a number holds.


def read_frame(path: Path | str, options: ReadOptions = ReadOptions()) -> pd.DataFrame:  # noqa: B008
    """A file as a data frame. Whole numbers with gaps are floats, so that a missing number is always NaN."""
    with tempfile.TemporaryDirectory(prefix="mart-") as scratch, connect() as con:
        frame = con.execute(f"FROM {typed_table(con, Path(path), options, Path(scratch))}").df()
    return frame.astype({name: "float64" for name, dtype in frame.dtypes.items() if str(dtype).startswith("Int")})


def typed_table(con: Connection, path: Path, options: ReadOptions, scratch: Path, compact: bool = False) -> str:
    """Make a temporary table or view of a file, with its own column names and inferred types, and return its name.

    With `compact`, a long file's text columns of few values may be ENUMs, which are smaller and quicker to group by.
    """
    return with_types(con, open_table(con, path, options, scratch), options, compact)


def with_types(con: Connection, raw: RawTable, options: ReadOptions, compact: bool = False) -> str:
    name = f"file_{next(_serials)}"
    table = stage(con, raw, f"{name}_raw", options, _categories(con, raw, options) if compact else {})
    _refuse_units(table)
    kept = {
        index: column or f"column{index + 1}"
        for index, column in enumerate(table.columns)
        if column or not _always(con, table, values.is_blank(f"c{index}", table.types[index], "text"))
    }
    _refuse_duplicates(table, list(kept.values()))
    words = _starting_with_words(con, table)

    def reading(index: int) -> str:
        if table.types[index] == "ENUM":
            return decoded(con, table, index)
        if table.types[index] != raw.types[index]:
            return f"c{index}"
        return as_declared(con, table, index) if index in words else _typed(con, table, index, options)

    readings = {f"c{index}": reading(index) for index in kept}
    if any(sql != cell for cell, sql in readings.items()):
        selected = ", ".join(f"{sql} AS {cell}" for cell, sql in readings.items())
        con.execute(f"CREATE OR REPLACE TEMP TABLE {table.sql} AS SELECT {selected} FROM {table.sql}")
    con.execute(f"DELETE FROM {table.sql} WHERE {' AND '.join(f'{cell} IS NULL' for cell in readings)}")
    named = ", ".join(f"c{index} AS {ident(column)}" for index, column in kept.items())
    con.execute(f"CREATE TEMP VIEW {name} AS SELECT {named} FROM {table.sql}")
    return name


def as_declared(con: Connection, table: RawTable, index: int) -> str:
    """SQL for a column's clean values, in the type that it has. That is the column itself if all are clean already."""
    column, raw_type = f"c{index}", table.types[index]
    if raw_type == "BIGINT":
        return column
    cleaned = values.parse(column, raw_type, values.native_kind(raw_type), values.PLAIN, "UTC")
    if raw_type != "VARCHAR":
        return cleaned
    # Looking at a few distinct values is much quicker than cleaning every cell.
    head = f"(SELECT {column} FROM {table.sql} LIMIT {_HEAD_ROWS})"
    if scalar(con, f"SELECT count(DISTINCT {column}) FROM {head}") > _HEAD_ROWS / 2:
        return cleaned
    unclean = f"bool_or({cleaned} IS DISTINCT FROM {column})"
    return cleaned if scalar(con, f"SELECT {unclean} FROM (SELECT DISTINCT {column} FROM {table.sql})") else column


def _categories(con: Connection, raw: RawTable, options: ReadOptions) -> dict[int, list[str]]:
    """For a long file: the few clean values of each column that its first rows already show to be text."""
    found = {}
    # A fault in these rows is left for the reading of the whole file to mend or explain.
    with suppress(duckdb.Error, DataError):
        con.execute(f"CREATE OR REPLACE TEMP TABLE head AS FROM {raw.sql} LIMIT {_LONG_FILE_ROWS}")
        if scalar(con, "SELECT count(*) FROM head") < _LONG_FILE_ROWS:
            return {}
        for index in (index for index, raw_type in enumerate(raw.types) if raw_type == "VARCHAR"):
            column = f"c{index}"
            listed = f"SELECT DISTINCT {column} FROM head WHERE {column} <> '' ORDER BY 1 LIMIT {_MOST_CATEGORIES + 1}"
            cells = [cell for (cell,) in fetch(con, listed)]
            if len(cells) <= _MOST_CATEGORIES and not all(map(values.is_marker, cells)):
                few = replace(raw, sql=f"(SELECT unnest({literal(cells)}) AS {column}, 0 AS rowid)")
                if _typed(con, few, index, options) == column:
                    found[index] = cells
    return found


def _starting_with_words(con: Connection, table: RawTable) -> set[int]:
    """Columns whose first rows rule out numbers and dates. One query, as its patterns are slow to compile."""
    places = [index for index, raw_type in enumerate(table.types) if raw_type == "VARCHAR"]
    if not places:
        return set()
    cells = f"unnest({places}) AS place, unnest([{', '.join(f'c{place}' for place in places)}]) AS cell"
    tests = [
        values.is_blank("cell", "VARCHAR", "number"),
        *(f"{values.parse('cell', 'VARCHAR', kind, values.PLAIN, 'UTC')} IS NOT NULL" for kind in ("number", "date")),
        values.looks_numeric("cell"),
        values.looks_dated("cell"),
        f"regexp_full_match(cell, '{_SPREADSHEET_ERROR}')",
    ]
    head = f"(SELECT {cells} FROM (FROM {table.sql} LIMIT {_TELLING_ROWS}))"
    return {place for (place,) in fetch(con, f"SELECT place FROM {head} WHERE NOT ({' OR '.join(tests)})")}


def _always(con: Connection, table: RawTable, condition: str) -> bool:
    return not fetch(con, f"SELECT 1 FROM {table.sql} WHERE CASE WHEN {condition} THEN false ELSE true END LIMIT 1")


def _refuse_duplicates(table: RawTable, names: list[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise DataError(f"{table.name} has two columns named '{name}'. Rename or delete one.")
        seen.add(name.lower())


def _refuse_units(table: RawTable) -> None:
    """A second row of headings would turn every column of numbers into text."""
    if len(table.sample) < 4 or any(char.isdigit() for char in "".join(table.sample[0])):
        return
    columns = zip(*table.sample, strict=False)
    headed = [first for first, *rest in columns if not values.is_marker(first) and all(map(is_figure, rest))]
    # One word may be a value; not so two, or a word alone in its row.
    if len(headed) > 1 or (headed and sum(not values.is_marker(cell) for cell in table.sample[0]) == 1):
        [line] = table.line_numbers([0])
        raise DataError(f"{table.name}, line {line:,}: '{headed[0]}' is in a row of units or headings. Delete the row.")


def _typed(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str:
    inferred = _inferred(con, table, index, options) if table.types[index] == "VARCHAR" else None
    return inferred or as_declared(con, table, index)


def _inferred(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str | None:
    """The narrowest reading that loses no value of the column, or None for text."""
    column = f"c{index}"
    blank = values.is_blank(column, "VARCHAR", "number")

    def reading(kind: str, spelling: values.Spelling = values.PLAIN) -> str:
        return values.parse(column, "VARCHAR", kind, spelling, "UTC")

    def always(condition: str) -> bool:
        return _always(con, table, f"CASE WHEN {condition} THEN true ELSE {blank} END")

    if index in table.nominal or always("false"):
        return None
    if always(is_whole(column)):
        return reading("integer")
    if always(f"{reading('date')} IS NOT NULL") or always(values.looks_dated(column)):
        is_plain = always(f"{reading('timestamp')} IS NOT NULL")
        spelling = values.PLAIN if is_plain else values.settle(con, table, index, "timestamp", options)
        moment = reading("timestamp", spelling)
        if not is_plain and not always(f"{moment} IS NOT NULL"):
            return None
        return reading("date", spelling) if always(f"CAST({moment} AS TIME) = TIME '00:00'") else moment
    is_error = f"regexp_full_match({column}, '{_SPREADSHEET_ERROR}')"
    if not always(
        f"CASE WHEN {reading('number')} IS NOT NULL THEN true ELSE {values.looks_numeric(column)} OR {is_error} END"
    ):
        return None
    for row, cell in fetch(con, f"SELECT rowid, {column} FROM {table.sql} WHERE {is_error} ORDER BY rowid LIMIT 1"):
        [line] = table.line_numbers([row])
        raise DataError(
            f"{table.name}, line {line:,}: column '{table.columns[index]}' has the error {cell}. Mend or clear it."
        )
    if not always(f"NOT regexp_full_match({reading('text')}, '{_IDENTIFIER}')"):
        return None
    spelling = values.first_spelling(table, index, "number", options, con)
    if not always(f"{reading('number', spelling)} IS NOT NULL"):
        spelling = values.settle(con, table, index, "number", options)
    readings = (reading(kind, spelling) for kind in ("integer", "number"))
    return next((typed for typed in readings if always(f"{typed} IS NOT NULL")), None)
