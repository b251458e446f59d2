"""The only ways in which a name or a value enters SQL text."""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal


def ident(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def idents(names: Iterable[str], table: str = "") -> str:
    """A comma-separated list of columns, each qualified by `table` if one is given."""
    prefix = f"{table}." if table else ""
    return ", ".join(prefix + ident(name) for name in names)


def literal(value: object) -> str:
    """A value as SQL. Bound parameters would do, but DuckDB imports pandas to convert them.

    >>> literal("o'clock"), literal(None), literal(date(2008, 5, 5))
    ("'o''clock'", 'NULL', "DATE '2008-05-05'")
    """
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | Decimal():
            return f"({value})" if value < 0 else str(value)
        case float():
            return f"CAST('{value}' AS DOUBLE)"
        case datetime():
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case list() | tuple():
            return f"[{literals(value)}]"
    text = "'" + str(value).replace("'", "''") + "'"
    return "(" + text.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else text


def literals(values: Iterable[object]) -> str:
    return ", ".join(map(literal, values))
