"""Where sqlglot's translation from MySQL would run in DuckDB and mean something else, or not run."""

import re
from collections.abc import Container
from typing import Any

from sqlglot import exp

from warehouse.errors import QueryError

_ISO_WEEKS = "3"
_WEEKS = {"0": "%U", _ISO_WEEKS: "%V"}
# Functions that sqlglot passes on as they are, by name and number of arguments.
_FUNCTIONS = {
    ("WEEKDAY", 1): "isodow(CAST(:a AS DATE)) - 1",
    ("MICROSECOND", 1): "microsecond(CAST(:a AS TIMESTAMP)) % 1000000",
    ("UNIX_TIMESTAMP", 1): "CAST(floor(epoch(CAST(:a AS TIMESTAMP))) AS BIGINT)",
    ("MAKEDATE", 2): "make_date(:a, 1, 1) + CAST(nullif(greatest(:b, 0), 0) - 1 AS INTEGER)",
}
_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not, exp.Boolean)
_TAKING_NUMBERS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Avg, exp.Concat)


def keep_meaning(query: exp.Query, flags: Container[str] = ()) -> None:
    """`flags` are the names of the boolean columns, which MySQL takes for numbers.

    >>> query = exp.maybe_parse("SELECT WEEKDAY(d), AVG(ok) FROM x GROUP BY d, t WITH ROLLUP", dialect="mysql")
    >>> keep_meaning(query, ["ok"])
    >>> query.sql("duckdb")
    'SELECT (ISODOW(CAST((d) AS DATE)) - 1), AVG(CAST(ok AS INT)) FROM x GROUP BY ROLLUP (d, t)'
    """
    # From the leaves up, so that a replacement holds parts that are already right.
    for node in reversed(list(query.walk())):
        inner = node.unnest()
        is_flag = isinstance(inner, exp.Column) and inner.name.lower() in flags
        if isinstance(node.parent, _TAKING_NUMBERS) and (is_flag or isinstance(inner, _CONDITIONS)):
            node = node.replace(exp.cast(node, "INT")).this
        if (better := _translated(node)) is not node:
            node.replace(better)


def _translated(node: Any) -> Any:
    match node:
        case exp.Group() if any(not rollup.expressions for rollup in node.args.get("rollup") or ()):
            return exp.Group(rollup=[exp.Rollup(expressions=node.expressions)])
        case exp.Ordered() if node.this.sql().upper() == "ALL":
            node.set("this", exp.var("ALL"))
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
        case exp.Cast() if node.to.is_type("decimal") and not node.to.expressions:
            node.set("to", exp.DataType.build("DECIMAL(10, 0)"))
        case exp.Cast() if node.to.is_type(*exp.DataType.TEXT_TYPES) and node.to.expressions:
            return _call("left", exp.cast(node.this, "TEXT"), node.to.expressions[0].this)
        case exp.Substring() if node.text("start") == "0":
            return _call("left", node.this, exp.Literal.number(0))
        case exp.Trim() if len(node.text("expression")) > 1:
            raise QueryError("TRIM removes one character here, not a longer text. Use REGEXP_REPLACE.")
        case exp.Anonymous() if template := _FUNCTIONS.get((node.name.upper(), len(node.expressions))):
            return _filled(template, *node.expressions)
    return _translated_time(node)


def _translated_time(node: Any) -> Any:
    match node:
        case exp.Time():
            return exp.cast(exp.cast(node.this, "DATETIME"), "TIME")
        case exp.TimestampDiff():
            moments = (exp.cast(moment, "DATETIME") for moment in (node.expression, node.this))
            return _call("date_sub", exp.Literal.string(node.text("unit")), *moments)
        case exp.DateDiff() if node.expression.find(exp.Literal) and "0000-01-01" in node.expression.sql():
            return exp.paren(node.copy() - 1)  # TO_DAYS: MySQL's year 0 has no leap day
        case exp.TimeToStr():
            # By now sqlglot has turned %u, which is a week of mode 1, into %W.
            if {"%X", "%V", "%W"} & set(re.findall("%.", form := node.text("format"))):
                raise QueryError("DATE_FORMAT numbers weeks with %U, or %v and %x, here: not with %u, %V or %X.")
            if node.args["format"].is_string:
                node.set("format", exp.Literal.string(re.sub("%.", lambda own: own[0].replace("v", "V"), form)))
        case exp.Extract() if node.name.upper() == "WEEK":
            return _translated_time(exp.Week(this=node.expression))
        case exp.Extract() if node.name.upper() == "YEAR_MONTH":
            return _numbered(node.expression, "%Y%m")
        case exp.Week():
            if (mode := node.text("mode") or "0") not in _WEEKS:
                raise QueryError(f"WEEK takes mode 0 or {_ISO_WEEKS} here, not {mode}.")
            return _numbered(node.this, _WEEKS[mode])
        case exp.Anonymous() if node.name.upper() == "YEARWEEK":
            if [part.name for part in node.expressions[1:]] != [_ISO_WEEKS]:
                raise QueryError(f"YEARWEEK takes only mode {_ISO_WEEKS} here, as in YEARWEEK(day, {_ISO_WEEKS}).")
            return _call("yearweek", exp.cast(node.expressions[0], "DATE"))
    return node


def _numbered(day: Any, form: str) -> Any:
    return exp.cast(_call("strftime", exp.cast(day, "DATE"), exp.Literal.string(form)), "INT")


def _filled(template: str, *arguments: Any) -> Any:
    values = {name: exp.paren(argument) for name, argument in zip("ab", arguments, strict=False)}
    return exp.paren(exp.replace_placeholders(exp.maybe_parse(template), **values))


def _call(name: str, *arguments: Any) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))
