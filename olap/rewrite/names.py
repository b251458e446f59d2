"""Keeping the names of result columns, which DuckDB makes from their expressions."""

import duckdb
from sqlglot import exp

from olap.rewrite.block import field_of, measure_name
from olap.rewrite.parse import NoRoute, Splice, bare, call_name, span
from warehouse.model.cubes import snake_case
from warehouse.sql import ident


def keep_names(select: exp.Select, text: Splice) -> None:
    """Give each edited column that has no alias the name that it would have had."""
    for item in select.expressions:
        if isinstance(item, exp.Alias | exp.Star):
            continue
        if text.of(item) != text.original(item) and (name := _name(select, item, text)):
            text.replace(span(item), f"{text.of(item)} AS {ident(name)}")


def _name(select: exp.Select, item: exp.Expr, text: Splice) -> str | None:
    value = bare(item)
    if isinstance(value, exp.Column):
        return None if value.is_star or field_of(value) == value.name.lower() else value.name.lower()
    if call_name(value) == "measure":
        return snake_case(measure_name(value))
    if any(call_name(node) in ("columns", "unnest", "unlist") for node in item.walk()):
        raise NoRoute("it has an expression that makes several columns")
    if windows := select.args.get("windows"):
        # A named window appears spelt out, which takes the WINDOW clause.
        query = f"(SELECT {text.original(item)} WINDOW {', '.join(map(text.original, windows))})"
        return duckdb.SQLExpression(query).get_name().removeprefix("(SELECT ")[:-1]
    return duckdb.SQLExpression(text.original(item)).get_name()
