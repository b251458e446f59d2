"""Writing a dimension's rows, and finding out what that means for facts already loaded."""

from dataclasses import dataclass

from etl.history.moments import moments_sql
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
    single = _insert_single_observations(observer)
    touched = f"(FROM {observer.touched} ANTI JOIN {single} USING (_no))"
    if not scalar(con, f"SELECT 1 FROM {touched} LIMIT 1"):
        return Revision(None, set())

    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE revised AS FROM {observer.members} SEMI JOIN {touched} USING (_no);
        CREATE OR REPLACE TEMP TABLE observed AS FROM {dimension.observations} SEMI JOIN revised USING (_no);
        CREATE OR REPLACE TEMP TABLE old_versions AS FROM {dimension.table} SEMI JOIN revised ON {no} = _no""")
    lacks = [set(filter(None, text.split(","))) for (text,) in fetch(con, "SELECT DISTINCT _lacks FROM observed")]
    lacking = set.union(*lacks) - set.intersection(*lacks) if lacks else set()
    # A version keeps its key, so that only facts whose version has really changed are touched.
    new_key = f"{_last_key(con, dimension)} + dense_rank() OVER (ORDER BY old.{key} IS NOT NULL, _no, new.version)"
    read_by_facts = idents([no, key, "applies_from", *_read_by_facts(model, dimension)])
    periods = periods_sql(dimension, "revised", "observed", moments_sql(con, dimension, "observed"), lacking)
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE old_periods AS
        SELECT {read_by_facts} FROM {timeline_sql(dimension, "old_versions")};
        CREATE OR REPLACE TEMP TABLE new_periods AS
        SELECT new.*, coalesce(old.{key}, {new_key}) AS _key
        FROM {periods} AS new
        LEFT JOIN old_versions AS old ON old.{no} = _no AND old.version = new.version""")
    for table in {dimension.table, dimension.timeline}:
        con.execute(f"DELETE FROM {table} WHERE {no} IN (SELECT _no FROM observed)")
    _insert(con, dimension, "new_periods")

    affected = f"affected_{dimension.name}"
    count = scalar(
        con,
        f"""CREATE OR REPLACE TEMP TABLE new_versions AS
        FROM {dimension.table} SEMI JOIN old_versions USING ({no});
        CREATE OR REPLACE TEMP TABLE {affected} AS
        SELECT {no} AS _no, min(coalesce(applies_from, '-infinity')) AS _since FROM (
            FROM (FROM old_periods UNION ALL SELECT {read_by_facts} FROM {timeline_sql(dimension, "new_versions")})
            GROUP BY {read_by_facts} HAVING count(*) = 1
        ) GROUP BY {no}""",
    )
    return Revision(affected if count else None, _altered(con, dimension))


def add_placeholders(con: Connection, dimension: Dimension, keys: str, numbered: bool = False) -> int:
    """Give a row to each of these distinct natural keys, about which nothing is known yet.

    `numbered` keys come with a `_no`.
    """
    no, key = dimension.member_no, dimension.version_key
    [(last_no, last_key)] = fetch(con, f"SELECT coalesce(max({no}), 0), coalesce(max({key}), 0) FROM {dimension.table}")
    unknown = [f"{column.filled('NULL')} AS {ident(column.name)}" for column in dimension.attributes.values()]
    number = "_no" if numbered else f"row_number() OVER (ORDER BY {idents(dimension.key)})"
    added: int = scalar(
        con,
        f"""INSERT INTO {dimension.table} BY NAME
        SELECT {", ".join([idents(dimension.key), *unknown])},
               {last_no} + {number} AS {no}, {last_key} + {number} AS {key},
               1 AS version, true AS is_current, true AS is_placeholder
        FROM {keys}""",
    )
    if fast := [column.name for column in dimension.of_type(4)]:
        con.execute(f"""
            INSERT INTO {dimension.timeline} BY NAME
            SELECT {idents([key, no, *fast])} FROM {dimension.table} WHERE {key} > {last_key}""")
    return added


def _last_key(con: Connection, dimension: Dimension) -> int:
    return int(scalar(con, f"SELECT coalesce(max({dimension.version_key}), 0) FROM {dimension.table}"))


def _insert_single_observations(observer: Observer) -> str:
    """Write the newcomers that have one observation and cannot have been closed, and return a table of them.

    They are nearly all of a first load, and need none of the sorting that a history does.
    """
    con, dimension = observer.con, observer.dimension
    files = f"""(SELECT file_id, as_of FROM {files_sql(dimension.name)}
                 QUALIFY seq >= coalesce(max(seq) FILTER (WHERE is_snapshot) OVER (), 0))"""
    first_no = scalar(con, f"SELECT min(_no) FROM {observer.newcomers}") or 0
    several = f"(SELECT _no FROM {dimension.observations} WHERE _no >= {first_no} GROUP BY _no HAVING count(*) > 1)"
    count = scalar(
        con,
        f"""CREATE OR REPLACE TEMP TABLE single AS
        FROM {observer.newcomers} JOIN {files} USING (file_id) ANTI JOIN {several} USING (_no)
        WHERE {not dimension.includes}""",
    )
    if count:
        added = f"coalesce(_stamp, as_of) AS _at, {_last_key(con, dimension) + 1 - first_no} + _no AS _key"
        rows = f"(SELECT *, {added} FROM {dimension.observations} JOIN single USING (_no))"
        _insert(con, dimension, single_periods_sql(dimension, rows))
    return "single"


def _insert(con: Connection, dimension: Dimension, periods: str) -> None:
    keys = f"_key AS {dimension.version_key}, _no AS {dimension.member_no}"
    values = [
        f"{column.filled(latest_name(column) if column.scd == 4 else ident(name))} AS {ident(name)}"
        for name, column in dimension.attributes.items()
    ]
    con.execute(f"""
        INSERT INTO {dimension.table} BY NAME
        SELECT {", ".join([keys, idents(dimension.key), *values])}, version, valid_from, version_valid_to AS valid_to,
               applies_from, version_applies_to AS applies_to, version_valid_to IS NULL AS is_current,
               false AS is_placeholder
        FROM {periods} WHERE _opens""")
    if fast := [column.name for column in dimension.of_type(4)]:
        con.execute(f"""
            INSERT INTO {dimension.timeline} BY NAME
            SELECT {keys}, {idents(fast)}, valid_from, valid_to, applies_from, applies_to FROM {periods}""")


def _read_by_facts(model: Model, dimension: Dimension) -> list[str]:
    """The attributes that facts copy, or derive something from."""
    names = {column.name for column in dimension.of_type(2, 4)}
    for fact in model.facts.values():
        used = [fact.fields[name] for column in fact.derived for name in names_in(column.sql, fact.fields)]
        names |= {f.source for f in used if f.reference and f.reference.dimension.name == dimension.name}
    return [name for name in dimension.attributes if name in names]


def _altered(con: Connection, dimension: Dimension) -> set[str]:
    key, names = dimension.version_key, [*dimension.key, *dimension.attributes]
    tests = [f"bool_or(new.{key} IS NULL OR old.{ident(n)} IS DISTINCT FROM new.{ident(n)})" for n in names]
    [differ] = fetch(
        con, f"SELECT {', '.join(tests)} FROM old_versions AS old LEFT JOIN new_versions AS new USING ({key})"
    )
    return {name for name, differs in zip(names, differ, strict=True) if differs}
