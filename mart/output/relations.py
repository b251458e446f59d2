"""Reading a DuckDB relation, which stands in for a Table when a result may be too big for memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from duckdb import DuckDBPyRelation as Relation
from duckdb import InvalidInputException

from warehouse.database import Connection, connect
from warehouse.errors import QueryError
from warehouse.table import Column, Row, Table

Tabular = Table | Relation

_BATCH_ROWS = 20_000


def names_of(result: Tabular) -> list[str]:
    return result.names if isinstance(result, Table) else result.columns


def batches(relation: Relation) -> Iterator[list[Row]]:
    remaining = relation.iter_rows(_BATCH_ROWS)
    while rows := list(islice(remaining, _BATCH_ROWS)):
        yield rows


def piped(relation: Relation, con: Connection) -> Relation:
    """The same rows on another connection, readable once."""
    # Given the relation and not its one stream, DuckDB would run the query again each time it wants the columns.
    return con.from_arrow(relation.__arrow_c_stream__())


@contextmanager
def receiving_connection() -> Iterator[Connection]:
    """A connection for `piped` rows, on which a failed query is reported in its own words."""
    with connect(threads=1) as con:
        try:
            yield con
        except InvalidInputException as error:
            raise QueryError(str(error).split("Arrow source failed: ", 1)[-1]) from error


def text_batches(relation: Relation) -> Iterator[list[str]]:
    """One column of text in bounded memory. A relation read directly keeps its whole result; a cursor does not."""
    with receiving_connection() as con:
        piped(relation, con).create_view("lines")
        con.execute("FROM lines")
        while rows := con.fetchmany(_BATCH_ROWS):
            yield [text for (text,) in rows]


def to_table(result: Tabular, limit: int | None = None) -> Table:
    """The result in memory. `limit` bounds what is fetched from a relation."""
    if isinstance(result, Table):
        return result
    columns = tuple(Column(name, type=str(kind)) for name, kind in zip(result.columns, result.types, strict=True))
    return Table(columns, [row for rows in batches(result if limit is None else result.limit(limit)) for row in rows])
