"""How strongly each two columns go together, from 0 to 1, by the measure that suits their kinds."""

from dataclasses import dataclass
from itertools import combinations
from math import isfinite
from typing import Literal

from mining.profile.columns import ColumnProfile
from warehouse.database import Connection, fetch
from warehouse.sql import literal


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    measure: Literal["pearson", "correlation ratio", "cramers v"]
    value: float
    """Pearson's coefficient has a sign."""
    extremes: tuple[tuple[str | None, float], ...] = ()
    """For the correlation ratio: the categories with the highest and the lowest mean, and those means."""


def measure_pairs(con: Connection, count: int, columns: list[ColumnProfile]) -> list[Pair]:
    """Strongest first. A missing category counts as a category; a missing number is left out of its pairs."""
    numbers = [column for column in columns if column.spread]
    nominals = [column for column in columns if not column.spread]
    pairs = _correlations(con, count, numbers)
    if nominals:
        _count_cells(con, count, nominals, numbers)
        pairs += [pair for index, nominal in enumerate(nominals) for pair in _ratios(con, index, nominal, numbers)]
        pairs += [
            Pair(nominals[one].name, nominals[other].name, "cramers v", _cramers_v(con, one, other))
            for one, other in combinations(range(len(nominals)), 2)
        ]
    return sorted(pairs, key=lambda pair: -abs(pair.value))


def _correlations(con: Connection, count: int, numbers: list[ColumnProfile]) -> list[Pair]:
    pairs = list(combinations(range(len(numbers)), 2))
    if not pairs:
        return []
    scores = ", ".join(f"{_z_score(column)} AS z{index}" for index, column in enumerate(numbers))
    # Without gaps it is the mean product of the z-scores, which takes a fraction of the time.
    coefficients = (
        f"sum(z{one} * z{other}) / {count - 1}"
        if numbers[one].present == numbers[other].present == count
        else f"corr(z{one}, z{other})"
        for one, other in pairs
    )
    [values] = fetch(con, f"SELECT {', '.join(coefficients)} FROM (SELECT {scores} FROM profiled)")
    return [
        Pair(numbers[one].name, numbers[other].name, "pearson", min(max(value, -1.0), 1.0))
        for (one, other), value in zip(pairs, values, strict=True)
        if value is not None and isfinite(value)
    ]


def _z_score(column: ColumnProfile) -> str:
    assert column.spread
    return f"({column.sql} - {literal(column.spread.mean)}) / {literal((column.spread.variance or 0.0) ** 0.5)}"


def _count_cells(con: Connection, count: int, nominals: list[ColumnProfile], numbers: list[ColumnProfile]) -> None:
    """One scan, grouped by all the nominal columns at once, answers every pair that has one."""
    keys = [f"{column.sql} AS k{index}" for index, column in enumerate(nominals)]
    sums = [
        f"count({'*' if column.present == count else column.sql}) AS n{index}, "
        f"sum({column.sql} - {column.spread.mean:.17e}) AS s{index}"
        for index, column in enumerate(numbers)
        if column.spread
    ]
    selected = ", ".join([*keys, "count(*) AS n", *sums])
    fetch(con, f"CREATE OR REPLACE TEMP TABLE profile_cells AS SELECT {selected} FROM profiled GROUP BY ALL")


def _ratios(con: Connection, key: int, nominal: ColumnProfile, numbers: list[ColumnProfile]) -> list[Pair]:
    """The root of the share of a number's variance that lies between the categories."""
    sums = "".join(f", sum(n{index}), sum(s{index})" for index in range(len(numbers)))
    groups = fetch(con, f"SELECT k{key}::VARCHAR{sums} FROM profile_cells GROUP BY 1 ORDER BY 1")
    pairs = []
    for index, number in enumerate(numbers):
        assert number.spread and number.spread.variance
        filled = [(group[0], *group[1 + 2 * index : 3 + 2 * index]) for group in groups if group[1 + 2 * index]]
        between = sum(offset**2 / count for _, count, offset in filled)
        ratio = min(between / (number.spread.variance * (number.present - 1)), 1.0) ** 0.5
        means = sorted(
            ((name, number.spread.mean + offset / count) for name, count, offset in filled), key=lambda m: m[1]
        )
        pairs.append(Pair(nominal.name, number.name, "correlation ratio", ratio, (means[-1], means[0])))
    return pairs


def _cramers_v(con: Connection, one: int, other: int) -> float:
    [(squared,)] = fetch(
        con,
        f"""
        SELECT (sum(n::DOUBLE * n / across / down) - 1) / (least(sum(n / across), sum(n / down)) - 1)
        FROM (SELECT n, sum(n) OVER (PARTITION BY a) AS across, sum(n) OVER (PARTITION BY b) AS down
              FROM (SELECT k{one} AS a, k{other} AS b, sum(n) AS n FROM profile_cells GROUP BY ALL))
        """,
    )
    return float(min(max(squared, 0.0), 1.0) ** 0.5)
