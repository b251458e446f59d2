"""The value columns that a request names: measures, and what is derived from them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple

from olap.formulas import is_count
from warehouse.errors import QueryError, suggest
from warehouse.model import Cube, Measure, names_in
from warehouse.model.cubes import snake_case

OVER_TIME = {
    "previous": "The value in the period before.",
    "change": "The difference from the period before.",
    "growth": "The change as a fraction of the period before.",
    "last_year": "The value in the same period a year before.",
    "yoy_change": "The difference from a year before.",
    "yoy_growth": "That difference as a fraction.",
    "ytd": "The year to date.",
    "moving_avg": "The average of the last 3 periods; MEASURE,N for N.",
}
FUNCTIONS = OVER_TIME | {
    "share": "The share of the total.",
    "parent_share": "The share of the parent.",
    "rank": "The rank, largest first.",
    "ci": "A rate's 95% confidence interval; MEASURE,N for N%.",
}

_CALL = re.compile(r"\s*([\w-]+)\s*\(([^,()]*)(?:,([^,()]*))?\)\s*")
_SIZES = {"moving_avg": (3, range(1, 1001)), "ci": (95, range(50, 100))}
_FORMATS = {"growth": "+0.0%;-0.0%;0.0%", "share": "0.0%", "rank": "0"}
_FORMATS |= {"yoy_growth": _FORMATS["growth"], "parent_share": _FORMATS["share"]}


class Output(NamedTuple):
    name: str
    measure: Measure
    function: str | None = None
    """One of FUNCTIONS, with `ci` split into `low` and `high`."""
    size: int = 0
    """The periods of a moving average, or the percentage of an interval."""

    @property
    def format(self) -> str | None:
        if self.function == "moving_avg" and self.measure.format == "#,##0":
            return "#,##0.0"
        return _FORMATS.get(self.function or "", self.measure.format)


def outputs_of(cube: Cube, text: str) -> list[Output]:
    """The columns of `contacts`, `change(contacts)` or `moving_avg(contacts, 6)`. An interval has two."""
    call = _CALL.fullmatch(text) if "(" in text else None
    if not call:
        return [Output(measure.name, measure) for measure in map(cube.measure, text.split(","))]
    function, measure = snake_case(call[1]), cube.measure(call[2].strip())
    if function not in FUNCTIONS:
        raise QueryError(f"There is no derived column '{call[1]}'. {suggest(call[1], FUNCTIONS)}")
    usual, allowed = _SIZES.get(function, (0, range(0)))
    size = usual
    if call[3] is not None:
        number = re.fullmatch(r"\s*([0-9]{1,4})%?\s*", call[3])
        if not number or (size := int(number[1])) not in allowed:
            more = f"and a whole number from {allowed[0]} to {allowed[-1]:,}" if allowed else "and nothing else"
            raise QueryError(f"Cannot read '{text}': {function} takes a measure {more}.")
    suffix = "" if size == usual else f"_{size}"
    parts = ("low", "high") if function == "ci" else (function,)
    return [Output(f"{measure.name}_{part}{suffix}", measure, part, size) for part in parts]


def output_named(cube: Cube, text: str) -> Output:
    return outputs_of(cube, text)[0]


def parse_sort(text: str) -> tuple[str, bool | None]:
    """A column, and whether it was said to descend.

    >>> parse_sort("contacts:desc"), parse_sort("-contacts"), parse_sort("job")
    (('contacts', True), ('contacts', True), ('job', None))
    """
    text = text.strip()
    if found := re.fullmatch(r"(.+)[: ](asc|desc)", text, re.IGNORECASE):
        return found[1].strip(), found[2].lower() == "desc"
    return (text[1:], True) if re.match(r"-[^\W\d]", text) else (text, None)


def require_numbers(measure: Measure, values: Iterable[Any]) -> None:
    if not {int, float, Decimal, NoneType}.issuperset(map(type, values)):
        raise QueryError(f"{measure.name} is not a number, so it can only be shown, sorted or ranked.")


def is_ratio(cube: Cube, measure: Measure) -> bool:
    """Whether a measure is a rate, an average or the like, and so not an amount."""
    if measure.function != "formula":
        return measure.function in ("avg", "variance", "stddev", "percentile")
    parts = names_in(measure.of, cube.measures)
    divides = any(names_in(divisor, parts) for divisor in measure.of.split("/")[1:])
    return divides or any(is_ratio(cube, cube.measures[part]) for part in parts)


def rate_parts(cube: Cube, measure: Measure) -> tuple[Measure, Measure]:
    """The successes and the trials of a rate."""
    quotient = re.fullmatch(r"\s*(\w+)\s*/\s*(\w+)\s*", measure.of.lower()) if measure.function == "formula" else None
    parts = [cube.measures.get(name) for name in (quotient.groups() if quotient else ())]
    counts = [part for part in parts if part and _is_whole(cube, part)]
    if len(counts) != 2:
        raise QueryError(f"{measure.name} has no confidence interval: that needs a formula of one count over another.")
    return counts[0], counts[1]


def _is_whole(cube: Cube, measure: Measure) -> bool:
    if measure.function != "sum":
        return is_count(measure)
    fields = cube.facts[str(measure.fact)].fields
    return all(fields[name].column.type not in ("number", "decimal") for name in names_in(measure.of, fields))


def measures_read(cube: Cube, output: Output) -> list[str]:
    parts = rate_parts(cube, output.measure) if output.function in ("low", "high") else ()
    return [measure.name for measure in (output.measure, *parts)]
