"""From MDX text to a tree."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from olap.mdx import limits
from warehouse.errors import QueryError

AXIS_NAMES = ("columns", "rows", "pages", "chapters", "sections")
_SHOWN_AROUND = 60


class Segment(NamedTuple):
    text: str
    bare: bool = False
    """Written without brackets, so it may be a function or a flag."""
    keys: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "".join(f"&{bracketed(key)}" for key in self.keys) or bracketed(self.text)


@dataclass
class Node:
    form: str
    """literal, omitted, name, dot, method, call or alias. Operators, tuples and sets are calls."""
    value: Any = None
    args: tuple[Node, ...] = ()
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max((arg.depth for arg in self.args), default=0)
        if self.depth > limits.MOST_NESTING:
            raise limits.too_nested()


class Definition(NamedTuple):
    kind: str
    path: tuple[Segment, ...]
    formula: Node
    properties: dict[str, Node]


class Axis(NamedTuple):
    number: int
    set: Node
    non_empty: bool


class Select(NamedTuple):
    definitions: tuple[Definition, ...]
    axes: tuple[Axis, ...]
    cube: str
    slicer: Node | None


class DrillThrough(NamedTuple):
    select: Select
    most_rows: int | None
    skipped_rows: int
    returned: tuple[Node, ...]


def bracketed(name: str) -> str:
    return f"[{name.replace(']', ']]')}]"


def parse_statement(text: str) -> Select | DrillThrough:
    first = re.match(r"\s*(create|drop|alter|update|explain|refresh|call|scope)\b", text, re.IGNORECASE)
    if first:
        raise QueryError(f"{first[1].upper()} statements are not supported. Write SELECT or DRILLTHROUGH.")
    statement: Select | DrillThrough = _parse(text, "statement")
    return statement


def parse_expression(text: str) -> Node:
    node: Node = _parse(text, "formula")
    return node


def _parse(text: str, start: str) -> Any:
    if len(text) > limits.MOST_CHARACTERS:
        raise QueryError(f"The query has {len(text):,} characters; the limit is {limits.MOST_CHARACTERS:,}.")
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        raise _syntax_error(text, *_fault(error, text)) from None
    except _QuotedFault as fault:
        raise _syntax_error(text, *fault.args) from None


class _QuotedFault(Exception):
    """A syntax error inside a quoted formula: its place in the whole text, and what is there."""


def _fault(error: UnexpectedInput, text: str) -> tuple[int, str]:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return len(text.rstrip()), "the text ends too soon"
    place = error.pos_in_stream or 0
    found = str(error.token) if isinstance(error, UnexpectedToken) else text[place]
    if found in ("[", '"', "'"):
        return place, f"this {found} is never closed"
    if found.lower() in ("calculation", "cell"):
        return place, "CELL CALCULATION is not supported"
    return place, f"'{found[:_SHOWN_AROUND]}' is not expected here"


def _syntax_error(text: str, place: int, problem: str) -> QueryError:
    before, after = text[:place].rpartition("\n")[2], text[place:].partition("\n")[0]
    line, lead = text.count("\n", 0, place) + 1, before[-_SHOWN_AROUND:].replace("\t", " ")
    return QueryError(
        f"Syntax error at line {line}, column {len(before) + 1}: {problem}.\n"
        f"  {lead}{after[:_SHOWN_AROUND].rstrip()}\n  {' ' * len(lead)}^"
    )


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["statement", "formula"], transformer=_Builder())


def _call(name: str, *args: Node) -> Node:
    return Node("call", name, args)


def _whole(token: Token) -> int:
    if not token.isdigit() or len(token) > 18:
        raise QueryError(f"Expected a whole number at line {token.line}, column {token.column}.")
    return int(token)


def _unbracketed(text: str) -> str:
    return text[1:-1].replace("]]", "]") if text.startswith("[") else text


class _Quoted(str):
    """Text in single quotes, which after AS is a formula."""

    start: int


def _unquoted(node: Node) -> Node:
    if not isinstance(text := node.value, _Quoted):
        return node
    try:
        formula = _parser().parse(str(text), "formula")
    except UnexpectedInput as error:
        place, problem = _fault(error, text)
        raise _QuotedFault(text.start + place + text.count("'", 0, place), problem) from None
    return cast(Node, formula)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def statement(self, only: Any) -> Any:
        return only

    formula = statement

    def expressions(self, *items: Any) -> tuple[Any, ...]:
        return items

    definitions = declared = when = property = expressions

    def drillthrough(self, most: Token | None, first: Token | None, select: Select, returned: Any) -> DrillThrough:
        return DrillThrough(select, _whole(most) if most else None, _whole(first) if first else 0, returned or ())

    def select(self, definitions: Any, axes: Any, cube: str, slicer: Node | None, *_cell_properties: Any) -> Select:
        return Select(definitions, axes, cube, slicer)

    def member(self, path: Any, formula: Node, *properties: tuple[Segment, Node]) -> Definition:
        return Definition("member", path, _unquoted(formula), {name.text.upper(): node for name, node in properties})

    def set(self, path: Any, formula: Node) -> Definition:
        return Definition("set", path, _unquoted(formula), {})

    def axes(self, *axes: Axis) -> tuple[Axis, ...]:
        if sorted(axis.number for axis in axes) != list(range(len(axes))):
            raise QueryError("Each axis must be used once, with no gaps: COLUMNS (0), then ROWS (1), then PAGES (2).")
        return tuple(sorted(axes, key=lambda axis: axis.number))

    def axis(self, non_empty: Token | None, members: Node, having: Node | None, _properties: Any, number: int) -> Axis:
        return Axis(number, _call("Filter", members, having) if having else members, non_empty is not None)

    def axis_name(self, name: Token, number: Token | None = None) -> int:
        if name.type == "NUMBER" or (number and name.lower() == "axis"):
            return _whole(number or name)
        if number or name.lower() not in AXIS_NAMES:
            raise QueryError(f"There is no axis '{name}'. Use a number or one of: {', '.join(AXIS_NAMES).upper()}.")
        return AXIS_NAMES.index(name.lower())

    def cube(self, name: Segment) -> str:
        return name.text

    def subselect(self, _select: Select) -> None:
        raise QueryError("A subselect in FROM is not supported. Put its members in WHERE or on an axis.")

    def alias(self, members: Node, name: Segment) -> Node:
        return Node("alias", name.text, (members,))

    def infix(self, left: Node, operator: Token, right: Node) -> Node:
        return _call(operator.upper(), left, right)

    def prefix(self, operator: Token, operand: Node) -> Node:
        return _call(operator.upper(), operand)

    def negated(self, left: Node, _not: Token, operator: Token, right: Node) -> Node:
        return _call("NOT", _call(operator.upper(), left, right))

    def is_empty(self, operand: Node, _is: Token) -> Node:
        return _call("IsEmpty", operand)

    def dot(self, owner: Node, segment: Segment) -> Node:
        return Node("dot", segment, (owner,))

    def method(self, owner: Node, name: Token, args: tuple[Node, ...]) -> Node:
        return Node("method", str(name), (owner, *args))

    def name(self, segment: Segment) -> Node:
        return Node("name", segment)

    def call(self, name: Token, args: tuple[Node, ...]) -> Node:
        return _call(str(name), *args)

    def arguments(self, *args: Node | None) -> tuple[Node, ...]:
        return () if args == (None,) else tuple(arg or Node("omitted") for arg in args)

    def parentheses(self, items: tuple[Node, ...]) -> Node:
        return items[0] if len(items) == 1 else _call("()", *items)

    def braces(self, items: tuple[Node, ...] | None) -> Node:
        return _call("{}", *items or ())

    def case(self, subject: Node | None, *parts: Any) -> Node:
        result = parts[-1] or Node("literal")
        for test, value in reversed(parts[:-1]):
            result = _call("IIf", _call("=", subject, test) if subject else test, value, result)
        return result

    def cast(self, value: Node, kind: Token) -> Node:
        return _call("Cast", value, Node("name", Segment(str(kind), bare=True)))

    def number(self, token: Token) -> Node:
        return Node("literal", int(token) if token.isdigit() and len(token) < 16 else float(token))

    def string(self, token: Token) -> Node:
        text = token[1:-1].replace(token[0] * 2, token[0])
        if token[0] == "'":
            text = _Quoted(text)
            text.start = (token.start_pos or 0) + 1
        return Node("literal", text)

    def null(self) -> Node:
        return Node("literal")

    def segment(self, token: Token) -> Segment:
        return Segment(_unbracketed(str(token)), bare=token.type == "NAME")

    def keys(self, *tokens: Token) -> Segment:
        return Segment("", keys=tuple(_unbracketed(token[1:]) for token in tokens))
