"""One attribute's part in a rule, as words and as SQL."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from mining.spelling import as_text
from warehouse.sql import ident, literal, literals


@dataclass(frozen=True)
class Interval:
    """Above `low` and at most `high`.

    >>> print(Interval("age", 30, 40.5, or_missing=True))
    (30 < age <= 40.5 or missing)
    """

    attribute: str
    low: float = -math.inf
    high: float = math.inf
    or_missing: bool = False

    def within(self, outer: Interval) -> Interval:
        low, high = max(self.low, outer.low), min(self.high, outer.high)
        return replace(self, low=low, high=high, or_missing=self.or_missing and outer.or_missing)

    def __str__(self) -> str:
        if self.low >= self.high:
            return f"{self.attribute} is missing"
        low, high = as_text(self.low), as_text(self.high)
        text = {
            (True, True): f"{low} < {self.attribute} <= {high}",
            (True, False): f"{self.attribute} > {low}",
            (False, True): f"{self.attribute} <= {high}",
            (False, False): f"{self.attribute} is known",
        }[math.isfinite(self.low), math.isfinite(self.high)]
        return f"({text} or missing)" if self.or_missing else text

    @property
    def sql(self) -> str:
        name = ident(self.attribute)
        if self.low >= self.high:
            return f"{name} IS NULL"
        ends = ((">", self.low), ("<=", self.high))
        test = " AND ".join(f"{name} {sign} {_number(end)}" for sign, end in ends if math.isfinite(end))
        return f"({test} OR {name} IS NULL)" if self.or_missing else test or f"{name} IS NOT NULL"


@dataclass(frozen=True)
class Membership:
    """One of `values`. Whatever is outside `known`, such as a rare category, counts as missing.

    >>> print(Membership("job", ("a", "b"), known=("a", "b", "c"), or_missing=True).sql)
    ("job" NOT IN ('c') OR "job" IS NULL)
    """

    attribute: str
    values: tuple[Any, ...]
    known: tuple[Any, ...]
    or_missing: bool = False

    def within(self, outer: Membership) -> Membership:
        values = tuple(value for value in self.values if value in outer.values)
        return replace(self, values=values, or_missing=self.or_missing and outer.or_missing)

    def __str__(self) -> str:
        if not self.values:
            return f"{self.attribute} is missing"
        listed = ", ".join(sorted(map(as_text, self.values)))
        text = f"{self.attribute} = {listed}" if len(self.values) == 1 else f"{self.attribute} in ({listed})"
        return f"({text} or missing)" if self.or_missing else text

    @property
    def sql(self) -> str:
        name = ident(self.attribute)
        if self.or_missing:
            others = sorted(set(self.known) - set(self.values), key=as_text)
            return f"({name} NOT IN ({literals(others)}) OR {name} IS NULL)"
        listed = literals(sorted(self.values, key=as_text))
        return f"{name} = {listed}" if len(self.values) == 1 else f"{name} IN ({listed})"


Condition = Interval | Membership


def _number(value: float) -> str:
    """A plain decimal where that is certain to be read back as the same double."""
    short = Decimal(f"{value:.15g}")
    return literal(short if float(short) == value and abs(short.adjusted()) < 7 else value)
