"""From a file to a temporary table of typed rows that have passed the model's rules."""

import zlib
from dataclasses import dataclass, replace

import duckdb

from etl.ledger import Delivery
from etl.readers.table import is_scan_failure
from etl.staging import clashes, rejects
from etl.staging.dating import date_rows
from etl.staging.linking import link_rows
from etl.staging.rules import Reading, blank_row_sql, kind_of, parsed_sql
from etl.values import first_spelling, settle
from warehouse import calendar, schema
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Dimension
from warehouse.sql import ident, idents, literal

_GOOD, _BAD, _BLANK = 0, 1, 2


@dataclass(frozen=True)
class Staged:
    table: str
    rows: str
    """A FROM item with every loaded column of the source's tables, and `_row`, which gives the file's order."""
    known: str | None = None
    """The `_id` of each observation that was recognised by its text, and so is not in `rows`."""


class Stager:
    def __init__(self, con: Connection, delivery: Delivery, timezone: str, notes: list[str]) -> None:
        self._con, self._delivery, self._timezone, self._notes = con, delivery, timezone, notes
        self._source = delivery.match.source
        self._table = f"staged_{delivery.file_id}"
        self._readings: list[Reading] = []

    def stage(self, allowance: int) -> Staged:
        """At most `allowance` bad rows are set aside; more refuse the load."""
        match = self._delivery.match
        try:
            return self._stage(allowance)
        except duckdb.Error as error:
            if not is_scan_failure(error):
                raise
            if match.table.tidied is None:
                raise match.table.explain(error) from error
        self._delivery.match = replace(match, table=match.table.tidied())
        return self._stage(allowance)

    def _stage(self, allowance: int) -> Staged:
        con, delivery, match = self._con, self._delivery, self._delivery.match
        self._readings = [
            Reading(
                match, c, first_spelling(match.table, match.places[c.name], kind_of(c), match.reading), self._timezone
            )
            for c in match.columns
        ]
        if shortcut := self._stage_unseen_rows():
            return shortcut
        self._parse_whole_file()
        rows = self._complete()
        repeated = self._find_clashes(rows)
        delivery.report.set_aside = rejects.settle_problems(con, delivery, allowance)
        place = "_row" if self._is_rebuilt else "rowid"
        if delivery.report.set_aside:
            con.execute(f"DELETE FROM {self._table} WHERE {place} IN (SELECT _row FROM problems)")
        if repeated:
            later = (
                f"SELECT _row FROM {rows} QUALIFY row_number() OVER (PARTITION BY {idents(repeated)} ORDER BY _row) > 1"
            )
            con.execute(f"DELETE FROM {self._table} WHERE {place} IN ({later})")
        return Staged(self._table, rows)

    def _parse(self, raw: str) -> dict[int, int]:
        """Stage `raw`, in order, and count its rows by state."""
        readings = self._readings
        broken = " OR ".join(f"({rule.broken})" for reading in readings for rule in reading.rules()) or "FALSE"
        state = f"CASE WHEN {blank_row_sql(readings)} THEN {_BLANK} WHEN {broken} THEN {_BAD} ELSE {_GOOD} END"
        columns = [f"{reading.value()} AS {ident(reading.column.name)}" for reading in readings]
        columns += [f"{self._raw_hash()} AS _raw_hash"] if self._source.dimensions else []
        self._con.execute(f"""
            CREATE OR REPLACE TEMP TABLE {self._table} AS
            SELECT {", ".join(columns)}, CAST({state} AS TINYINT) AS _state FROM {parsed_sql(readings, raw)}""")
        return dict(fetch(self._con, f"SELECT _state, count(*) FROM {self._table} GROUP BY _state"))

    def _parse_whole_file(self) -> None:
        """Parse with the plain spellings first, as most files need nothing more."""
        con, match = self._con, self._delivery.match
        for settled in (False, True):
            rejects.start(con)
            counts = self._parse(match.table.sql)
            if not counts.get(_BAD):
                break
            bad_rows = f"(SELECT rowid AS _row FROM {self._table} WHERE _state = {_BAD})"
            rejects.describe_bad_values(con, self._readings, bad_rows)
            unreadable = (
                set() if settled else {name for (name,) in fetch(con, "SELECT DISTINCT unreadable FROM problems")}
            )
            before, self._readings = (
                self._readings,
                [
                    replace(r, spelling=settle(con, match.table, r.place, kind_of(r.column), match.reading))
                    if r.column.name in unreadable
                    else r
                    for r in self._readings
                ],
            )
            if self._readings == before:
                break
        self._delivery.report.read = counts.get(_GOOD, 0) + counts.get(_BAD, 0)
        if counts.get(_BLANK):
            con.execute(f"DELETE FROM {self._table} WHERE _state = {_BLANK}")

    def _stage_unseen_rows(self) -> Staged | None:
        """Most of a nightly snapshot was in the last one, so only rows with new text are parsed and checked.

        Gives up at anything irregular, which is then reported from the whole file.
        """
        con, table = self._con, self._delivery.match.table
        dimension = self._source.into[0]
        if (
            len(self._source.into) > 1
            or not isinstance(dimension, Dimension)
            or any(c.unique for c in dimension.loaded)
        ):
            return None
        if not scalar(con, f"SELECT 1 FROM {dimension.observations} LIMIT 1"):
            return None
        cells = [f"c{place}" for place in range(len(table.columns))]
        seen = f"{self._table}_seen"  # its cells are in a list, which takes no room where it is NULL
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE {seen} AS
            SELECT _id, _no, CASE WHEN _id IS NULL THEN [struct_pack({", ".join(cells)})] END AS cells
            FROM {table.sql} LEFT JOIN {dimension.observations} ON _raw_hash = {self._raw_hash()}""")
        counts = self._parse(f"(SELECT unnest(cells[1]) FROM {seen} WHERE _id IS NULL)")
        if counts.get(_BAD):
            return None
        con.execute(f"DELETE FROM {self._table} WHERE _state = {_BLANK}")
        rows = self._complete()
        changed = (
            f"SELECT {dimension.member_no} FROM {dimension.table} SEMI JOIN {rows} USING ({idents(dimension.key)})"
        )
        known = f"(SELECT _id, _no FROM {seen} WHERE _id IS NOT NULL)"
        members = f"(SELECT _no FROM {known} UNION ALL {changed} WHERE version = 1)"
        if clashes.has_repeats(con, members, ("_no",)) or clashes.has_repeats(con, rows, dimension.key):
            return None
        self._delivery.report.read = scalar(con, f"SELECT count(*) FROM {known}") + counts.get(_GOOD, 0)
        return Staged(self._table, rows, known)

    def _raw_hash(self) -> str:
        """The same text means the same row only when it is read in the same way."""
        method = [(r.column, r.spelling, r.match.table.types[r.place]) for r in self._readings]
        salt = zlib.crc32(repr((method, self._source.set, self._timezone, duckdb.__version__)).encode())
        return f"hash({salt}, {', '.join(f'c{reading.place}' for reading in self._readings)})"

    @property
    def _is_rebuilt(self) -> bool:
        return bool(self._source.calendar) or bool(self._made_up_ids())

    def _made_up_ids(self) -> dict[str, str]:
        """Each id column that the file lacks, and the row number that it is made from."""
        fact = self._source.fact
        ids = {name: "_first" for dimension in self._source.dimensions for name in dimension.key}
        ids = dict.fromkeys(fact.key if fact else (), "_number") | ids
        referenced = {name for reference in (fact.references if fact else ()) for name in reference.key}
        given = {name for name in ids if self._delivery.gives(name) or (fact and name == fact.time)}
        return {
            n: number for n, number in ids.items() if n not in given and (number == "_first" or n not in referenced)
        }

    def _complete(self) -> str:
        """The staged rows with all that the file leaves out: dates, ids, computed and optional columns."""
        con, delivery, source = self._con, self._delivery, self._source
        fact, targets = source.fact, source.targets
        rows = f"(SELECT rowid AS _row, _state = {_BAD} AS _is_bad, * FROM {self._table})"
        if source.calendar and fact:
            start = calendar.start_sql("date_key")
            time = f"CASE WHEN {calendar.has_day_sql('date_key')} THEN {start} END AS {ident(str(fact.time))}"
            rows = f"(SELECT *, {start} AS period_start, {time} FROM {date_rows(con, delivery, rows, self._notes)})"
        ids = self._made_up_ids()
        if self._is_rebuilt:
            con.execute(f"""
                CREATE OR REPLACE TEMP TABLE {self._table} AS
                SELECT *, row_number() OVER (ORDER BY _row) AS _number, _number AS _first FROM {rows} ORDER BY _row""")
            rows = self._table
            if source.link and fact and fact.time and "_first" in ids.values():
                self._link(fact.time)
        present = {*delivery.match.places, *([fact.time] if source.calendar and fact else [])}
        added = [
            f"CAST({f'{literal(delivery.id_prefix)} || {ids[name]}' if name in ids else 'NULL'} AS {column.sql_type}) "
            f"AS {ident(name)}"
            for name, column in targets.items()
            if name not in present
        ]
        rows = f"(SELECT {', '.join(['*', *added])} FROM {rows})"
        for name, sql in source.set.items():
            rows = f"(SELECT * REPLACE (CAST(({sql}) AS {targets[name].sql_type}) AS {ident(name)}) FROM {rows})"
            schema.require_valid(con, f"sources.{source.name}.set.{name}", f"FROM {rows}", targets)
        return f"(SELECT * FROM {rows} WHERE NOT _is_bad)"

    def _link(self, time: str) -> None:
        assert self._source.link is not None
        links = link_rows(self._con, self._table, self._source.link, time)
        members = scalar(self._con, f"SELECT count(DISTINCT _first) FROM {self._table} WHERE NOT _is_bad")
        dimension = self._source.dimensions[0].name
        self._notes.append(
            f"{self._delivery.path.name} has no {dimension} ids, so identities are inferred: {links:,} rows were "
            f"linked to an earlier one, which leaves {members:,} {dimension}s."
        )

    def _find_clashes(self, rows: str) -> tuple[str, ...]:
        """Add their problems. Returns the columns by which rows are repeated, if any are."""
        repeated: tuple[str, ...] = ()
        for table in self._source.into:
            identity = clashes.identity_of(self._delivery, table)
            if identity and clashes.has_repeats(self._con, rows, identity):
                clashes.find_conflicts(self._con, self._delivery, rows, table)
                repeated = identity if table is self._source.fact or len(self._source.into) == 1 else repeated
            clashes.find_duplicate_values(self._con, self._delivery, rows, table)
        return repeated
