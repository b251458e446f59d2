"""DuckDB's types and values as MySQL's."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, time, timedelta
from math import isfinite
from typing import Any, NamedTuple

from mysql_mimic import ResultColumn, packets
from mysql_mimic.charset import CharacterSet
from mysql_mimic.types import ColumnDefinition, ColumnType

from mart.output.values import raw_text
from warehouse.errors import QueryError
from warehouse.table import Table


class Reply(NamedTuple):
    """A result as packets, made in a worker so that a long one does not hold up the server."""

    columns: list[bytes]
    rows: list[bytes]
    notes: Sequence[str]


class MysqlType(NamedTuple):
    declared: str
    """As in CREATE TABLE."""
    code: ColumnType
    length: int
    decimals: int = 0
    convert: Callable[[Any], Any] | None = None


def _finite(value: float) -> float | None:
    return value if isfinite(value) else None


def _in_utc(value: datetime) -> datetime:
    return value.astimezone(UTC).replace(tzinfo=None)


def _since_midnight(value: time) -> timedelta:
    return timedelta(hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond)


_UNFIXED_DECIMALS = 31
_MOMENTS = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIME)
_INT = MysqlType("int", ColumnType.LONG, 11)
_BIGINT = MysqlType("bigint", ColumnType.LONGLONG, 20)
_WHOLE_DECIMAL = MysqlType("decimal(39,0)", ColumnType.NEWDECIMAL, 40)
_DOUBLE = MysqlType("double", ColumnType.DOUBLE, 22, _UNFIXED_DECIMALS, _finite)
_DATETIME = MysqlType("datetime(6)", ColumnType.DATETIME, 26, 6)
_TEXT = MysqlType("text", ColumnType.VAR_STRING, 65_535, convert=raw_text)
_TYPES = {
    "BOOLEAN": MysqlType("tinyint(1)", ColumnType.TINY, 1),
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", '"NULL"'), _INT),
    **dict.fromkeys(("BIGINT", "UINTEGER"), _BIGINT),
    **dict.fromkeys(("HUGEINT", "UHUGEINT", "UBIGINT"), _WHOLE_DECIMAL),
    **dict.fromkeys(("FLOAT", "DOUBLE"), _DOUBLE),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), _DATETIME),
    "TIMESTAMP WITH TIME ZONE": _DATETIME._replace(convert=_in_utc),
    "DATE": MysqlType("date", ColumnType.DATE, 10),
    "TIME": MysqlType("time(6)", ColumnType.TIME, 17, 6, _since_midnight),
    "VARCHAR": _TEXT._replace(convert=None),
    "BLOB": MysqlType("blob", ColumnType.BLOB, 65_535),
}


def mysql_type(duckdb_type: str) -> MysqlType:
    """Lists, structs and the like become text.

    >>> [mysql_type(name).declared for name in ("DECIMAL(18,2)", "BOOLEAN", "DECIMAL(4,1)[]")]
    ['decimal(18,2)', 'tinyint(1)', 'text']
    """
    if decimal := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", duckdb_type):
        return MysqlType(duckdb_type.lower(), ColumnType.NEWDECIMAL, int(decimal[1]) + 2, int(decimal[2]), raw_text)
    return _TYPES.get(duckdb_type, _TEXT)


def encode(table: Table, charset: CharacterSet, binary: bool) -> Reply:
    kinds = [_type_of(table, place) for place in range(len(table.columns))]
    definitions, columns = [], []
    for name, kind in zip(table.names, kinds, strict=True):
        is_text = kind.code == ColumnType.VAR_STRING
        definitions.append(
            packets.make_column_definition_41(
                server_charset=charset,
                name=name,
                character_set=charset if is_text else CharacterSet.binary,
                column_length=kind.length,
                column_type=kind.code,
                flags=ColumnDefinition(0) if is_text else ColumnDefinition.BINARY_FLAG,
                decimals=kind.decimals,
            )
        )
        columns.append(ResultColumn(name, kind.code, charset, _clock if kind.code == ColumnType.TIME else None))
    converters = [(place, kind.convert) for place, kind in enumerate(kinds) if kind.convert]
    pack = packets.make_binary_resultrow if binary else packets.make_text_resultset_row
    rows = []
    for row in map(list, table.rows):
        for place, convert in converters:
            if row[place] is not None:
                row[place] = convert(row[place])
        rows.append(pack(row, columns))
    return Reply(definitions, rows, table.notes)


def _type_of(table: Table, place: int) -> MysqlType:
    kind = mysql_type(table.columns[place].type or "VARCHAR")
    if kind.code in _MOMENTS and (odd := next((row[place] for row in table.rows if type(row[place]) is str), None)):
        raise QueryError(f"{odd} is outside the range that this port can send. Cast it to CHAR.")
    # DuckDB sums whole numbers as HUGEINT, and clients expect whole numbers back.
    fits = kind is _WHOLE_DECIMAL and all(abs(row[place] or 0) < 2**63 for row in table.rows)
    return _BIGINT if fits else kind


def _clock(_: Any, value: Any) -> bytes:
    return str((datetime.min + value).time()).encode()
