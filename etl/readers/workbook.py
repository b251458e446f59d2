"""Spreadsheets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from etl.readers.headers import HEADER_SEARCH_ROWS, Row, filled, find_header, known_count
from etl.readers.rows import no_table, spool
from etl.readers.table import RawTable, Source
from warehouse.errors import DataError, suggest


def read_workbook(source: Source) -> RawTable:
    try:
        with source.data.open("rb") as stream:
            sheet = _choose_sheet(source, CalamineWorkbook.from_filelike(stream))
            cells: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise DataError(f"{source.name} is not a readable workbook ({error}). Save it again as xlsx or CSV.") from None
    head = [list(map(_text, row)) for row in cells[:HEADER_SEARCH_ROWS]]
    header = find_header(head, source.known_headers)
    if header is None:
        raise no_table(source)
    body = cells[header + 1 :]
    rows = ((number, list(map(_text, row))) for number, row in enumerate(body, header + 2))
    fractions = {index for row in body for index, cell in enumerate(row) if isinstance(cell, float) and cell % 1}
    return replace(spool(source, head[header], rows), stored_numbers=frozenset(fractions))


def _choose_sheet(source: Source, book: CalamineWorkbook) -> CalamineSheet:
    """The sheet named, else the only one that holds a table, else the only one that has the expected headers."""
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := source.options.sheet) is not None:
        names = [sheet.name for sheet in worksheets]
        for name in names:
            if name.strip().casefold() == wanted.strip().casefold():
                return load(name)
        raise DataError(f"{source.name} has no --sheet {wanted}. {suggest(wanted, names)}")
    visible = [load(sheet.name) for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    used = [sheet for sheet in visible if sheet.height]
    if not used:
        raise no_table(source)
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used
    expected = [sheet for sheet in tables if known_count(_header(source, sheet), source.known_headers) > 1]
    tables = expected or tables
    if len(tables) > 1:
        listed = suggest("", [sheet.name for sheet in tables])
        raise DataError(f"{source.name} has tables on {len(tables)} sheets. Name one with --sheet. {listed}")
    return tables[0]


def _header(source: Source, sheet: CalamineSheet) -> Row:
    head = [list(map(_text, row)) for row in sheet.to_python(nrows=HEADER_SEARCH_ROWS)]
    index = find_header(head, source.known_headers)
    return () if index is None else filled(head[index])


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case CellError():
            return cell.value
        case bool():
            return "true" if cell else "false"
        case float():
            # A spreadsheet shows 15 digits: the rest is the noise of its arithmetic.
            return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell)
