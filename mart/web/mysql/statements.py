"""One statement in MySQL's dialect, answered in a worker."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlglot
from mysql_mimic.charset import CharacterSet
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from mart.web.guard import READ_ONLY, Scope
from mart.web.mysql.catalogue import DATABASE, SYSTEM_DATABASES, listing, read_catalogue, system_table
from mart.web.mysql.dialect import keep_meaning
from mart.web.mysql.values import Reply, encode
from warehouse.errors import QueryError
from warehouse.sql import literal, literals
from warehouse.table import Table

_NOTE_CODE = 1105


@dataclass(frozen=True)
class Client:
    database: str
    connection_id: int
    variables: Mapping[str, Any]
    notes: tuple[str, ...]
    """Those of its last result, which SHOW WARNINGS lists."""
    binary: bool


def run_statement(scope: Scope, sql: str, client: Client) -> Reply | None:
    try:
        statements = [tree for tree in sqlglot.parse(sql, "mysql") if tree and not isinstance(tree, exp.Semicolon)]
        if len(statements) > 1:
            raise QueryError(READ_ONLY)
        table = _answer(scope, statements[0], client) if statements else None
    except ParseError as error:
        place = error.errors[0] if error.errors else None
        near = f" on line {place['line']}, near '{place['highlight']}{place['end_context'][:40]}'" if place else ""
        raise QueryError(f"There is a syntax error{near}. This port reads MySQL's dialect.") from error
    except SqlglotError as error:
        raise QueryError(f"The query cannot be read as MySQL's dialect: {error}") from error
    if table is None:
        return None
    return encode(table, CharacterSet[client.variables["character_set_results"]], client.binary)


def _answer(scope: Scope, statement: Any, client: Client) -> Table:
    if isinstance(statement, exp.Show):
        return _show(scope, statement, client)
    if isinstance(statement, exp.Describe) and isinstance(statement.this, exp.Table):
        return read_catalogue(scope, listing(scope, "COLUMNS", statement.this.name, False, client.database))
    query = statement.this if isinstance(statement, exp.Describe) else statement
    if not isinstance(query, exp.Query):
        raise QueryError(READ_ONLY)
    names = [_heading(column) for column in query.selects]
    is_system = _localise_tables(query, client.database)
    keep_meaning(query, _flags(scope, query))
    query = query.transform(_localise, client, copy=False)
    if (most := client.variables["sql_select_limit"]) is not None and most < 2**31 and not query.args.get("limit"):
        query = query.limit(most)
    sql = query.sql("duckdb", unsupported_level=ErrorLevel.RAISE)
    if is_system:
        return _renamed(read_catalogue(scope, sql), names)
    rewritten = scope.rewritten(sql)
    if isinstance(statement, exp.Describe):
        return Table.of(["EXPLAIN"], [(line,) for line in f"{rewritten.explanation}\n\n{rewritten.sql}".splitlines()])
    return _renamed(rewritten.run(scope.read), names)


def _flags(scope: Scope, query: exp.Query) -> set[str]:
    """The names that can only mean a boolean column."""
    is_flag: dict[str, bool] = {}
    for fact in scope.snapshot.model.facts.values():
        for name, field in fact.fields.items():
            is_flag[name] = is_flag.get(name, True) and field.column.type == "boolean"
    return {name for name in is_flag if is_flag[name]} - {alias.alias.lower() for alias in query.find_all(exp.Alias)}


def _heading(column: Any) -> str | None:
    """MySQL heads a column with its expression. None stands for the columns of a star."""
    if column.is_star:
        return None
    is_named = isinstance(column, exp.Alias | exp.Column) or column.is_string
    return str(column.output_name if is_named else column.sql("mysql", comments=False))


def _renamed(table: Table, names: list[str | None]) -> Table:
    if None in names or len(names) != len(table.columns):
        return table
    columns = (replace(column, name=name or "") for column, name in zip(table.columns, names, strict=True))
    return replace(table, columns=tuple(columns))


def _localise_tables(query: exp.Query, database: str) -> bool:
    """Name each table as its database here does, and tell whether they are system tables."""
    own = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    is_system = False
    for table in list(query.find_all(exp.Table)):
        name, home = table.name.lower(), table.db.lower() or database
        if name == "dual" and isinstance(table.parent, exp.From):
            table.parent.pop()
        elif home in SYSTEM_DATABASES and (table.db or name not in own):
            is_system = True
            table.replace(exp.table_(system_table(home, name), alias=table.alias_or_name))
        elif home == DATABASE and not table.catalog and name not in own:
            table.set("db", None)
    return is_system


def _localise(node: Any, client: Client) -> Any:
    """Put in what only the session knows."""
    user = "mart@localhost"
    known = {
        **dict.fromkeys(("DATABASE", "SCHEMA", "CURRENT_SCHEMA", "CURRENT_DATABASE"), client.database),
        **dict.fromkeys(("USER", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER"), user),
        **dict.fromkeys(("VERSION", "CURRENT_VERSION"), client.variables["version"]),
        "CONNECTION_ID": client.connection_id,
    }
    match node:
        case exp.SessionParameter():
            name = re.sub("^tx_", "transaction_", node.name.lower())
            if name not in client.variables:
                raise QueryError(f"Unknown system variable '{node.name}'.")
            return exp.convert(client.variables[name])
        case exp.Column() if node.db.lower() in (DATABASE, *SYSTEM_DATABASES):
            node.set("db", None)
        case exp.Func():
            name = node.name.upper() if isinstance(node, exp.Anonymous) else node.sql_name()
            return exp.convert(known[name]) if name in known else node
    return node


def _show(scope: Scope, show: exp.Show, client: Client) -> Table:
    kind = show.name.upper()
    if kind in ("WARNINGS", "ERRORS"):
        return Table.of(["Level", "Code", "Message"], [("Note", _NOTE_CODE, note) for note in client.notes])
    if kind == "VARIABLES":
        shown = {
            name: {True: "ON", False: "OFF"}[v] if isinstance(v, bool) else v for name, v in client.variables.items()
        }
        rows = ", ".join(f"({literals((name, '' if value is None else str(value)))})" for name, value in shown.items())
        sql = f'FROM (VALUES {rows}) AS variables ("Variable_name", "Value")'
    else:
        sql = listing(scope, kind, show.text("target"), bool(show.args.get("full")), show.text("db") or client.database)
    if like := show.text("like"):
        sql = rf"FROM ({sql}) WHERE #1 ILIKE {literal(like)} ESCAPE '\'"
    if where := show.args.get("where"):
        sql = f"FROM ({sql}) {where.sql('duckdb')}"
    return read_catalogue(scope, sql)
