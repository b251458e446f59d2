"""The tables and views that a model is stored in."""

from collections.abc import Iterable

import duckdb

from warehouse import calendar, star
from warehouse.database import Connection
from warehouse.errors import ModelError, suggest
from warehouse.model import Column, Cube, Dimension, Fact, Model
from warehouse.sql import ident, literal

Definition = tuple[str, str, str]
"""A column's name, type and comment."""

_VALIDITY: list[Definition] = [
    ("valid_from", "TIMESTAMP", "When this became true. NULL for a placeholder"),
    ("valid_to", "TIMESTAMP", "When this stopped being true (exclusive). NULL while it still is"),
    (
        "applies_from",
        "TIMESTAMP",
        "Facts from this time on point here. NULL for the first row, which takes earlier ones",
    ),
    ("applies_to", "TIMESTAMP", "Facts before this time point here. NULL for the latest row"),
]
_KEEPING = {
    0: "the first value seen",
    1: "the latest value, in every version",
    2: "as it was in this version",
    3: "the latest value, in every version",
    4: "the latest value; earlier ones are in the history table",
}


def _define(column: Column, remark: str = "") -> Definition:
    comment = "; ".join(filter(None, (column.description or column.name.replace("_", " ").capitalize(), remark)))
    return column.name, column.sql_type, comment


def _member_no(dimension: Dimension) -> Definition:
    return dimension.member_no, "INTEGER", f"The {dimension.name}'s number, the same in all its versions"


def dimension_layout(dimension: Dimension) -> list[Definition]:
    return [
        (dimension.version_key, "INTEGER", "Surrogate key of this version"),
        _member_no(dimension),
        *(_define(dimension.columns[name], "natural key") for name in dimension.key),
        *(_define(column, _KEEPING[column.scd]) for column in dimension.attributes.values()),
        ("version", "INTEGER", "1 for a member's first version"),
        *_VALIDITY,
        ("is_current", "BOOLEAN", "True for the open version. A closed member has none"),
        ("is_placeholder", "BOOLEAN", "True while only facts have mentioned this member"),
    ]


def timeline_layout(dimension: Dimension) -> list[Definition]:
    return [
        (dimension.version_key, "INTEGER", f"The version in {dimension.table} during this period"),
        _member_no(dimension),
        *(_define(column, "as it was in this period") for column in dimension.of_type(4)),
        *_VALIDITY,
    ]


def observed_columns(dimension: Dimension) -> list[Column]:
    return [column for column in dimension.loaded if column.name not in (*dimension.key, dimension.time)]


def fact_layout(fact: Fact) -> list[Definition]:
    keys: list[Definition] = [(name, "INTEGER", f"Key of dim_date, from {of}") for name, of in fact.dates.items()]
    if fact.kept_in("profile"):
        keys.append(("profile_key", "INTEGER", f"Key of {fact.profile_table}"))
    for reference in fact.references:
        table = reference.dimension.table
        keys.append((reference.version_key, "INTEGER", f"Key of the version in {table} that was valid at the time"))
        keys.append((reference.member_no, "INTEGER", f"The member's number in {table}, the same in all its versions"))
    values = [_define(field.column, "at the time" if field.reference else "") for field in fact.kept_in("fact")]
    return [*keys, *values, ("file_id", "INTEGER", "The row of loaded_files that this came from")]


def create_table(con: Connection, table: str, comment: str, layout: Iterable[Definition]) -> None:
    layout = list(layout)
    statements = [
        f"CREATE OR REPLACE TABLE {table} ({', '.join(f'{ident(name)} {kind}' for name, kind, _ in layout)})",
        f"COMMENT ON TABLE {table} IS {literal(comment)}",
        *(f"COMMENT ON COLUMN {table}.{ident(name)} IS {literal(text)}" for name, _, text in layout if text),
    ]
    con.execute("; ".join(statements))


def create_star(con: Connection, model: Model) -> None:
    """Create every table of the model, empty."""
    con.execute("CREATE SCHEMA IF NOT EXISTS history")
    no_dates = calendar.rows_sql("(SELECT 0 AS date_key LIMIT 0)", model.fiscal_year_starts)
    dates = [(name, str(kind), f"Calendar level {name}") for name, kind, *_ in con.sql(no_dates).description]
    dates[0] = ("date_key", "INTEGER", "yyyymmdd. An unknown part is 0; days 41 to 47 stand for a weekday alone")
    create_table(con, "dim_date", "The calendar", dates)
    for dimension in model.dimensions.values():
        _create_dimension(con, dimension)
    for members in model.lists.values():
        create_table(con, ident(members.table), f"A list of {members.dimension} members", map(_define, members.loaded))
    for fact in model.facts.values():
        create_table(con, fact.table, f"One row for each {fact.name}, sorted by date and profile", fact_layout(fact))
        if profile := fact.kept_in("profile"):
            layout = [("profile_key", "INTEGER", "Surrogate key"), *(_define(field.column) for field in profile)]
            create_table(con, fact.profile_table, f"Each combination of attributes that a {fact.name} has had", layout)


def _create_dimension(con: Connection, dimension: Dimension) -> None:
    create_table(con, dimension.table, f"One row for each version of a {dimension.name}", dimension_layout(dimension))
    if dimension.of_type(4):
        create_table(con, dimension.timeline, "The history of fast-moving values", timeline_layout(dimension))
    observed = [
        ("_id", "INTEGER", ""),
        ("_no", "INTEGER", "The member's number"),
        ("_stamp", "TIMESTAMP", "The time that the row gave"),
        ("_raw_hash", "UBIGINT", "Recognises the row's text in later files"),
        ("_lacks", "VARCHAR", "The columns that its file did not have, between commas"),
        *((column.name, column.sql_type, "") for column in observed_columns(dimension)),
    ]
    create_table(
        con, dimension.observations, "Every distinct row ever loaded; versions are derived from these", observed
    )
    sightings = [("file_id", "INTEGER", ""), ("word", "INTEGER", "_id // 64"), ("bits", "UBIGINT", "Bit _id % 64")]
    held = "Which observations each file held: the XOR of its bitmaps and those of all files before it"
    create_table(con, dimension.sightings, held, sightings)
    for hierarchy in dimension.hierarchies:
        if hierarchy.parent:
            layout = [
                _member_no(dimension),
                ("ancestor", dimension.columns[dimension.key[0]].sql_type, "The key of the member or of one above it"),
                ("distance", "INTEGER", "0 for the member itself, 1 for its parent"),
            ]
            create_table(con, dimension.tree_table(hierarchy.name), "Each member with each of its ancestors", layout)


def view_fields(cube: Cube) -> list[str]:
    """The columns of a cube's flat view. Private attributes stay in their dimension's table."""
    [fact] = cube.facts.values()
    keys = [*fact.key, *(name for reference in fact.references for name in reference.key)]
    shown = [name for name, field in fact.fields.items() if not (field.column.private or field.multiplies)]
    return list(dict.fromkeys([*keys, *(name for name in cube.levels if name in shown), *shown]))


def create_views(con: Connection, model: Model) -> None:
    """A flat view for each cube over one fact."""
    for cube in model.cubes.values():
        if len(cube.facts) > 1:
            continue
        [fact] = cube.facts.values()
        view, names = ident(cube.name), view_fields(cube)
        statements = [
            f"CREATE OR REPLACE VIEW {view} AS {star.flat_rows(fact, names)}",
            f"COMMENT ON VIEW {view} IS 'One row for each {fact.name}, with attributes as they were at the time'",
            *(f"COMMENT ON COLUMN {view}.{ident(n)} IS {literal(_define(fact.fields[n].column)[2])}" for n in names),
        ]
        con.execute("; ".join(statements))


def require_valid(con: Connection, key: str, sql: str, names: Iterable[str]) -> None:
    """Have DuckDB bind a query made from the SQL under a key of the model, which may use `names`."""
    try:
        con.execute(f"DESCRIBE {sql}").fetchall()
    except duckdb.Error as error:
        problem = str(error).splitlines()[0]
        missing = problem.split('"')[1] if "not found" in problem and '"' in problem else None
        detail = f"uses '{missing}', which is not known there. {suggest(missing, names)}" if missing else problem
        raise ModelError(f"mart.toml: {key} {'' if missing else 'is not valid SQL: '}{detail}") from error
