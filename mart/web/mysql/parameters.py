"""Prepared statements. mysql-mimic's own neither escape text nor read dates and decimals."""

import io
import re
import struct
from datetime import datetime
from decimal import Decimal

from mysql_mimic.errors import ErrorCode, MysqlError
from mysql_mimic.types import ColumnType, read_str_len

from mart.web.settings import MOST_QUERY_BYTES

# Quoted text and comments are matched whole, even when left open, so that a `?` inside one is passed over.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.?)*+'?|"(?:[^"\\]|\\.?)*+"?|`[^`]*+`?|/\*.*?(?:\*/|\Z)|(?:--\s|\#)[^\n]*+|\?""", re.DOTALL
)
_NUMBERS = {
    ColumnType.TINY: "b",
    ColumnType.SHORT: "h",
    ColumnType.YEAR: "h",
    ColumnType.LONG: "i",
    ColumnType.INT24: "i",
    ColumnType.LONGLONG: "q",
    ColumnType.FLOAT: "f",
    ColumnType.DOUBLE: "d",
}
_UNSIGNED = 0x80


class Template:
    """A statement with placeholders.

    >>> Template("select '?', ? -- ?").count
    1
    """

    def __init__(self, sql: str) -> None:
        marks = [token.start() for token in _TOKEN.finditer(sql) if token[0] == "?"]
        self._pieces = [sql[start + 1 : end] for start, end in zip([-1, *marks], [*marks, len(sql)], strict=True)]
        self._types = b""
        self.count = len(marks)
        self.long_values: dict[int, bytes] = {}

    def append(self, place: int, data: bytes) -> None:
        """Take part of a value that is sent ahead. Past the limit on a query's length, the rest cannot matter."""
        if sum(map(len, self.long_values.values())) <= MOST_QUERY_BYTES:
            self.long_values[place] = self.long_values.get(place, b"") + data

    def fill(self, data: bytes, codec: str) -> str:
        """The statement with the values of a COM_STMT_EXECUTE as literals."""
        sent_ahead, self.long_values = self.long_values, {}
        if sum(map(len, sent_ahead.values())) > MOST_QUERY_BYTES:
            raise MysqlError(f"The parameters are longer than {MOST_QUERY_BYTES:,} bytes, which is the limit.")
        reader = io.BytesIO(data)
        nulls = int.from_bytes(reader.read((self.count + 7) // 8), "little")
        if reader.read(1) == b"\x01":
            self._types = reader.read(2 * self.count)
        parts = [self._pieces[0]]
        try:
            for place, piece in enumerate(self._pieces[1:]):
                if place in sent_ahead:
                    value = _quoted(sent_ahead[place].decode(codec))
                elif nulls >> place & 1:
                    value = "NULL"
                else:
                    kind, flags = self._types[2 * place : 2 * place + 2]
                    value = _read_literal(reader, ColumnType(kind), bool(flags & _UNSIGNED), codec)
                parts += [f" {value} ", piece]
        except (ValueError, ArithmeticError, struct.error) as error:
            raise MysqlError(f"Parameter {place + 1} cannot be read: {error}", ErrorCode.MALFORMED_PACKET) from error
        return "".join(parts)


def _read_literal(reader: io.BytesIO, kind: ColumnType, unsigned: bool, codec: str) -> str:
    if code := _NUMBERS.get(kind):
        layout = struct.Struct("<" + (code.upper() if unsigned and code not in "fd" else code))
        [number] = layout.unpack(reader.read(layout.size))
        return f"CAST('{number!r}' AS DOUBLE)" if isinstance(number, float) else str(number)
    if kind == ColumnType.NULL:
        return "NULL"
    raw = read_str_len(reader)
    if kind in (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP):
        moment = datetime(*struct.unpack("<HBBBBBI", raw.ljust(11, b"\0")))
        return f"CAST('{moment.date()}' AS DATE)" if kind == ColumnType.DATE else f"CAST('{moment}' AS DATETIME)"
    if kind == ColumnType.TIME:
        negative, days, hours, minutes, seconds, micro = struct.unpack("<BIBBBI", raw.ljust(12, b"\0"))
        return f"CAST('{'-' * negative}{days * 24 + hours:02}:{minutes:02}:{seconds:02}.{micro:06}' AS TIME)"
    if kind in (ColumnType.DECIMAL, ColumnType.NEWDECIMAL):
        return str(Decimal(raw.decode()))
    return _quoted(raw.decode(codec))


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
