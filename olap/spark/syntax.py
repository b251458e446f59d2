"""The SQL that may be translated. Whatever is not listed here is refused, since Spark may read it differently."""

import re

from sqlglot import exp

from olap.rewrite.parse import parse
from olap.spark.functions import AGGREGATES
from olap.spark.refusal import Untranslatable

_PAIR = "this expression"
_SET_OPERATION = f"{_PAIR} distinct with_ order limit offset"
_PARTS: dict[type[exp.Expr], str] = {
    exp.Select: "expressions from_ joins where group having qualify windows order limit offset distinct with_",
    exp.Union: f"{_SET_OPERATION} by_name",
    exp.Except: _SET_OPERATION,
    exp.Intersect: _SET_OPERATION,
    exp.With: "expressions",
    exp.CTE: "this alias materialized",
    exp.Subquery: "this alias",
    exp.Table: "this db catalog alias",
    exp.TableAlias: "this columns",
    exp.Values: "expressions alias",
    exp.Join: "this on using side kind",
    exp.Group: "expressions all",
    exp.Order: "expressions",
    exp.Ordered: "this desc nulls_first",
    exp.Window: "this partition_by order spec alias over",
    exp.WindowSpec: "kind start start_side end end_side",
    exp.Star: "except_ replace rename",
    exp.Column: "this table db catalog",
    exp.Identifier: "this quoted",
    exp.Alias: "this alias",
    exp.Literal: "this is_string",
    exp.DataType: "this expressions nested",
    exp.Cast: "this to",
    exp.Interval: "this unit",
    exp.Case: "this ifs default",
    exp.If: "this true false",
    exp.In: "this expressions query",
    exp.Between: "this low high",
    exp.Trim: f"{_PAIR} position",
    exp.Substring: "this start length",
    exp.StrPosition: "this substr",
    exp.DayOfWeek: "this zero_based",
    exp.Anonymous: "this expressions",
    **dict.fromkeys((exp.Null, exp.CurrentDate), ""),
    **dict.fromkeys((exp.Limit, exp.Offset), "expression"),
    **dict.fromkeys((exp.Like, exp.ILike, exp.Is), f"{_PAIR} negate"),
    **dict.fromkeys((exp.Div, exp.Mod, exp.DPipe), f"{_PAIR} safe"),
    **dict.fromkeys((exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Array, exp.Distinct), "expressions"),
    **dict.fromkeys((exp.From, exp.Where, exp.Having, exp.Qualify, exp.Paren, exp.Not, exp.Neg, exp.Exists), "this"),
    **dict.fromkeys((exp.Var, exp.Boolean, exp.RawString, exp.DataTypeParam), "this"),
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ), _PAIR),
    **dict.fromkeys((exp.And, exp.Or, exp.Add, exp.Sub, exp.Mul, exp.IntDiv, exp.Pow, exp.BitwiseAnd), _PAIR),
    **dict.fromkeys((exp.BitwiseOr, exp.BitwiseRightShift, exp.Filter, exp.Extract), _PAIR),
}
_NAMES: dict[tuple[type[exp.Expr], str], str] = {
    (exp.With, "recursive"): "WITH RECURSIVE",
    (exp.Distinct, "on"): "DISTINCT ON",
    (exp.Order, "this"): "ORDER BY inside an aggregate",
    (exp.Limit, "limit_options"): "LIMIT with a percentage",
    (exp.WindowSpec, "exclude"): "EXCLUDE in a window",
    (exp.Table, "pivots"): "PIVOT or UNPIVOT",
    (exp.Subquery, "pivots"): "PIVOT or UNPIVOT",
}
_LONGEST_QUOTED = 60


def read(sql: str) -> exp.Expr:
    tree = parse(sql)
    if tree is None:
        raise Untranslatable("A statement that sqlglot cannot parse")
    return tree


def admit(tree: exp.Expr) -> exp.Query:
    """The tree with its aggregates marked as such, if all of it is known."""
    if not isinstance(tree, exp.Query | exp.Pivot):
        raise Untranslatable(tree.sql("duckdb", comments=False).split()[0].upper())
    for node in list(tree.walk()):
        parts = _PARTS.get(type(node))
        if parts is None:
            raise Untranslatable(_describe(node))
        for part, value in node.args.items():
            if value and part not in parts.split():
                raise Untranslatable(_NAMES.get((type(node), part)) or _describe_part(node, part))
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Anonymous):
            raise Untranslatable(f"The table function {node.this.name}()")
        if isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES:
            node.replace(exp.AnonymousAggFunc(this=node.name.lower(), expressions=node.expressions))
    assert isinstance(tree, exp.Query)
    return tree


def quoted(node: exp.Expr) -> str:
    text = node.sql("duckdb", comments=False, normalize_functions=False)
    return f"`{text}`" if len(text) <= _LONGEST_QUOTED else f"`{text[:_LONGEST_QUOTED]}…`"


def _describe(node: exp.Expr) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
    return "PIVOT or UNPIVOT" if isinstance(node, exp.Pivot) else f"{words}, as in {quoted(node)},"


def _describe_part(node: exp.Expr, part: str) -> str:
    if isinstance(node, exp.Join) and part == "method":
        return f"{node.method} JOIN"
    return f"{part.strip('_').replace('_', ' ').upper()}, as in {quoted(node)},"
