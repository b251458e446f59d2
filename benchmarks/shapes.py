"""Draft, load, query and check models that nobody tuned to, beside DuckDB on one flat table of the same rows."""

import random
import sys
import tempfile
from functools import partial
from math import isclose
from pathlib import Path
from statistics import geometric_mean

import duckdb
from generated import Shape, shapes
from harness import compared, markdown_table, part_parser, progress, time_call, time_once

import mart
from warehouse.sql import literal

ROWS = {"small": 20_000, "large": 500_000}
WIDE_SHARE = 5
QUERIES = 16
PERIODS = {"year": "year(sold_on)", "month": "strftime(sold_on, '%Y-%m')"}


def time_queries(shape: Shape, opened: mart.Mart, con: duckdb.DuckDBPyConnection) -> list[tuple[float, float]]:
    """Our time and the baseline's for a period, a level and sometimes a slice. A quarter count distinct customers."""
    draw, times = random.Random(shape.seed), []
    for number in range(QUERIES):
        period, (level, sliced) = draw.choice(list(PERIODS)), draw.sample(shape.levels, 2)
        amount = draw.choice(shape.amounts)
        measure, total = (
            (f"sum_{amount}", f"sum({amount})") if number % 4 else ("customers", "count(DISTINCT customer_id)")
        )
        slices = {sliced: f"{sliced[6:]}m0"} if number % 3 else {}
        where = "".join(f" WHERE {name} = '{member}'" for name, member in slices.items())
        text = f"SELECT {PERIODS[period]}, {level}, {total} FROM flat{where} GROUP BY ALL"

        def ours(measure=measure, by=(period, level), slices=slices) -> list[tuple]:
            return opened.cube().measures(measure).by(*by).slice(**slices).rows()

        def plain(text=text) -> list[tuple]:
            return con.execute(text).fetchall()

        found, expected = ({row[:2]: row[2] for row in call()} for call in (ours, plain))
        if found.keys() != expected.keys() or not all(isclose(found[key], expected[key]) for key in found):
            sys.exit(f"The answers differ for: {text}")
        times.append((min(time_once(ours), time_once(ours)), min(time_once(plain), time_once(plain))))
        progress(f"{times[-1][0] * 1e3:7.1f} {times[-1][1] * 1e3:7.1f} ms  {len(found):,} rows  {text}")
    return times


def time_shape(shape: Shape, rows: int, scratch: Path) -> dict[str, str]:
    history, night = scratch / "history.csv", scratch / "night.csv"
    duckdb.sql(shape.sql(rows)).write_csv(str(history))
    duckdb.sql(shape.sql(rows // 100, start=rows)).write_csv(str(night))
    opened = mart.open(shape.write_model(scratch / "mart"))
    with duckdb.connect(scratch / "plain.duckdb") as con:

        def plain(sql: str) -> float:
            return time_once(lambda: con.execute(sql).fetchall())

        def cell(case: str, seconds: float, baseline_seconds: float) -> str:
            return compared(f"{case}, {shape.name}", seconds, "DuckDB on a flat table", baseline_seconds)

        read = plain(f"CREATE TABLE flat AS FROM {literal(history)}; CHECKPOINT")
        append = plain(f"INSERT INTO flat FROM {literal(night)} ANTI JOIN flat USING (sale_id); CHECKPOINT")
        scan = time_call(lambda: con.execute("SELECT count(DISTINCT COLUMNS(*)) FROM flat").fetchall(), 1)
        steps = {
            "`init --from`": (partial(mart.init, scratch / "draft", from_file=history), read),
            "First load": (partial(opened.load, history), read),
            "Next load, of 1% more": (partial(opened.load, night), append),
            "`check`": (opened.check, scan),
        }
        cells = {"Rows × columns": f"{rows:,} × {len(con.table('flat').columns)}"}
        cells |= {case: cell(case, time_once(call), baseline) for case, (call, baseline) in steps.items()}
        times = time_queries(shape, opened, con)
    cells[f"{QUERIES} random queries"] = cell("Random queries", *map(geometric_mean, zip(*times, strict=True)))
    cells["The worst of them"] = cell("The worst query", *max(times, key=lambda pair: pair[0] / pair[1]))
    return cells


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--shapes", nargs="+", default=["skewed", "wide", "many members"], choices=list(shapes(0)))
    options = parser.parse_args()
    columns = {}
    for name in options.shapes:
        progress(name)
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            rows = ROWS[options.size] // (WIDE_SHARE if name == "wide" else 1)
            columns[name.capitalize()] = time_shape(shapes(options.seed)[name], rows, Path(scratch))
    print(
        "From Python. In brackets is the ratio to DuckDB on one flat table, with no checks, keys or cuboids: reading "
        "the CSV, appending new ids, counting each column's distinct values, or the same query. Skewed data has most "
        "rows in a few members and days; the wide model has 60 levels; the last has a level of over 100,000 members. "
        "A next load also copies the file and, as it is this small, compacts it.\n"
    )
    cases = next(iter(columns.values()))
    print(markdown_table(["", *columns], [[case, *(cells[case] for cells in columns.values())] for case in cases]))


if __name__ == "__main__":
    main()
