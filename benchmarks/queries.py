"""Time cube queries and routed SQL beside hand-written SQL on a plain star, and check that the answers agree.

The random queries come from another generator than the chooser's. The rival's star is in a file of its own.
"""

import math
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import duckdb
from harness import MART, markdown_table, part_parser, progress, record, shared_mart, time_once, time_process, typical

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
    first: tuple[float, ...]
    """The same three, when first asked."""

    def is_slower(self, seconds: float) -> bool:
        return seconds > self.star * 1.1 + 0.002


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


def take_turns(calls: Sequence[Callable[[], object]], seconds: float, least: int = 1) -> list[float]:
    """Each call's best time, of `least` runs and up to ten that fit in `seconds`. A busy moment falls on all."""
    times: list[list[float]] = [[] for _ in calls]
    for turn in range(10):
        for call, own in zip(calls, times, strict=True):
            if turn < least or sum(own) < seconds:
                own.append(time_once(call))
    return [min(own) for own in times]


def agree(case: Case, expected: Rows, found: Rows) -> bool:
    width = len(case.by)
    wanted, given = ({row[:width]: row[width:] for row in rows} for rows in (expected, found))
    return wanted.keys() == given.keys() and all(
        a == b or (None not in (a, b) and math.isclose(a, b, rel_tol=1e-9))
        for key, values in wanted.items()
        for a, b in zip(values, given[key], strict=True)
    )


def time_case(opened: mart.Mart, star: duckdb.DuckDBPyConnection, case: Case) -> Timing:
    calls = [
        lambda: star.execute(case.on_star()).fetchall(),
        lambda: case.on_cube(opened),
        lambda: opened.sql(case.sql()).rows(),
    ]
    answers: list[Rows] = []
    first = tuple(time_once(lambda call=call: answers.append(call())) for call in calls)
    if not all(agree(case, answers[0], found) for found in answers[1:]):
        sys.exit(f"The answers differ for: {case.sql()}")
    answers.clear()
    best = list(map(min, first, take_turns(calls, 0.1), strict=True))
    if Timing(case, *best, first).is_slower(max(best[1:])):  # one run of each is too few to tell 10% apart
        best = list(map(min, best, take_turns(calls, 0.1, least=4), strict=True))
    progress(f"{' '.join(f'{seconds * 1e3:7.1f}' for seconds in best)} ms  {case.sql()}")
    return Timing(case, *best, first)


def summary(label: str, times: Sequence[Sequence[float]], gain: float | None) -> list[str]:
    star, cube, sql = map(geometric_mean, zip(*times, strict=True))
    ways = {"cube()": cube, "sql()": sql}
    ratios = [record(f"{label}, {way}", ours, "SQL on a star", star, gain and 1 / gain) for way, ours in ways.items()]
    cells = [*(f"{seconds * 1e3:,.1f} ms" for seconds in (star, cube, sql)), *(f"{1 / ratio:.1f}" for ratio in ratios)]
    return [label, *cells, f"{gain}" if gain else ""]


def report_queries(opened: mart.Mart, star: duckdb.DuckDBPyConnection, count: int, seed: int) -> str:
    def timed(cases: Sequence[Case]) -> list[Timing]:
        return [time_case(opened, star, case) for case in cases]

    def best(timings: Sequence[Timing], *measures: str) -> list[Sequence[float]]:
        return [timing[1:4] for timing in timings if timing.case.measures[0] in (measures or MEASURES)]

    mixed = timed(random_cases(opened, count, seed))
    periods, rates = ["year", "quarter", "month"], ADDITIVE[:3]
    distinct = timed([Case(["clients"], [periods[n % 3], level]) for n, level in enumerate(ATTRIBUTES)])
    groups = {
        f"{count} random queries": (best(mixed), 15),
        "The additive ones": (best(mixed, *ADDITIVE), 25),
        "The distinct counts": (best(mixed, "clients"), None),
        "The medians": (best(mixed, "median_duration"), None),
        "All, when first asked": ([timing.first for timing in mixed], None),
        "Distinct clients by period × each attribute": (best(distinct), 10),
        "The least gain of those": ([min(best(distinct), key=lambda times: times[0] / max(times[1:]))], 10),
        "By month": (best(timed([Case(rates, ["month"])])), None),
        "By job × education": (best(timed([Case(rates, ["job", "education"])])), None),
        "Distinct clients by quarter": (best(timed([Case(["clients"], ["quarter"])])), None),
    }
    headings = ["Geometric mean", "SQL on the star", "`cube()`", "`sql()`", "× `cube()`", "× `sql()`", "Target ×"]
    table = markdown_table(headings, [summary(label, *group) for label, group in groups.items() if group[0]])
    slower = [sum(timing.is_slower(getattr(timing, way)) for timing in mixed) for way in ("cube", "sql")]
    return (
        f"{table}\n\nMore than 10% plus 2 ms slower than SQL on the star: {slower[0]} through `cube()` and "
        f"{slower[1]} through `sql()` (target: none)."
    )


def report_start(folder: Path, star_file: Path) -> str:
    commands = [[sys.executable, "-c", BARE_SCRIPT, star_file], [*MART, "-C", folder, "cube", "--rollup", "month"]]
    runs = [[time_process(command) for command in commands] for _ in range(7)]
    bare, ours = (typical(usages).seconds for usages in zip(*runs, strict=True))
    ratio = record("`mart cube --rollup month`, whole process", ours, "a bare script", bare, at_most=2.5)
    return (
        f"`mart cube --rollup month`, whole process: {ours * 1e3:.0f} ms, {ratio:.1f} times a script that opens "
        f"DuckDB and reads a small table ({bare * 1e3:.0f} ms; target: 2.5 times)."
    )


def report_space(opened: mart.Mart) -> str:
    from olap.cuboids.summary import bytes_on_disk, summarise

    snapshot = opened.store.snapshot()
    facts = bytes_on_disk(snapshot.con, ["fact_contact"])["fact_contact"]
    rows = summarise(snapshot).rows
    cuboids, bitmaps = ([row[-1] for row in rows if ("bitmaps" in row[0]) == wanted] for wanted in (False, True))
    return (
        f"The facts take {facts / 1e6:,.0f} MB, {len(cuboids)} cuboids {sum(cuboids) / facts:.0%} of that "
        f"(target: 25%), and the bitmaps {sum(bitmaps) / facts:.0%}."
    )


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--queries", type=int, help="how many random ones: 160, or 40 if small")
    options = parser.parse_args()
    folder = shared_mart(options)
    opened = mart.open(folder)
    [(contacts, clients)] = opened.cube().measures("contacts", "clients").rows()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        star_file = Path(scratch) / "plain.duckdb"
        with build_plain_star(folder / "mart.duckdb", star_file) as star:
            start = report_start(folder, star_file)
            count = options.queries or (160 if options.size == "large" else 40)
            queries = report_queries(opened, star, count, options.seed)
    print(
        f"{contacts:,} contacts with {clients:,} clients, warm, from Python. A random query has up to one calendar "
        "level, two attributes and two filters; 15% are distinct counts and 5% medians. The star has its facts sorted "
        "by date with their bands worked out, and its SQL has only the joins that it needs. Each time is the best of "
        "2 to 11 runs with the rows fetched, and every answer is compared. No result is cached, but a query that was "
        "asked before is not compiled again.\n"
    )
    print(queries, report_space(opened), start, sep="\n\n")


if __name__ == "__main__":
    main()
