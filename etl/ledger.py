"""The record of loaded files, which lives in the database so that it is published with their rows."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from etl.matching import Match
from etl.options import FileReport, LoadOptions
from warehouse import catalogue
from warehouse.catalogue import FILE_ORDER
from warehouse.database import Connection, fetch, scalar
from warehouse.sql import ident, literal, literals

_UNREAD = "unread_columns"
_DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:[T_ -]?(\d\d)[-:.]?(\d\d)(?:[-:.]?(\d\d))?)?(?!\d)"
)


@dataclass
class Delivery:
    """One file as one source, on its way in."""

    match: Match
    digest: Callable[[], str]
    """May have to wait for it."""
    dated: datetime | None
    options: LoadOptions
    is_pulled: bool = False
    """Whether the rows came from a database."""
    is_reread: bool = False
    """Whether it takes the place of its own earlier load."""
    file_id: int = 0
    report: FileReport = field(init=False)

    def __post_init__(self) -> None:
        self.report = FileReport(self.path, self.match.source.name)

    @property
    def path(self) -> Path:
        return self.match.table.path

    @property
    def origin(self) -> str:
        return f"database:{self.match.source.name}" if self.is_pulled else str(self.path.absolute())

    @property
    def stem(self) -> str:
        return stem_of(self.path)

    @property
    def as_of(self) -> datetime:
        return self.dated or self.options.now

    @property
    def is_snapshot(self) -> bool:
        source = self.match.source
        return (self.options.snapshot or source.snapshot) and bool(source.dimensions) and not source.fact

    @property
    def is_keyless(self) -> bool:
        fact = self.match.source.fact
        return fact is not None and not (fact.key and all(map(self.gives, fact.key)))

    @property
    def is_unstamped(self) -> bool:
        source = self.match.source
        return not source.fact and any(not (d.time and self.gives(d.time)) for d in source.dimensions)

    @property
    def id_prefix(self) -> str:
        return id_prefix(self.file_id)

    def gives(self, column: str) -> bool:
        return column in self.match.places or column in self.match.source.set


def stem_of(path: Path) -> str:
    return re.sub(r"(\.[A-Za-z]\w*)+$", "", path.name)


def id_prefix(file_id: int) -> str:
    """What the ids that are made up for a file's rows start with."""
    return f"~{file_id}-"


def made_up_sql(column: str, file_ids: list[int]) -> str:
    """Whether the column holds an id that was made up for one of these files."""
    return " OR ".join(f"starts_with(CAST({ident(column)} AS VARCHAR), {literal(id_prefix(n))})" for n in file_ids)


def date_in_name(name: str) -> datetime | None:
    """
    >>> date_in_name("clients_2025-03-04.csv"), date_in_name("c20250304T2130.csv"), date_in_name("part-20251399.csv")
    (datetime.datetime(2025, 3, 4, 0, 0), datetime.datetime(2025, 3, 4, 21, 30), None)
    """
    for match in reversed(list(_DATE_IN_NAME.finditer(name))):
        parts = [int(part) for place, part in enumerate(match.groups()) if part and place != 1]
        for known in (parts, parts[:3]):
            with suppress(ValueError):
                return datetime(*known)  # type: ignore[arg-type]
    return None


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_loaded(con: Connection, delivery: Delivery) -> bool:
    if delivery.is_pulled:
        return delivery.report.status != "loaded"
    return _entry_of(con, delivery) is not None


def _entry_of(con: Connection, delivery: Delivery) -> tuple[int, datetime] | None:
    """The same bytes under a new date are news, since they may undo a change; without ids they are the same calls."""
    tests = [f"source = {literal(delivery.match.source.name)}"]
    if delivery.dated and not delivery.is_keyless:
        tests.append(f"as_of = {literal(delivery.dated)}")
        if not delivery.is_unstamped:
            tests.append(f"stem = {literal(delivery.stem)}")  # the name orders the files of one date
    if delivery.is_snapshot:
        tests.append("is_snapshot")
    if delivery.options.repeat == "replace" and delivery.is_keyless:
        return None
    alike = f"SELECT file_id, as_of, digest FROM loaded_files WHERE NOT is_replaced AND {' AND '.join(tests)}"
    return max((entry[:2] for entry in fetch(con, alike) if entry[2] == content_id(delivery)), default=None)


def note_unread(con: Connection, table: str, columns: list[str]) -> None:
    """The model has gained columns, which the files loaded so far may have had."""
    if not columns:
        return
    unread = catalogue.read_state(con).get(_UNREAD, {})
    for (file_id,) in fetch(con, f"SELECT file_id FROM {files_sql(table)}"):
        unread[str(file_id)] = [*unread.get(str(file_id), []), *columns]
    _rewind_pulls(con, table)
    catalogue.put(con, _UNREAD, unread)


def forget_table(con: Connection, table: str) -> None:
    """The model has lost a table, so the files that filled only that one are loaded no more."""
    _rewind_pulls(con, table)
    con.execute(f"""
        UPDATE loaded_files SET is_replaced = is_replaced OR len(tables) = 1,
            tables = list_filter(tables, lambda name: name <> {literal(table)})
        WHERE list_contains(tables, {literal(table)})""")


def pull_key(source: str) -> str:
    """Where the catalogue keeps a database source's watermark."""
    return f"pull {source}"


def _rewind_pulls(con: Connection, table: str) -> None:
    keys = f"SELECT {literal(pull_key(''))} || source FROM {files_sql(table)}"
    con.execute(f"DELETE FROM meta.state WHERE key IN ({keys})")


def reopen(con: Connection, delivery: Delivery) -> bool:
    """Give a loaded file its old place in the ledger, if it has columns that the model has gained since."""
    entry = None if delivery.is_pulled or delivery.match.source.calendar else _entry_of(con, delivery)
    unread = catalogue.read_state(con).get(_UNREAD, {}) if entry else {}
    if not (entry and any(map(delivery.gives, unread.get(str(entry[0]), [])))):
        return False
    (delivery.file_id, delivery.dated), delivery.is_reread = entry, True
    unread[str(delivery.file_id)] = [name for name in unread[str(delivery.file_id)] if not delivery.gives(name)]
    catalogue.put(con, _UNREAD, unread)
    tables = literal([table.name for table in delivery.match.source.into])
    con.execute(f"UPDATE loaded_files SET tables = {tables} WHERE file_id = {delivery.file_id}")
    con.execute(f"DELETE FROM rejected_rows WHERE file_id = {delivery.file_id}")
    return True


def content_id(delivery: Delivery) -> str:
    reading = delivery.match.reading
    return "/".join(filter(None, (delivery.digest(), reading.member, reading.sheet)))


def enter(con: Connection, delivery: Delivery, generation: int) -> None:
    delivery.file_id = scalar(con, "SELECT coalesce(max(file_id), 0) + 1 FROM loaded_files")
    source = delivery.match.source
    row = (
        *(delivery.file_id, generation, source.name, [table.name for table in source.into]),
        *(delivery.origin, delivery.stem, content_id(delivery), delivery.as_of),
        *(delivery.is_snapshot, delivery.is_unstamped, delivery.is_keyless, False, 0, 0, 0, 0),
    )
    con.execute(f"INSERT INTO loaded_files VALUES ({literals(row)})")


def record_counts(con: Connection, delivery: Delivery) -> None:
    report = delivery.report
    con.execute(f"""
        UPDATE loaded_files SET rows_read = {report.read}, rows_loaded = {report.loaded},
            rows_unchanged = {report.unchanged}, rows_set_aside = {report.set_aside}
        WHERE file_id = {delivery.file_id}""")


def files_sql(table: str) -> str:
    """The files that went into a table, numbered in `seq` from the earliest.

    Replaced ones are among them: what they said of members that have ids of their own still stands.
    """
    return (
        f"(SELECT *, row_number() OVER (ORDER BY {FILE_ORDER}) AS seq FROM loaded_files "
        f"WHERE list_contains(tables, {literal(table)}))"
    )
