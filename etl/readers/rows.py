"""Handing rows that Python has parsed to DuckDB, by way of a clean CSV file."""

import csv
import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from etl.readers.files import csv_scan, first_bytes, scratch_file
from etl.readers.headers import Row, filled, header_texts, refuse_totals
from etl.readers.table import RawTable, Source
from warehouse.errors import DataError

Numbered = tuple[int, Row]

SAMPLE_ROWS = 200
MOST_COLUMNS = 10_000
MOST_LINE_BYTES = 2_000_000


def encoding_of(source: Source) -> str:
    """The encoding named, else the one that the first bytes announce. The JSON rules for this suit any text."""
    named = source.options.encoding
    return named if named and named != "utf-8" else json.detect_encoding(first_bytes(source.data, 4))


@contextmanager
def open_text(source: Source) -> Iterator[TextIO]:
    encoding = encoding_of(source)
    try:
        with source.data.open(encoding=encoding, newline="") as stream:
            yield stream
    except UnicodeError:
        with source.data.open(encoding=encoding.removesuffix("-sig"), errors="replace") as stream:
            where = next((f", line {number:,}" for number, line in enumerate(stream, 1) if "\ufffd" in line), "")
        raise DataError(
            f"{source.name}{where}: this is not {encoding.removesuffix('-sig').upper()} text. Name its encoding, "
            "such as --encoding cp1252 for a file from Excel in Western Europe or the Americas, or save it as UTF-8."
        ) from None


def scan_sql(source: Source, data: Path, width: int, settings: str) -> str:
    if width > MOST_COLUMNS:
        raise DataError(f"{source.name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Check --delimiter.")
    return csv_scan(data, source.scratch, (f"c{index}" for index in range(width)), settings)


def no_table(source: Source) -> DataError:
    return DataError(f"{source.name} is empty: no header was found in its first rows. Export it again.")


def spool(source: Source, header: Sequence[str], rows: Iterable[Numbered]) -> RawTable:
    """A table of `rows`, whose widths the caller has checked. `header` may grow while they are read."""
    target = scratch_file(source.scratch)
    lines = array("q")
    sample: list[Row] = []
    last: Row = ()
    with target.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        write = csv.writer(stream, quoting=csv.QUOTE_ALL).writerow
        for line, row in rows:
            if not "".join(row).strip():
                continue
            if write(row) > MOST_LINE_BYTES:
                raise DataError(f"{source.name}, line {line:,}: a row is limited to {MOST_LINE_BYTES:,} characters.")
            lines.append(line)
            last = row
            if len(sample) < SAMPLE_ROWS:
                sample.append(row)
    if not filled(header):
        raise no_table(source)
    refuse_totals(source.name, last, sample)
    most_bytes = 4 * MOST_LINE_BYTES
    settings = rf"delim = ',', new_line = '\r\n', null_padding = true, parallel = false, max_line_size = {most_bytes}"
    return RawTable(
        source.path,
        source.name,
        header_texts(header),
        ("VARCHAR",) * len(header),
        scan_sql(source, target, len(header), settings),
        lambda indexes: [lines[index] for index in indexes],
        sample,
    )
