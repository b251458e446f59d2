"""Time `Mart.sql` on texts that it has and has not seen, beside DuckDB alone on the same text."""

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path

from harness import machine, markdown_table

import mart

QUERIES = {
    "Cuboid: rate by month": "select month, count(*), avg(subscribed::int) from contacts group by month",
    "Cuboid: job × education": "select job, education, count(*), count_if(subscribed) from contacts group by all",
    "Cuboid: the star's joins": "select d.month, sum(f.campaign) from fact_contact f join dim_date d using (date_key) "
    "where d.year = 2025 group by d.month",
    "Cuboid: subscribers by job": "select job, count(*) from contacts where subscribed group by job",
    "Bitmaps: clients by quarter": "select quarter, count(distinct client_id) from contacts group by quarter",
    "Facts: median by channel": "select channel, median(duration) from contacts where year = 2025 group by channel",
    "Facts: nothing to gain": "select count(*) from fact_contact where date_key = 20250505 and duration > 1000",
    "As written: a list of rows": "select * from dim_date where month = '2025-05'",
}


def best_times(calls: list[Callable[[], object]], seconds: float = 2.0) -> list[float]:
    """The best time of each call. They take turns, so that a busy moment falls on all."""
    best, spent = [float("inf")] * len(calls), [0.0] * len(calls)
    for turn, (n, call) in itertools.product(range(50), enumerate(calls)):
        if turn < 3 or spent[n] < seconds / len(calls):
            start = time.perf_counter()
            call()
            elapsed = time.perf_counter() - start
            best[n], spent[n] = min(best[n], elapsed), spent[n] + elapsed
    return best


def timings(opened: mart.Mart, text: str) -> list[str]:
    numbers = itertools.count()
    con = opened.store.snapshot().con
    calls: list[Callable[[], object]] = [
        lambda: con.execute(text).fetchall(),
        lambda: opened.sql(text).rows(),
        lambda: opened.sql(f"{text} -- {next(numbers)}").rows(),
    ]
    return [f"{seconds * 1e3:,.1f}" for seconds in best_times(calls)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mart", type=Path, help="a mart loaded from the feeds of `mart sample`")
    opened = mart.open(parser.parse_args().mart)
    [(contacts,)] = opened.sql("select count(*) from contacts").rows()
    rows = [[label, *timings(opened, text)] for label, text in QUERIES.items()]
    print(f"{contacts:,} contacts, warm, best of 3 to 50 runs. {machine()}.\n")
    print(markdown_table(["Query, ms", "DuckDB alone", "`sql()`", "`sql()`, new text"], rows))


if __name__ == "__main__":
    main()
