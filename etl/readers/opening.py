"""Choosing the reader for a file."""

from pathlib import Path

from etl.readers.arff import read_arff
from etl.readers.delimited import read_delimited
from etl.readers.files import format_of, os_errors
from etl.readers.json_rows import read_json
from etl.readers.parquet import read_parquet
from etl.readers.table import RawTable, ReadOptions, Source
from etl.readers.unpacking import Unpacker
from warehouse.database import Connection
lazy from etl.readers.workbook import read_workbook


def open_table(
    con: Connection,
    path: Path,
    options: ReadOptions,
    scratch: Path,
    known_headers: frozenset[str] = frozenset(),
    most_ragged: int = 0,
) -> RawTable:
    """A file's header and a scan of its rows. The scan may read from `scratch`, which the caller removes afterwards."""
    path = Path(path)
    with os_errors(path):
        data, member = Unpacker(path, scratch).table(options.member)
        name = f"{path} ({member})" if member else str(path)
        source = Source(path, data, name, options, scratch, known_headers, most_ragged)
        match format_of(data, member or path.name):
            case "parquet":
                return read_parquet(con, source)
            case "json":
                return read_json(con, source)
            case "arff":
                return read_arff(source)
            case "workbook":
                return read_workbook(source)
        return read_delimited(con, source)
