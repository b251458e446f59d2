"""SQL for what was known before a contact, and for what is known about each member now."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from mining.propensity import history
from mining.propensity.history import contact_time
from mining.propensity.setup import Setup, with_inputs
from warehouse import star
from warehouse.catalogue import forgotten_sql
from warehouse.database import scalar
from warehouse.model import Field, Reference
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents, literal, literals


def contact_sql(
    snapshot: Snapshot, setup: Setup, names: Sequence[str], where: str, extra: Mapping[str, str], rests: bool = False
) -> str:
    """The named fields of the fact rows `f` that pass `where`, as they were known before each.

    With them come `_at`, `_no` (the member), the `extra` expressions on `f` and, if asked, `_rests_until`.
    """
    fact = setup.fact
    fields = with_inputs(fact, [*names, *(setup.history.columns if rests else ())])
    joins: dict[str, str] = {}
    values = {}
    for field in (field for field in fields if not field.column.sql):
        if field.home == "date":
            alias = ident(f"{field.date_key} date")
            joins[alias] = f"LEFT JOIN dim_date AS {alias} ON {alias}.date_key = f.{field.date_key}"
            values[field.name] = f"{alias}.{field.source}"
        elif field.reference:
            if field.reference.role not in joins:
                joins[field.reference.role] = _join_as_known(snapshot, setup, field.reference)
            values[field.name] = _attribute(field)
        else:
            values[field.name] = f"f.{ident(field.name)}"
    member = f"f.{setup.member.member_no}" if setup.member else "NULL"
    about = {"_at": contact_time(setup), "_no": member, **extra}
    chosen = f"SELECT f.*, {_select(about)} FROM {fact.table} AS f WHERE {where}"
    about = {name: f"f.{name}" for name in about}
    if setup.member and fact.time and (rests or any(name in values for name in setup.history.columns)):
        lacking = "TRUE" if rests else history.lacks_own(setup)
        # Read twice, `chosen` would be held in memory, which is a waste where every row states its own history.
        probe = f"SELECT 1 FROM {fact.table} AS f WHERE {lacking} LIMIT 1"
        needed = snapshot.cached(probe, lambda: scalar(snapshot.con, probe))
        members = f"SELECT _no FROM chosen AS f WHERE {lacking}" if needed else "SELECT 0 WHERE FALSE"
        earlier = history.before_each(snapshot, setup, members)
        joins["h"] = f"LEFT JOIN ({earlier}) AS h ON h._no = f._no AND h._at = f._at"
        values |= history.own_or_derived(setup)
        about |= {"_rests_until": history.rests_before(setup)} if rests else {}
    rows = f"(WITH chosen AS ({chosen}) SELECT {_select(about | values)} FROM chosen AS f {' '.join(joins.values())})"
    return f"SELECT {idents([*about, *names])} FROM {_derived(rows, fields)}"


def member_sql(snapshot: Snapshot, setup: Setup, names: Sequence[str], day: date, rests: bool = False) -> str:
    """Each current member's `_no`, named fields as a contact on `day` would have them and, if asked, `_rests_until`."""
    fact, member = setup.fact, setup.require_member()
    dimension = member.dimension
    fields = with_inputs(fact, names)
    rolled = history.rolled_forward(setup, day)
    values = {}
    for field in (field for field in fields if not field.column.sql):
        if field.name in rolled:
            value = rolled[field.name]
        elif field.home == "segment":
            theirs = f"({star.segments_sql(field.name)}) AS s WHERE s.member_no = d.{dimension.member_no}"
            value = field.column.filled(f"(SELECT segment FROM {theirs})")
        elif field.reference is member:
            value = f"d.{ident(field.source)}"
        else:
            value = f"CAST({literal(day if field.name == fact.time else None)} AS {field.column.sql_type})"
        values[field.name] = value
    about = {"_no": f"d.{dimension.member_no}"}
    about |= {"_rests_until": history.rests_until(setup, "h._last", "h._success")} if rests else {}
    joined = ""
    if rests or rolled.keys() & values:
        joined = f"LEFT JOIN ({history.so_far(snapshot, setup)}) AS h ON h._no = d.{dimension.member_no}"
    rows = f"(SELECT {_select(about | values)} FROM {dimension.table} AS d {joined} WHERE {is_current_sql(member)})"
    return f"SELECT {idents([*about, *names])} FROM {_derived(rows, fields)}"


def draw_sql(setup: Setup) -> str:
    """A number from 0 to 1 for the fact row `f`, as good as random, and the same every time."""
    return f"hash({idents(setup.fact.key, 'f') or 'f.rowid'}) / 2 ** 64"


def is_current_sql(member: Reference) -> str:
    """Whether the dimension's row `d` is a member who is described, open and not forgotten."""
    dimension = member.dimension
    forgotten = forgotten_sql(dimension.name)
    return f"d.is_current AND NOT d.is_placeholder AND d.{dimension.member_no} NOT IN ({forgotten})"


def hindsight_notes(snapshot: Snapshot, setup: Setup) -> list[str]:
    """Say how many contacts can only be described by what the opening files said after them."""
    member = setup.member
    if not (member and setup.fact.time and (opening := _opening_time(snapshot, member))):
        return []
    dimension = member.dimension
    sql = f"""
        SELECT count(*) FROM {setup.fact.table} AS f
        JOIN {dimension.table} AS d ON d.{dimension.version_key} = f.{member.version_key}
        WHERE d.version = 1 AND d.valid_from <= {literal(opening)} AND {contact_time(setup)} < d.valid_from"""
    count = scalar(snapshot.con, sql)
    note = f"{count:,} rows are older than the first record of their {member.role}, and take that record's attributes."
    return [note] if count else []


def _select(values: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {ident(name)}" for name, sql in values.items())


def _derived(rows: str, fields: Sequence[Field]) -> str:
    return star.derive(rows, (field.column for field in fields if field.column.sql))


def _attribute(field: Field) -> str:
    assert field.reference is not None
    role, dimension = field.reference.role, field.reference.dimension
    if field.source in dimension.key:
        return f"{ident(f'{role} version')}.{ident(field.source)}"
    value = f"{ident(f'{role} period' if field.column.scd == 4 else f'{role} version')}.{ident(field.source)}"
    return field.column.filled(f"CASE WHEN {ident(f'{role} period')}._known THEN {value} END")


def _join_as_known(snapshot: Snapshot, setup: Setup, reference: Reference) -> str:
    """Join a member's period and version as of the eve of the contact; or of the contact, if its row described them."""
    dimension = reference.dimension
    period, version = ident(f"{reference.role} period"), ident(f"{reference.role} version")
    both = literal([dimension.name, setup.fact.name])
    describing = f"SELECT list(file_id) FROM loaded_files WHERE list_has_all(tables, {both})"
    moment = f"coalesce(f._at, {literal(datetime(9999, 1, 1))})"
    own = literals(scalar(snapshot.con, describing) or [-1])
    eve = f"CASE WHEN f.file_id IN ({own}) THEN {moment} ELSE date_trunc('day', {moment}) - INTERVAL 1 MICROSECOND END"
    opening = literal(_opening_time(snapshot, reference))
    # The opening files are all that is known of the time before them. A later member was unknown until they came.
    periods = f"""(
        SELECT *, applies_from NOTNULL OR coalesce(valid_from <= {opening}, TRUE) AS _known FROM {dimension.timeline}
        UNION ALL BY NAME
        SELECT * REPLACE (valid_from AS applies_from), TRUE AS _known FROM {dimension.timeline}
        WHERE applies_from ISNULL AND valid_from > {opening})"""
    ends = f"CASE WHEN {period}._known THEN coalesce({period}.applies_to, 'infinity') ELSE {period}.valid_from END"
    return f"""
        LEFT JOIN {periods} AS {period} ON {period}.{dimension.member_no} = f.{reference.member_no}
            AND {eve} >= coalesce({period}.applies_from, '-infinity') AND {eve} < {ends}
        LEFT JOIN {dimension.table} AS {version}
            ON {version}.{dimension.version_key} = {period}.{dimension.version_key}"""


def _opening_time(snapshot: Snapshot, reference: Reference) -> datetime | None:
    """The time of the newest row in the dimension's earliest files. None if it keeps no history."""
    dimension = reference.dimension
    sql = f"""
        WITH opening AS (
            SELECT file_id, as_of FROM loaded_files WHERE tables = [{literal(dimension.name)}] AND rows_read > 0
            QUALIFY as_of = min(as_of) OVER ())
        SELECT max(coalesce(_stamp, as_of)) FROM opening JOIN {dimension.sightings} USING (file_id)
        JOIN {dimension.observations} ON word = _id // 64 AND (bits >> CAST(_id % 64 AS UBIGINT)) & 1 = 1"""
    return snapshot.cached(("opening", dimension.name), lambda: scalar(snapshot.con, sql)) if dimension.time else None
