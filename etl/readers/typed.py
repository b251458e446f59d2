"""Any table with its types inferred, for work that has no model to go by."""

import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from etl import values
from etl.readers.opening import open_table
from etl.readers.table import RawTable, ReadOptions, is_scan_failure
from warehouse.database import Connection, connect, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import ident

if TYPE_CHECKING:
    import pandas as pd

_serials = count(1)


def read_frame(path: Path | str, options: ReadOptions = ReadOptions()) -> "pd.DataFrame":  # noqa: B008
    """A file as a data frame. Whole numbers with gaps are floats, so that a missing number is always NaN."""
    with tempfile.TemporaryDirectory(prefix="mart-") as scratch, connect() as con:
        frame = con.execute(f"FROM {typed_table(con, Path(path), options, Path(scratch))}").df()
    return frame.astype({name: "float64" for name, dtype in frame.dtypes.items() if str(dtype).startswith("Int")})


def typed_table(con: Connection, path: Path, options: ReadOptions, scratch: Path) -> str:
    """Make a temporary table of a file, with its own column names and inferred types, and return its name."""
    name = f"file_{next(_serials)}"
    table = _staged(con, open_table(con, path, options, scratch), f"{name}_raw")
    blanks = [values.is_blank(f"c{index}", raw_type, "text") for index, raw_type in enumerate(table.types)]
    [empty] = fetch(con, f"SELECT {', '.join(f'bool_and({blank}) IS NOT FALSE' for blank in blanks)} FROM {table.sql}")
    kept = {
        index: column or f"column{index + 1}"
        for index, column in enumerate(table.columns)
        if column or not empty[index]
    }
    _refuse_duplicates(table, list(kept.values()))
    selected = ", ".join(f"{_typed(con, table, index, options)} AS {ident(column)}" for index, column in kept.items())
    con.execute(f"CREATE TEMP TABLE {name} AS SELECT {selected} FROM {table.sql} WHERE false IN ({', '.join(blanks)})")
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


def _typed(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str:
    column, raw_type = f"c{index}", table.types[index]
    if raw_type == "VARCHAR":
        return _inferred(con, table, index, options)
    kind = values.native_kind(raw_type)
    return values.parse(column, raw_type, kind, values.PLAIN, "UTC")


def _inferred(con: Connection, table: RawTable, index: int, options: ReadOptions) -> str:
    """The narrowest reading that loses no value of the column."""
    column = f"c{index}"
    text = values.parse(column, "VARCHAR", "text", values.PLAIN, "UTC")
    if index in table.nominal:
        return text
    present = f"(SELECT DISTINCT {column} FROM {table.sql} WHERE NOT {values.is_blank(column, 'VARCHAR', 'number')})"

    def always(condition: str) -> bool:
        return bool(scalar(con, f"SELECT bool_and(coalesce({condition}, false)) FROM {present}"))

    def reading(kind: str, spelling: values.Spelling) -> str:
        return values.parse(column, "VARCHAR", kind, spelling, "UTC")

    if not always(rf"regexp_matches({column}, '\pN')"):
        return text
    if always(values.looks_numeric(column)):
        # Leading zeros, a phone number's plus or more digits than a number holds: an identifier.
        if index not in table.stored_numbers and not always(
            rf"NOT regexp_full_match({text}, '0\d+|\+\d{{8,}}|\d{{19,}}')"
        ):
            return text
        spelling = values.settle(con, table, index, "number", options)
        number, integer = reading("number", spelling), reading("integer", spelling)
        if always(f"{integer} IS NOT NULL"):
            return integer
        return number if always(f"{number} IS NOT NULL") else text
    if always(values.looks_dated(column)):
        spelling = values.settle(con, table, index, "timestamp", options)
        moment = reading("timestamp", spelling)
        if always(f"{moment} IS NOT NULL"):
            return reading("date", spelling) if always(f"CAST({moment} AS TIME) = TIME '00:00'") else moment
    return text
