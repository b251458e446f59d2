"""From a file to a temporary table of typed rows that have passed the model's rules."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

import duckdb

from etl.ledger import Delivery
from etl.readers.table import Irregular, is_scan_failure
from etl.staging import clashes, rejects
from etl.staging.dating import date_rows
from etl.staging.linking import link_rows
from etl.staging.recognising import raw_hash_sql, recognise
from etl.staging.rules import Reading, blank_row_sql, kind_of, parsed_sql
from etl.values import first_spelling, settle
from warehouse import calendar, schema
from warehouse.database import Connection, fetch, in_background, scalar
from warehouse.model import Dimension
from warehouse.sql import ident, idents, literal

_GOOD, _BAD, _BLANK = 0, 1, 2
_NUMBERS = count()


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
        # A temporary table would be out of another connection's reach. It outlives this object, so id() will not do.
        self._table = f"memory.staged_{next(_NUMBERS)}"
        self._readings: list[Reading] = []
        self._parsed_ahead: Future[dict[int, int]] | None = None

    @contextmanager
    def parsing_ahead(self) -> Iterator[None]:
        """Start on the file in the background, with the cores that other steps leave idle."""

        def parse(con: Connection) -> dict[int, int]:
            self._readings = self._first_readings()
            return self._parse(con, self._delivery.match.table.sql)

        with in_background(self._con, parse) as self._parsed_ahead:
            yield

    def stage(self, allowance: int) -> Staged:
        """At most `allowance` bad rows are set aside; more refuse the load."""
        match = self._delivery.match
        try:
            return self._stage(allowance)
        except Irregular:
            assert match.table.tidied
        except duckdb.Error as error:
            if not is_scan_failure(error):
                raise
            if match.table.tidied is None:
                raise match.table.explain(error) from error
        self._delivery.match = replace(match, table=match.table.tidied())
        return self._stage(allowance)

    def _first_readings(self) -> list[Reading]:
        match = self._delivery.match
        spellings = (
            first_spelling(match.table, match.places[c.name], kind_of(c), match.reading) for c in match.columns
        )
        return [Reading(match, *pair, self._timezone) for pair in zip(match.columns, spellings, strict=True)]

    def _stage(self, allowance: int) -> Staged:
        con, delivery, match = self._con, self._delivery, self._delivery.match
        if not self._parsed_ahead:
            self._readings = self._first_readings()
            if not match.table.ragged and (shortcut := self._stage_unseen_rows()):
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

    def _parse(self, con: Connection, raw: str) -> dict[int, int]:
        """Stage `raw`, in order, and count its rows by state."""
        readings = self._readings
        broken = " OR ".join(f"({rule.broken})" for reading in readings for rule in reading.rules()) or "FALSE"
        state = f"CASE WHEN {blank_row_sql(readings)} THEN {_BLANK} WHEN {broken} THEN {_BAD} ELSE {_GOOD} END"
        columns = [f"{reading.value()} AS {ident(reading.column.name)}" for reading in readings]
        columns += [f"{raw_hash_sql(self._delivery.match, readings)} AS _raw_hash"] if self._source.dimensions else []
        con.execute(f"""
            CREATE OR REPLACE TABLE {self._table} AS
            SELECT {", ".join(columns)}, CAST({state} AS TINYINT) AS _state FROM {parsed_sql(readings, raw)}""")
        return dict(fetch(con, f"SELECT _state, count(*) FROM {self._table} GROUP BY _state"))

    def _parse_whole_file(self) -> None:
        """Parse with the plain spellings first, as most files need nothing more."""
        con, match = self._con, self._delivery.match
        for settled in (False, True):
            rejects.start(con)
            ahead, self._parsed_ahead = self._parsed_ahead, None
            counts = ahead.result() if ahead else self._parse(con, match.table.sql)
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
        self._delivery.report.read = counts.get(_GOOD, 0) + counts.get(_BAD, 0) + len(match.table.ragged)
        if counts.get(_BLANK):
            con.execute(f"DELETE FROM {self._table} WHERE _state = {_BLANK}")

    def _stage_unseen_rows(self) -> Staged | None:
        """Parse and check only rows with new text. Gives up at anything irregular, which the whole file then shows."""
        con, dimension = self._con, self._source.into[0]
        if (
            len(self._source.into) > 1
            or not isinstance(dimension, Dimension)
            or any(c.unique for c in dimension.loaded)
        ):
            return None
        if not scalar(con, f"SELECT 1 FROM {dimension.observations} LIMIT 1"):
            return None
        seen = f"{self._table}_seen"
        if not (unseen := recognise(con, self._delivery.match, self._readings, dimension, seen)):
            return None
        counts = self._parse(con, unseen)
        if counts.get(_BAD):
            return None
        con.execute(f"DELETE FROM {self._table} WHERE _state = {_BLANK}")
        rows = self._complete()
        changed = (
            f"SELECT {dimension.member_no} FROM {dimension.table} SEMI JOIN {rows} USING ({idents(dimension.key)})"
        )
        known = f"(SELECT _id, _no FROM {seen} WHERE _id IS NOT NULL)"
        members = f"(SELECT _no FROM {known} UNION ALL {changed} WHERE version = 1)"
        read = self._delivery.report.read = scalar(con, f"SELECT count(*) FROM {known}") + counts.get(_GOOD, 0)
        if clashes.has_repeats(con, members, ("_no",), read) or clashes.has_repeats(con, rows, dimension.key, read):
            return None
        return Staged(self._table, rows, known)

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
                CREATE OR REPLACE TABLE {self._table} AS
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
            if identity and clashes.has_repeats(self._con, rows, identity, self._delivery.report.read):
                clashes.find_conflicts(self._con, self._delivery, rows, table)
                repeated = identity if table is self._source.fact or len(self._source.into) == 1 else repeated
            clashes.find_duplicate_values(self._con, self._delivery, rows, table)
        return repeated
