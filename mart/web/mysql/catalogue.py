"""The mart's tables as MySQL would describe them: information_schema, SHOW and DESCRIBE."""

import json
import re
from typing import Any

from mysql_mimic.constants import INFO_SCHEMA
from sqlglot import exp

from mart.web.guard import Scope, lock
from mart.web.mysql.values import mysql_type
from warehouse.database import Connection, connect, fetch
from warehouse.errors import QueryError, suggest
from warehouse.sql import ident, literal
from warehouse.table import Table

DATABASE = "mart"
SYSTEM_DATABASES = tuple(INFO_SCHEMA)
COLLATION = "utf8mb4_bin"
"""DuckDB compares text exactly."""

Rows = list[dict[str, Any]]

_COLUMNS = """
    SELECT table_name, column_name, column_index, data_type, columns.comment, kind, tables.comment, size
    FROM duckdb_columns() AS columns JOIN (
        SELECT table_oid, 'BASE TABLE' AS kind, comment, estimated_size AS size FROM duckdb_tables()
        UNION ALL SELECT view_oid, 'VIEW', comment, NULL FROM duckdb_views()) AS tables USING (table_oid)
    WHERE database_name = current_database() AND schema_name = 'main' AND NOT internal
    ORDER BY table_name, column_index"""
_FIELDS = """column_name AS "Field", column_type AS "Type", {} is_nullable AS "Null", column_key AS "Key",
    column_default AS "Default", extra AS "Extra" """
_FULL_FIELDS = (
    _FIELDS.format('collation_name AS "Collation",') + ', privileges AS "Privileges", column_comment AS "Comment"'
)
_LISTINGS = {
    "DATABASES": 'SELECT schema_name AS "Database" FROM information_schema_schemata',
    "COLLATION": """SELECT collation_name AS "Collation", character_set_name AS "Charset", id AS "Id",
        is_default AS "Default", is_compiled AS "Compiled", sortlen AS "Sortlen" FROM information_schema_collations""",
    "CHARACTER SET": """SELECT character_set_name AS "Charset", description AS "Description",
        default_collate_name AS "Default collation", maxlen AS "Maxlen" FROM information_schema_character_sets""",
    "TABLE STATUS": """SELECT table_name AS "Name", engine AS "Engine", table_rows AS "Rows",
        table_collation AS "Collation", table_comment AS "Comment" FROM information_schema_tables""",
    "ENGINES": """SELECT 'DuckDB' AS "Engine", 'DEFAULT' AS "Support", '' AS "Comment", 'NO' AS "Transactions" """,
    "GRANTS": """SELECT 'GRANT SELECT ON `mart`.* TO `mart`@`%`' AS "Grants" """,
    "STATUS": """SELECT '' AS "Variable_name", '' AS "Value" LIMIT 0""",
    "INDEX": """SELECT table_name AS "Table", non_unique AS "Non_unique", index_name AS "Key_name",
        seq_in_index AS "Seq_in_index", column_name AS "Column_name" FROM information_schema_statistics""",
}


class NoSuchTable(QueryError):
    """Clients tell this error from others by its code."""


def read_catalogue(scope: Scope, sql: str) -> Table:
    """Run SQL over the system tables, each named as by `system_table`."""
    return scope.read(sql, scope.snapshot.cached("MySQL catalogue", lambda: _build(scope)))


def system_table(database: str, table: str) -> str:
    if table not in INFO_SCHEMA[database]:
        raise NoSuchTable(f"Table '{database}.{table}' doesn't exist.")
    return f"{database}_{table}"


def listing(scope: Scope, kind: str, target: str, full: bool, database: str) -> str:
    """The query over the system tables that answers a SHOW."""
    own = f"table_schema = {literal(database)}"
    if kind == "TABLES":
        outputs = f"table_name AS {ident(f'Tables_in_{database}')}" + (', table_type AS "Table_type"' if full else "")
        return f"SELECT {outputs} FROM information_schema_tables WHERE {own}"
    if kind == "COLUMNS":
        return f"""SELECT {_FULL_FIELDS if full else _FIELDS.format("")} FROM information_schema_columns
            WHERE table_name = {literal(_find(scope, target)[0]["table_name"])} ORDER BY ordinal_position"""
    if kind in ("CREATE TABLE", "CREATE VIEW"):
        return _definition(scope, target, as_view=kind == "CREATE VIEW")
    if kind not in _LISTINGS:
        raise QueryError(f"SHOW {kind} is not supported. Try SHOW TABLES, SHOW COLUMNS FROM … or SHOW CREATE TABLE ….")
    return _LISTINGS[kind]


def _definition(scope: Scope, target: str, as_view: bool) -> str:
    """A view is defined as a table too, since its own SQL is DuckDB's and clients want only the columns."""
    columns = _find(scope, target)
    name = columns[0]["table_name"]
    lines = [
        f"  `{column['column_name']}` {column['column_type']} DEFAULT NULL"
        + (f" COMMENT {exp.Literal.string(text).sql('mysql')}" if (text := column["column_comment"]) else "")
        for column in columns
    ]
    text = "\n".join([f"CREATE TABLE `{name}` (", ",\n".join(lines), ") ENGINE=DuckDB DEFAULT CHARSET=utf8mb4"])
    kind = "View" if as_view else "Table"
    return f'SELECT {literal(name)} AS "{kind}", {literal(text)} AS "Create {kind}"'


def _find(scope: Scope, table: str) -> Rows:
    columns = _describe(scope)["columns"]
    if found := [column for column in columns if column["table_name"] == table.lower()]:
        return found
    names = (column["table_name"] for column in columns)
    raise NoSuchTable(f"Table '{DATABASE}.{table}' doesn't exist. {suggest(table, names)}")


def _describe(scope: Scope) -> dict[str, Rows]:
    """The rows of those system tables that have any. A column that is left out is NULL."""

    def describe() -> dict[str, Rows]:
        tables: dict[str, dict[str, Any]] = {}
        columns = []
        for table, name, position, kind, comment, table_type, about, size in fetch(scope.snapshot.con, _COLUMNS):
            place = {"table_catalog": "def", "table_schema": DATABASE, "table_name": table}
            details = {"table_type": table_type, "table_comment": about or "", "table_rows": size}
            tables[table] = place | details | {"engine": "DuckDB", "table_collation": COLLATION}
            named = {"column_name": name, "ordinal_position": position, "column_comment": comment or ""}
            columns.append(place | named | _typed(mysql_type(kind).declared))
        charset = {"character_set_name": "utf8mb4"}
        defaults = {"catalog_name": "def", "default_character_set_name": "utf8mb4", "default_collation_name": COLLATION}
        return {
            "tables": list(tables.values()),
            "columns": columns,
            "views": [table for table in tables.values() if table["table_type"] == "VIEW"],
            "schemata": [defaults | {"schema_name": name} for name in ("information_schema", DATABASE)],
            "character_sets": [charset | {"default_collate_name": COLLATION, "description": "UTF-8", "maxlen": 4}],
            "collations": [charset | {"collation_name": COLLATION, "id": "46", "is_default": "Yes", "sortlen": 1}],
        }

    return scope.snapshot.cached("MySQL tables", describe)


def _typed(declared: str) -> dict[str, Any]:
    name, *sizes = re.findall(r"\w+", declared)
    described = {"data_type": name, "column_type": declared, "is_nullable": "YES", "privileges": "select"}
    text = {"character_maximum_length": 65_535, "character_set_name": "utf8mb4", "collation_name": COLLATION}
    digits = dict(zip(("numeric_precision", "numeric_scale"), map(int, sizes), strict=False))
    return {
        **described,
        "column_key": "",
        "extra": "",
        **(text if name == "text" else digits if name == "decimal" else {}),
    }


def _build(scope: Scope) -> Connection:
    con = connect(default_collation="nocase")
    for database, tables in INFO_SCHEMA.items():
        for table, layout in tables.items():
            shape = json.dumps([{name.upper(): kind for name, kind in layout.items()}])
            rows = [{name.upper(): value for name, value in row.items()} for row in _describe(scope).get(table, ())]
            values = f"from_json({literal(json.dumps(rows))}, {literal(shape)})"
            con.execute(f"CREATE TABLE {system_table(database, table)} AS SELECT unnest({values}, recursive := true)")
    lock(con, scope.settings)
    return con
