"""Reading a DuckDB relation, which stands in for a Table when a result may be too big for memory."""

from collections.abc import Iterator
from itertools import islice

from duckdb import DuckDBPyRelation as Relation

from warehouse.table import Column, Row, Table

Tabular = Table | Relation

_BATCH_ROWS = 20_000


def names_of(result: Tabular) -> list[str]:
    return result.names if isinstance(result, Table) else result.columns


def batches(relation: Relation) -> Iterator[list[Row]]:
    remaining = relation.iter_rows(_BATCH_ROWS)
    while rows := list(islice(remaining, _BATCH_ROWS)):
        yield rows


def to_table(result: Tabular, limit: int | None = None) -> Table:
    """The result in memory. `limit` bounds what is fetched from a relation."""
    if isinstance(result, Table):
        return result
    columns = tuple(Column(name, type=str(kind)) for name, kind in zip(result.columns, result.types, strict=True))
    return Table(columns, [row for rows in batches(result if limit is None else result.limit(limit)) for row in rows])
