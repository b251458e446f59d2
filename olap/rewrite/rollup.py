"""Writing an aggregate over fact rows as one over a cuboid's cells."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from olap.inventory import Inventory
from olap.rewrite.block import Aggregate, field_of, fields_in
from olap.rewrite.functions import IDEMPOTENT
from olap.rewrite.parse import NoRoute, Splice, bare, conjuncts, parse
from olap.states import State, from_states, states_of, with_filter
from warehouse.model import Fact, Measure

Conditions = frozenset[Hashable]
StateIndex = Mapping[tuple[str, Hashable, Conditions], State]

_SYNONYMS = {
    "mean": "avg",
    "countif": "count_if",
    "count_star": "count",
    "var_samp": "variance",
    "stddev_samp": "stddev",
}
_SMALL_NUMBER = re.compile(r"-?\d{1,6}(?:\.(\d{1,6}))?")
_INTEGERS = (exp.DType.TINYINT, exp.DType.SMALLINT, exp.DType.INT, exp.DType.BIGINT)
_EXACT_TYPE = re.compile(r"\w*INT(?:EGER)?|DECIMAL\(\d+, ?(\d+)\)")


def shape(node: object) -> Hashable:
    """Equal for two spellings of one expression.

    >>> shape(parse('(Price) * 2')) == shape(parse('"price"*2'))
    True
    """
    if isinstance(node, list):
        return tuple(map(shape, node))
    if not isinstance(node, exp.Expr):
        return node
    node = bare(node)
    if isinstance(node, exp.Column):
        return field_of(node) or (node.table.lower() + "." + node.name.lower()).lstrip(".")
    if isinstance(node, exp.Anonymous):
        return node.key, node.name.lower(), shape(node.expressions)
    return "*" if isinstance(node, exp.Star) else (node.key, *((k, shape(v)) for k, v in node.args.items() if v))


def index_states(stock: Inventory) -> StateIndex:
    index = {}
    for state in stock.states.values():
        of, where = parse(state.of), parse(state.where) if state.where else None
        if of and (where or not state.where):
            index[state.function, shape(of), frozenset(map(shape, conjuncts(where)))] = state
    return index


class _Cell(NamedTuple):
    """An expression's sum and its count of values, within one cell."""

    total: str
    values: str
    scale: int | None
    """Its decimal places, or None for a float."""
    is_stored: bool = False


@dataclass
class Roller:
    fact: Fact
    stock: Inventory
    index: StateIndex
    text: Splice
    is_level: Callable[[str], bool]
    used: dict[State, str] = field(default_factory=dict)
    """The states that the SQL needs, and its names for them."""

    def aggregate(self, aggregate: Aggregate) -> str:
        function, arguments = _SYNONYMS.get(aggregate.name, aggregate.name), aggregate.call.expressions
        ignores_repeats = aggregate.distinct_of or (function in IDEMPOTENT and len(arguments) == 1)
        if ignores_repeats and all(map(self.is_level, aggregate.fields)):
            return self.text.of(aggregate.node)
        is_plain = aggregate.call is (aggregate.node.this if aggregate.filter else aggregate.node)
        if not is_plain or aggregate.distinct_of or len(arguments) > 1 or not (arguments or function == "count"):
            raise NoRoute
        kept, where = self._split(aggregate.filter)
        value = bare(arguments[0]) if arguments else exp.Star()

        def total(cells: str, combine: str = "sum") -> str:
            return with_filter(f"{combine}({cells})", kept)

        if function == "count":
            return f"CAST(coalesce({total(self._count(value, where))}, 0) AS BIGINT)"
        if function in ("min", "max"):
            return total(self._column(function, shape(value), where), function)
        if function in ("variance", "stddev"):
            kept_field = self.fact.fields.get(field_of(value) or "")
            if kept_field is None or kept_field.column.type not in ("integer", "decimal"):
                raise NoRoute  # only their squares are kept exactly
            measure = Measure("", "", function, "")
            return f"({from_states(measure, lambda s: total(self._column(s.function, shape(value), where)))})"
        if function in ("sum", "count_if") and self._is_flag(value) and not where:
            return total(self._rows(frozenset([shape(value)])))
        if function == "count_if" or (function == "sum" and isinstance(value, exp.Predicate | exp.Connector | exp.Not)):
            if where or not self._is_of_levels(value):
                raise NoRoute
            # The original call, times zero, makes the result NULL or an error just when it would have been.
            counted = total(f"CASE WHEN {self.text.of(value)} THEN {self._rows(where)} ELSE 0 END")
            return f"({counted} + 0 * {self.text.of(aggregate.node)})"
        if function not in ("sum", "avg"):
            raise NoRoute
        cell = self._cell(value, where)
        if function == "sum":
            return total(cell.total)
        # Whole numbers become doubles exactly, which leaves one rounding, as in DuckDB's own average.
        shift = f" * {10**cell.scale}" if cell.scale else ""
        return f"(CAST({total(cell.total)}{shift} AS DOUBLE) / nullif({total(cell.values)}{shift}, 0))"

    def measure(self, measure: Measure, filter: exp.Expr | None) -> str:
        """A base measure of the model."""
        states = states_of(measure)
        kept, where = self._split(filter)
        if where or not states or not all(state in self.index.values() for state in states):
            raise NoRoute
        value = from_states(measure, lambda state: with_filter(f"{state.combine}({self._name(state)})", kept))
        return f"CAST({value} AS BIGINT)" if measure.function == "count" else value

    def _split(self, filter: exp.Expr | None) -> tuple[str, Conditions]:
        """The conditions that can be tested on a cell, and those that a state must have been filtered by."""
        parts = list(conjuncts(filter))
        kept = " AND ".join(f"({self.text.of(part)})" for part in parts if self._is_of_levels(part))
        return kept, frozenset(shape(part) for part in parts if not self._is_of_levels(part))

    def _count(self, value: exp.Expr, where: Conditions) -> str:
        if isinstance(value, exp.Star) and any(value.args.values()):
            raise NoRoute
        if isinstance(value, exp.Star | exp.Literal) or self._is_required(value):
            return self._rows(where)
        if self._is_of_levels(value):
            return f"CASE WHEN ({self.text.of(value)}) IS NOT NULL THEN {self._rows(where)} END"
        if ("count", shape(value), where) in self.index:
            return self._column("count", shape(value), where)
        return self._cell(value, where).values

    def _cell(self, value: exp.Expr, where: Conditions) -> _Cell:
        value = bare(value)
        if ("sum", shape(value), where) in self.index:
            total, count = (self._column(function, shape(value), where) for function in ("sum", "count"))
            return _Cell(total, count, self._scale(self._state("sum", shape(value), where)), is_stored=True)
        if isinstance(value, exp.Case | exp.If):
            return self._choice(value, where)
        if isinstance(value, exp.Cast) and self._is_flag(value.this) and not where:
            hits, rows = self._rows(frozenset([shape(value.this)])), self._rows(where)
            if value.to.is_type(*_INTEGERS):
                return _Cell(hits, rows, 0)
            if value.to.is_type(exp.DType.DOUBLE, exp.DType.FLOAT):
                return _Cell(f"CAST({hits} AS DOUBLE)", rows, None)
        scale = _literal_scale(value)
        if isinstance(value, exp.Cast) and value.to.is_type(*_INTEGERS) and self._is_of_levels(value):
            scale = 0
        if scale is None:
            raise NoRoute
        rows = f"nullif({self._rows(where)}, 0)" if where else self._rows(where)
        return _Cell(f"({self.text.of(value)}) * {rows}::BIGINT", self._count(value, where), scale)

    def _choice(self, case: exp.Case | exp.If, where: Conditions) -> _Cell:
        operand = case.this if isinstance(case, exp.Case) else None
        branches = case.args["ifs"] if isinstance(case, exp.Case) else [case]
        otherwise = case.args.get("default" if isinstance(case, exp.Case) else "false")
        if isinstance(otherwise, exp.Null):
            otherwise = None
        tests = [branch.this for branch in branches]
        if not all(map(self._is_of_levels, filter(None, [operand, *tests]))):
            if operand or len(branches) > 1:
                raise NoRoute
            return self._filtered(tests[0], branches[0].args["true"], otherwise, where)
        cells = [self._cell(value, where) for value in filter(None, [*(b.args["true"] for b in branches), otherwise])]
        scales = {cell.scale for cell in cells if cell.is_stored or cell.scale != 0}
        if None in scales or (len(scales) > 1 and any(cell.is_stored for cell in cells)):
            raise NoRoute  # the branches' common type might not be that of their sums
        heads = [*(f"WHEN {self.text.of(test)} THEN" for test in tests), "ELSE"]

        def chosen(values: list[str]) -> str:
            pairs = " ".join(f"{head} {value}" for head, value in zip(heads, values, strict=False))
            return f"CASE {self.text.of(operand) + ' ' if operand else ''}{pairs} END"

        scale = max(cell.scale or 0 for cell in cells)
        return _Cell(chosen([c.total for c in cells]), chosen([c.values for c in cells]), scale, is_stored=True)

    def _filtered(self, test: exp.Expr, then: exp.Expr, otherwise: exp.Expr | None, where: Conditions) -> _Cell:
        """`CASE WHEN test THEN .. ELSE .. END`, where a state counts the rows that pass the test."""
        passing = where | frozenset(map(shape, conjuncts(test)))
        if otherwise is None:
            return self._cell(then, passing)
        scales = [_literal_scale(bare(value)) for value in (then, otherwise)]
        if where or scales[0] is None or scales[1] is None:
            raise NoRoute
        hits, rows = self._rows(passing), self._rows(where)
        yes, no = self.text.of(then), self.text.of(otherwise)
        total = hits if (yes, no) == ("1", "0") else f"({yes}) * {hits}::BIGINT + ({no}) * ({rows} - {hits})::BIGINT"
        return _Cell(total, rows, max(scales[0], scales[1]))

    def _is_of_levels(self, node: exp.Expr) -> bool:
        return all(map(self.is_level, fields_in(node)))

    def _is_required(self, node: exp.Expr) -> bool:
        column = self.fact.columns.get(field_of(node) or "")
        return column is not None and column.required

    def _is_flag(self, node: exp.Expr) -> bool:
        name = field_of(node) or ""
        return self._is_required(node) and self.fact.columns[name].type == "boolean" and not self.is_level(name)

    def _rows(self, where: Conditions) -> str:
        return self._column("count", "*", where)

    def _column(self, function: str, of: Hashable, where: Conditions) -> str:
        return self._name(self._state(function, of, where))

    def _state(self, function: str, of: Hashable, where: Conditions) -> State:
        if (function, of, where) not in self.index:
            raise NoRoute
        return self.index[function, of, where]

    def _name(self, state: State) -> str:
        return self.used.setdefault(state, f'"{state.function} #{len(self.used) + 1}"')

    def _scale(self, state: State) -> int | None:
        kind = self.stock.state_types[str(self.stock.column(state))]
        if exact := _EXACT_TYPE.fullmatch(kind):
            return int(exact[1] or 0)
        if kind != "DOUBLE":
            raise NoRoute
        return None


def _literal_scale(node: exp.Expr) -> int | None:
    number = node.is_number and _SMALL_NUMBER.fullmatch((node.this if isinstance(node, exp.Neg) else node).name)
    return len(number[1] or "") if number else None
