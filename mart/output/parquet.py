"""Parquet files, written by DuckDB."""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mart.output.display import is_level
from mart.output.relations import Relation, Tabular, names_of, piped, receiving_connection
from mart.output.values import distinct_names, for_each, is_empty, json_text, native, raw_text
from warehouse.database import Connection
from warehouse.sql import ident, literal
from warehouse.table import Column, Table

_WIDE_INTEGER = "DECIMAL(38, 0)"  # DuckDB would write a HUGEINT as a double
_TYPES: dict[type, str] = {bool: "BOOLEAN", float: "DOUBLE", date: "DATE", datetime: "TIMESTAMP", time: "TIME"}


def write_parquet(result: Tabular, path: Path) -> None:
    names = distinct_names([name or "column" for name in names_of(result)], ignore_case=True)
    with receiving_connection() as con, TemporaryDirectory(dir=path.parent) as scratch:
        if isinstance(result, Table):
            source = _from_table(con, result, Path(scratch) / "rows.jsonl")
        else:
            source = _from_relation(con, result)
        source.project(", ".join(f"#{n} AS {ident(name)}" for n, name in enumerate(names, 1))).write_parquet(str(path))


def _from_relation(con: Connection, relation: Relation) -> Relation:
    """The same rows on `con`: the relation's own connection may be barred from writing files."""
    casts = (
        f"#{n}::{_WIDE_INTEGER} AS c{n}" if kind.id == "hugeint" else f"#{n} AS c{n}"
        for n, kind in enumerate(relation.types, 1)
    )
    return piped(relation.project(", ".join(casts)), con)


def _from_table(con: Connection, table: Table, scratch: Path) -> Relation:
    """The rows travel as text, and each column is cast back to its type."""
    columns = [_storable(column, [row[n] for row in table.rows]) for n, column in enumerate(table.columns)]
    with scratch.open("w", encoding="utf-8") as file:
        texts = (for_each(_quoted, values) for values in columns)
        file.writelines(f'{{"cells": [{",".join(row)}]}}\n' for row in zip(*texts, strict=True))
    casts = (
        _cast(f"cells[{n}]", _type(column, values))
        for n, (column, values) in enumerate(zip(table.columns, columns, strict=True), 1)
    )
    reader = f"read_ndjson({literal(scratch)}, columns = {{cells: 'VARCHAR[]'}}, hive_partitioning = false)"
    return con.sql(f"SELECT {', '.join(casts)} FROM {reader}")


def _quoted(value: Any) -> str:
    return "null" if is_empty(value) else json_text(raw_text(value))


def _storable(column: Column, cells: Sequence[Any]) -> list[Any]:
    """Among years or days `unknown` becomes NULL, as in the flat view, unless NULL already marks a subtotal."""
    values = for_each(native, cells)
    if is_level(column) and None not in values and not all(isinstance(value, str) for value in values):
        return [None if value == "unknown" else value for value in values]
    return values


def _cast(text: str, type: str) -> str:
    if type == "BLOB":
        return f"unhex({text})"
    if type.endswith("]") or type.startswith(("STRUCT", "MAP")):
        return f"{text}::JSON::{type}"
    return f"{text}::{type}"


def _type(column: Column, values: Sequence[Any]) -> str:
    present = [value for value in values if not is_empty(value)]
    kinds = set(map(type, present))
    if str in kinds and (len(kinds) > 1 or is_level(column)):
        return "VARCHAR"
    if column.type and column.type != '"NULL"':
        return _WIDE_INTEGER if column.type == "HUGEINT" else column.type
    if not kinds:
        return "DOUBLE" if column.role == "measure" or column.format else "VARCHAR"
    if kinds == {int}:
        return "BIGINT" if max(map(abs, present)) < 2**63 else _WIDE_INTEGER
    if kinds <= {int, Decimal}:
        scale = max(len(raw_text(value).partition(".")[2]) for value in present)
        return f"DECIMAL(38, {scale})" if scale <= 18 else "DOUBLE"
    if kinds <= {int, Decimal, float}:
        return "DOUBLE"
    return _TYPES.get(kinds.pop(), "VARCHAR") if len(kinds) == 1 else "VARCHAR"
