"""Parsing with sqlglot, keeping each node's place in the text.

A rewrite splices the user's text. It never prints the tree back, so what it leaves alone means what it did.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from sqlglot import Token, TokenType, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError
from sqlglot.parsers.duckdb import DuckDBParser

from olap.rewrite.statement import tokens

Span = tuple[int, int]

_DIALECT = DuckDB()
_MOST_STEPS_A_TOKEN = 20
_SPECIAL_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")


class NoRoute(Exception):
    """Why a SELECT cannot be answered in some way, in words that follow "as"."""


def _placing(parse: Callable[..., Any]) -> Any:
    def placed(parser: _Parser, *args: Any, **kwargs: Any) -> Any:
        parser.steps += 1
        if parser.steps > _MOST_STEPS_A_TOKEN * len(parser._tokens):
            raise SqlglotError("Too much backtracking")  # it doubles with each level of date(date(...))
        first = parser._curr
        node = parse(parser, *args, **kwargs)
        if isinstance(node, exp.Expr):
            node.meta["span"] = first.start, parser._prev.end + 1
        return node

    return placed


class _Parser(DuckDBParser):
    """Leaves each call as an `exp.Anonymous`, with the name and the arguments that DuckDB will see."""

    steps = 0

    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = {name: DuckDBParser.FUNCTION_PARSERS[name] for name in _SPECIAL_SYNTAX}  # noqa: RUF012

    _parse_atom = _placing(DuckDBParser._parse_atom)
    _parse_column = _placing(DuckDBParser._parse_column)
    _parse_disjunction = _placing(DuckDBParser._parse_disjunction)
    _parse_equality = _placing(DuckDBParser._parse_equality)
    _parse_function_call = _placing(DuckDBParser._parse_function_call)
    _parse_group = _placing(DuckDBParser._parse_group)
    _parse_join = _placing(DuckDBParser._parse_join)
    _parse_named_window = _placing(DuckDBParser._parse_named_window)
    _parse_table = _placing(DuckDBParser._parse_table)

    # DuckDB takes any expression as a key of a grouping set, where sqlglot stops short of comparisons.
    def _parse_grouping_set(self) -> exp.Expr | None:
        return self._parse_grouping_element()

    def _parse_cube_or_rollup(self, with_prefix: bool = False) -> exp.Cube | exp.Rollup | None:
        if not self._match_set((TokenType.CUBE, TokenType.ROLLUP)):
            return None
        kind = exp.Cube if self._prev.token_type == TokenType.CUBE else exp.Rollup
        return kind(expressions=self._parse_wrapped_csv(self._parse_disjunction))

    def _warn_unsupported(self) -> None:
        """What sqlglot does not know is left to DuckDB, without a word."""


def parse(text: str) -> exp.Expr | None:
    """One statement or expression, or None if sqlglot cannot read it."""
    try:
        found = _DIALECT.tokenize(text)
        trees = _Parser(dialect=_DIALECT).parse(found, text) if _is_read_alike(text, found) else []
    except SqlglotError:
        return None
    return next((tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)), None)


def _is_read_alike(text: str, found: list[Token]) -> bool:
    """Whether DuckDB agrees on what is inside strings and comments, without which splicing would not be safe."""
    offsets = range(len(text)) if text.isascii() else [0, *accumulate(len(char.encode()) for char in text)]
    ours = {offsets[token.start] for token in found if text[token.start].isalpha() or text[token.start] in "'\"();"}
    theirs = dict(zip(*tokens(text), strict=True))
    return ours <= theirs.keys() and all(place in ours for place, word in theirs.items() if word in "();")


def span(node: exp.Expr) -> Span:
    place: Span | None = node.meta.get("span")
    if place is None and isinstance(node, exp.Column) and all("start" in part.meta for part in node.parts):
        return node.parts[0].meta["start"], node.parts[-1].meta["end"] + 1  # as in `x::INTEGER`
    if place is None:
        raise NoRoute("part of it is written in an unusual way")
    return place


def bare(node: exp.Expr) -> exp.Expr:
    """Without its alias and parentheses."""
    while isinstance(node, exp.Alias | exp.Paren):
        node = node.this
    return node


def conjuncts(node: exp.Expr | None) -> Iterator[exp.Expr]:
    """
    >>> [part.sql() for part in conjuncts(parse("a AND (b AND (c OR d))"))]
    ['a', 'b', 'c OR d']
    """
    pending = [node.this if isinstance(node, exp.Where) else node] if node else []
    while pending:
        part = bare(pending.pop())
        if isinstance(part, exp.And):
            pending += [part.expression, part.this]
        else:
            yield part


def call_name(node: exp.Expr) -> str | None:
    return node.name.lower() if isinstance(node, exp.Anonymous) else None


class Splice:
    """A text with some spans replaced. A replacement hides those inside it.

    >>> text = Splice("count(*) + 1")
    >>> text.edits[0, 8] = "sum(n)"
    >>> text.read((0, 12)), text.read((9, 12))
    ('sum(n) + 1', '+ 1')
    """

    def __init__(self, text: str, edits: dict[Span, str] | None = None) -> None:
        self.text = text
        self.edits = dict(edits or {})

    def copy(self) -> Splice:
        return Splice(self.text, self.edits)

    def read(self, place: Span) -> str:
        position, stop = place
        pieces = []
        for start, end in sorted(self.edits, key=lambda edit: (edit[0], -edit[1])):
            if position <= start and end <= stop:
                pieces += [self.text[position:start], self.edits[start, end]]
                position = end
        return "".join(pieces) + self.text[position:stop]

    def of(self, node: exp.Expr) -> str:
        return self.read(span(node))

    def original(self, node: exp.Expr) -> str:
        return self.text[slice(*span(node))]

    def replace(self, place: Span, text: str) -> None:
        start, end = place
        # SQL needs no space beside a parenthesis or a quote, but the new text may have neither at its ends.
        before = " " if self.text[start - 1 : start].isalnum() or self.text[start - 1 : start] == '"' else ""
        after = " " if self.text[end : end + 1].isalnum() or self.text[end : end + 1] in ('"', "_") else ""
        self.edits[place] = before + text + after
