"""What each column of a file holds."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from etl import values
from etl.readers import RawTable, ReadOptions, open_table
from etl.readers.headers import is_figure
from etl.readers.typed import with_types
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import ident

FEW_VALUES = 31
MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Seen:
    header: str
    sql: str
    kind: str
    """text, integer, number, date or timestamp."""
    filled: int
    distinct: int
    least: Any
    most: Any
    few: tuple[Any, ...]
    """Its values, if they are few."""
    is_cents: bool
    """Whether no number has more than two decimals."""

    @property
    def words(self) -> list[str]:
        return words_of(self.header)


@dataclass(frozen=True)
class Survey:
    con: Connection
    table: str
    path: Path
    rows: int
    columns: list[Seen]
    unnamed: list[int]
    """The positions, from 1, of columns that have values and no header."""
    date_order: str | None

    def determined_by(self, key: Seen, columns: list[Seen]) -> list[Seen]:
        """The columns that have one value for each value of `key`."""
        if not columns:
            return []
        pairs = ", ".join(f"count(DISTINCT row({key.sql}, {column.sql}))" for column in columns)
        [counts] = fetch(self.con, f"SELECT {pairs} FROM {self.table}")
        return [column for column, count in zip(columns, counts, strict=True) if count == key.distinct]

    def quartiles(self, column: Seen) -> list[Any]:
        return sorted(set(scalar(self.con, f"SELECT quantile_disc({column.sql}, [0.25, 0.5, 0.75]) FROM {self.table}")))


def words_of(header: str) -> list[str]:
    """
    >>> words_of("OrderID"), words_of("Größe (m²)"), words_of("Growth %")
    (['order', 'id'], ['grosse', 'm2'], ['growth', 'pct'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).replace("%", " pct ").replace("#", " no ")
    plain = "".join(c for c in unicodedata.normalize("NFKD", spaced.casefold()) if not unicodedata.combining(c))
    return re.findall(r"[a-z0-9]+", plain)


def survey_file(con: Connection, path: Path, options: ReadOptions, scratch: Path) -> Survey:
    raw = open_table(con, path, options, scratch)
    if len(raw.columns) > MOST_COLUMNS:
        raise DataError(f"{raw.name} has {len(raw.columns):,} columns, and a drafted model takes {MOST_COLUMNS:,}.")
    if all(is_figure(header) for header in raw.columns if header):
        raise DataError(f"{raw.name} starts with values, not names. Add a header row.")
    labels = _labels(raw)
    table = with_types(con, replace(raw, columns=labels), options)
    rows = scalar(con, f"SELECT count(*) FROM {table}")
    if not rows:
        raise DataError(f"{raw.name} has no rows to tell what its columns hold. Use a file with data.")
    types = {name: kind for name, kind, *_ in fetch(con, f"DESCRIBE {table}")}
    seen = {n: _look_at(con, table, label, raw.columns[n], types[label]) for n, label in enumerate(labels)}
    dates = [n for n, column in seen.items() if column.kind in ("date", "timestamp")]
    return Survey(
        con=con,
        table=table,
        path=Path(options.member or path),
        rows=rows,
        columns=[column for column in seen.values() if column.header],
        unnamed=[n + 1 for n, column in seen.items() if column.filled and not column.header],
        date_order=_date_order(con, raw, dates, options),
    )


def _labels(raw: RawTable) -> tuple[str, ...]:
    """The headers, told apart by position where they are blank or repeated."""
    folded = [header.lower() for header in raw.columns]
    return tuple(
        header if header and folded.count(header.lower()) == 1 else f"{header} (column {place})".strip()
        for place, header in enumerate(raw.columns, 1)
    )


def _look_at(con: Connection, table: str, label: str, header: str, sql_type: str) -> Seen:
    sql, kind = ident(label), values.native_kind(sql_type)
    cents = f"bool_and(abs({sql}) < 1e13 AND abs({sql} - round({sql}, 2)) < 1e-10)"
    measured = f"count({sql}), count(DISTINCT {sql}), min({sql}), max({sql})"
    [(filled, distinct, least, most, is_cents)] = fetch(
        con, f"SELECT {measured}, {cents if kind in ('integer', 'number') else 'false'} FROM {table}"
    )
    listed = f"SELECT DISTINCT {sql} FROM {table} WHERE {sql} IS NOT NULL ORDER BY 1"
    few = tuple(value for (value,) in fetch(con, listed)) if distinct <= FEW_VALUES else ()
    return Seen(header, sql, kind if filled else "text", filled, distinct, least, most, few, bool(is_cents))


def _date_order(con: Connection, raw: RawTable, places: list[int], options: ReadOptions) -> str | None:
    """The order that this file proves, which a later and shorter one may leave open."""
    orders = set()
    for place in places:
        with suppress(DataError):
            formats = values.settle(con, raw, place, "timestamp", options).formats
            orders |= {"dmy" if form[1] == "d" else "mdy" for form in formats if re.match(r"%[dm]\W+%[dm]", form)}
    return orders.pop() if len(orders) == 1 else None
