"""sqlglot's Spark generator, corrected wherever Spark would compute something other than DuckDB does."""

import re
from typing import Any

from sqlglot import exp

from olap.spark import functions
from olap.spark.calls import CallWriter
from olap.spark.casts import spark_type
from olap.spark.refusal import Untranslatable
from olap.spark.syntax import quoted
from olap.spark.types import (
    NUMBERS,
    TIMES,
    common_type,
    evaluate,
    family,
    family_of,
    fits,
    type_of,
)
from warehouse.star import LINK_ID

_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
_COMPARISONS |= {exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM"}
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Mod: "%"}
_BITWISE: dict[type, str] = {exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseRightShift: ">>"}
_LONGEST_EXPRESSION = 5_000_000


class Writer(CallWriter):
    def sql(self, expression: Any, key: str | None = None, comment: bool = True) -> str:
        text = None if key else self._corrected(expression)
        if text and len(text) > _LONGEST_EXPRESSION:  # some forms repeat their operands
            raise Untranslatable("An expression nested this deeply")
        return text or super().sql(expression, key, comment)

    def _corrected(self, node: object) -> str | None:
        match node:
            case exp.Anonymous() | exp.AnonymousAggFunc():
                return self.call(node, node.name.lower(), node.expressions)
            case exp.Window() if node.arg_key != "windows":
                over = super().sql(exp.Window(**{k: _copied(v) for k, v in node.args.items() if k != "this"}))
                return self.call(node, node.this.name.lower(), node.this.expressions, f" {over.strip()}")
            case exp.Trim():
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position").upper(), "trim")
                return self.call(node, name, [node.this, *filter(None, [node.expression])])
            case exp.Substring():
                return self.call(node, "substring", list(node.iter_expressions()))
            case exp.StrPosition():
                return self.call(node, "strpos", [node.this, node.args["substr"]])
            case exp.Pow():
                return self.call(node, "power", [node.left, node.right])
            case exp.Extract():
                return self.call(node, "date_part", [exp.Literal.string(node.name), node.expression])
            case exp.DayOfWeek():
                return self.call(node, "dayofweek", [node.this])
            case exp.Cast():
                return self.cast(node.this, type_of(node))
            case exp.CurrentDate():
                return self.constant(evaluate("current_date"), "DATE")
            case exp.Case() | exp.If():
                return self._choice(node)
            case exp.DPipe():
                return f"concat({self.cast(node.left, 'VARCHAR')}, {self.cast(node.right, 'VARCHAR')})"
            case exp.Predicate() | exp.Not():
                return f"({self._test(node)})"
            case exp.Div():
                return self._quotient(node)
            case exp.Binary() if not isinstance(node, exp.Connector):
                return self._operation(node)
            case exp.Array() if not (fits(node, "words") or (node.parent and node.parent.alias == LINK_ID)):
                raise Untranslatable(f"The list {quoted(node)}")
            case exp.Interval():
                raise Untranslatable(f"{quoted(node)}, unless it is added to a date or time,")
            case exp.Tuple() if not node.find_ancestor(exp.Group, exp.Values):
                raise Untranslatable(f"The row {quoted(node)}")
        return None

    def _test(self, node: exp.Expr) -> str:
        negation = "NOT " if node.args.get("negate") else ""
        match node:
            case exp.Not():
                return f"NOT {self.cast(node.this, 'BOOLEAN')}"
            case exp.Is():
                return f"{self.sql(node.left)} IS {negation}{self.sql(node.right)}"
            case exp.Exists():
                return super().sql(node)
            case exp.Between():
                return "{} BETWEEN {} AND {}".format(*self.alike([node.this, node.args["low"], node.args["high"]]))
            case exp.In():
                return self._membership(node)
            case exp.Like() | exp.ILike():
                fold = functions.SCALARS["lower"]["text"] if isinstance(node, exp.ILike) else "{0}"
                text, pattern = (fold.format(self.cast(side, "VARCHAR")) for side in (node.left, node.right))
                # To DuckDB a backslash in a pattern is only a backslash.
                return rf"{text} {negation}LIKE replace({pattern}, '\\', '\\\\')"
        return f" {_COMPARISONS[type(node)]} ".join(self.alike([node.this, node.expression]))

    def _membership(self, node: exp.In) -> str:
        query, items = node.args.get("query"), node.expressions
        if query and not isinstance(query.unnest(), exp.Values):
            _require_filtering(node)
            return f"{self.alike([node.this, query])[0]} IN {self.sql(query)}"
        if query or (items and isinstance(items[0], exp.Values)):
            rows = [row.expressions for row in (query.unnest() if query else items[0]).expressions]
            if isinstance(node.this, exp.Tuple):
                return self._among_rows(node.this.expressions, rows)
            items = [value for (value,) in rows]
        value, *listed = self.alike([node.this, *items])
        return f"{value} IN ({', '.join(listed)})"

    def _among_rows(self, keys: list[exp.Expr], rows: list[list[exp.Expr]]) -> str:
        """Spark takes a NULL in a struct for a value, so a row with one is compared column by column."""
        columns = list(zip(keys, *rows, strict=True))
        if any(family_of(value) == "null" for column in columns for value in column):
            raise Untranslatable("NULL in a list of rows")
        texts = [[self.cast(value, kind) for value in column] for column in columns for kind in [common_type(column)]]
        key, *structs = (
            f"struct({', '.join(f'{v} AS c{n}' for n, v in enumerate(r))})" for r in zip(*texts, strict=True)
        )
        listed = ", ".join(structs)
        is_whole = " AND ".join(f"{column[0]} IS NOT NULL" for column in texts)
        same = " AND ".join(f"_row.c{n} = {column[0]}" for n, column in enumerate(texts))
        return f"if({is_whole}, {key} IN ({listed}), exists(array({listed}), _row -> {same}))"

    def _choice(self, node: exp.Case | exp.If) -> str:
        kind = type_of(node)
        is_case = isinstance(node, exp.Case)
        text = "CASE"
        for branch in node.args["ifs"] if is_case else [node]:
            has_operand = is_case and node.this
            test = (
                " = ".join(self.alike([node.this, branch.this])) if has_operand else self.cast(branch.this, "BOOLEAN")
            )
            text += f" WHEN {test} THEN {self.widened(branch.args['true'], kind)}"
        otherwise = node.args.get("default" if is_case else "false")
        return f"{text} ELSE {self.widened(otherwise, kind)} END" if otherwise else f"{text} END"

    def _quotient(self, node: exp.Div) -> str:
        """DuckDB always divides as floats do, so that 1 / 0 is infinite."""
        kind = type_of(node)
        if family(kind) not in ("float", "null"):
            raise Untranslatable(quoted(node))
        a, b = (self.cast(side, kind) for side in (node.left, node.right))
        divisor = node.right.unnest()
        is_guarded = isinstance(divisor, exp.Anonymous) and divisor.name.lower() == "nullif"
        is_zero = (divisor.expressions[1] if is_guarded else divisor).sql() == "0"
        if (is_guarded and is_zero) or (divisor.is_number and divisor.to_py() != 0):
            text = f"({a} / {b})"
        else:
            text = f"if({b} = 0, {a} * power({b}, -1), try_divide({a}, {b}))"
        return f"float({text})" if kind == "FLOAT" else text

    def _operation(self, node: exp.Binary) -> str:
        sides = node.left, node.right
        if isinstance(node, exp.Add | exp.Sub) and (shifted := self._time_operation(node)):
            return shifted
        kind = type_of(node)
        if not {family(kind), *map(family_of, sides)} <= {*NUMBERS, "null"}:
            raise Untranslatable(f"{quoted(node)}, on {' and '.join(map(type_of, sides))},")
        # Whole numbers are widened first, so that Spark overflows no sooner than DuckDB.
        widen = self.widened if family(kind) == "decimal" else self.cast
        a, b = (f"CAST({self.sql(s)} AS {spark_type(kind)})" if kind == "HUGEINT" else widen(s, kind) for s in sides)
        if isinstance(node, exp.IntDiv) and family(kind) == "integer":
            text = f"({a} - {a} % {b}) / {b}" if kind == "HUGEINT" else f"{a} div {b}"
            return f"CAST({text} AS {spark_type(kind)})"
        is_shift = isinstance(node, exp.BitwiseRightShift)
        if type(node) in _BITWISE and (not is_shift or (fits(node.right, "count") and node.right.to_py() < 32)):
            return f"({a} {_BITWISE[type(node)]} {self.sql(node.right) if is_shift else b})"
        if type(node) not in _ARITHMETIC:
            raise Untranslatable(f"{quoted(node)}, on {' and '.join(map(type_of, sides))},")
        return f"({a} {_ARITHMETIC[type(node)]} {b})"

    def _time_operation(self, node: exp.Add | exp.Sub) -> str | None:
        time, step = (side.this if isinstance(side, exp.Paren) else side for side in (node.left, node.right))
        if isinstance(time, exp.Interval):
            time, step = step, time
        sign = "-" if isinstance(node, exp.Sub) else ""
        if isinstance(time, exp.Interval) or family_of(time) not in TIMES:
            return None
        if isinstance(step, exp.Interval):
            unit = step.text("unit").lower().removesuffix("s")
            is_whole = re.fullmatch(r"-?\d+", step.name) if step.this.is_string else fits(step.this, "integer")
            if unit not in functions.UNITS or not is_whole:
                raise Untranslatable(quoted(step))
            count = self.cast(step.this, "INTEGER")
            return f"timestampadd({unit.upper()}, {sign}({count}), {self.cast(time, 'TIMESTAMP')})"
        if family_of(time) == "date" and family_of(step) == "integer":
            return f"date_add({self.sql(time)}, {sign}({self.cast(step, 'INTEGER')}))"
        if family_of(time) == family_of(step) == "date":
            return f"bigint(datediff({self.sql(time)}, {self.sql(step)}))"
        return None


def _copied(value: Any) -> Any:
    return (
        list(map(_copied, value)) if isinstance(value, list) else value.copy() if isinstance(value, exp.Expr) else value
    )


def _require_filtering(test: exp.In) -> None:
    """Spark makes false of the NULL that IN with a subquery can give, which only a filter does not notice."""
    node = test.parent
    while isinstance(node, exp.Paren | exp.Not):
        node = node.parent
    while isinstance(node, exp.Paren | exp.Connector):
        node = node.parent
    if not isinstance(node, exp.Where | exp.Having | exp.Join):
        raise Untranslatable("IN with a subquery, other than as a condition of WHERE, HAVING or ON,")
