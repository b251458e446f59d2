"""Time `Mart.sql` on texts that it has and has not seen, beside DuckDB alone on the same text."""

import itertools

from harness import markdown_table, part_parser, record, shared_mart
from queries import take_turns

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


def timings(opened: mart.Mart, label: str, text: str) -> list[str]:
    numbers = itertools.count()
    con = opened.store.snapshot().con
    calls = [
        lambda: con.execute(text).fetchall(),
        lambda: opened.sql(text).rows(),
        lambda: opened.sql(f"{text} -- {next(numbers)}").rows(),
    ]
    times = take_turns(calls, 0.3, least=3)
    record(f"sql(). {label}", times[1], "DuckDB alone", times[0])
    return [label, *(f"{seconds * 1e3:,.1f}" for seconds in times)]


def main() -> None:
    opened = mart.open(shared_mart(part_parser(__doc__).parse_args()))
    [(contacts,)] = opened.sql("select count(*) from contacts").rows()
    rows = [timings(opened, label, text) for label, text in QUERIES.items()]
    print(f"{contacts:,} contacts, warm, best of 3 to 10 runs. DuckDB alone runs the same text on the same file.\n")
    print(markdown_table(["Query, ms", "DuckDB alone", "`sql()`", "`sql()`, new text"], rows))


if __name__ == "__main__":
    main()
