"""Writing a call to one of DuckDB's functions for Spark."""

import re

from sqlglot import exp

from olap.rewrite.parse import call_name
from olap.spark import functions
from olap.spark.casts import CastWriter, spark_type, unit_of
from olap.spark.refusal import Untranslatable
from olap.spark.syntax import quoted
from olap.spark.types import (
    family,
    fits,
    scale_of,
    type_of,
)

_MERGING = {"coalesce": "coalesce", "ifnull": "coalesce", "greatest": "greatest", "least": "least"}


class CallWriter(CastWriter):
    def call(self, node: exp.Expr, name: str, arguments: list[exp.Expr], over: str = "") -> str:
        if name in ("grouping", "grouping_id"):
            return self._grouping(node, arguments)
        if name == "unnest":
            return self._pieces(node, arguments[0])
        text = self._special_call(node, name, arguments) or self._listed_call(node, name, arguments, over)
        kind = type_of(node)
        # A sum stays a BIGINT, which is far quicker, and Spark fails if it overflows.
        is_kept = family(kind) in ("text", "boolean", "null") or kind == "HUGEINT"
        return f"({text})" if is_kept else f"CAST({text} AS {spark_type(kind)})"

    def _grouping(self, node: exp.Expr, keys: list[exp.Expr]) -> str:
        select = node.find_ancestor(exp.Select)
        group = select.args.get("group") if select else None
        if not (group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets)):
            return "bigint(0)"
        bits = (f"bigint(grouping({self.sql(key)})) * {1 << bit}" for bit, key in enumerate(reversed(keys)))
        return f"({' + '.join(bits)})"

    def _pieces(self, node: exp.Expr, split: exp.Expr) -> str:
        """DuckDB reads two lists side by side where Spark would cross them, so a SELECT may have only one."""
        select = node.parent.parent if isinstance(node.parent, exp.Alias) else None
        is_alone = (
            isinstance(select, exp.Select) and sum(call_name(i.unalias()) == "unnest" for i in select.selects) == 1
        )
        if not (is_alone and call_name(split) == "string_split" and split.expressions[1].sql() == "','"):
            raise Untranslatable("The function unnest()")
        return f"explode(split({self.sql(split.expressions[0])}, ','))"

    def _special_call(self, node: exp.Expr, name: str, arguments: list[exp.Expr]) -> str | None:
        if name in _MERGING:
            values = [self.widened(value, type_of(node)) for value in arguments]
            return f"{_MERGING[name]}({', '.join(values)})" if values[1:] else values[0]
        match name, arguments:
            case "nullif", [value, _]:
                return f"if({' = '.join(self.alike(arguments))}, NULL, {self.sql(value)})"
            case "concat", _:
                return f"concat_ws('', {', '.join(self.cast(value, 'VARCHAR') for value in arguments)})"
            case "concat_ws", _:
                return f"concat_ws({', '.join(self.cast(value, 'VARCHAR') for value in arguments)})"
            case "chr", [code] if code.is_int:
                return self.sql(exp.Literal.string(chr(code.to_py())))
            case "strftime", [time, pattern] if fits(time, "time") and pattern.is_string:
                return self._strftime(self.sql(time), pattern.name)
            case _, [part, *times] if (
                name.startswith("date") and part.is_string and all(fits(t, "time") for t in times)
            ):
                return self._by_part(name, part.name.lower(), [self.cast(time, "TIMESTAMP") for time in times])
        return None

    def _by_part(self, name: str, part: str, times: list[str]) -> str | None:
        templates = {
            "datepart": functions.DATE_PARTS,
            "datetrunc": {unit: f"date_trunc('{unit}', {{0}})" for unit in functions.UNITS},
            "datediff": functions.DATE_DIFF,
            "datesub": functions.DATE_SUB,
        }.get(name.replace("_", ""))
        if templates is None:
            return None
        if template := templates.get(functions.PART_SPELLINGS.get(part) or part.removesuffix("s")):
            return template.format(*times)
        raise Untranslatable(f"The part '{part}' in {name}()")

    def _strftime(self, time: str, pattern: str) -> str:
        pieces = []
        for piece in re.findall(r"%-?.?|[^%]+", pattern):
            if piece.startswith("%") and piece not in functions.STRFTIME:
                raise Untranslatable(f"{piece} in strftime()")
            is_code = piece in functions.STRFTIME
            pieces.append(functions.STRFTIME[piece].format(time) if is_code else self.sql(exp.Literal.string(piece)))
        return f"if({time} IS NULL, NULL, concat({', '.join(pieces)}))"

    def _listed_call(self, node: exp.Expr, name: str, arguments: list[exp.Expr], over: str) -> str:
        forms = functions.AGGREGATES.get(name) or (functions.WINDOWS if over else functions.SCALARS).get(name)
        if forms is None:
            raise Untranslatable(f"The function {name}()")
        distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
        arguments = arguments[0].expressions if distinct else arguments
        if name == "count" and all(isinstance(value, exp.Star) for value in arguments):
            return f"count(*){over}"
        for form, template in forms.items():
            kinds = form.split()
            if len(kinds) == len(arguments) and all(map(fits, arguments, kinds, strict=True)):
                if distinct and (over or "{distinct}" not in template):
                    raise Untranslatable(f"DISTINCT in {name}(){' OVER' * bool(over)}")
                places = scale_of(type_of(arguments[0])) if kinds[:1] == ["decimal"] else 0
                parts = {"over": over, "distinct": "DISTINCT " * distinct, "scale": 10**places, "unit": unit_of(places)}
                return template.format(*map(self.sql, arguments), **parts)
        raise Untranslatable(f"{name}() with these arguments, as in {quoted(node)},")
