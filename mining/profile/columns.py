"""One column at a time: its values are counted once, and every statistic comes from those counts."""

from dataclasses import dataclass, field
from math import floor
from typing import Any, Literal

from mining.spelling import refuse_huge
from warehouse.database import Connection, fetch

_BINS = 20
_COMMONEST = 15
_QUARTERS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Spread:
    mean: float
    variance: float | None
    """Of a sample: over n - 1."""
    least: float
    quartiles: tuple[float, ...]
    most: float
    whiskers: tuple[float, float]
    """The furthest values within one and a half interquartile ranges of the box."""
    outliers: int
    histogram: list[tuple[float, float, int]]


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: Literal["numeric", "nominal", "date"]
    sql: str
    present: int = 0
    distinct: int = 0
    commonest: list[tuple[Any, int]] = field(default_factory=list)
    """Values with their counts. Of equally common ones, the least comes first."""
    spread: Spread | None = None


def profile_column(con: Connection, column: ColumnProfile) -> ColumnProfile:
    """Of the view `profiled`."""
    fetch(
        con,
        f"CREATE OR REPLACE TEMP TABLE profile_counts AS FROM (SELECT {column.sql} AS v, count(*) AS n "
        f"FROM profiled GROUP BY 1) WHERE v IS NOT NULL",
    )
    [(present, distinct)] = fetch(con, "SELECT coalesce(sum(n), 0), count(*) FROM profile_counts")
    commonest = fetch(con, f"SELECT v, n FROM profile_counts ORDER BY n DESC, v LIMIT {_COMMONEST}")
    spread = _spread(con, column.name, present) if column.kind == "numeric" and present else None
    return ColumnProfile(column.name, column.kind, column.sql, present, distinct, commonest, spread)


def _spread(con: Connection, name: str, present: int) -> Spread:
    [(mean, least, most, whole)] = fetch(
        con,
        f"SELECT fsum(v::DOUBLE * n) / {present}, min(v)::DOUBLE, max(v)::DOUBLE, bool_and(v = floor(v)) "
        "FROM profile_counts",
    )
    refuse_huge(name, max(-least, most))
    mean = min(max(mean, least), most)  # rounding must not give a constant column a variance
    quartiles = _quartiles(con, present)
    reach = 1.5 * (quartiles[2] - quartiles[0])
    inside = f"v::DOUBLE BETWEEN {quartiles[0] - reach:.17e} AND {quartiles[2] + reach:.17e}"
    [(squares, low, high, within)] = fetch(
        con,
        f"SELECT fsum(n * (v - {mean:.17e}) ** 2), min(v::DOUBLE) FILTER ({inside}), max(v::DOUBLE) FILTER ({inside}), "
        f"sum(n) FILTER ({inside}) FROM profile_counts",
    )
    variance = squares / (present - 1) if present > 1 else None
    shown = (low, high) if low < high else (least, most)
    return Spread(mean, variance, least, quartiles, most, (low, high), present - within, _histogram(con, *shown, whole))


def _quartiles(con: Connection, present: int) -> tuple[float, ...]:
    """Interpolated between the two nearest rows, as in a spreadsheet."""
    places = [quarter * (present - 1) for quarter in _QUARTERS]
    neighbours = (
        f"min(v) FILTER (seen > {min(floor(place) + step, present - 1)})::DOUBLE" for place in places for step in (0, 1)
    )
    [found] = fetch(
        con,
        f"SELECT {', '.join(neighbours)} "
        "FROM (SELECT v, sum(n) OVER (ROWS UNBOUNDED PRECEDING) AS seen FROM (FROM profile_counts ORDER BY v))",
    )
    return tuple(
        low + (high - low) * (place % 1) for place, low, high in zip(places, found[::2], found[1::2], strict=True)
    )


def _histogram(con: Connection, low: float, high: float, whole: bool) -> list[tuple[float, float, int]]:
    """From `low` to `high`. Whole numbers get bins of a whole width, so that each bin spans as many."""
    width = floor((high - low) / _BINS) + 1 if whole else (high - low) / _BINS or 1.0
    bins = fetch(
        con,
        f"SELECT least(floor((v - {low:.17e}) / {width:.17e}), {_BINS - 1}) AS bin, sum(n) FROM profile_counts "
        f"WHERE v::DOUBLE BETWEEN {low:.17e} AND {high:.17e} GROUP BY bin ORDER BY bin",
    )
    return [(low + number * width, low + (number + 1) * width, count) for number, count in bins]
