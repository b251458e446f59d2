"""Changing a fact table, while keeping a record of the rows added and removed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from etl.history.versions import add_placeholders
from etl.keying import Keying, identity_columns, own_columns, table_columns, with_profile_keys
from etl.ledger import Delivery, files_sql
from etl.staging import Staged
from warehouse import calendar, star
from warehouse.changes import FactChanges
from warehouse.constants import constants_of, set_constants
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact, Reference, names_in
from warehouse.sql import ident, idents, literal

_FEW_ROWS = 250_000


@dataclass(frozen=True)
class Keyed:
    """Rows waiting in the table `keyed`, less the columns that are cheaper to work out than to store and sort."""

    absent: Mapping[str, str] = field(default_factory=dict)
    """The value, as SQL, of each column that the file says nothing about."""
    computed: Mapping[str, str] = field(default_factory=dict)

    @property
    def left_out(self) -> dict[str, str]:
        return {**self.absent, **self.computed}

    @property
    def rows(self) -> str:
        added = [f"{value} AS {ident(name)}" for name, value in self.left_out.items()]
        return f"(SELECT {', '.join(['rowid AS _place', '*', *added])} FROM keyed)"


class FactWriter:
    def __init__(self, con: Connection, fact: Fact, notes: list[str]) -> None:
        self.con, self.fact, self._notes = con, fact, notes
        self.changes = FactChanges(rewritten=self._is_empty())
        self._records: dict[str, list[str]] = {"added": [], "removed": []}
        self.is_changed = False
        self.gained_placeholders: set[str] = set()

    def key(self, delivery: Delivery, staged: Staged) -> Keyed:
        fact = self.fact
        date_keys = [
            f"{calendar.key_sql(ident(time), fact.grain if name == 'date_key' else 'day')} AS {name}"
            for name, time in fact.dates.items()
            if name != "date_key" or not delivery.match.source.calendar
        ]
        rows = f"(SELECT {', '.join(['*', *date_keys])}, {delivery.file_id} AS file_id FROM {staged.rows})"
        empty = [name for name in own_columns(fact) if not delivery.gives(name) and name not in (*fact.key, fact.time)]
        columns = [fact.fields[name].column for name in (*empty, *self._never_known())]
        absent = {column.name: f"CAST({literal(column.unknown)} AS {column.sql_type})" for column in columns}
        labels = {column.name: column for column in fact.derived if column.unknown}
        kept = {field.name for field in fact.kept_in("fact")} - absent.keys() - labels.keys()
        computed = {
            name: star.formula_sql(column)
            for name, column in labels.items()
            if kept.issuperset(names_in(column.sql, [*fact.fields, *fact.columns]))
        }
        keying = Keying(fact, rows, are_few=delivery.report.read < _FEW_ROWS)
        keyed = self.key_rows(keying, delivery.path.name, Keyed(absent, computed | {"file_id": str(delivery.file_id)}))
        self.con.execute(f"DROP TABLE {staged.table}")
        return keyed

    def key_rows(self, keying: Keying, origin: str, keyed: Keyed) -> Keyed:
        """A member that the rows are the first to name gets a placeholder."""
        kept = f"* EXCLUDE ({idents(keyed.left_out)})" if keyed.left_out else "*"
        create = f"CREATE OR REPLACE TEMP TABLE keyed AS SELECT {kept} FROM {keying.sql()}"
        self.con.execute(create)
        if sum(self._add_placeholders(origin, keying.rows, reference) for reference in self.fact.references):
            self.con.execute(f"DROP TABLE keyed; {create}")
        return keyed

    def merge(self, delivery: Delivery, keyed: Keyed) -> None:
        """Add a file's rows. Of two with one id, that from the later file stands."""
        if not delivery.is_keyless and not self._is_empty():
            self._settle_repeated_ids(delivery, keyed)
        delivery.report.loaded = self.add(keyed)

    def add(self, keyed: Keyed) -> int:
        count = self._insert(with_profile_keys(self.con, self.fact, keyed.rows), keyed)
        self.con.execute("DROP TABLE keyed")
        return count

    def rekey(self, reference: Reference, affected: str) -> None:
        """Point facts at the right versions again, after their members' history has changed."""
        con, fact = self.con, self.fact
        rows = f"SELECT f.rowid AS _row, f.* FROM {fact.table} AS f JOIN {affected} ON _no = f.{reference.member_no}"
        if fact.time and fact.grain == "day":
            # The plain bound lets the scan skip older rows. Undated rows follow the latest version.
            since = scalar(con, f"SELECT min(_since) FROM {affected}")
            first_key = max(since.year * 10000 + since.month * 100, 10000)
            recent = f"f.date_key >= {first_key} AND {star.moment_sql(fact)} >= _since"
            rows = f"{rows} WHERE {recent} UNION ALL {rows} WHERE f.date_key < 10000"
        if not (count := scalar(con, f"CREATE OR REPLACE TEMP TABLE stale AS {rows}")):
            return
        keying = Keying(fact, "stale", by_number=True, are_few=count < _FEW_ROWS, extra=("_row",))
        con.execute(f"CREATE OR REPLACE TEMP TABLE keyed AS {keying.sql()}")
        differs = " OR ".join(f"new.{ident(name)} IS DISTINCT FROM old.{ident(name)}" for name in table_columns(fact))
        moved = f"SELECT new.* FROM {with_profile_keys(con, fact, 'keyed')} AS new JOIN stale AS old USING (_row)"
        if scalar(con, f"CREATE OR REPLACE TEMP TABLE moved AS {moved} WHERE {differs}"):
            self.delete("rowid IN (SELECT _row FROM moved)")
            self._insert("moved", Keyed())

    def delete(self, where: str) -> int:
        if not self.changes.rewritten:
            self._record("removed", f"{self.fact.table} WHERE {where}")
            self.changes.removed = self._recorded("removed", {})
        count: int = scalar(self.con, f"DELETE FROM {self.fact.table} WHERE {where}")
        self.is_changed |= bool(count)
        return count

    def _insert(self, rows: str, keyed: Keyed) -> int:
        virtual = self._make_room(rows, keyed.absent)
        columns = [name for name in table_columns(self.fact) if name not in virtual]
        order = [name for name in columns if name in ("date_key", "profile_key")]
        order = order or [reference.member_no for reference in self.fact.references[:1]]
        sort = f"ORDER BY {idents(order)}" if order else ""
        values = ", ".join(f"{keyed.left_out.get(name, ident(name))} AS {ident(name)}" for name in columns)
        rows = f"(SELECT {values} FROM (SELECT * FROM {rows} {sort}))"
        if not self.changes.rewritten:
            rows = self._record("added", rows)
            self.changes.added = self._recorded("added", virtual)
        count: int = scalar(self.con, f"INSERT INTO {self.fact.table} FROM {rows}")
        self.is_changed |= bool(count)
        return count

    def _make_room(self, rows: str, absent: Mapping[str, str]) -> dict[str, str]:
        """After a large first load, a column is virtual until rows bring a value for it. Returns those that are."""
        con, table = self.con, self.fact.table
        before = virtual = constants_of(con, table)
        if self.changes.rewritten and self._is_empty():
            virtual = dict(absent) if scalar(con, "SELECT count(*) FROM keyed") >= _FEW_ROWS else {}
        elif doubtful := [name for name in before if name not in absent]:
            tests = ", ".join(f"bool_or({ident(name)} IS DISTINCT FROM {before[name]})" for name in doubtful)
            filled = dict(zip(doubtful, fetch(con, f"SELECT {tests} FROM {rows}")[0], strict=True))
            virtual = {name: value for name, value in before.items() if not filled.get(name)}
        if virtual.keys() != before.keys():
            set_constants(con, table, virtual)
            self.changes = FactChanges(rewritten=True)
        return virtual

    def _record(self, kind: str, rows: str) -> str:
        """Keep a copy of rows that are added or removed, and return its table."""
        table = f"{kind}_{self.fact.name}_{len(self._records[kind])}"
        self.con.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS FROM {rows}")
        self._records[kind].append(table)
        return table

    def _recorded(self, kind: str, virtual: Mapping[str, str]) -> str:
        values = ", ".join(["*", *(f"{value} AS {ident(name)}" for name, value in virtual.items())])
        return f"(SELECT {values} FROM ({' UNION ALL '.join(f'FROM {table}' for table in self._records[kind])}))"

    def _is_empty(self) -> bool:
        return not scalar(self.con, f"SELECT 1 FROM {self.fact.table} LIMIT 1")

    def _never_known(self) -> list[str]:
        """The attributes copied onto facts that no member has a value for."""
        known = "SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1"
        return [
            field.name
            for field in self.fact.kept_in("fact")
            if field.reference
            and not field.column.sql
            and not scalar(self.con, known.format(field.reference.dimension.timeline, ident(field.source)))
        ]

    def _add_placeholders(self, origin: str, rows: str, reference: Reference) -> int:
        if not scalar(self.con, f"SELECT 1 FROM keyed WHERE {reference.member_no} IS NULL LIMIT 1"):
            return 0
        dimension = reference.dimension
        keys = ", ".join(f"{ident(a)} AS {ident(b)}" for a, b in zip(reference.key, dimension.key, strict=True))
        given = " AND ".join(f"{ident(name)} IS NOT NULL" for name in reference.key)
        named = f"(SELECT DISTINCT {keys} FROM {rows} WHERE {given})"
        absent = f"(FROM {named} ANTI JOIN {dimension.table} USING ({idents(dimension.key)}))"
        if count := add_placeholders(self.con, dimension, absent):
            self.gained_placeholders.add(dimension.name)
            self._notes.append(
                f"{origin} refers to {count:,} {dimension.name} id{'s' * (count != 1)} not loaded yet. "
                "Placeholders stand in, with unknown attributes, until they arrive."
            )
        return count

    def _settle_repeated_ids(self, delivery: Delivery, keyed: Keyed) -> None:
        con, fact = self.con, self.fact
        identity = idents(identity_columns(fact))
        held = f"SELECT {fact.table}.rowid FROM {fact.table} SEMI JOIN keyed USING ({identity})"
        if not scalar(con, f"CREATE OR REPLACE TEMP TABLE held AS {held}"):
            return
        values = [*own_columns(fact), *(reference.member_no for reference in fact.references)]
        same = " AND ".join(f"old.{ident(name)} IS NOT DISTINCT FROM new.{ident(name)}" for name in values)
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE repeated AS
            WITH files AS {files_sql(fact.name)}
            SELECT old._row AS old_row, new._place AS new_row, {same} AS is_same,
                   files.seq < (SELECT seq FROM files WHERE file_id = {delivery.file_id}) AS is_newer
            FROM (SELECT rowid AS _row, * FROM {fact.table} WHERE rowid IN (FROM held)) AS old
            JOIN {keyed.rows} AS new USING ({identity}) JOIN files ON files.file_id = old.file_id;

            DELETE FROM keyed WHERE rowid IN (SELECT new_row FROM repeated WHERE is_same OR NOT is_newer);
            -- A row that a later file confirms outranks corrections dated in between.
            UPDATE {fact.table} SET file_id = {delivery.file_id}
            WHERE rowid IN (SELECT old_row FROM repeated WHERE is_same AND is_newer)""")
        differing = "SELECT count_if(is_newer), count_if(NOT is_newer) FROM repeated WHERE NOT is_same"
        [(corrected, outranked)] = fetch(con, differing)
        if corrected:
            replaced = "rowid IN (SELECT old_row FROM repeated WHERE is_newer AND NOT is_same)"
            delivery.report.corrected = self.delete(replaced)
        if outranked:
            self._notes.append(f"{outranked:,} rows of {delivery.path.name} were not used: a later file corrects them.")
