"""From a syntax tree to expressions that can run: names are looked up, and overloads are chosen."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from olap.mdx import expressions
from olap.mdx.context import Context, Lazy, applied
from olap.mdx.expressions import OMITTED, SCALARS, UNTRACKED, Expr, Slots, constant, current_cell, distance, slots_of
from olap.mdx.functions import FUNCTIONS, Function, Parameter
from olap.mdx.functions.table import FLAGS, unknown_function
from olap.mdx.names import Names
from olap.mdx.schema import Calculation, Member, Set, Space
from olap.mdx.sparse import with_sparse_set
from olap.mdx.syntax import Definition, Node, Segment, bracketed, parse_expression
from warehouse.errors import QueryError
from warehouse.model.cubes import snake_case

_TUPLES_A_STEP = 4
_ARITHMETIC = re.compile(r"(?:\w+\b(?!\s*\()|[-+*/().\s])+")


class Binder:
    def __init__(self, space: Space, definitions: Sequence[Definition]) -> None:
        self.space, self.names = space, Names(space)
        self.every_slot: Slots = frozenset(range(len(space.hierarchies)))
        self._set_formulas = {d.path[-1].text.casefold(): d for d in definitions if d.kind == "set"}
        self._sets: dict[str, Expr | None] = {}
        self._parameters: dict[str, Expr] = {}
        self._parsed: dict[tuple[str, str], Expr] = {}
        self._model_formulas: dict[Member, Calculation] = {}
        members = [(self.names.declare(d.path), d) for d in definitions if d.kind == "member"]
        if len(members) + len(self._set_formulas) < len(definitions):
            raise QueryError("Two sets have the same name. Rename one.")
        for name in self._set_formulas:
            self._named_set(name)
        for member, definition in members:
            self._define(member, definition)

    def bind(self, node: Node, kind: str) -> Expr:
        bound = self.bind_any(node)
        if self._distance(bound, kind) is None:
            hint = " Aggregate it, or define it with WITH SET." if (bound.kind, kind) == ("set", "value") else ""
            raise QueryError(f"Expected a {kind}, not a {bound.kind}.{hint}")
        return self._convert(bound, kind)

    def bind_text(self, text: str, kind: str) -> Expr:
        if (text, kind) not in self._parsed:
            self._parsed[text, kind] = self.bind(parse_expression(text), kind)
        return self._parsed[text, kind]

    def bind_any(self, node: Node) -> Expr:
        match node.form:
            case "literal":
                return constant(str(node.value) if isinstance(node.value, str) else node.value)
            case "omitted":
                return OMITTED
            case "name":
                return self._name(node.value)
            case "dot":
                return self._dot(self.bind_any(node.args[0]), node.value)
            case "alias":
                return self._alias(node.value.casefold(), self.bind(node.args[0], "set"))
        name = f".{node.value}" if node.form == "method" else node.value
        if name.lower() in ("parameter", "paramref"):
            return self._parameter(node)
        if name.lower() not in FUNCTIONS:
            raise unknown_function(name)
        flags = FLAGS[name.lower()]
        return self.call(name, [self._flag(arg, flags) or self.bind_any(arg) for arg in node.args])

    def call(self, name: str, args: Sequence[Expr]) -> Expr:
        overloads = FUNCTIONS[name.lower()]
        costs = [self._cost(function, args) for function in overloads]
        if min(costs) == math.inf:
            given = ", ".join(arg.constant if arg.kind == "flag" else arg.kind for arg in args)
            forms = " or ".join(function.signature for function in overloads)
            raise QueryError(f"{name.lstrip('.')} cannot take ({given}). Write {forms}.")
        return self.apply(overloads[costs.index(min(costs))], args)

    def apply(self, function: Function, given: Sequence[Expr]) -> Expr:
        pairs = function.pair(given) or []
        parameters = [parameter for parameter, _ in pairs]
        args = tuple(self._argument(arg, parameter) for parameter, arg in pairs)
        hierarchies = function.hierarchies(args, self.space) if function.result not in SCALARS else None
        reads = self._reads(function, parameters, args)
        run = _runner(function, parameters, with_sparse_set(self, function.name, args))
        if function.result == "set":
            run = _counting(run)
        if UNTRACKED not in reads and reads != self.every_slot and (function.iterates or function.result == "set"):
            run = _remembering(run, reads)
        kind = "value" if function.result in SCALARS else function.result
        # A product of members is a number or a set, whichever is wanted, so it keeps them.
        factors = tuple(given) if function.name == "*" else None
        return Expr(kind, run, function.name.lower().lstrip("."), args, hierarchies, reads, factors)

    def model_formula(self, member: Member) -> Calculation:
        """One of the model's formula measures as MDX, for cells that have other calculated members."""
        if member not in self._model_formulas:
            assert member.measure is not None
            text = member.measure.of
            if not _ARITHMETIC.fullmatch(text):
                raise QueryError(
                    f"{member.unique_name} is more than arithmetic, so combining it with calculated members or "
                    "other facts is not supported. Restate it with WITH MEMBER."
                )
            # By key, so that a calculated member of the same name is not taken.
            keys = {name: f"[Measures].&{bracketed(part.name)}" for name, part in self.space.measures.items()}
            inner = self.bind_text(re.sub(r"\w+", lambda word: keys.get(word[0].lower(), word[0]), text), "value")

            def finite(value: Any) -> Any:
                return value if value is not None and math.isfinite(value) else None

            self._model_formulas[member] = Calculation(replace(inner, run=applied(finite, inner.run)))
        return self._model_formulas[member]

    def _define(self, member: Member, definition: Definition) -> None:
        calculation = member.calculation
        assert calculation is not None
        calculation.formula = self.bind(definition.formula, "value")
        calculation.properties = {name: self.bind(node, "value") for name, node in definition.properties.items()}
        if order := definition.properties.get("SOLVE_ORDER"):
            sign, number = (-1, order.args[0]) if order.value == "-" and len(order.args) == 1 else (1, order)
            if number.form != "literal" or not re.fullmatch(r"-?\d+(\.\d*)?", str(number.value)):
                raise QueryError(f"The SOLVE_ORDER of {member.unique_name} must be a number.")
            calculation.solve_order = sign * float(number.value)

    def _parameter(self, node: Node) -> Expr:
        """Nothing can set a parameter, so it is its default."""
        name = node.args[0].value if node.args and node.args[0].form == "literal" else None
        if name is not None and len(node.args) > 2:
            self._parameters.setdefault(name, self.bind_any(node.args[2]))
        if name not in self._parameters:
            raise QueryError('Write Parameter("name", type, default), before any ParamRef("name").')
        return self._parameters[name]

    def _name(self, segment: Segment) -> Expr:
        name = segment.text.casefold()
        if name in self._sets or name in self._set_formulas:
            return self._named_set(name)
        if segment.bare and name in ("true", "false"):
            return constant(name == "true")
        return constant(self.names.first(segment, (d.path[-1].text for d in self._set_formulas.values())))

    def _named_set(self, name: str) -> Expr:
        if name not in self._sets:
            self._sets[name] = None
            inner = self.bind(self._set_formulas[name].formula, "set")

            def run(ctx: Context) -> Any:
                return ctx.run.remembered(name, lambda root: list(inner.run(root)), ctx.run.root)

            self._sets[name] = Expr("set", run, "named", (inner,), inner.hierarchies)
        if (found := self._sets[name]) is None:
            raise QueryError(f"The set [{self._set_formulas[name].path[-1].text}] is defined by itself.")
        return found

    def _alias(self, name: str, inner: Expr) -> Expr:
        def define(ctx: Context) -> Set:
            ctx.run.aliases[name] = list(inner.run(ctx))
            return ctx.run.aliases[name]

        def recall(ctx: Context) -> Set:
            return ctx.run.aliases[name] if name in ctx.run.aliases else define(ctx)

        defined = Expr("set", define, "alias", (inner,), inner.hierarchies, inner.reads | {UNTRACKED})
        self._sets[name] = replace(defined, run=recall)
        return defined

    def _dot(self, owner: Expr, segment: Segment) -> Expr:
        name = f".{segment.text}"
        is_element = owner.name == "constant" and owner.hierarchies
        overloads = FUNCTIONS.get(name.lower(), []) if segment.bare else []
        if overloads and (not is_element or any(self._cost(f, [owner]) < math.inf for f in overloads)):
            return self.call(name, [owner])
        if self._is_property(owner, segment):
            return self.call(".Properties", [owner, constant(segment.text)])
        if not is_element:
            raise unknown_function(name)
        try:
            return constant(self.names.child(owner.constant, segment))
        except QueryError as error:
            if overloads:
                return self.call(name, [owner])
            if not segment.bare or "Did you mean" in str(error):
                raise
            raise QueryError(f"{error} {unknown_function(name)}") from None

    def _is_property(self, owner: Expr, segment: Segment) -> bool:
        """As in CurrentMember.MEMBER_KEY or CurrentMember.[Store Type]."""
        is_standard = segment.bare and segment.text.lower().startswith("member_")
        source = owner.constant.level.source if isinstance(owner.constant, Member) else None
        is_declared = bool(source and snake_case(segment.text) in source.column.properties)
        return owner.kind == "member" and (is_standard or is_declared or not (owner.constant or segment.bare))

    def _flag(self, node: Node, flags: set[str]) -> Expr | None:
        is_flag = node.form == "name" and node.value.bare and node.value.text.upper() in flags
        return constant(node.value.text.upper(), "flag") if is_flag else None

    def _cost(self, function: Function, args: Sequence[Expr]) -> float:
        pairs = function.pair(args)
        if pairs is None:
            return math.inf
        total = 0.0
        for parameter, arg in pairs:
            if arg.kind == "omitted":
                cost = 0 if parameter.optional else None
            elif arg.kind == "flag":
                cost = 0 if arg.constant in parameter.flags else None
            elif function.name == "Generate" and parameter.kind == "text" and self._distance(arg, "set"):
                cost = None  # a member there makes a set
            elif function.name.endswith("Members") and function.name[0] == "." and arg.kind in ("member", "tuple"):
                cost = None  # it could mean its level's, or its hierarchy's
            else:
                cost = self._distance(arg, parameter.kind)
            total += math.inf if cost is None else cost
        return total

    def _distance(self, expression: Expr, kind: str) -> int | None:
        if (expression.kind, kind) == ("tuple", "member") and len(expression.hierarchies or "?") == 1:
            return 1
        if kind == "set" and expression.kind == "value" and expression.name == "*":
            return 3 if all(self._distance(factor, "set") is not None for factor in expression.constant) else None
        if expression.kind == "tuple" and kind in ("level", "hierarchy") and self._distance(expression, "member"):
            return 5
        return distance(expression.kind, kind)

    def _convert(self, expression: Expr, kind: str) -> Expr:
        if kind == "set" and expression.kind == "value":
            return self.call("CrossJoin", expression.constant)
        return expressions.convert(expression, kind, self.space.hierarchies[0], self.every_slot)

    def _argument(self, arg: Expr, parameter: Parameter) -> Expr:
        if arg.kind == "omitted" and parameter.timing == "each":
            arg = current_cell(self.every_slot)
        return arg if arg.kind in ("omitted", "flag") else self._convert(arg, parameter.kind)

    def _reads(self, function: Function, parameters: Sequence[Parameter], args: Sequence[Expr]) -> Slots:
        reads: set[int] = set()
        iterated = next((slots_of(arg) for arg in args if arg.kind == "set"), frozenset())
        if function.name == "Order" and len(iterated) > 1 and not _breaks_hierarchy(args):
            iterated = frozenset()  # each member of a tuple is ranked before those after it are set
        for parameter, arg in zip(parameters, args, strict=True):
            reads |= arg.reads - iterated if parameter.timing == "each" else arg.reads
        return frozenset(reads | function.reads(args, self.every_slot))


def _breaks_hierarchy(args: Sequence[Expr]) -> bool:
    return all(flag.constant in ("BASC", "BDESC") for flag in args[2::2])


def _runner(function: Function, parameters: Sequence[Parameter], args: Sequence[Expr]) -> Lazy:
    body = function.body
    getters = [
        _given(arg.run) if parameter.timing != "once" and arg.kind != "omitted" else arg.run
        for parameter, arg in zip(parameters, args, strict=True)
    ]
    if function.takes_context:
        return lambda ctx: body(ctx, *[get(ctx) for get in getters])
    return applied(body, *getters)


def _given(expression: Lazy) -> Lazy:
    return lambda _: expression


def _counting(run: Lazy) -> Lazy:
    def counted(ctx: Context) -> Any:
        tuples = run(ctx)
        ctx.run.budget.spend(len(tuples) // _TUPLES_A_STEP)
        return tuples

    return counted


def _remembering(run: Lazy, reads: Slots) -> Lazy:
    if not reads:
        return lambda ctx: ctx.run.remembered(run, run, ctx)
    relevant = itemgetter(*reads)
    return lambda ctx: ctx.run.remembered((run, relevant(ctx.members)), run, ctx)
