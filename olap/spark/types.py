"""The DuckDB type of each expression, which decides how Spark must be told to compute it. DuckDB itself is asked."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

from sqlglot import exp
from sqlglot.generators.duckdb import DuckDBGenerator
from sqlglot.optimizer.scope import Scope, traverse_scope

from olap.spark.refusal import Untranslatable
from olap.spark.syntax import quoted
from warehouse.database import Connection, connect, scalar
from warehouse.star import ROW_ID

Layouts = Mapping[str, Mapping[str, str]]
"""For each table, its columns' types."""

NULL = '"NULL"'
NUMBERS = {"integer", "decimal", "float"}
TIMES = {"date", "timestamp"}

_KEY = "duckdb_type"
_FAMILIES = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"), "integer"),
    **dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER"), "integer"),
    **dict.fromkeys(("FLOAT", "DOUBLE"), "float"),
    **{name: name.lower() for name in ("DECIMAL", "BOOLEAN", "DATE", "TIMESTAMP")},
    "VARCHAR": "text",
    NULL: "null",
}
_KINDS = {
    "number": NUMBERS,
    "exact": {"integer", "decimal"},
    "time": TIMES,
    "scalar": {*NUMBERS, *TIMES, "text", "boolean"},
}


def family(kind: str) -> str:
    """
    >>> family("DECIMAL(18,4)"), family("HUGEINT"), family("DECIMAL(4,1)[]")
    ('decimal', 'integer', 'other')
    """
    return "other" if kind.endswith("]") else _FAMILIES.get(kind.partition("(")[0], "other")


def scale_of(kind: str) -> int:
    return int(kind.rstrip(")").partition(",")[2] or 0)


def family_of(node: exp.Expr) -> str:
    return family(type_of(node))


def fits(node: exp.Expr, kind: str) -> bool:
    """Whether an argument is of a family or a group of them, or is a literal of some sort."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    match kind:
        case "any":
            return True
        case "whole" | "count" | "place":
            return node.is_int and node.to_py() >= {"whole": -(2**31), "count": 0, "place": 1}[kind]
        case "fraction":
            return node.is_number and 0 <= node.to_py() <= 1
        case "word":
            return node.is_string and bool(node.name)
        case "words":
            return isinstance(node, exp.Array) and all(item.is_string for item in node.expressions)
        case "double":
            return type_of(node) == "DOUBLE"
    return family_of(node) in {"null", *_KINDS.get(kind, [kind])}


def type_of(node: exp.Expr) -> str:
    if _KEY not in node.meta:
        node.meta[_KEY] = _find_type(node)
    return str(node.meta[_KEY])


def common_type(nodes: Iterable[exp.Expr]) -> str:
    """The type in which values are compared or merged. A quoted literal takes that of the others."""
    nodes = list(nodes)
    return _merged([type_of(node) for node in nodes if not is_quoted(node)] or ["VARCHAR"], nodes[0].parent or nodes[0])


def is_quoted(node: exp.Expr) -> bool:
    return is_quoted(node.this) if isinstance(node, exp.Paren) else node.is_string


def evaluate(sql: str) -> Any:
    return scalar(_scratch().cursor(), f"SELECT {sql}")


def annotate(tree: exp.Expr, layouts: Layouts) -> None:
    """Give each column of a qualified query its type. Those of other expressions then follow from `type_of`."""
    for scope in traverse_scope(tree):
        columns = [node for node in scope.walk() if isinstance(node, exp.Column)]
        for column in sorted(columns, key=lambda column: not column.table):
            column.meta[_KEY] = _column_type(column, scope, layouts)
        if isinstance(scope.expression, exp.SetOperation):
            _output_types(scope.expression)


def source_of(column: exp.Column, scope: Scope) -> exp.Table | Scope | None:
    outer: Scope | None = scope
    while outer and column.table not in (*outer.selected_sources, *outer.semi_or_anti_join_tables):
        outer = outer.parent
    return outer.sources[column.table] if outer else None


def _column_type(column: exp.Column, scope: Scope, layouts: Layouts) -> str:
    is_alias = not column.table and (order := column.find_ancestor(exp.Order)) and order.parent is scope.expression
    source = scope if is_alias else source_of(column, scope)
    if isinstance(source, exp.Table):
        # The planner only groups by a row's id, so any value that is one row's alone will serve.
        if column.name == "rowid" and column.parent and column.parent.alias in (ROW_ID, "rowid"):
            return "BIGINT"
        found = layouts[source.name].get(column.name)
    elif source and isinstance(query := source.expression, exp.Values):
        place = query.alias_column_names.index(column.name)
        found = _merged([type_of(row.expressions[place]) for row in query.expressions], query)
    elif source and isinstance(query := source.expression, exp.Query) and column.name in query.named_selects:
        found = _output_type(query, query.named_selects.index(column.name))
    else:
        found = None
    if found is None:
        raise Untranslatable(f"The column {column.name}")
    return found


def _output_types(query: exp.Query) -> list[str]:
    return [_output_type(query, place) for place in range(len(query.selects))]


def _output_type(query: exp.Expr, place: int) -> str:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        return _merged([_output_type(side, place) for side in (query.this, query.expression)], query)
    assert isinstance(query, exp.Select)
    return type_of(query.selects[place])


def _merged(kinds: list[str], place: exp.Expr) -> str:
    kinds = [kind for kind in dict.fromkeys(kinds) if kind != NULL] or [NULL]
    if len(kinds) == 1:
        return kinds[0]
    families = set(map(family, kinds))
    if not (families <= NUMBERS or families <= TIMES or families == {"boolean", "integer"}):
        raise Untranslatable(f"Mixing {' and '.join(kinds)}, as in {quoted(place)},")
    return _bound(f"coalesce({', '.join(f'c{n}' for n in range(len(kinds)))})", tuple(kinds))


def _find_type(node: exp.Expr) -> str:
    if isinstance(node, exp.Alias | exp.Paren):
        return type_of(node.this)
    if isinstance(node, exp.Subquery):
        return _output_type(node, 0)
    if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
        return "BOOLEAN"
    if isinstance(node, exp.Null) or node.is_string:
        return "VARCHAR" if node.is_string else NULL
    if isinstance(node, exp.Anonymous) and node.name.lower() in ("grouping", "grouping_id"):
        return "BIGINT"
    probe = _Probe(node.this if isinstance(node, exp.Window) else node)
    return _bound(probe.sql(probe.root) + " OVER ()" * isinstance(node, exp.Window), tuple(probe.operands))


class _Probe(DuckDBGenerator):
    """Writes one operation, with a column of the right type in place of each operand that is not a literal."""

    def __init__(self, root: exp.Expr) -> None:
        super().__init__(dialect="duckdb", comments=False)
        self.root = root
        self.operands: list[str] = []

    def sql(self, expression: Any, key: str | None = None, comment: bool = True) -> str:
        if key or expression is self.root or not _is_operand(expression):
            return super().sql(expression, key, comment)
        self.operands.append(type_of(expression))
        return f"c{len(self.operands) - 1}"

    def binary(self, expression: exp.Binary, op: str) -> str:
        return f"{self.sql(expression.left)} {op} {self.sql(expression.right)}"


def _is_operand(node: object) -> bool:
    is_value = isinstance(
        node, exp.Column | exp.Func | exp.Binary | exp.Unary | exp.Predicate | exp.Subquery | exp.Window
    )
    return is_value and isinstance(node, exp.Expr) and not (node.is_number or is_quoted(node))


@lru_cache(4096)
def _bound(sql: str, operands: tuple[str, ...]) -> str:
    columns = [f"{'NULL' if kind == NULL else f'CAST(NULL AS {kind})'} AS c{n}" for n, kind in enumerate(operands)]
    query = f"SELECT {sql} FROM (SELECT {', '.join(columns) or 1})"
    return str(_scratch().cursor().sql(query).types[0])


@cache
def _scratch() -> Connection:
    return connect(threads=1)
