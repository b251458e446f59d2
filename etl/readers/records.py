"""Formats that name their own fields: Parquet and JSON."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import duckdb

from etl.readers.files import path_literal
from etl.readers.headers import header_texts
from etl.readers.rows import Numbered, open_text, spool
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


class _Fraction(str):
    """A JSON number with a point or an exponent, as written but for the `.0` that a gap gives a column of ids."""


class _Fields(list[tuple[str, Any]]):
    """A JSON object, with repeated keys kept."""


_DECODER = json.JSONDecoder(
    parse_float=lambda text: _Fraction(text.removesuffix(".0")),
    parse_int=str,
    parse_constant=str,
    object_pairs_hook=_Fields,
)


def read_json(source: Source) -> RawTable:
    """JSON Lines, or one array of objects. The columns are the keys of all the rows, however late they appear."""
    header: list[str] = []
    positions: dict[str, int] = {}
    fractions: set[int] = set()

    def rows() -> Iterator[Numbered]:
        for line, fields in _objects(source):
            if len(dict(fields)) < len(fields):
                raise DataError(f"{source.name}, line {line:,}: an object has the same key twice. Remove one.")
            row = [""] * len(header)
            for key, value in fields:
                if key not in positions:
                    positions[key] = len(header)
                    header.append(key)
                    row.append("")
                if type(value) is _Fraction:
                    fractions.add(positions[key])
                row[positions[key]] = value if isinstance(value, str) else "" if value is None else _nested(value)
            yield line, row

    try:
        table = spool(source, header, rows())
    except RecursionError:
        raise DataError(f"{source.name} nests its values too deeply. Write one flat object on each line.") from None
    return replace(table, stored_numbers=frozenset(fractions))


def _nested(value: Any) -> str:
    if isinstance(value, _Fields):
        return "{" + ", ".join(f"{_nested(key)}: {_nested(item)}" for key, item in value) + "}"
    return f"[{', '.join(map(_nested, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def _objects(source: Source) -> Iterator[tuple[int, _Fields]]:
    with open_text(source) as stream:
        for line, text in enumerate(stream, 1):
            if text.isspace():
                continue
            is_array = text.lstrip().startswith("[")
            try:
                value = _DECODER.decode(text + stream.read() if is_array else text.strip())
            except json.JSONDecodeError as error:
                raise DataError(
                    f"{source.name}, line {line + error.lineno - 1:,}: not valid JSON ({error.msg.lower()}). "
                    "Write one whole object on each line."
                ) from None
            for number, fields in enumerate(value if is_array else [value], line):
                if not isinstance(fields, _Fields):
                    raise DataError(f"{source.name}, line {number:,}: a row must be a JSON object with named fields.")
                yield number, fields
