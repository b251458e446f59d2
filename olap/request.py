"""A cube request in the user's own words, before it is checked against the model; and its forms as text."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from warehouse.errors import QueryError, suggest

_LISTS = {"measure": "measures", "by": "by", "rollup": "rollup", "having": "having", "sort": "sort"}
_SWITCHES = ("as_is", "no_cuboids", "drill_through")
PARAMETERS = ("cube", *_LISTS, "drill_down", "slice", "dice", "pivot", "top", "limit", *_SWITCHES)

_QUOTED = r'"(?:[^"]|"")*"'
_END = rf"\s*{_QUOTED}\s*|[^,]*"
_ITEM = re.compile(rf"(?:\s*({_QUOTED})\s*|({_END})\.\.({_END})|([^,]*))(?:,|$)")


@dataclass(frozen=True)
class Condition:
    """A slice or a dice: the members that a level is limited to, or must not have."""

    level: str
    members: tuple[str, ...] = ()
    ranges: tuple[tuple[str, str], ...] = ()
    """Each includes both ends. An empty end is open."""
    negated: bool = False
    typed: str | None = None
    """The text that was split into the members and ranges, which may instead be one member's name."""

    @property
    def is_slice(self) -> bool:
        return len(self.members) == 1 and not self.ranges and self.typed is None

    def __str__(self) -> str:
        """As `parse_slice` reads it if it is a slice, else as `parse_dice` does."""
        items = [*map(_quoted, self.members), *(f"{_quoted(low)}..{_quoted(high)}" for low, high in self.ranges)]
        chosen = self.members[0] if self.is_slice else self.typed or ",".join(items)
        return f"{self.level}{'!=' if self.negated else '='}{chosen}"


@dataclass(frozen=True)
class Request:
    cube: str | None = None
    measures: tuple[str, ...] = ()
    """Measures, and columns derived from them such as `change(contacts)`."""
    by: tuple[str, ...] = ()
    rollup: tuple[str, ...] = ()
    drill_down: Condition | None = None
    conditions: tuple[Condition, ...] = ()
    pivot: str | None = None
    as_is: bool = False
    use_cuboids: bool = True
    having: tuple[str, ...] = ()
    """Thresholds such as `contacts>=100`."""
    sort: tuple[str, ...] = ()
    """Columns, each ascending unless written `column:desc`."""
    top: int | None = None
    limit: int | None = None
    drill_through: bool = False

    @classmethod
    def from_params(cls, params: Iterable[tuple[str, str]]) -> Request:
        """From a URL's name and value pairs, which are named as the options of `mart cube` are."""
        given: dict[str, list[str]] = {name: [] for name in PARAMETERS}
        conditions = []
        for name, value in params:
            name = name.replace("-", "_")
            if name not in given:
                raise QueryError(f"There is no parameter '{name}'. {suggest(name, PARAMETERS)}")
            given[name].append(value)
            if name in ("slice", "dice"):
                conditions.append(parse_slice(value) if name == "slice" else parse_dice(value))

        def one(name: str) -> str | None:
            if len(given[name]) > 1:
                raise QueryError(f"Give only one {name.replace('_', '-')}, not {' and '.join(given[name])}.")
            return given[name][0] if given[name] else None

        return cls(
            cube=one("cube") or None,
            measures=tuple(given["measure"]),
            by=tuple(given["by"]),
            rollup=tuple(given["rollup"]),
            drill_down=parse_slice(text) if (text := one("drill_down")) else None,
            conditions=tuple(conditions),
            pivot=one("pivot") or None,
            as_is=_is_on("as_is", one("as_is")),
            use_cuboids=not _is_on("no_cuboids", one("no_cuboids")),
            having=tuple(given["having"]),
            sort=tuple(given["sort"]),
            top=_count("top", one("top")),
            limit=_count("limit", one("limit")),
            drill_through=_is_on("drill_through", one("drill_through")),
        )

    def to_params(self) -> list[tuple[str, str]]:
        """Pairs for `urllib.parse.urlencode`, which `from_params` reads back."""
        pairs = [
            ("cube", self.cube),
            *((name, value) for name, field in _LISTS.items() for value in getattr(self, field)),
            ("drill_down", self.drill_down),
            *(("slice" if condition.is_slice else "dice", condition) for condition in self.conditions),
            ("pivot", self.pivot),
            ("top", self.top),
            ("limit", self.limit),
        ]
        switches = zip(_SWITCHES, (self.as_is, not self.use_cuboids, self.drill_through), strict=True)
        valued = [(name, str(value)) for name, value in pairs if value is not None]
        return valued + [(name, "true") for name, on in switches if on]

    def to_command(self) -> str:
        """The shell command that asks the same.

        >>> Request(measures=("contacts",), conditions=(parse_dice("job!=student"),), as_is=True).to_command()
        "mart cube -m contacts --dice 'job!=student' --as-is"
        """
        words = ["mart", "cube"]
        for name, value in self.to_params():
            option = "-m" if name == "measure" else f"--{name.replace('_', '-')}"
            words += [value] if name == "cube" else [option] if name in _SWITCHES else [option, value]
        return shlex.join(words)


def parse_slice(text: str) -> Condition:
    """`LEVEL=MEMBER`, where the member is everything after the first `=`."""
    level, equals, member = text.partition("=")
    if not equals or level.rstrip().endswith(("<", ">")):
        raise QueryError(f"'{text}' must be written LEVEL=MEMBER, as in year=2009. A dice takes a range: year=2009..")
    return Condition(level.strip().removesuffix("!").strip(), (member,), negated=level.strip().endswith("!"))


def parse_dice(text: str) -> Condition:
    """`LEVEL=A,B`, `LEVEL=A..B` or `LEVEL!=A`. A member in double quotes may hold commas and dots.

    >>> condition = parse_dice('job!="a, b",c..d')
    >>> condition.members, condition.ranges, condition.negated
    (('a, b',), (('c', 'd'),), True)
    """
    whole = parse_slice(text)
    names, ranges = [], []
    for quoted, low, high, bare in _ITEM.findall(whole.members[0]):
        if low or high:
            ranges.append((_unquoted(low), _unquoted(high)))
        elif name := _unquoted(quoted or bare):
            names.append(name)
    if not names and not ranges:
        raise QueryError(f"'{text}' names no member. Write LEVEL=A,B or LEVEL=A..B or LEVEL!=A.")
    return Condition(whole.level, tuple(names), tuple(ranges), whole.negated, whole.members[0])


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search(r'[,"]|\.\.|^\.|\.$', name) else name


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, text) else text


def _is_on(name: str, text: str | None) -> bool:
    if text is not None and text.lower() not in ("", "1", "true", "0", "false"):
        raise QueryError(f"{name} must be true or false, not '{text}'.")
    return text is not None and text.lower() not in ("0", "false")


def _count(name: str, text: str | None) -> int | None:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise QueryError(f"{name} must be a whole number, not '{text}'.")
    return int(text) if text else None
