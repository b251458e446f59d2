"""Where sqlglot's translation from MySQL would run in DuckDB and mean something else, or not run."""

from typing import Any

from sqlglot import exp

from warehouse.errors import QueryError

_ISO_WEEKS = "3"


def keep_meaning(query: exp.Query) -> None:
    """
    >>> query = exp.maybe_parse("SELECT WEEKDAY(d), LENGTH(t) FROM x GROUP BY d, t WITH ROLLUP", dialect="mysql")
    >>> keep_meaning(query)
    >>> query.sql("duckdb")
    'SELECT (ISODOW(CAST(d AS DATE)) - 1), STRLEN(CAST(t AS TEXT)) FROM x GROUP BY ROLLUP (d, t)'
    """
    # From the leaves up, so that a replacement holds parts that are already right.
    for node in reversed(list(query.walk())):
        if (better := _translated(node)) is not node:
            node.replace(better)


def _translated(node: Any) -> Any:
    match node:
        case exp.Group() if any(not rollup.expressions for rollup in node.args.get("rollup") or ()):
            return exp.Group(rollup=[exp.Rollup(expressions=node.expressions)])
        case exp.Like() if not isinstance(node.parent, exp.Escape) and "\\" in node.expression.name:
            return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))
        case exp.Collate() if node.expression.name.lower().endswith("_ci"):
            return exp.Collate(this=node.this, expression=exp.var("nocase"))
        case exp.Collate():
            return node.this
        case exp.Introducer():
            return node.expression
        case exp.Literal() if "\0" in node.name:
            pieces = exp.array(*map(exp.Literal.string, node.name.split("\0")))
            return _call("array_to_string", pieces, _call("chr", exp.Literal.number(0)))
        case exp.Length() if node.args.get("binary"):
            return _call("strlen", exp.cast(node.this, "TEXT"))
        case exp.TimestampDiff():
            moments = (exp.cast(moment, "DATETIME") for moment in (node.expression, node.this))
            return _call("date_sub", exp.Literal.string(node.text("unit")), *moments)
        case exp.Week():
            mode = node.text("mode") or "0"
            if mode not in ("0", _ISO_WEEKS):
                raise QueryError(f"WEEK takes mode 0 or {_ISO_WEEKS} here, not {mode}.")
            form = exp.Literal.string("%V" if mode == _ISO_WEEKS else "%U")
            return exp.cast(_call("strftime", exp.cast(node.this, "DATE"), form), "INT")
        case exp.Anonymous() if node.name.upper() == "WEEKDAY" and len(node.expressions) == 1:
            return exp.paren(_call("isodow", exp.cast(node.expressions[0], "DATE")) - 1)
        case exp.Anonymous() if node.name.upper() == "YEARWEEK":
            if [part.name for part in node.expressions[1:]] != [_ISO_WEEKS]:
                raise QueryError(f"YEARWEEK takes only mode {_ISO_WEEKS} here, as in YEARWEEK(day, {_ISO_WEEKS}).")
            return _call("yearweek", exp.cast(node.expressions[0], "DATE"))
    return node


def _call(name: str, *arguments: Any) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))
