"""Changing a value's type on Spark as DuckDB would, whether a query says so or implies it."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from sqlglot import exp
from sqlglot.generators.spark import SparkGenerator

from olap.export.tables import stored_type
from olap.spark.refusal import Untranslatable
from olap.spark.syntax import quoted
from olap.spark.types import (
    NULL,
    common_type,
    evaluate,
    family,
    family_of,
    is_quoted,
    scale_of,
    type_of,
)
from warehouse.sql import literal

_SPARK_TYPES = {"VARCHAR": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ"}
_SPARK_TYPES |= {"UTINYINT": "SMALLINT", "USMALLINT": "INTEGER", "UINTEGER": "BIGINT"}


def spark_type(kind: str) -> str:
    if family(kind) == "other":
        raise Untranslatable(f"The type {kind}")
    return _SPARK_TYPES.get(kind) or stored_type(kind)


def unit_of(places: int) -> str:
    return f"{Decimal(1).scaleb(-places):f}"


class CastWriter(SparkGenerator):
    """Writes a tree that `types.annotate` has been through."""

    def __init__(self) -> None:
        super().__init__(dialect="spark", comments=False)

    def cast(self, node: exp.Expr, kind: str) -> str:
        if is_quoted(node) and kind != "VARCHAR":
            return self.constant(evaluate(f"CAST({literal(node.unnest().name)} AS {kind})"), kind)
        text, own = self.sql(node), type_of(node)
        if own == kind or kind == NULL:
            return text
        match family(own), family(kind):
            case "decimal", "integer":
                text = f"round({text})"
            case "float", "integer":
                text = f"rint({text})"
            case "float", "decimal":
                places = scale_of(kind)
                text = f"CAST(round({text} * 1e{places}) AS DECIMAL({38 - places},0)) * {unit_of(places)}"
            case "text", "date":
                text = f"to_date({text}, 'yyyy-MM-dd')"
            case ("text", "decimal" | "float" | "boolean" | "timestamp") | ("float", "text") | ("other", _):
                raise Untranslatable(f"Casting {own} to {kind}, as {quoted(node)} needs,")
        return f"CAST({text} AS {spark_type(kind)})"

    def constant(self, value: object, kind: str) -> str:
        text = (
            value.isoformat(" ")
            if isinstance(value, datetime)
            else f"{value:f}"
            if isinstance(value, Decimal)
            else value
        )
        return f"CAST({self.sql(exp.Literal.string(text))} AS {spark_type(kind)})"

    def widened(self, node: exp.Expr, kind: str) -> str:
        """Within a family, Spark widens a value as DuckDB does."""
        families = {family_of(node), family(kind)}
        is_alike = families in ({"integer"}, {"decimal"}, {"integer", "decimal"}) or "null" in families
        return self.sql(node) if is_alike else self.cast(node, kind)

    def alike(self, nodes: Sequence[exp.Expr]) -> list[str]:
        kind = common_type(nodes)
        if family(kind) == "other":
            raise Untranslatable(f"Comparing values of type {kind}")
        return [self.widened(node, kind) for node in nodes]
