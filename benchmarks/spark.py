"""Time `mart export` beside a bare partitioned COPY, and the same queries on DuckDB and on Spark.

Spark is the model's: by default, local Spark on the same cores. A query on a cuboid shows its fixed cost for a query,
and one on the facts its cost for each row. The two decide at what size a cluster pays; see docs/spark.md.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
from harness import (
    compared,
    copy_of,
    duration,
    markdown_table,
    part_parser,
    progress,
    shared_mart,
    shared_nights,
    time_once,
)

import mart

Ask = Callable[..., mart.Result]


def queries(opened: mart.Mart) -> dict[str, Ask]:
    [(month,)] = opened.sql("select max(month) from contacts").rows()
    sql = "select month, measure(conversion_rate) from contacts group by all order by all"
    mdx = "SELECT [Measures].[Contacts] ON 0, [Job].Members ON 1 FROM [Contacts]"
    return {
        "Cuboid: roll-up to month": lambda **engine: opened.cube(**engine).rollup("month"),
        "Cuboid: SQL with MEASURE()": partial(opened.sql, sql),
        "Cuboid: MDX by job": partial(opened.mdx, mdx),
        "Facts: month × job": lambda **engine: opened.cube(**engine).by("month", "job").no_cuboids(),
        "Facts: one month by job": lambda **engine: opened.cube(**engine).by("job").slice(month=month).no_cuboids(),
        "Distinct clients by year": lambda **engine: opened.cube(**engine).measures("clients").by("year"),
    }


def timed(ask: Ask, engine: str) -> tuple[float, list[tuple[object, ...]]]:
    """The second run's seconds, and the rows."""
    rows = ask(engine=engine).rows()
    return time_once(lambda: ask(engine=engine).rows()), rows


def query_row(label: str, ask: Ask) -> list[str]:
    progress(label)
    (local, expected), (spark, found) = timed(ask, "duckdb"), timed(ask, "spark")
    pairs = [pair for rows in zip(expected, found, strict=True) for pair in zip(*rows, strict=True)]
    if not all(a == b or (isinstance(a, float) and math.isclose(a, b, rel_tol=1e-12)) for a, b in pairs):
        sys.exit(f"{label}: Spark's rows differ from DuckDB's.")
    return [label, duration(local), duration(spark)]


def bare_copy(folder: Path) -> float:
    """The facts by month and the clients, without cuboids, digests or syncing."""
    with duckdb.connect(folder / "mart.duckdb", read_only=True) as con:
        facts = "SELECT *, date_key // 100 AS yyyymm FROM fact_contact"
        copies = f"COPY ({facts}) TO '{folder}/bare' (FORMAT parquet, PARTITION_BY yyyymm); "
        copies += "; ".join(
            f"COPY {name} TO '{folder}/{name}.parquet'" for name in ("dim_client", "dim_client_history")
        )
        return time_once(lambda: con.execute(copies))


def export_row(label: str, opened: mart.Mart, bare: float) -> list[str]:
    progress(label)
    tables: list[tuple[object, ...]] = []
    seconds = time_once(lambda: tables.extend(opened.export()))
    files, size, files_written, size_written = (sum(column) for column in list(zip(*tables, strict=True))[2:])
    written = f"{files_written} of {files}", f"{size_written / 1e6:,.0f} of {size / 1e6:,.0f}"
    return [label, compared(f"Export: {label.lower()}", seconds, "bare COPY", bare), *written]


def main() -> None:
    options = part_parser(__doc__).parse_args()
    with copy_of(shared_mart(options), options) as folder:
        opened = mart.open(folder)
        bare = bare_copy(folder)
        exports = [export_row("First", opened, bare), export_row("Nothing changed", opened, bare)]
        if not options.mart:  # the next night belongs to the generated mart
            opened.load(*shared_nights(options)[1])
            exports.append(export_row("After a night", opened, bare))
        [(contacts,)] = opened.sql("select count(*) from contacts").rows()
        start = time_once(lambda: opened.sql("select count(*) from dim_date", engine="spark").rows())
        answers = [query_row(label, ask) for label, ask in queries(opened).items()]
    print(f"{contacts:,} contacts. In brackets, the ratio to a bare COPY of the facts and clients, {duration(bare)}.\n")
    print(markdown_table(["Export", "Time", "Files written", "MB written"], exports))
    print(f"\nThe second run of each query, from Python, on the same cores. Spark's start took {duration(start)}.\n")
    print(markdown_table(["Query", "DuckDB", "Spark"], answers))


if __name__ == "__main__":
    main()
