"""Changing a fact table, while keeping a record of the rows added and removed."""

from collections.abc import Mapping

from etl.history.versions import add_placeholders
from etl.keying import keyed_sql, own_columns, with_profile_keys
from etl.ledger import Delivery, files_sql
from etl.staging import Staged
from warehouse import calendar, star
from warehouse.changes import FactChanges
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact, Reference
from warehouse.schema import fact_layout
from warehouse.sql import ident, idents


class FactWriter:
    def __init__(self, con: Connection, fact: Fact, notes: list[str]) -> None:
        self.con, self.fact, self._notes = con, fact, notes
        self.changes = FactChanges(rewritten=not scalar(con, f"SELECT 1 FROM {fact.table} LIMIT 1"))
        self.is_changed = False
        self.gained_placeholders: set[str] = set()

    def key(self, delivery: Delivery, staged: Staged) -> str:
        """A table of the file's rows with their keys."""
        fact = self.fact
        dated = {"date_key"} if delivery.match.source.calendar else set()
        date_keys = [
            f"{calendar.key_sql(ident(time), fact.grain if name == 'date_key' else 'day')} AS {name}"
            for name, time in fact.dates.items()
            if name not in dated
        ]
        rows = f"(SELECT {', '.join(['*', *date_keys])}, {delivery.file_id} AS file_id FROM {staged.rows})"
        keyed = self.key_rows(rows, delivery.path.name)
        self.con.execute(f"DROP TABLE {staged.table}")
        return keyed

    def key_rows(self, rows: str, origin: str, frozen: Mapping[str, str] | None = None) -> str:
        """A table of `keyed_sql`, after giving a placeholder to each member that the rows are the first to name."""
        con, fact = self.con, self.fact
        create = f"CREATE OR REPLACE TEMP TABLE keyed AS {keyed_sql(fact, rows, frozen=frozen)}"
        con.execute(create)
        unmatched = [
            r for r in fact.references if scalar(con, f"SELECT 1 FROM keyed WHERE {r.member_no} IS NULL LIMIT 1")
        ]
        if sum(self._add_placeholders(origin, rows, reference) for reference in unmatched):
            con.execute(create)
        return "keyed"

    def merge(self, delivery: Delivery, keyed: str) -> None:
        """Add the rows. Of two with one id, that from the later file stands."""
        if not delivery.is_keyless and scalar(self.con, f"SELECT 1 FROM {self.fact.table} LIMIT 1"):
            self._settle_repeated_ids(delivery, keyed)
        delivery.report.loaded = self.insert(with_profile_keys(self.con, self.fact, keyed))
        self.con.execute(f"DROP TABLE {keyed}")

    def rekey(self, reference: Reference, affected: str) -> None:
        """Point facts at the right versions again, after their members' history has changed."""
        con, fact = self.con, self.fact
        rows = f"SELECT f.rowid AS _row, f.* FROM {fact.table} AS f JOIN {affected} ON _no = f.{reference.member_no}"
        if fact.time:
            # The plain bound lets the scan skip older rows; undated rows follow the latest version.
            since = scalar(con, f"SELECT min(_since) FROM {affected}")
            recent = f"{rows} WHERE f.date_key >= {since.year * 10000 + since.month * 100} AND {star.moment_sql(fact)} >= _since"
            rows = f"{recent} UNION ALL {rows} WHERE f.date_key < 10000" if fact.grain == "day" else rows
        if not scalar(con, f"CREATE OR REPLACE TEMP TABLE stale AS {rows}"):
            return
        con.execute(
            f"CREATE OR REPLACE TEMP TABLE keyed AS {keyed_sql(fact, 'stale', by_number=True, extra=('_row',))}"
        )
        columns = [name for name, _, _ in fact_layout(fact)]
        fresh = with_profile_keys(con, fact, "keyed", extra=("_row",))
        differs = " OR ".join(f"new.{ident(name)} IS DISTINCT FROM old.{ident(name)}" for name in columns)
        moved = f"CREATE OR REPLACE TEMP TABLE moved AS SELECT new.* FROM {fresh} AS new JOIN stale AS old USING (_row) WHERE {differs}"
        if scalar(con, moved):
            self.delete("rowid IN (SELECT _row FROM moved)")
            self.insert(f"(SELECT {idents(columns)} FROM moved)")

    def insert(self, rows: str) -> int:
        order = [name for name, _, _ in fact_layout(self.fact) if name in ("date_key", "profile_key")]
        order = order or [reference.member_no for reference in self.fact.references[:1]]
        if not self.changes.rewritten:
            self.con.execute(f"CREATE OR REPLACE TEMP TABLE arriving AS FROM {rows}")
            self.changes.added = self._record("added", rows := "arriving")
        sort = f"ORDER BY {idents(order)}" if order else ""
        count: int = scalar(self.con, f"INSERT INTO {self.fact.table} SELECT * FROM {rows} {sort}")
        self.is_changed |= bool(count)
        return count

    def delete(self, where: str) -> int:
        if not self.changes.rewritten:
            self.changes.removed = self._record("removed", f"{self.fact.table} WHERE {where}")
        count: int = scalar(self.con, f"DELETE FROM {self.fact.table} WHERE {where}")
        self.is_changed |= bool(count)
        return count

    def _record(self, kind: str, rows: str) -> str:
        table = f"{kind}_{self.fact.name}"
        self.con.execute(f"""
            CREATE TEMP TABLE IF NOT EXISTS {table} AS FROM {self.fact.table} LIMIT 0;
            INSERT INTO {table} SELECT * FROM {rows}""")
        return table

    def _add_placeholders(self, origin: str, rows: str, reference: Reference) -> int:
        dimension = reference.dimension
        keys = ", ".join(
            f"{ident(ours)} AS {ident(theirs)}" for ours, theirs in zip(reference.key, dimension.key, strict=True)
        )
        given = " AND ".join(f"{ident(name)} IS NOT NULL" for name in reference.key)
        absent = f"(FROM (SELECT DISTINCT {keys} FROM {rows} WHERE {given}) ANTI JOIN {dimension.table} USING ({idents(dimension.key)}))"
        if count := add_placeholders(self.con, dimension, absent):
            self.gained_placeholders.add(dimension.name)
            self._notes.append(
                f"{origin} refers to {count:,} {dimension.name} id{'s' * (count != 1)} not loaded yet. "
                "Placeholders stand in, with unknown attributes, until they arrive."
            )
        return count

    def _settle_repeated_ids(self, delivery: Delivery, keyed: str) -> None:
        con, fact = self.con, self.fact
        numbers = {name: reference.member_no for reference in fact.references for name in reference.key}
        identity = idents(dict.fromkeys(numbers.get(name, name) for name in fact.key))
        values = [*own_columns(fact), *dict.fromkeys(numbers.values())]
        held = f"SELECT rowid FROM {fact.table} SEMI JOIN {keyed} USING ({identity})"
        if not scalar(con, f"CREATE OR REPLACE TEMP TABLE held AS {held}"):
            return
        same = " AND ".join(f"old.{ident(name)} IS NOT DISTINCT FROM new.{ident(name)}" for name in values)
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE repeated AS
            WITH files AS {files_sql(fact.name)}
            SELECT old._row AS old_row, new.rowid AS new_row, {same} AS is_same,
                   files.seq < (SELECT seq FROM files WHERE file_id = {delivery.file_id}) AS is_newer
            FROM (SELECT rowid AS _row, * FROM {fact.table} WHERE rowid IN (FROM held)) AS old
            JOIN {keyed} AS new USING ({identity}) JOIN files ON files.file_id = old.file_id;

            DELETE FROM {keyed} WHERE rowid IN (SELECT new_row FROM repeated WHERE is_same OR NOT is_newer);
            -- A row that a later file confirms outranks corrections dated in between.
            UPDATE {fact.table} SET file_id = {delivery.file_id}
            WHERE rowid IN (SELECT old_row FROM repeated WHERE is_same AND is_newer)""")
        [(corrected, outranked)] = fetch(
            con, "SELECT count_if(is_newer), count_if(NOT is_newer) FROM repeated WHERE NOT is_same"
        )
        if corrected:
            delivery.report.corrected = self.delete(
                "rowid IN (SELECT old_row FROM repeated WHERE is_newer AND NOT is_same)"
            )
        if outranked:
            self._notes.append(
                f"{outranked:,} rows of {delivery.path.name} were not used: a later file has other values for their ids."
            )
