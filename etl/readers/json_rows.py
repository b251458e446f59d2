"""JSON Lines, or one array of objects. DuckDB scans flat objects in place; any others go through Python."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import duckdb

from etl.readers.files import first_bytes, path_literal
from etl.readers.headers import filled, header_texts, refuse_totals
from etl.readers.rows import MOST_COLUMNS, MOST_LINE_BYTES, SAMPLE_ROWS, Numbered, encoding_of, open_text, spool
from etl.readers.table import RawTable, Source
from warehouse.database import Connection, fetch
from warehouse.errors import DataError
from warehouse.sql import literal

# DuckDB reads a number as a double and writes it again, which may change these: 1.10, 1e3, or one of many digits.
_DELICATE_NUMBER = r":\s*(-0|-?(\d+\.\d+0|0\.00000\d*|[\d.]{16,}|[\d.]+[eE][-+]?\d+))\s*[,}]"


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


def read_json(con: Connection, source: Source) -> RawTable:
    """The columns are the keys of all the rows, however late they appear."""
    # A failure must not abort the caller's transaction. Python then names the line at fault.
    with con.cursor() as cursor, suppress(duckdb.InvalidInputException):
        if encoding_of(source) == "utf-8" and (table := _in_place(cursor, source)):
            return table
    return _object_by_object(source)


def _in_place(con: Connection, source: Source) -> RawTable | None:
    """None unless DuckDB would give every cell as it is written."""
    layout = "array" if first_bytes(source.data, 4096).lstrip().startswith(b"[") else "newline_delimited"
    settings = f"format = '{layout}', compression = 'uncompressed', hive_partitioning = false"
    objects = f"read_json_objects({path_literal(source.data, source.scratch)}, {settings})"
    count, kinds = _survey(con, objects)
    if not 0 < len(kinds) <= MOST_COLUMNS or any(
        own & {"ARRAY", "OBJECT"} or own >= {"DOUBLE", "VARCHAR"} for own in kinds.values()
    ):
        return None
    early = fetch(con, f"SELECT json_keys(json) FROM {objects} LIMIT {SAMPLE_ROWS}")
    header = list(dict.fromkeys([*(key for (keys,) in early for key in keys), *sorted(kinds)]))
    fractions = frozenset(place for place, key in enumerate(header) if "DOUBLE" in kinds[key])
    pointers = literal(["/" + key.replace("~", "~0").replace("/", "~1") for key in header])
    cells = [f"coalesce(cells[{place + 1}], '')" for place in range(len(header))]
    for place in fractions:
        cells[place] = f"if(suffix({cells[place]}, '.0'), left({cells[place]}, -2), {cells[place]})"
    named = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate(cells))
    sql = f"(SELECT {named} FROM (SELECT json_extract_string(json, {pointers}) AS cells FROM {objects}))"
    sample = [row for row in fetch(con, f"FROM {sql} LIMIT {SAMPLE_ROWS}") if filled(row)]
    [last] = fetch(con, f"FROM {sql.replace(objects, f'(FROM {objects} OFFSET {count - 1})')}")
    if not (filled(header) and filled(last)):
        return None
    refuse_totals(source.name, last, sample)

    def line_numbers(indexes: Sequence[int]) -> list[int]:
        lines = [line for line, _ in islice(_objects(source), max(indexes, default=-1) + 1)]
        return [lines[index] for index in indexes]

    types = ("VARCHAR",) * len(header)
    return RawTable(
        source.path, source.name, header_texts(header), types, sql, line_numbers, sample, stored_numbers=fractions
    )


def _survey(con: Connection, objects: str) -> tuple[int, dict[str, set[str]]]:
    """The number of rows, and the types under each key. No keys if any row needs Python."""
    is_kept = f"NOT regexp_matches(json, '{_DELICATE_NUMBER}') OR replace(json(json), ' ', '') = replace(json, ' ', '')"
    is_plain = f"starts_with(json, '{{') AND strlen(json) <= {MOST_LINE_BYTES} AND CASE WHEN {is_kept} THEN true END"
    [(count, are_plain, pairs)] = fetch(
        con,
        f"""WITH shapes AS MATERIALIZED (
            SELECT json_keys(json) AS keys, json_type(json, '$.*') AS types, count(*) AS n,
                   bool_and(coalesce({is_plain}, false)) AS is_plain
            FROM {objects} GROUP BY keys, types)
        SELECT sum(n), bool_and(is_plain AND list_unique(keys) = len(keys)),
               (SELECT list(DISTINCT [key, type]) FROM (SELECT unnest(keys) AS key, unnest(types) AS type FROM shapes))
        FROM shapes""",
    )
    kinds: dict[str, set[str]] = {}
    for key, kind in pairs if are_plain and pairs else ():
        kinds.setdefault(key, set()).add(kind)
    return count, kinds


def _object_by_object(source: Source) -> RawTable:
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
