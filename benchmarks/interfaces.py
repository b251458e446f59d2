"""The same questions through every interface, beside DuckDB alone on the mart's flat view."""

import itertools
import json
import random
import sys
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

import duckdb
import pymysql
from harness import (
    MART,
    SECRET,
    compared,
    duration,
    markdown_table,
    part_parser,
    progress,
    serving,
    shared_mart,
    time_once,
    time_process,
)

import mart

BARE_SCRIPT = "import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).sql(sys.argv[2]).fetchall())"
ATTRIBUTES = ["job", "marital", "education", "channel", "poutcome", "product"]
PATIENCE_SECONDS = 0.3
WARMING_RUNS = 8
"""Enough for each of the server's workers to have imported what it needs."""


class Question(NamedTuple):
    name: str
    measure: str
    total: str
    levels: list[str]

    @property
    def sql(self) -> str:
        return f"SELECT {', '.join(self.levels)}, {self.total} FROM contacts GROUP BY 1, 2 ORDER BY 1, 2"

    @property
    def mdx(self) -> str:
        period, *others = self.levels
        sets = [f"[Time].[{period}].Members", *(f"[{level}].[{level}].Members" for level in others)]
        measure = self.measure.replace("_", " ")
        return f"SELECT [Measures].[{measure}] ON 0, NON EMPTY {' * '.join(sets)} ON 1 FROM contacts"


def questions(seed: int) -> list[Question]:
    first, second, third = random.Random(seed).sample(ATTRIBUTES, 3)
    return [
        Question("A sum", "calls", "sum(campaign)", ["month", first]),
        Question("A distinct count", "clients", "count(DISTINCT client_id)", ["quarter", second]),
        Question("A median", "median_duration", "median(duration)", ["year", third]),
        Question("A long answer", "calls", "sum(campaign)", ["day", "agent"]),
    ]


def best(call: Callable[[], object]) -> float:
    """Of five runs, or of as few as two if they are slow."""
    times = [time_once(call), time_once(call)]
    while len(times) < 5 and sum(times) < PATIENCE_SECONDS:
        times.append(time_once(call))
    return min(times)


def warm_ways(opened: mart.Mart, http_port: int, mysql_port: int) -> dict[str, Callable[[Question], int]]:
    """Each answers a question, and counts its rows."""
    mysql = pymysql.connect(host="127.0.0.1", port=mysql_port, user="mart", password=SECRET).cursor()
    limits = itertools.count(10**9)  # A new URL each time keeps the server's cache out of it.

    def http(path: str, **body: str) -> object:
        connection = HTTPConnection("127.0.0.1", http_port)
        headers = {"Authorization": f"Bearer {SECRET}"}
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else sys.exit(f"{path}: {response.read().decode()}")

    def cube_url(question: Question) -> str:
        return (
            f"/api/cube?{urlencode({'by': question.levels, 'measure': question.measure, 'limit': next(limits)}, True)}"
        )

    return {
        "`cube()`": lambda question: len(opened.cube().measures(question.measure).by(*question.levels).rows()),
        "`sql()`": lambda question: len(opened.sql(question.sql).rows()),
        "`mdx()`": lambda question: len(opened.mdx(question.mdx).cells),
        "HTTP, cube": lambda question: len(http(cube_url(question))),
        "HTTP, SQL": lambda question: len(http("/api/sql", sql=question.sql)),
        "HTTP, MDX": lambda question: len(http("/api/mdx", mdx=question.mdx)["cells"]),
        "MySQL protocol": lambda question: mysql.execute(question.sql),
    }


def main() -> None:
    options = part_parser(__doc__).parse_args()
    folder, asked = shared_mart(options), questions(options.seed)
    file = folder / "mart.duckdb"
    table: dict[str, list[str]] = {}

    def note(way: str, question: Question, seconds: float, baseline: float) -> None:
        table.setdefault(way, []).append(compared(f"{question.name}, {way}", seconds, "DuckDB alone", baseline))

    with serving(folder) as ports, duckdb.connect() as con:
        con.execute(f"ATTACH '{file}' AS mart (READ_ONLY); USE mart")
        ways = warm_ways(mart.open(folder), *ports)
        for answer in [*ways.values()] * WARMING_RUNS:
            answer(asked[0])
        for question in asked:
            progress(question.sql)
            rows = len(con.execute(question.sql).fetchall())
            baseline = time_once(lambda text=question.sql: con.execute(text).fetchall())
            table.setdefault("Rows", []).append(f"{rows:,}")
            table.setdefault("DuckDB alone, warm", []).append(duration(baseline))
            for way, answer in ways.items():
                if answer(question) != rows:
                    sys.exit(f"{way} gives another number of rows for: {question.sql}")
                note(way, question, best(partial(answer, question)), baseline)
    for question in asked:
        baseline = time_process([sys.executable, "-c", BARE_SCRIPT, file, question.sql]).seconds
        table.setdefault("DuckDB alone, whole process", []).append(duration(baseline))
        by = [f"--by={level}" for level in question.levels]
        for command in (["cube", "-m", question.measure, *by], ["sql", question.sql], ["mdx", question.mdx]):
            seconds = time_process([*MART, "-C", folder, *command, "--format", "csv"]).seconds
            note(f"`mart {command[0]}`", question, seconds, baseline)
    print("On the shared mart, with the ratio in brackets to DuckDB alone on its flat view. No result is cached.\n")
    headings = [f"{question.name}, by {' × '.join(question.levels)}" for question in asked]
    print(markdown_table(["", *headings], [[way, *cells] for way, cells in table.items()]))


if __name__ == "__main__":
    main()
