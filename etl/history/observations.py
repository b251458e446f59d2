"""Recording what each file said about a dimension's members. Versions are derived from this record alone."""

from etl.ledger import Delivery, files_sql, made_up_sql
from etl.staging import Staged
from etl.staging.clashes import has_repeats
from warehouse.catalogue import forgotten_sql
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.model import Dimension
from warehouse.schema import observed_columns
from warehouse.sql import ident, idents, literal

_ALWAYS_PLAUSIBLE_CLOSURES = 5


class Observer:
    """Collects, over one load, the members whose history must be derived again."""

    def __init__(self, con: Connection, dimension: Dimension) -> None:
        self.con, self.dimension = con, dimension
        self.touched, self.newcomers = f"touched_{dimension.name}", f"newcomers_{dimension.name}"
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE {self.touched} (_no INTEGER);
            CREATE OR REPLACE TEMP TABLE {self.newcomers} AS
            SELECT 0 AS _no, {idents(dimension.key)}, 0 AS file_id FROM {dimension.table} LIMIT 0""")

    @property
    def members(self) -> str:
        """Every member's number and natural key."""
        dimension, key = self.dimension, idents(self.dimension.key)
        return (
            f"(SELECT {dimension.member_no} AS _no, {key} FROM {dimension.table} WHERE version = 1 "
            f"UNION ALL SELECT _no, {key} FROM {self.newcomers})"
        )

    def observe(self, delivery: Delivery, staged: Staged) -> int:
        """Record a file's rows, and count those that had not been seen before."""
        con, dimension = self.con, self.dimension
        self._refuse_stale(delivery)
        rows = staged.rows
        values = [column.name for column in observed_columns(dimension)]
        if len(delivery.match.source.into) > 1:
            identity = [*dimension.key, *filter(None, [dimension.time])]
            rows = f"(SELECT DISTINCT ON ({idents(identity)}) * FROM {rows})"
        numbered = f"{self._number(delivery, rows)} AS staged"
        stamp = f"CAST({f'staged.{ident(dimension.time)}' if dimension.time else 'NULL'} AS TIMESTAMP)"
        lacks = literal("".join(f",{name}," for name in values if not delivery.gives(name)))
        same = [
            f"old._no = staged._no AND old._stamp IS NOT DISTINCT FROM {stamp} AND old._lacks = {lacks}",
            *(f"old.{ident(name)} IS NOT DISTINCT FROM staged.{ident(name)}" for name in values),
        ]
        last_id = scalar(con, f"SELECT coalesce(max(word * 64 + 63), 0) FROM {dimension.sightings}")  # never reused
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE restated AS
            SELECT old._id, old._no, staged._row, staged._raw_hash, old._raw_hash AS old_hash
            FROM {numbered} JOIN {dimension.observations} AS old ON {" AND ".join(same)}""")
        if scalar(con, "SELECT count(*) FROM restated WHERE _raw_hash <> old_hash"):
            # Remember the newest spelling, which tomorrow's file is likely to share.
            con.execute(f"""
                UPDATE {dimension.observations} AS old SET _raw_hash = restated._raw_hash
                FROM restated WHERE old._id = restated._id""")
        # A streaming row number would leave a first load to one thread.
        number = "row_number() OVER ()" if last_id else "_row + 1"
        added: int = scalar(
            con,
            f"""INSERT INTO {dimension.observations}
            SELECT {last_id} + {number}, staged._no, {stamp}, staged._raw_hash, {lacks}
                   {"".join(f", staged.{ident(name)}" for name in values)}
            FROM {numbered} ANTI JOIN restated USING (_row)""",
        )
        listed = " UNION ALL ".join(
            f"SELECT _id, _no FROM {part}"
            for part in (f"{dimension.observations} WHERE _id > {last_id}", "restated", staged.known)
            if part
        )
        self._record_flips(delivery, f"({listed})", last_id)
        if delivery.is_snapshot:
            self._touch_absent(delivery, f"({listed})")
        return added

    def _number(self, delivery: Delivery, rows: str) -> str:
        """Add `_no` to the rows, and note the members that are new."""
        con, key = self.con, idents(self.dimension.key)
        last_no = scalar(con, f"SELECT coalesce(max(_no), 0) FROM {self.members}")
        if not last_no and not has_repeats(con, rows, self.dimension.key, delivery.report.read):
            rows = f"(SELECT *, _row + 1 AS _no FROM {rows})"
            con.execute(f"INSERT INTO {self.newcomers} SELECT _no, {key}, {delivery.file_id} FROM {rows}")
            return rows
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE named AS FROM {self.members} SEMI JOIN {rows} USING ({key});
            INSERT INTO {self.newcomers}
            SELECT {last_no} + row_number() OVER (ORDER BY min(_row)), {key}, {delivery.file_id}
            FROM {rows} ANTI JOIN named USING ({key}) GROUP BY {key};
            INSERT INTO named SELECT _no, {key} FROM {self.newcomers} WHERE _no > {last_no}""")
        return f"(FROM {rows} JOIN named USING ({key}))"

    def touch_everyone(self) -> None:
        self.con.execute(f"INSERT INTO {self.touched} SELECT _no FROM {self.members}")

    def touch_those_including(self, key: tuple[str, ...], included: Observer) -> None:
        """Touch the members whose `key` has ever named one that `included` has touched."""
        same = " AND ".join(
            f"own.{ident(a)} = other.{ident(b)}" for a, b in zip(key, included.dimension.key, strict=True)
        )
        self.con.execute(f"""
            INSERT INTO {self.touched}
            SELECT _no FROM (FROM {self.dimension.observations} JOIN {self.members} USING (_no)) AS own
            SEMI JOIN (FROM {included.members} SEMI JOIN {included.touched} USING (_no)) AS other ON {same}""")

    def _record_flips(self, delivery: Delivery, listed: str, last_id: int) -> None:
        """Note where this file differs from the one before it, and touch the members to whom that can matter."""
        con, dimension, files = self.con, self.dimension, files_sql(self.dimension.name)
        own = scalar(con, f"SELECT seq FROM {files} WHERE file_id = {delivery.file_id}")
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE flips AS
            SELECT word, bit_xor(bits) AS bits, bit_or(held) AS held FROM (
                SELECT word, bits, bits AS held FROM {words_sql(listed)}
                UNION ALL
                SELECT word, bits, NULL FROM {dimension.sightings} JOIN {files} USING (file_id) WHERE seq <= {own}
            ) GROUP BY word HAVING bit_xor(bits) <> 0""")
        if delivery.is_reread:  # What it said of the forgotten was screened out this time, and stands as it was.
            kept = words_sql(f"{dimension.observations} WHERE _no IN ({forgotten_sql(dimension.name)})")
            con.execute(
                f"UPDATE flips SET bits = flips.bits & ~kept.bits FROM {kept} kept WHERE flips.word = kept.word"
            )
        con.execute(f"""
            -- The file after it, if any, keeps its rows by flipping these back.
            INSERT INTO {dimension.sightings}
            SELECT file_id, word, bits FROM flips, {files} WHERE seq - {own} IN (0, 1) ORDER BY file_id, word""")
        flipped = f"FROM {dimension.observations} AS own JOIN flips ON word = _id // 64 WHERE {has_bit('bits')}"
        if scalar(con, f"SELECT bool_or(is_snapshot OR seq > {own}) FROM {files}"):
            con.execute(f"INSERT INTO {self.touched} SELECT _no {flipped}")
            return
        # Nobody is closed by being left out, and a stamped row that comes back is news only if its stamp has another.
        rivals = f"FROM {dimension.observations} AS rival WHERE rival._no = own._no AND rival._stamp = own._stamp"
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE arrived AS SELECT _id, _no, _stamp {flipped} AND {has_bit("held")};
            INSERT INTO {self.touched} SELECT _no FROM arrived WHERE _id > {last_id} OR _stamp IS NULL;
            INSERT INTO {self.touched} SELECT _no FROM (FROM arrived WHERE _id <= {last_id}) AS own
            WHERE EXISTS ({rivals} AND rival._id <> own._id)""")

    def _touch_absent(self, delivery: Delivery, listed: str) -> None:
        dimension, as_of = self.dimension, literal(delivery.as_of)
        name, limit = delivery.path.name, delivery.match.source.max_closed
        if delivery.report.set_aside:
            raise DataError(f"{name} has bad rows, and as a snapshot it would close their members. Mend them first.")
        if not delivery.report.read:
            raise DataError(f"{name} is an empty snapshot, which would close every member. Check the export.")
        # Those who came with an earlier file of this load count too.
        self.con.execute(f"""
            CREATE OR REPLACE TEMP TABLE open_members AS
            SELECT _no, bool_or(was_open) AS was_open, _no NOT IN (SELECT _no FROM {listed}) AS is_absent FROM (
                SELECT {dimension.member_no} AS _no, valid_from <= {as_of} AS was_open FROM {dimension.table}
                WHERE NOT is_placeholder AND coalesce(valid_to, 'infinity') > {as_of}
                UNION ALL
                SELECT _no, true FROM {self.newcomers} WHERE file_id < {delivery.file_id}
            ) GROUP BY _no;
            INSERT INTO {self.touched} SELECT _no FROM open_members WHERE is_absent""")
        # No export can list the forgotten, or the members inferred from files without ids.
        unlisted = forgotten_sql(dimension.name)
        keyless = f"SELECT file_id FROM {files_sql(dimension.name)} WHERE is_keyless"
        if file_ids := [file_id for (file_id,) in fetch(self.con, keyless)]:
            unlisted += f" UNION ALL SELECT _no FROM {self.members} WHERE {made_up_sql(dimension.key[0], file_ids)}"
        [(total, absent)] = fetch(
            self.con,
            f"SELECT count(*), count_if(is_absent) FROM open_members WHERE was_open AND _no NOT IN ({unlisted})",
        )
        if total and absent > max(_ALWAYS_PLAUSIBLE_CLOSURES, limit * total):
            raise DataError(
                f"{name} would close {absent:,} of {total:,} members of {dimension.name}, which looks like a cut-off "
                f"export. If it is right, raise sources.{delivery.match.source.name}.max_closed (now {limit}) "
                "in mart.toml."
            )

    def _refuse_stale(self, delivery: Delivery) -> None:
        newest = f"SELECT max(as_of) FROM {files_sql(self.dimension.name)} WHERE NOT is_keyless"
        if delivery.is_unstamped and not delivery.is_reread and (latest := scalar(self.con, newest)) > delivery.as_of:
            raise DataError(
                f"{delivery.path.name} does not say when its rows changed, and its date, {delivery.as_of:%Y-%m-%d}, is "
                f"older than the newest {self.dimension.name} file's, {latest:%Y-%m-%d}. Load such snapshots in order, "
                "or correct the date with --as-of."
            )


def words_sql(observations: str) -> str:
    """These observations as a bitmap."""
    bit = "CAST(1 AS UBIGINT) << CAST(_id % 64 AS UBIGINT)"
    return f"(SELECT _id // 64 AS word, bit_or({bit}) AS bits FROM {observations} GROUP BY 1)"


def has_bit(bits: str) -> str:
    """Whether the word of a bitmap holds the observation `_id`."""
    return f"({bits} >> CAST(_id % 64 AS UBIGINT)) & 1 = 1"
