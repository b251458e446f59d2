"""Database sources: the rows since the last load's watermark, as a file that loads like any other."""

import hashlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from etl.databases import copy_rows
from etl.ledger import Delivery, pull_key
from etl.matching import match_table
from etl.options import LoadOptions
from etl.readers import ReadOptions, open_table
from etl.readers.files import csv_scan, scratch_file
from etl.readers.rows import MOST_LINE_BYTES
from etl.readers.table import is_scan_failure
from warehouse import catalogue
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError, ModelError, suggest
from warehouse.hashing import text_hash_sql
from warehouse.model import Source
from warehouse.model.sources import Database
from warehouse.sql import literal

_USUAL_TIME, _USUAL_NUMBERS = timedelta(days=1), 10_000


@dataclass(frozen=True)
class Watermark:
    kind: str
    """number; day, for dates and for ISO text; time; or instant, which is kept in UTC."""
    value: str


class Pull:
    """One source's part in a load. What it read is noted in the draft, so it is published and undone with the rows."""

    def __init__(self, con: Connection, source: Source, options: LoadOptions, timezone: str, scratch: Path) -> None:
        assert source.database is not None
        self._con, self._source, self._options, self._scratch = con, source, options, scratch
        self._database: Database = source.database
        self._timezone = timezone
        self._key = pull_key(source.name)
        # Rows that were read for other columns, or from another table, have to be read again.
        method = (replace(self._database, url_env="", overlap=None), list(source.targets), source.headers, source.set)
        self._method = hashlib.sha256(repr(method).encode()).hexdigest()
        self._kind: str | None = None

    def fetch(self) -> Delivery:
        source, options, database = self._source, self._options, self._database
        if options.snapshot and database.watermark:
            raise DataError(
                f"The source {source.name} is read from a watermark, so it is no snapshot. Drop --snapshot."
            )
        last = catalogue.read_state(self._con).get(self._key, {})
        last = last if last.get("method") == self._method and not options.full else {}
        mark = Watermark(**last["watermark"]) if last.get("watermark") else None
        options.progress(f"Reading {source.name} from its database")
        file, headers = self._spool(self._start(mark) if mark else None)
        table = open_table(self._con, file, ReadOptions(), self._scratch)
        table = replace(table, path=Path(source.name), name=f"The source {source.name}", columns=headers)
        rows = table.sql
        digest, count = self._digest(rows, len(headers))
        content = digest
        delivery = Delivery(
            match_table(source, table, options), lambda: content, options.as_of, options, is_pulled=True
        )
        if digest == last.get("digest") or (not count and (database.watermark or not last)):
            delivery.report.status, delivery.report.read = "nothing new", count
            return delivery
        if database.watermark:
            column = f"c{self._place(headers)}"
            if mark := self._highest(rows, column) or mark:
                value, start = _typed(column, mark.kind), _typed(literal(self._start(mark)), mark.kind)
                digest, _ = self._digest(f"{rows} WHERE {value} >= {start} OR {column} IS NULL", len(headers))
        # The digest is of what the next pull will see if nothing happens in between.
        catalogue.put(
            self._con, self._key, {"method": self._method, "digest": digest, "watermark": mark and vars(mark)}
        )
        return delivery

    def _spool(self, start: Decimal | str | None) -> tuple[Path, tuple[str, ...]]:
        """As Parquet, which no reader searches for titles, totals or a delimiter."""
        text, file = scratch_file(self._scratch), scratch_file(self._scratch, ".parquet")
        headers, self._kind = copy_rows(self._source.name, self._database, start, text)
        if self._database.watermark:
            self._place(headers)
        settings = rf"delim = ',', new_line = '\n', parallel = false, max_line_size = {MOST_LINE_BYTES}"
        rows = csv_scan(text, self._scratch, (f"c{place}" for place in range(len(headers))), settings)
        try:
            self._con.execute(f"COPY (FROM {rows}) TO {literal(str(file))} (FORMAT parquet)")
        except duckdb.Error as error:
            if not is_scan_failure(error):
                raise
            raise DataError(
                f"The source {self._source.name} has a row of over {MOST_LINE_BYTES:,} bytes. "
                "Leave its long columns out, with a `query`."
            ) from None
        text.unlink()
        return file, headers

    def _place(self, headers: tuple[str, ...]) -> int:
        name = str(self._database.watermark)
        if name not in headers:
            raise self._mistake("watermark", f"cannot be '{name}'. {suggest(name, headers)}")
        return headers.index(name)

    def _digest(self, rows: str, width: int) -> tuple[str, int]:
        """The same for the same rows in any order."""
        cells = ", ".join(f"c{place}" for place in range(width))
        hashed = text_hash_sql(f"CAST([{cells}] AS VARCHAR)")
        [(total, count)] = fetch(self._con, f"SELECT sum(hash({hashed})), count(*) FROM {rows}")
        return f"{count}:{total}", count

    def _highest(self, rows: str, column: str) -> Watermark | None:
        """A time in the future is a mistake, and as the watermark it would hide every row until then."""
        if not (kind := self._kind):
            return None
        value = _typed(column, kind)
        is_read = f"{value} IS NOT NULL" + (f" AND {column} LIKE '____-__-__%'" if kind == "day" else "")
        if scalar(self._con, f"SELECT count({column}) FROM {rows} WHERE NOT ({is_read})"):
            raise self._mistake("watermark", "must be a column of numbers, of times, or of text like 2025-03-04 21:30.")
        now = self._options.now
        if kind == "instant":
            now = now.replace(tzinfo=ZoneInfo(self._timezone)).astimezone(UTC).replace(tzinfo=None)
        past = "true" if kind == "number" else f"{value} <= {literal(now)}"
        highest = scalar(self._con, f"SELECT CAST(max({value}) AS VARCHAR) FROM {rows} WHERE {past}")
        return Watermark(kind, highest) if highest else None

    def _start(self, mark: Watermark) -> Decimal | str:
        overlap = self._database.overlap
        if mark.kind == "number":
            if isinstance(overlap, timedelta):
                raise self._mistake("overlap", "must be a number, as the watermark is one.")
            return (Decimal(mark.value) - (_USUAL_NUMBERS if overlap is None else overlap)).to_integral("ROUND_FLOOR")
        if isinstance(overlap, int):
            raise self._mistake("overlap", 'must be a length of time such as "6 hours", as the watermark is a time.')
        highest = datetime.fromisoformat(mark.value)
        start = highest - min(_USUAL_TIME if overlap is None else overlap, highest - datetime.min)
        # Text is compared as text, and only a bare day sorts before every way of writing a time on it.
        return str(
            start.date() if mark.kind == "day" else start.replace(tzinfo=UTC) if mark.kind == "instant" else start
        )

    def _mistake(self, key: str, problem: str) -> ModelError:
        return ModelError(f"mart.toml: sources.{self._source.name}.{key} {problem}")


def _typed(text: str, kind: str) -> str:
    if kind == "instant":
        return f"CAST(TRY_CAST({text} AS TIMESTAMPTZ) AS TIMESTAMP)"
    if kind == "day":
        return f"TRY_CAST(replace(left({text}, 16), 'T', ' ') AS TIMESTAMP)"
    return f"TRY_CAST({text} AS {'DECIMAL(38, 9)' if kind == 'number' else 'TIMESTAMP'})"
