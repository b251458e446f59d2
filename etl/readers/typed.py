"""Any table with its types inferred, for work that has no model to go by."""

import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from etl import values
from etl.readers.headers import filled, is_figure
from etl.readers.opening import open_table
from etl.readers.table import RawTable, ReadOptions, is_scan_failure
from warehouse.database import Connection, connect, fetch
from warehouse.errors import DataError
from warehouse.sql import ident

if TYPE_CHECKING:
    import pandas as pd

_serials = count(1)
_SPREADSHEET_ERROR = "#[A-Z/0]+[!?]"
_IDENTIFIER = r"0\d+|\+\d{8,}|\d{19,}"  # Leading zeros, a phone number, or more digits than a number holds.


def read_frame(path: Path | str, options: ReadOptions = ReadOptions()) -> "pd.DataFrame":  # noqa: B008
    """A file as a data frame. Whole numbers with gaps are floats, so that a missing number is always NaN."""
    with tempfile.TemporaryDirectory(prefix="mart-") as scratch, connect() as con:
        frame = con.execute(f"FROM {typed_table(con, Path(path), options, Path(scratch))}").df()
    return frame.astype({name: "float64" for name, dtype in frame.dtypes.items() if str(dtype).startswith("Int")})


def typed_table(con: Connection, path: Path, options: ReadOptions, scratch: Path) -> str:
    """Make a temporary table of a file, with its own column names and inferred types, and return its name."""
    return with_types(con, open_table(con, path, options, scratch), options)


def with_types(con: Connection, raw: RawTable, options: ReadOptions) -> str:
    name = f"file_{next(_serials)}"
    table = _staged(con, raw, f"{name}_raw")
    _refuse_units(table)
    blanks = [values.is_blank(f"c{index}", raw_type, "text") for index, raw_type in enumerate(table.types)]
    [empty] = fetch(con, f"SELECT {', '.join(f'bool_and({blank}) IS NOT FALSE' for blank in blanks)} FROM {table.sql}")
    kept = {
        index: column or f"column{index + 1}"
        for index, column in enumerate(table.columns)
        if column or not empty[index]
    }
    _refuse_duplicates(table, list(kept.values()))
    selected = ", ".join(f"{_typed(con, table, index, options)} AS {ident(column)}" for index, column in kept.items())
    con.execute(f"CREATE TEMP TABLE {name} AS SELECT {selected} FROM {table.sql}")
    con.execute(f"DELETE FROM {name} WHERE {' AND '.join(f'{ident(column)} IS NULL' for column in kept.values())}")
    con.execute(f"DROP TABLE {table.sql}")
    return name


def _staged(con: Connection, table: RawTable, name: str) -> RawTable:
    try:
        con.execute(f"CREATE TEMP TABLE {name} AS FROM {table.sql}")
    except duckdb.Error as error:
        if table.tidied and is_scan_failure(error):
            return _staged(con, table.tidied(), name)
        raise table.explain(error) from None
    return replace(table, sql=name)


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
    if len(headed) > 1 or (headed and len(filled(table.sample[0])) == 1):
        [line] = table.line_numbers([0])
        raise DataError(f"{table.name}, line {line:,}: '{headed[0]}' is in a row of units or headings. Delete the row.")


def _typed(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str:
    column, raw_type = f"c{index}", table.types[index]
    if raw_type == "VARCHAR":
        return _inferred(con, table, index, options)
    kind = values.native_kind(raw_type)
    return values.parse(column, raw_type, kind, values.PLAIN, "UTC")


def _inferred(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str:
    """The narrowest reading that loses no value of the column."""
    column = f"c{index}"
    blank = values.is_blank(column, "VARCHAR", "number")

    def reading(kind: str, spelling: values.Spelling = values.PLAIN) -> str:
        return values.parse(column, "VARCHAR", kind, spelling, "UTC")

    def always(condition: str) -> bool:
        exception = f"CASE WHEN {condition} THEN false ELSE NOT {blank} END"
        return not fetch(con, f"SELECT 1 FROM {table.sql} WHERE {exception} LIMIT 1")

    text = reading("text")
    if index in table.nominal or always("false"):
        return text
    if always(f"CAST(TRY_CAST({column} AS BIGINT) AS VARCHAR) = {column}"):
        return reading("integer")
    if always(f"{reading('date')} IS NOT NULL") or always(values.looks_dated(column)):
        is_plain = always(f"{reading('timestamp')} IS NOT NULL")
        spelling = values.PLAIN if is_plain else values.settle(con, table, index, "timestamp", options)
        moment = reading("timestamp", spelling)
        if not is_plain and not always(f"{moment} IS NOT NULL"):
            return text
        return reading("date", spelling) if always(f"CAST({moment} AS TIME) = TIME '00:00'") else moment
    is_error = f"regexp_full_match({column}, '{_SPREADSHEET_ERROR}')"
    if not always(
        f"CASE WHEN {reading('number')} IS NOT NULL THEN true ELSE {values.looks_numeric(column)} OR {is_error} END"
    ):
        return text
    for row, cell in fetch(con, f"SELECT rowid, {column} FROM {table.sql} WHERE {is_error} ORDER BY rowid LIMIT 1"):
        [line] = table.line_numbers([row])
        raise DataError(
            f"{table.name}, line {line:,}: column '{table.columns[index]}' has the error {cell}. Mend or clear it."
        )
    if not always(f"NOT regexp_full_match({text}, '{_IDENTIFIER}')"):
        return text
    spelling = values.first_spelling(table, index, "number", options, con)
    if not always(f"{reading('number', spelling)} IS NOT NULL"):
        spelling = values.settle(con, table, index, "number", options)
    readings = (reading(kind, spelling) for kind in ("integer", "number"))
    return next((typed for typed in readings if always(f"{typed} IS NOT NULL")), text)
