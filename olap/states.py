"""How each measure rolls up: the partial aggregates that a cuboid keeps, and the value that they make."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from warehouse.model import Fact, Measure, names_in

_SCALE = 10_000  # makes a decimal whole, so that its squares add up exactly
_CLOCK = re.compile(
    r"""\b(current_date|(current_|local|current_local)time(stamp)?)\b|\b(now|today|age|get_current_\w+)"?\s*\(""",
    re.IGNORECASE,
)


class State(NamedTuple):
    function: str
    """count, sum, min, max, or scaled and squares: the sums of the scaled value and of its square."""
    of: str
    where: str | None = None

    @property
    def combine(self) -> str:
        """The aggregate that merges several cells."""
        return self.function if self.function in ("min", "max") else "sum"

    @property
    def is_scaled(self) -> bool:
        return self.function in ("scaled", "squares")

    def over_rows(self, weight: str | None = None) -> str:
        value = "*" if self.of == "*" else f"({self.of})"
        if self.is_scaled:
            scaled = f"CAST({value} * CAST({_SCALE} AS HUGEINT) AS HUGEINT)"
            sql = f"sum({scaled})" if self.function == "scaled" else f"sum({scaled} * {scaled})"
        elif weight and self.function == "count":
            sql = f"sum({weight})" if self.of == "*" else f"sum(CASE WHEN {value} IS NOT NULL THEN {weight} END)"
        else:
            sql = f"sum({value} * {weight})" if weight and self.function == "sum" else f"{self.function}({value})"
        return with_filter(sql, self.where)


ROWS = State("count", "*")

# A sum comes with a count, which tells a cell whose values are all missing from one whose values cancel out.
_STATES = {
    "count": ("count",),
    "sum": ("sum", "count"),
    "avg": ("sum", "count"),
    "min": ("min",),
    "max": ("max",),
    "variance": ("scaled", "squares", "count"),
    "stddev": ("scaled", "squares", "count"),
}


def with_filter(aggregate: str, where: str | None) -> str:
    return f"{aggregate} FILTER (WHERE {where})" if where else aggregate


def reads_clock(sql: str) -> bool:
    """Whether what it gives could change while the data does not.

    >>> reads_clock("day > CURRENT_DATE - 30"), reads_clock("age > (current_balance)")
    (True, False)
    """
    return bool(_CLOCK.search(sql))


def states_of(measure: Measure) -> list[State]:
    """Empty for a measure that cannot roll up from sums."""
    return [State(function, measure.of, measure.where) for function in _STATES.get(measure.function, ())]


def columns_used(fact: Fact, aggregates: Iterable[Measure | State]) -> list[str]:
    known = [*fact.fields, *(reference.member_no for reference in fact.references)]
    return names_in(" ".join(f"{aggregate.of} {aggregate.where or ''}" for aggregate in aggregates), known)


def from_states(measure: Measure, total: Callable[[State], str]) -> str:
    """A measure's value, given the SQL for the total of each of its states."""
    totals = {state.function: total(state) for state in states_of(measure)}
    match measure.function:
        case "avg":
            return f"CAST({totals['sum']} AS DOUBLE) / nullif({totals['count']}, 0)"
        case "variance" | "stddev":
            # Squares are taken about the whole part of the mean, in integers, so that nothing cancels.
            count, scaled = totals["count"], totals["scaled"]
            centre, rest = f"({scaled} // nullif({count}, 0))", f"({scaled} % nullif({count}, 0))"
            spread = f"CAST({totals['squares']} - {centre} * ({scaled} + {rest}) AS DOUBLE) - {rest} * {rest} / {count}"
            variance = f"({spread}) / nullif({count} - 1, 0) / {_SCALE**2}"
            return variance if measure.function == "variance" else f"sqrt({variance})"
    return totals[measure.function]


def from_rows(measure: Measure, weight: str | None = None) -> str:
    """A measure's value over fact rows. Counts, sums and averages honour a weight."""
    direct = {
        "distinct": f"count(DISTINCT ({measure.of}))",
        "percentile": f"quantile_cont(CAST(({measure.of}) AS DOUBLE), {measure.fraction})",
        "variance": f"var_samp({measure.of})",
        "stddev": f"stddev_samp({measure.of})",
    }
    if measure.function in direct:
        return with_filter(direct[measure.function], measure.where)
    return from_states(measure, lambda state: state.over_rows(weight))
