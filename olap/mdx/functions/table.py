"""The table of functions. An entry is a signature and a Python function:

    @define("Head(set, [integer]) -> set")
    def head(tuples, count): ...

`member.Lag(integer)` is written after a dot. `[kind]` may be left out and arrives as None, `kind...` repeats, and
`ASC|DESC` is one of those words. An argument marked `each` is evaluated at each tuple of the set and one marked `lazy`
only if needed: both arrive as functions of a context. A Python function whose first parameter is `ctx` is given that.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from olap.mdx.expressions import OMITTED, Expr, Slots
from olap.mdx.schema import Hierarchy, Space
from warehouse.errors import QueryError, suggest

Hierarchies = tuple[Hierarchy, ...] | None
HierarchyRule = Callable[[Sequence[Expr], Space], Hierarchies]
ReadRule = Callable[[Sequence[Expr], Slots], Slots]

_SIGNATURE = re.compile(r"(?:(\w+)\.)?(\w+|\(\)|[^\w(]+)(?:\((.*)\))? -> (\w+)")


class Parameter(NamedTuple):
    kind: str
    optional: bool
    repeats: bool
    timing: str
    """once, each or lazy."""
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Function:
    name: str
    """With a leading dot if it is written after one."""
    signature: str
    parameters: tuple[Parameter, ...]
    result: str
    body: Callable[..., Any]
    module: str
    takes_context: bool
    hierarchies: HierarchyRule
    """The hierarchies of its result."""
    reads: ReadRule
    """The current members that it looks at, besides those that its arguments do."""

    @property
    def iterates(self) -> bool:
        return any(parameter.timing == "each" for parameter in self.parameters)

    def pair(self, args: Sequence[Expr]) -> list[tuple[Parameter, Expr]] | None:
        """Each parameter and its argument, or None if there are too many arguments."""
        repeated = [parameter for parameter in self.parameters if parameter.repeats]
        pairs: list[tuple[Parameter, Expr]] = []
        waiting = deque(args)
        for parameter in self.parameters + tuple(repeated) * len(args):
            if not waiting and len(pairs) >= len(self.parameters) and parameter is repeated[0]:
                break
            is_skipped = not waiting or (parameter.repeats and parameter.flags and waiting[0].kind != "flag")
            pairs.append((parameter, OMITTED if is_skipped else waiting.popleft()))
        return None if waiting else pairs


FUNCTIONS: dict[str, list[Function]] = {}
"""The overloads of each name in lower case. Of two that fit equally well, the first is taken."""
FLAGS: dict[str, set[str]] = defaultdict(set)


def like_first(args: Sequence[Expr], _space: Space) -> Hierarchies:
    return next((arg.hierarchies for arg in args if arg.kind not in ("value", "flag", "omitted")), None)


def like_all(args: Sequence[Expr], _space: Space) -> Hierarchies:
    kinds = {arg.hierarchies for arg in args if arg.kind not in ("value", "flag", "omitted")} - {()}
    return None if len(kinds) > 1 else next(iter(kinds), ())


def joined(args: Sequence[Expr], _space: Space) -> Hierarchies:
    known = all(arg.hierarchies for arg in args)
    return tuple(hierarchy for arg in args for hierarchy in arg.hierarchies or ()) if known else None


def unknowable(_args: Sequence[Expr], _space: Space) -> Hierarchies:
    return None


def nothing(_args: Sequence[Expr], _every: Slots) -> Slots:
    return frozenset()


def everything(_args: Sequence[Expr], every: Slots) -> Slots:
    return every


def define[Body: Callable[..., Any]](
    *signatures: str, hierarchies: HierarchyRule = like_first, reads: ReadRule | None = None
) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        code = body.__code__
        takes_context = code.co_varnames[: min(1, code.co_argcount)] == ("ctx",)
        for signature in signatures:
            parts = _SIGNATURE.fullmatch(signature)
            assert parts is not None, signature
            owner, name, listed, result = parts.groups()
            parameters = tuple(_parameter(text) for text in [owner, *(listed or "").split(", ")] if text)
            name = f".{name}" if owner else name
            looks_around = takes_context and all(parameter.timing == "once" for parameter in parameters)
            rule = reads or (everything if looks_around else nothing)
            shown = signature.partition(" -> ")[0]
            function = Function(
                name, shown, parameters, result, body, body.__module__, takes_context, hierarchies, rule
            )
            FUNCTIONS.setdefault(name.lower(), []).append(function)
            FLAGS[name.lower()].update(flag for parameter in parameters for flag in parameter.flags)
        return body

    return register


def _parameter(text: str) -> Parameter:
    timing, _, kind = text.strip("[].").rpartition(" ")
    flags = tuple(kind.split("|")) if kind.isupper() else ()
    return Parameter("flag" if flags else kind, text.startswith("["), text.endswith("..."), timing or "once", flags)


def unknown_function(name: str) -> QueryError:
    """A leading dot in `name` means that it was written after one."""
    word = name.lstrip(".")
    if other := FUNCTIONS.get(word.lower() if name != word else f".{word.lower()}"):
        return QueryError(f"{word} is written {other[0].signature}.")
    known = [overloads[0].name.lstrip(".") for key, overloads in FUNCTIONS.items() if key.lstrip(".").isalnum()]
    nearest = suggest(word, known).partition("Choose from")[0]
    return QueryError(f"The function {word} is unknown or not supported. {nearest}docs/mdx.md lists those that are.")
