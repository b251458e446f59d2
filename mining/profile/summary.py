"""The profile of a whole table, and that as tables."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from mining.profile.columns import ColumnProfile, profile_column
from mining.profile.pairs import Pair, measure_pairs
from mining.spelling import SMALLEST, as_text, positive_class
from warehouse.database import Connection, fetch
from warehouse.errors import DataError
from warehouse.sql import ident, literal
from warehouse.table import Table

_REDUNDANT = 0.9
_MOST_PAIRED = 60
_MOST_CATEGORIES_PAIRED = 100
_MOST_NAMED = 10


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: list[ColumnProfile]
    pairs: list[Pair]
    target: str | None
    positive: str | None
    """The class of interest, when the target has two. It then counts as 1 in the pairs, and the other as 0."""
    notes: list[str]


def profile_rows(
    con: Connection, rows: str, target: str | None = None, positive: str | None = None, nominal: Collection[str] = ()
) -> Profile:
    """`rows` is a query. `nominal` names the columns of numbers that are really categories."""
    con.execute(f"CREATE OR REPLACE TEMP VIEW profiled AS {rows}")
    [(count,)] = fetch(con, "SELECT count(*) FROM profiled")
    if not count:
        raise DataError("There are no rows to profile.")
    described = (_unprofiled(name, kind, name in nominal) for name, kind, *_ in fetch(con, "DESCRIBE profiled"))
    columns = [profile_column(con, column) for column in described]
    varied = [column for column in columns if column.distinct + (not column.spread and 0 < column.present < count) > 1]
    # With nearly a category for each row, any column would seem to follow from it.
    most_categories = min(_MOST_CATEGORIES_PAIRED, max(2, count // 2))
    pairable = [c for c in varied if c.spread or (c.kind == "nominal" and c.distinct <= most_categories)]
    paired = sorted(pairable, key=lambda column: column.name != target)[:_MOST_PAIRED]
    if paired and paired[0].name == target and paired[0].distinct == 2:
        paired[0], positive = _as_indicator(con, paired[0], positive)
    else:
        positive = None
    pairs = measure_pairs(con, count, paired)
    redundant = [p for p in pairs if abs(p.value) >= _REDUNDANT]
    listings = {
        "Constant or empty": [column.name for column in columns if column not in varied],
        "Redundant pairs": [
            f"{p.first} and {p.second} ({p.value:.2f})" for p in redundant if target not in (p.first, p.second)
        ],
        f"Nearly the same as {target}, so perhaps a leak": [
            p.second if p.first == target else p.first for p in redundant if target in (p.first, p.second)
        ],
        "Not paired, being dates or having too many categories": [c.name for c in varied if c not in pairable],
        f"Not paired, coming after the first {_MOST_PAIRED} columns": [
            column.name for column in pairable if column.name not in {kept.name for kept in paired}
        ],
    }
    notes = [
        f"{count:,} row{'s' * (count != 1)}.",
        *(f"{what}: {_listed(names)}." for what, names in listings.items() if names),
    ]
    return Profile(count, columns, pairs, target, positive, notes)


def column_table(profile: Profile) -> Table:
    names = [
        "column",
        "type",
        "missing",
        "distinct",
        "mode",
        "mean",
        "min",
        "q1",
        "median",
        "q3",
        "max",
        "variance",
        "outliers",
    ]
    with_target = {
        p.first if p.second == profile.target else p.second: p
        for p in profile.pairs
        if profile.target in (p.first, p.second)
    }
    rows = []
    for column in profile.columns:
        mode = as_text(column.commonest[0][0]) if column.commonest else None
        row: list[Any] = [column.name, column.kind, 1 - column.present / profile.rows, column.distinct, mode]
        spread = column.spread
        row += (
            [spread.mean, spread.least, *spread.quartiles, spread.most, spread.variance, spread.outliers]
            if spread
            else [None] * 8
        )
        if profile.target:
            pair = with_target.get(column.name)
            row += [pair.value, _relation(profile, pair)] if pair else [None, None]
        rows.append(tuple(row))
    formats = {"missing": "0.0%", "distinct": "#,##0", "outliers": "#,##0", "target_correlation": "0.000"}
    formats |= dict.fromkeys(names[5:12], "#,##0.###")
    return Table.of(
        names + ["target_correlation", "target_relation"] * bool(profile.target), rows, formats, profile.notes
    )


def pair_table(profile: Profile) -> Table:
    rows = [(p.first, p.second, p.measure, p.value, abs(p.value) >= _REDUNDANT) for p in profile.pairs]
    return Table.of(
        ["first", "second", "measure", "correlation", "redundant"], rows, {"correlation": "0.000"}, profile.notes
    )


def _unprofiled(name: str, sql_type: str, nominal: bool) -> ColumnProfile:
    column = ident(name)
    if not nominal and sql_type.startswith("DECIMAL"):
        return ColumnProfile(name, "numeric", f"{column}::DOUBLE")
    if not nominal and sql_type in ("FLOAT", "DOUBLE"):
        number = f"CASE WHEN abs({column}) < {SMALLEST} THEN 0 WHEN isfinite({column}) THEN {column}::DOUBLE END"
        return ColumnProfile(name, "numeric", number)
    if not nominal and sql_type.endswith(("INT", "INTEGER")):
        return ColumnProfile(name, "numeric", column)
    return ColumnProfile(name, "date" if sql_type.startswith(("DATE", "TIMESTAMP")) else "nominal", column)


def _as_indicator(con: Connection, target: ColumnProfile, named: str | None) -> tuple[ColumnProfile, str]:
    labels, counts = zip(*sorted(target.commonest), strict=True)
    positive = positive_class(labels, counts, named)
    indicator = replace(target, kind="numeric", sql=f"({target.sql} = {literal(positive)})::TINYINT")
    return profile_column(con, indicator), as_text(positive)


def _relation(profile: Profile, pair: Pair) -> str | None:
    if pair.measure == "pearson":
        counted = profile.target if profile.positive == "true" else profile.positive
        subject = f"the share of {counted}" if counted else profile.target
        return f"{subject} {'rises' if pair.value > 0 else 'falls'} with it" if abs(pair.value) >= 0.01 else "no trend"
    if not pair.extremes:
        return None
    spec = ".1%" if profile.positive else ",.6g"
    high, low = (f"{'missing' if name is None else name} ({mean:{spec}})" for name, mean in pair.extremes)
    return f"highest for {high}, lowest for {low}"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
