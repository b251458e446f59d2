"""CSV and its kin. A regular file is scanned in place by DuckDB; any other goes through Python line by line."""

import csv
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TextIO

import duckdb

from etl.readers.files import csv_scan, scratch_file
from etl.readers.headers import filled, find_header, header_texts, known_count, refuse_totals
from etl.readers.rows import (
    MOST_LINE_BYTES,
    SAMPLE_ROWS,
    Numbered,
    encoding_of,
    no_table,
    open_text,
    scan_sql,
    spool,
)
from etl.readers.table import Lines, RawTable, Source, is_scan_failure
from warehouse.database import Connection, fetch
from warehouse.errors import DataError
from warehouse.sql import literal

DELIMITERS = ",;\t|"
MOST_PROBED_BYTES = 8 << 20
_TAIL_BYTES = 1 << 14
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: Sequence[str]
    lines_above: int
    """The lines before the first row of data, the header's included."""
    sample: list[Sequence[str]]


def read_delimited(con: Connection, source: Source) -> RawTable:
    csv.field_size_limit(MOST_LINE_BYTES)
    if not encoding_of(source).startswith("utf-8"):
        source = _as_utf8(source)
    head = _first_lines(source)
    layout = _find_layout(source, head)
    tail = _last_lines(source)
    if not _looks_regular(layout, head, tail):
        return _line_by_line(source, layout)
    last = next((row for row in reversed(_loose_rows(tail, layout.delimiter)) if filled(row[1])), (0, ()))
    refuse_totals(source.name, last[1], layout.sample)
    table = _in_place(source, layout, has_few_quotes=sum('"' in line for line in head) * 10 <= len(head))
    if source.data.stat().st_size <= MOST_PROBED_BYTES and not _scans(con, table):
        return _line_by_line(source, layout)
    return table


def _as_utf8(source: Source) -> Source:
    target = scratch_file(source.scratch)
    with open_text(source) as text, target.open("w", encoding="utf-8", newline="") as out:
        shutil.copyfileobj(text, out)
    return replace(source, data=target, options=replace(source.options, encoding=None))


def _lines(source: Source, stream: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: stream.readline(MOST_LINE_BYTES), ""), 1):
        if len(line) == MOST_LINE_BYTES:
            raise DataError(f"{source.name}, line {number:,}: a row is limited to {MOST_LINE_BYTES:,} characters.")
        yield line


def _first_lines(source: Source) -> list[str]:
    with open_text(source) as stream:
        return list(islice(_lines(source, stream), SAMPLE_ROWS))


def _last_lines(source: Source) -> list[str]:
    start = max(0, source.data.stat().st_size - _TAIL_BYTES)
    with source.data.open("rb") as stream:
        stream.seek(start)
        return [line.decode(errors="replace") for line in stream.read().splitlines(keepends=True)[1:]]


def _loose_rows(lines: Iterable[str], delimiter: str) -> list[Numbered]:
    """Rows and their last lines, forgiving every fault, as befits a guess at the layout."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Numbered] = []
    with suppress(csv.Error):
        rows.extend((reader.line_num, row) for row in reader)
    return rows


def _find_layout(source: Source, head: list[str]) -> _Layout:
    delimiters = source.options.delimiter or DELIMITERS
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])) and hint[1] != '"':
        delimiters = source.options.delimiter or hint[1]
        head = ["\n", *head[1:]]
    text = "".join(head)
    present = [delimiter for delimiter in delimiters if delimiter in text] or [delimiters[0]]
    layouts = [_layout(source, head, delimiter) for delimiter in present]

    def fit(layout: _Layout) -> tuple[int, ...]:
        width = len(layout.header)
        matching = sum(len(row) == width for row in layout.sample)
        return known_count(layout.header, source.known_headers), width > 1, matching, width

    best, *others = sorted(layouts, key=fit, reverse=True)
    if others and len(best.header) > 1 and fit(best) == fit(others[0]):
        raise DataError(
            f"{source.name}: both {best.delimiter!r} and {others[0].delimiter!r} could separate its fields. "
            "Name the right one with --delimiter."
        )
    if "\0" in "".join(best.header):
        raise DataError(f"{source.name} is not a text table. Save it as CSV, or name its encoding with --encoding.")
    return best


def _layout(source: Source, head: list[str], delimiter: str) -> _Layout:
    rows = _loose_rows(head, delimiter)
    index = find_header([row for _, row in rows], source.known_headers)
    if index is None:
        raise no_table(source)
    line, header = rows[index]
    return _Layout(delimiter, header, line, [row for _, row in rows[index + 1 :] if row])


def _looks_regular(layout: _Layout, head: list[str], tail: list[str]) -> bool:
    """Whether both ends of the file are such that DuckDB and Python's reader would agree on every row."""
    lines = head + tail
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
    return (
        len(layout.header) > 1
        and layout.delimiter in DELIMITERS
        and len(line_ends) == 1
        and all(len(row) == len(layout.header) for row in layout.sample[:-1])
        and not any(line.isspace() and line.strip("\r\n") for line in lines)
        and not any(line.count('"') % 2 for line in head[: layout.lines_above])
        and not any(f"{layout.delimiter}  " in line and '  "' in line for line in lines)
    )


def _in_place(source: Source, layout: _Layout, has_few_quotes: bool) -> RawTable:
    # DuckDB forgives surplus fields that equal `nullstr`, which would let a shifted row with an empty last cell pass.
    settings = f"delim = {literal(layout.delimiter)}, nullstr = chr(1), strict_mode = true"

    def split(con: Connection, query: str) -> str:
        target = scratch_file(source.scratch)
        con.execute(f"COPY ({query}) TO {literal(str(target))} (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')")
        return scan_sql(source, target, len(layout.header), settings)

    whole = csv_scan(source.data, source.scratch, ["line"], f"skip = {layout.lines_above}, delim = chr(0)", quote="")

    def line_numbers(indexes: Sequence[int]) -> list[int]:
        wanted = set(indexes)
        rows = islice(_rows(source, layout, strict=False), max(wanted, default=-1) + 1)
        lines = {index: line for index, (line, _) in enumerate(rows) if index in wanted}
        return [lines[index] for index in indexes]

    return RawTable(
        source.path,
        source.name,
        header_texts(layout.header),
        ("VARCHAR",) * len(layout.header),
        scan_sql(source, source.data, len(layout.header), f"{settings}, skip = {layout.lines_above}"),
        line_numbers,
        layout.sample,
        layout.delimiter,
        lines=Lines(whole, split) if has_few_quotes else None,
        tidied=lambda: _line_by_line(source, layout),
    )


def _scans(con: Connection, table: RawTable) -> bool:
    try:
        with con.cursor() as cursor:  # A failure must not abort the caller's transaction.
            fetch(cursor, f"SELECT count(COLUMNS(*)) FROM {table.sql}")
    except duckdb.Error as error:
        if not is_scan_failure(error):
            raise table.explain(error) from None
        return False
    return True


def _rows(source: Source, layout: _Layout, strict: bool) -> Iterator[Numbered]:
    """The rows below the header with their first lines, less the empty lines, which DuckDB also passes over."""
    with open_text(source) as stream:
        lines: Iterator[str] = islice(_lines(source, stream), layout.lines_above, None)
        reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=strict)
        line = layout.lines_above + 1
        try:
            for row in reader:
                if row:
                    yield line, row
                line = layout.lines_above + reader.line_num + 1
        except csv.Error:
            raise DataError(
                f"{source.name}, line {line:,}: a quoted value is not closed, or has text after its closing quote. "
                'Close it, and write a quote inside a value as two ("").'
            ) from None


def _line_by_line(source: Source, layout: _Layout) -> RawTable:
    ragged: list[tuple[int, str]] = []
    table = spool(source, layout.header, _even_rows(source, layout, ragged))
    return replace(table, delimiter=layout.delimiter, ragged=ragged)


def _even_rows(source: Source, layout: _Layout, ragged: list[tuple[int, str]]) -> Iterator[Numbered]:
    """Rows as wide as the header. Separators that trail the header alone, or every row alike, are no fault."""
    width = len(layout.header)
    named = max(index for index, name in enumerate(layout.header, 1) if name.strip())
    widths = Counter(len(row) for row in layout.sample if len(row) >= named and filled(row) and not filled(row[width:]))
    usual = max([width, *widths], key=lambda size: widths[size])
    for line, row in _rows(source, layout, strict=True):
        if len(row) == usual and not (usual > width and filled(row[width:])):
            yield line, row[:width]
        elif filled(row) and row != ["\x1a"]:  # DOS tools end a file with Ctrl-Z.
            expected = f"the header has {width}" if len(row) != width else f"most rows have {usual}"
            ragged.append((line, f"has {len(row)} field{'s' * (len(row) != 1)} but {expected}"))
            if len(ragged) > source.most_ragged:
                raise _too_ragged(source, *ragged[-1], is_long=len(row) > width)


def _too_ragged(source: Source, line: int, fault: str, is_long: bool) -> DataError:
    remedy = "Put quotes around values that hold the separator" if is_long else "Complete or delete the row"
    aside = "A load can set such rows aside with --max-rejects N."
    if source.most_ragged:
        aside = f"There are more such rows than the {source.most_ragged:,} that --max-rejects allows."
    return DataError(
        f"{source.name}, line {line:,}: the row {fault}. {remedy}, or name the separator with --delimiter. {aside}"
    )
