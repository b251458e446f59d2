"""A measure's value as SQL over the values of the aggregates that it is made of."""

import re
from collections.abc import Callable

from warehouse.model import Cube, Measure
from warehouse.sql import ident

_NAME = re.compile(r"""'[^']*'|"\w+"|\b\w+\b(?!\s*\()""")


def is_count(measure: Measure) -> bool:
    return measure.function in ("count", "distinct")


def column_of(base: Measure) -> str:
    return ident(base.name)


def value_sql(cube: Cube, measure: Measure, write: Callable[[Measure], str] = column_of, filled: bool = False) -> str:
    """`write` gives each aggregate, and `filled` says that no count among them is NULL. Dividing by zero gives NULL."""
    if measure.function != "formula":
        return f"coalesce({write(measure)}, 0)" if is_count(measure) and not filled else write(measure)
    parts = [cube.measures.get(name.strip()) for name in measure.of.split("/")]
    counts = [value_sql(cube, part, write, filled) for part in parts if part and is_count(part)]
    if len(counts) == len(parts) == 2:
        return f"({counts[0]} / nullif({counts[1]}, 0))"

    def expand(word: re.Match[str]) -> str:
        part = cube.measures.get(word[0].strip('"').lower())
        value = value_sql(cube, part, write, filled) if part else word[0]
        is_whole_divisor = measure.of[: word.start()].rstrip().endswith(("//", "%"))  # where 0 would be an error
        return f"nullif({value}, 0)" if part and is_whole_divisor else value

    formula = _NAME.sub(expand, measure.of)
    return f"CASE WHEN isfinite({formula}) THEN {formula} END" if "/" in measure.of else f"({formula})"
