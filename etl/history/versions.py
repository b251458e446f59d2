"""Writing a dimension's rows, and finding out what that means for facts already loaded."""

from dataclasses import dataclass

from etl.history.observations import Observer
from etl.history.periods import latest_name, periods_sql, single_periods_sql, timeline_sql
from etl.ledger import files_sql
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Dimension, Model, names_in
from warehouse.sql import ident, idents


@dataclass(frozen=True)
class Revision:
    """What deriving history again did to the members that were there before."""

    affected: str | None
    """A table of the members `_no` whose facts from `_since` on may need new keys or values."""
    altered: set[str]


def derive_versions(model: Model, observer: Observer) -> Revision:
    con, dimension = observer.con, observer.dimension
    no, key = dimension.member_no, dimension.version_key
    last_key = scalar(con, f"SELECT coalesce(max({key}), 0) FROM {dimension.table}")
    single = _single_observations(observer)
    members, affected = f"revised_{dimension.name}", f"affected_{dimension.name}"
    count = scalar(
        con,
        f"""CREATE OR REPLACE TEMP TABLE {members} AS
        SELECT * FROM {observer.members} SEMI JOIN (FROM {observer.touched} ANTI JOIN {single} USING (_no)) USING (_no)""",
    )
    if scalar(con, f"SELECT count(*) FROM {single}"):
        rows = f"(FROM {single} JOIN {observer.newcomers} USING (_no) JOIN {dimension.observations} USING (_no, _id))"
        rows = f"(SELECT *, coalesce(_stamp, as_of) AS _at, {last_key} + _no - (SELECT min(_no) FROM {single}) + 1 AS _key FROM {rows})"
        _insert(con, dimension, single_periods_sql(dimension, rows))
        last_key = scalar(con, f"SELECT max({key}) FROM {dimension.table}")
    if not count:
        return Revision(None, set())

    own = f"{no} IN (SELECT _no FROM {members})"
    seen_by_facts = (
        f"SELECT {no}, {key}, applies_from{_read_by_facts(model, dimension)} FROM {timeline_sql(dimension)} WHERE {own}"
    )
    lacks = fetch(con, f"SELECT DISTINCT _lacks FROM {dimension.observations} SEMI JOIN {members} USING (_no)")
    lacked = [set(filter(None, text.split(","))) for (text,) in lacks] or [set()]
    lacking = set.union(*lacked) - set.intersection(*lacked)
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE old_versions AS SELECT * FROM {dimension.table} WHERE {own};
        CREATE OR REPLACE TEMP TABLE old_periods AS {seen_by_facts};
        CREATE OR REPLACE TEMP TABLE new_periods AS
        SELECT new.*, coalesce(
            old.{key}, {last_key} + dense_rank() OVER (PARTITION BY old.{key} IS NULL ORDER BY _no, new.version)) AS _key
        FROM {periods_sql(dimension, members, lacking)} AS new
        LEFT JOIN old_versions AS old ON old.{no} = _no AND old.version = new.version""")
    for table in {dimension.table, dimension.timeline}:
        con.execute(f"DELETE FROM {table} WHERE {no} IN (SELECT _no FROM new_periods)")
    _insert(con, dimension, "new_periods")
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE {affected} AS
        SELECT {no} AS _no, min(coalesce(applies_from, '-infinity')) AS _since
        FROM (SELECT * FROM (FROM old_periods UNION ALL {seen_by_facts}) GROUP BY {_places(con, "old_periods")} HAVING count(*) = 1)
        WHERE {no} IN (SELECT {no} FROM old_versions) GROUP BY {no}""")
    return Revision(affected if scalar(con, f"SELECT count(*) FROM {affected}") else None, _altered(con, dimension))


def add_placeholders(con: Connection, dimension: Dimension, keys: str, numbered: bool = False) -> int:
    """Give a row to each of these distinct natural keys, about which nothing is known yet. `numbered` keys come with a `_no`."""
    no, key = dimension.member_no, dimension.version_key
    [(last_no, last_key)] = fetch(con, f"SELECT coalesce(max({no}), 0), coalesce(max({key}), 0) FROM {dimension.table}")
    unknown = [f"{column.filled('NULL')} AS {ident(column.name)}" for column in dimension.attributes.values()]
    number = "_no" if numbered else f"row_number() OVER (ORDER BY {idents(dimension.key)})"
    added: int = scalar(
        con,
        f"""INSERT INTO {dimension.table} BY NAME
        SELECT {", ".join([idents(dimension.key), *unknown])}, {last_no} + {number} AS {no}, {last_key} + {number} AS {key},
               1 AS version, true AS is_current, true AS is_placeholder
        FROM {keys}""",
    )
    if fast := [column.name for column in dimension.of_type(4)]:
        con.execute(f"""
            INSERT INTO {dimension.timeline} BY NAME
            SELECT {idents([key, no, *fast])} FROM {dimension.table} WHERE {key} > {last_key}""")
    return added


def _single_observations(observer: Observer) -> str:
    """A table of the newcomers that have one observation and cannot have been closed: nearly all of a first load."""
    dimension = observer.dimension
    table = f"single_{dimension.name}"
    files = f"""(SELECT file_id, as_of FROM {files_sql(dimension.name)}
                 QUALIFY seq >= coalesce(max(seq) FILTER (WHERE is_snapshot) OVER (), 0))"""
    observer.con.execute(f"""
        CREATE OR REPLACE TEMP TABLE {table} AS
        SELECT _no, min(_id) AS _id, min(as_of) AS as_of
        FROM {dimension.observations} JOIN {observer.newcomers} USING (_no) JOIN {files} USING (file_id)
        WHERE {not dimension.includes} GROUP BY _no HAVING count(*) = 1""")
    return table


def _insert(con: Connection, dimension: Dimension, periods: str) -> None:
    keys = f"_key AS {dimension.version_key}, _no AS {dimension.member_no}"
    values = [
        f"{column.filled(latest_name(column) if column.scd == 4 else ident(name))} AS {ident(name)}"
        for name, column in dimension.attributes.items()
    ]
    con.execute(f"""
        INSERT INTO {dimension.table} BY NAME
        SELECT {", ".join([keys, idents(dimension.key), *values])}, version, valid_from, version_valid_to AS valid_to,
               applies_from, version_applies_to AS applies_to, version_valid_to IS NULL AS is_current, false AS is_placeholder
        FROM {periods} WHERE _opens""")
    if fast := [column.name for column in dimension.of_type(4)]:
        con.execute(f"""
            INSERT INTO {dimension.timeline} BY NAME
            SELECT {keys}, {idents(fast)}, valid_from, valid_to, applies_from, applies_to FROM {periods}""")


def _read_by_facts(model: Model, dimension: Dimension) -> str:
    """The attributes that facts copy, or derive something from, each after a comma."""
    names = {column.name for column in dimension.of_type(2, 4)}
    for fact in model.facts.values():
        used = [fact.fields[name] for column in fact.derived for name in names_in(column.sql, fact.fields)]
        names |= {f.source for f in used if f.reference and f.reference.dimension.name == dimension.name}
    return "".join(f", {ident(name)}" for name in dimension.attributes if name in names)


def _places(con: Connection, table: str) -> str:
    return idents(con.table(table).columns)


def _altered(con: Connection, dimension: Dimension) -> set[str]:
    key, names = dimension.version_key, [*dimension.key, *dimension.attributes]
    tests = [f"bool_or(new.{key} IS NULL OR old.{ident(n)} IS DISTINCT FROM new.{ident(n)})" for n in names]
    [differ] = fetch(
        con, f"SELECT {', '.join(tests)} FROM old_versions AS old LEFT JOIN {dimension.table} AS new USING ({key})"
    )
    return {name for name, differs in zip(names, differ, strict=True) if differs}
