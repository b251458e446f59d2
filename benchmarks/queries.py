"""Time cube queries and routed SQL beside hand-written SQL on a plain star, and check that the answers agree."""

import argparse
import math
import random
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import duckdb
from harness import MART, machine, markdown_table, progress, sample_files, time_process, typical

import mart
from warehouse.sql import literal, literals

CALENDAR = ["year", "quarter", "month", "day", "week", "weekday", "month_of_year"]
OF_CLIENT = ["job", "marital", "education", "credit_default", "housing", "loan"]
OF_CONTACT = ["age_band", "balance_band", "channel", "poutcome", "campaign_id", "product", "agent", "duration_band"]
ATTRIBUTES = OF_CLIENT + OF_CONTACT
MEASURES = {
    "contacts": "count(*)",
    "subscriptions": "count(*) FILTER (WHERE subscribed)",
    "conversion_rate": "count(*) FILTER (WHERE subscribed) / nullif(count(*), 0)",
    "calls": "sum(campaign)",
    "avg_duration": "avg(duration)",
    "avg_balance": "avg(balance)",
    "clients": "count(DISTINCT client_id)",
    "median_duration": "median(duration)",
}
ADDITIVE = list(MEASURES)[:6]
BARE_SCRIPT = "import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).sql('FROM small').fetchall())"

Rows = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Case:
    measures: Sequence[str]
    by: Sequence[str]
    filters: Sequence[tuple[str, list[Any] | slice]] = ()

    def on_cube(self, opened: mart.Mart) -> Rows:
        return opened.cube().measures(*self.measures).by(*self.by).dice(**dict(self.filters)).rows()

    def sql(self, rows: str = "contacts") -> str:
        tests = [
            f"{level} BETWEEN {literal(kept.start)} AND {literal(kept.stop)}"
            if isinstance(kept, slice)
            else f"{level} IN ({literals(kept)})"
            for level, kept in self.filters
        ]
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        group_by = f" GROUP BY {', '.join(self.by)}" if self.by else ""
        return f"SELECT {', '.join([*self.by, *(MEASURES[m] for m in self.measures)])} FROM {rows}{where}{group_by}"

    def on_star(self) -> str:
        """As an analyst would tune it: only the joins that it needs, and clients counted by their integer key."""
        levels = {*self.by, *(level for level, _ in self.filters)}
        dates = " JOIN dim_date USING (date_key)" if levels.intersection(CALENDAR) else ""
        clients = " JOIN dim_client USING (client_key)" if levels.intersection(OF_CLIENT) else ""
        return self.sql(f"fact_contact{dates}{clients}").replace("client_id", "client_no")


class Timing(NamedTuple):
    case: Case
    star: float
    cube: float
    sql: float


def build_plain_star(source: Path, target: Path) -> duckdb.DuckDBPyConnection:
    """Facts sorted by date, with their bands worked out beforehand, a client dimension and a calendar."""
    with duckdb.connect(target) as con:
        con.execute(f"""
            ATTACH {literal(str(source))} AS mart (READ_ONLY);
            CREATE TABLE dim_date AS FROM mart.dim_date;
            CREATE TABLE dim_client AS SELECT client_key, {", ".join(OF_CLIENT)} FROM mart.dim_client;
            CREATE TABLE fact_contact AS
            SELECT date_key, client_key, client_no, {", ".join(OF_CONTACT)}, subscribed, campaign, duration, balance
            FROM mart.fact_contact JOIN mart.dim_contact_profile USING (profile_key) ORDER BY date_key, client_key;
            CREATE TABLE small AS SELECT DISTINCT month FROM dim_date""")
    return duckdb.connect(target, read_only=True)


def random_cases(opened: mart.Mart, count: int, seed: int) -> list[Case]:
    """Up to one calendar level, two attributes and two filters; 15% distinct counts and 5% medians."""
    draw = random.Random(seed)
    members = {level: [row[0] for row in opened.cube().by(level).rows()] for level in [*CALENDAR, *ATTRIBUTES]}

    def some_filter() -> tuple[str, list[Any] | slice]:
        chance = draw.random()
        if chance < 0.15:
            first: date = draw.choice(members["day"])
            return "day", slice(first, first + timedelta(draw.randint(7, 120)))
        level = draw.choice(["year", "quarter", "month"] if chance < 0.35 else ATTRIBUTES)
        return level, draw.sample(members[level], draw.randint(1, min(3, math.ceil(len(members[level]) / 2))))

    cases = []
    for number in range(count):
        by = draw.choices(CALENDAR, [3, 3, 5, 1, 1, 1, 1], k=draw.random() < 0.75)
        by += draw.sample(ATTRIBUTES, draw.randint(0, 2))
        filters = dict(some_filter() for _ in range(draw.randint(0, 2)))
        special = ["clients"] * 3 + ["median_duration"]
        measures = [special[number % 20]] if number % 20 < 4 else draw.sample(ADDITIVE, draw.randint(1, 3))
        cases.append(Case(measures, by, list(filters.items())))
    return cases


def best_time(call: Callable[[], Rows], seconds: float = 0.15) -> tuple[float, Rows]:
    """The best of at least two runs, and of as many more, up to ten, as fit in `seconds`."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 10 and sum(times) < seconds):
        start = time.perf_counter()
        rows = call()
        times.append(time.perf_counter() - start)
    return min(times), rows


def agree(case: Case, expected: Rows, found: Rows) -> bool:
    width = len(case.by)
    wanted, given = ({row[:width]: row[width:] for row in rows} for rows in (expected, found))
    return wanted.keys() == given.keys() and all(
        a == b or (None not in (a, b) and math.isclose(a, b, rel_tol=1e-9))
        for key, values in wanted.items()
        for a, b in zip(values, given[key], strict=True)
    )


def time_case(opened: mart.Mart, star: duckdb.DuckDBPyConnection, case: Case) -> Timing:
    on_star, expected = best_time(lambda: star.execute(case.on_star()).fetchall())
    times = []
    for call in (lambda: case.on_cube(opened), lambda: opened.sql(case.sql()).rows()):
        seconds, found = best_time(call, 0.05)
        if not agree(case, expected, found):
            sys.exit(f"The answers differ for: {case.sql()}")
        times.append(seconds)
    progress(f"{on_star * 1e3:7.1f} {times[0] * 1e3:7.1f} {times[1] * 1e3:7.1f} ms  {case.sql()}")
    return Timing(case, on_star, *times)


def summary(label: str, timings: Sequence[Timing]) -> list[str]:
    star, cube, sql = (geometric_mean([timing[n] for timing in timings]) for n in (1, 2, 3))  # type: ignore[misc]
    times = [f"{seconds * 1e3:,.1f} ms" for seconds in (star, cube, sql)]
    return [label, *times, f"{star / cube:.1f}", f"{star / sql:.1f}"]


def report_queries(opened: mart.Mart, star: duckdb.DuckDBPyConnection, count: int, seed: int) -> str:
    def timed(cases: Sequence[Case]) -> list[Timing]:
        return [time_case(opened, star, case) for case in cases]

    mixed = timed(random_cases(opened, count, seed))
    periods = ["year", "quarter", "month"]
    distinct = timed([Case(["clients"], [periods[n % 3], level]) for n, level in enumerate(ATTRIBUTES)])
    rates = ADDITIVE[:3]
    groups = {
        f"{count} random queries": mixed,
        "of them, additive": [timing for timing in mixed if timing.case.measures[0] in ADDITIVE],
        "of them, distinct counts": [timing for timing in mixed if "clients" in timing.case.measures],
        "of them, medians": [timing for timing in mixed if "median_duration" in timing.case.measures],
        "Distinct clients by period × each attribute": distinct,
        "of them, the least gain": [min(distinct, key=lambda timing: timing.star / max(timing.cube, timing.sql))],
        "By month": timed([Case(rates, ["month"])]),
        "By job × education": timed([Case(rates, ["job", "education"])]),
        "Distinct clients by quarter": timed([Case(["clients"], ["quarter"])]),
    }
    headings = ["Queries (geometric mean)", "SQL on the star", "`cube()`", "`sql()`", "× `cube()`", "× `sql()`"]
    table = markdown_table(headings, [summary(label, timings) for label, timings in groups.items() if timings])
    slower = [[getattr(timing, way) > timing.star * 1.1 + 0.002 for timing in mixed] for way in ("cube", "sql")]
    return (
        f"{table}\n\nMore than 10% plus 2 ms slower than SQL on the star: "
        f"{sum(slower[0])} through `cube()`, {sum(slower[1])} through `sql()`."
    )


def report_start(folder: Path, star_file: Path) -> str:
    commands = [[sys.executable, "-c", BARE_SCRIPT, star_file], [*MART, "-C", folder, "cube", "--rollup", "month"]]
    runs = [[time_process(command) for command in commands] for _ in range(7)]
    bare, ours = (typical(usages).seconds for usages in zip(*runs, strict=True))
    return (
        f"`mart cube --rollup month`, whole process: {ours * 1e3:.0f} ms, {ours / bare:.1f} times a script that opens "
        f"DuckDB and reads a small table ({bare * 1e3:.0f} ms)."
    )


def report_space(opened: mart.Mart) -> str:
    from olap.cuboids.summary import bytes_on_disk, summarise

    snapshot = opened.store.snapshot()
    facts = bytes_on_disk(snapshot.con, ["fact_contact"])["fact_contact"]
    rows = summarise(snapshot).rows
    cuboids, bitmaps = ([row[-1] for row in rows if ("bitmaps" in row[0]) == wanted] for wanted in (False, True))
    return (
        f"The facts take {facts / 1e6:,.0f} MB, {len(cuboids)} cuboids {sum(cuboids) / facts:.0%} of that, "
        f"and the bitmaps {sum(bitmaps) / facts:.0%}."
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--mart", type=Path, help="a mart of generated feeds to reuse, in place of building one")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "bench" / "queries", help="keeps the feeds")
    add("--clients", type=int, default=1_000_000)
    add("--contacts", type=int, default=10_000_000)
    add("--queries", type=int, default=160, help="random ones")
    add("--seed", type=int, default=1)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder, star_file = options.mart or Path(scratch), Path(scratch) / "plain.duckdb"
        if not options.mart:
            files = sample_files(options.folder, "--clients", options.clients, "--contacts", options.contacts)
            time_process([*MART, "-C", folder, "load", *files])
        opened = mart.open(folder)
        [(contacts, clients)] = opened.cube().measures("contacts", "clients").rows()
        with build_plain_star(folder / "mart.duckdb", star_file) as star:
            start = report_start(folder, star_file)
            queries = report_queries(opened, star, options.queries, options.seed)
        print(f"{contacts:,} contacts with {clients:,} clients, warm. {machine()}.\n")
        print(queries, report_space(opened), start, sep="\n\n")


if __name__ == "__main__":
    main()
