"""The SQL that a model derives columns with: checked when it is applied, and named when it fails on a value."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from warehouse import schema, star
from warehouse.database import Connection
from warehouse.errors import ModelError
from warehouse.model import Model, Stored
from warehouse.sql import idents


def validate_derived(con: Connection, model: Model) -> None:
    for dimension in model.dimensions.values():
        names = [*dimension.key, *(name for name, column in dimension.attributes.items() if not column.sql)]
        _validate(con, f"dimensions.{dimension.name}", dimension, names, f"FROM {dimension.table}")
    for fact in model.facts.values():
        names = [name for name, f in fact.fields.items() if not (f.column.sql or f.multiplies or f.home == "date")]
        _validate(con, f"facts.{fact.name}", fact, names, star.flat_rows(fact, names))


def _validate(con: Connection, key: str, table: Stored, names: list[str], rows: str) -> None:
    rows = f"(SELECT {idents(names) or 1} FROM ({rows}))"
    for column in table.derived:
        # A condition admits no window function, whose value would depend on which rows were loaded together.
        condition = f"FROM {rows} WHERE CAST(({column.sql}) AS {column.sql_type}) IS NULL"
        schema.require_valid(con, f"{key}.columns.{column.name}", condition, names)
        rows = star.derive(rows, [column])
        names.append(column.name)


@contextmanager
def explaining_failures(model: Model) -> Iterator[None]:
    try:
        yield
    except (duckdb.ConversionException, duckdb.OutOfRangeException) as error:
        sections = {"dimensions": model.dimensions.values(), "facts": model.facts.values()}
        keys = [f"{s}.{t.name}.columns.{c.name}" for s, tables in sections.items() for t in tables for c in t.derived]
        keys += [f"sources.{source.name}.set.{name}" for source in model.sources.values() for name in source.set]
        if not keys:
            raise
        raise ModelError(
            f"An expression in mart.toml failed on the data, so nothing was changed: {str(error).splitlines()[0]}. "
            f"Check {', '.join(keys)}. Inside try(...), an expression gives a missing value instead."
        ) from error
