"""Reading a table or a query from another database, without letting its credentials out."""

import csv
import os
import ssl
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy from sqlalchemy import (
    URL,
    Connection,
    Engine,
    NullPool,
    Select,
    column,
    create_engine,
    exc,
    literal_column,
    make_url,
    select,
    table,
    text,
)

from warehouse.errors import DataError
from warehouse.model.sources import Database
from warehouse.sql import literal

BATCH_ROWS = 10_000
SILENCE_SECONDS = 900
_INSTALL = "Install mart with its `databases` extra."
# By PostgreSQL's numbers for timestamptz, timestamp, date, text, char and varchar.
_POSTGRES_KINDS = {1184: "instant", 1114: "time", 1082: "day", 25: "day", 1042: "day", 1043: "day"}

Copied = tuple[tuple[str, ...], str | None]
"""The headers, and the kind of the watermark if that shows."""


def copy_rows(name: str, database: Database, start: Decimal | str | None, file: Path) -> Copied:
    """Write the rows from `start` on as CSV, with no header."""
    try:
        import sqlalchemy  # noqa: F401
    except ImportError:
        raise DataError(f"The source {name} is a database, and the connectors are missing. {_INSTALL}") from None
    url = _url(name, database.url_env)
    try:
        with _engine(url).connect() as connection:
            copy = _copy_by_server if url.get_driver_name() == "pg8000" else _copy_by_batch
            reading = connection.execution_options(postgresql_readonly=True)
            return copy(reading, _select(database, start), database.watermark, file)
    except ImportError as error:
        raise DataError(f"The source {name} needs the driver {error.name}. For PostgreSQL: {_INSTALL}") from None
    except Exception as error:  # Drivers let through errors of sockets, codecs and struct as well as their own.
        raise DataError(
            f"The source {name} could not be read, so nothing was loaded: {_reason(error, url)}. "
            f"Check the database, {database.url_env} and sources.{name} in mart.toml."
        ) from None


def _copy_by_server(connection: Connection, select: Select[Any], watermark: str | None, file: Path) -> Copied:
    """PostgreSQL spells the rows itself, many times faster than its driver can parse them."""
    connection.exec_driver_sql("SET DateStyle = ISO; SET TimeZone = UTC; SET extra_float_digits = 3")
    driver: Any = connection.connection.driver_connection
    query = select.compile(connection)
    columns: Any = connection.exec_driver_sql(f"{query} LIMIT 0").cursor.description
    kinds = [(header, _POSTGRES_KINDS.get(code, "number")) for header, code, *_ in columns]
    with file.open("wb") as stream:  # A cursor would take the query's % for a parameter.
        driver.execute_unnamed(f"COPY ({query}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')", stream=stream)
    return tuple(header for header, _ in kinds), dict(kinds).get(watermark)


def _copy_by_batch(connection: Connection, select: Select[Any], watermark: str | None, file: Path) -> Copied:
    result = connection.execution_options(yield_per=BATCH_ROWS).execute(select)
    headers, kind = tuple(result.keys()), None
    with file.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
        for batch in result.partitions():
            if watermark in headers and not kind:
                marks = (row[headers.index(watermark)] for row in batch)
                kind = next((_kind(mark) for mark in marks if mark is not None), None)
            writer.writerows(map(tuple, batch))
    return headers, kind


def _kind(value: Any) -> str:
    if isinstance(value, datetime):
        return "instant" if value.tzinfo else "time"
    return "day" if isinstance(value, date | str) else "number"


def _url(name: str, variable: str) -> URL:
    text = os.environ.get(variable, "").strip()
    forms = "postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"
    if not text:
        raise DataError(f"The source {name} needs the environment variable {variable}. Set it to {forms}.")
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        url = None
    # After a bare @, the rest of a password would pass for the host, which errors name.
    if url is None or (text.count("@") > 1 and url.get_backend_name() != "sqlite"):
        raise DataError(f"{variable} is not a database URL. Write {forms}, with %40 for an @ in the password.")
    return url.set(drivername="postgresql+pg8000") if url.drivername in ("postgres", "postgresql") else url


def _engine(url: URL) -> Engine:
    arguments: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        # Read-only, or a mistyped name would create an empty database.
        url = url.set(database=Path(url.database or "").absolute().as_uri(), query={"mode": "ro", "uri": "true"})
    elif url.get_driver_name() == "pg8000":
        arguments = {"timeout": SILENCE_SECONDS, "ssl_context": _tls(url), "application_name": "mart"}
        url = url.difference_update_query(["sslmode", "sslrootcert"])
    return create_engine(url, poolclass=NullPool, connect_args=arguments)


def _tls(url: URL) -> ssl.SSLContext | bool | None:
    """PostgreSQL's `sslmode`, as pg8000 takes it."""
    mode, authority = str(url.query.get("sslmode", "prefer")), url.query.get("sslrootcert")
    unverified = {"disable": False, "allow": None, "prefer": None, "require": True}
    if mode in unverified and not (mode == "require" and authority):
        return unverified[mode]
    context = ssl.create_default_context(cafile=str(authority) if authority else None)
    context.check_hostname = mode not in ("require", "verify-ca")
    return context


def _select(database: Database, start: Decimal | str | None) -> Select[Any]:
    rows: Any
    if database.query:
        # A colon would start a parameter, and a closing comment would swallow the bracket.
        rows = text(database.query.strip().rstrip(";").replace(":", r"\:") + "\n").columns().subquery("source")
    else:
        schema, _, name = str(database.table).rpartition(".")
        rows = table(name, schema=schema or None)
    statement: Select[Any] = select(literal_column("*")).select_from(rows)
    if start is None:
        return statement
    # An untyped literal takes the column's type, so that the column's index serves.
    watermark: Any = column(str(database.watermark))
    return statement.where((watermark >= literal_column(literal(start))) | watermark.is_(None))


def _reason(error: Exception, url: URL) -> str:
    cause = getattr(error, "orig", None) or error
    detail = cause.args[0] if cause.args else None
    text = str(detail.get("M") if isinstance(detail, dict) else cause)
    for secret in filter(None, (url.password, url.username and f'"{url.username}"', url.query.get("password"))):
        text = text.replace(str(secret), "***")
    return text.partition("\n")[0].rstrip(".") or "the connection was lost"
