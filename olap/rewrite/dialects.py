"""Reading SQL that was written for another engine."""

import sqlglot
from sqlglot.dialects import Dialects
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from warehouse.errors import QueryError, suggest

_OTHER_NAMES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql", "mariadb": "mysql"}


def dialect_named(name: str) -> str:
    known = sorted(dialect.value for dialect in Dialects if dialect.value)
    wanted = _OTHER_NAMES.get(name.lower(), name.lower())
    if wanted not in known:
        raise QueryError(f"There is no SQL dialect '{name}'. {suggest(name, known)}")
    return wanted


def translate(text: str, dialect: str) -> str:
    """
    >>> translate("SELECT TOP 3 [job] FROM contacts", "tsql")
    'SELECT "job" FROM contacts LIMIT 3'
    """
    name = dialect_named(dialect)
    if name == "duckdb":
        return text
    try:
        return ";\n".join(sqlglot.transpile(text, read=name, write="duckdb", unsupported_level=ErrorLevel.RAISE))
    except RecursionError:
        raise QueryError("The SQL is nested too deeply to translate. Write it in DuckDB's dialect.") from None
    except SqlglotError as error:
        problem = str(error)
        if isinstance(error, ParseError) and error.errors:
            first = error.errors[0]
            problem = f"{first['description']}, at '{first['highlight']}' on line {first['line']}"
        raise QueryError(f"Cannot translate this from {name} SQL: {problem.rstrip('.')}.") from error
