"""A cube request in the user's own words, before it is checked against the model."""

from dataclasses import dataclass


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
