"""Each format in and out, and database pulls, beside DuckDB or pandas on the same rows.

PostgreSQL is timed under `.ci/postgres`, which starts a throwaway server.
"""

import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd
import sqlalchemy
from generated import Shape, shapes
from harness import compared, duration, markdown_table, part_parser, progress, time_once

import mart
from etl.readers import read_frame
from warehouse.sql import literal

ROWS = {"small": 5_000, "large": 300_000}
SHEET_SHARE = 10
"""Workbooks have a tenth of the rows."""
URL_VARIABLE = "MART_BENCH_URL"
PULLED = f'[sources.sales]\nurl_env = "{URL_VARIABLE}"\ntable = "bench_sales"\nwatermark = "sold_on"'


def input_files(rows: duckdb.DuckDBPyRelation, folder: Path) -> Iterator[tuple[str, Path, str, Callable[[], object]]]:
    """Each format's name and file, and the peer that reads it."""

    def copied(name: str, settings: str = "") -> Path:
        rows.query("rows", f"COPY rows TO {literal(folder / name)} {settings}")
        return folder / name

    text = copied("sales.csv").read_text()
    for name, path in {
        "CSV": folder / "sales.csv",
        "CSV, gzipped": copied("sales.csv.gz"),
        "Parquet": copied("sales.parquet"),
        "JSON Lines": copied("sales.jsonl"),
        "JSON array": copied("sales.json", "(ARRAY true)"),
    }.items():
        yield name, path, "DuckDB", lambda path=path: duckdb.sql(f"FROM {literal(path)}").df()

    european = copied("european.csv", "(DELIMITER ';', DATEFORMAT '%d/%m/%Y')")
    european.write_text(european.read_text().replace(".", ","), encoding="utf-16")
    settings = {"sep": ";", "decimal": ",", "encoding": "utf-16", "parse_dates": ["sold_on"], "dayfirst": True}
    yield (
        "CSV in UTF-16, with `;`, `1,5` and `31/12/2025`",
        european,
        "pandas",
        partial(pd.read_csv, european, **settings),
    )
    (mixed := folder / "mixed.csv").write_bytes(text.replace("\n", "\r\n", 50).encode())
    yield "CSV with mixed line ends", mixed, "pandas", partial(pd.read_csv, mixed)
    with zipfile.ZipFile(zipped := folder / "sales.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sales.csv", text)
    yield "CSV, zipped", zipped, "pandas", partial(pd.read_csv, zipped)
    kinds = {"DOUBLE": "numeric", "DATE": "date yyyy-MM-dd", "VARCHAR": "string"}
    header = [f"@attribute {name} {kinds[str(kind)]}" for name, kind in zip(rows.columns, rows.types, strict=True)]
    (weka := folder / "sales.arff").write_text(
        "\n".join(["@relation sales", *header, "@data", text.partition("\n")[2]])
    )
    yield "ARFF", weka, "pandas, as CSV", partial(pd.read_csv, weka, skiprows=len(header) + 2, header=None)
    rows.limit(len(rows) // SHEET_SHARE).df().to_excel(book := folder / "sales.xlsx", index=False)
    yield "xlsx, a tenth of the rows", book, "pandas", partial(pd.read_excel, book, engine="calamine")


def empty_mart(shape: Shape, scratch: Path, sources: str = "") -> mart.Mart:
    opened = mart.init(tempfile.mkdtemp(dir=scratch), shape.write_model(scratch, sources) / "mart.toml")
    opened.materialize(none=True)
    return opened


def time_files(shape: Shape, rows: duckdb.DuckDBPyRelation, scratch: Path) -> Iterator[list[str]]:
    for name, path, peer, read in input_files(rows, scratch):
        progress(name)
        baseline = time_once(read)
        as_frame = compared(f"Read {name}", time_once(partial(read_frame, path)), peer, baseline)
        load = time_once(partial(empty_mart(shape, scratch).load, path))
        yield [name, f"{peer}, {duration(baseline)}", as_frame, duration(load)]


def time_pulls(shape: Shape, rows: duckdb.DuckDBPyRelation, scratch: Path) -> Iterator[list[str]]:
    urls = {"SQLite": f"sqlite:///{scratch / 'sales.db'}", "PostgreSQL": os.environ.get("MART_TEST_POSTGRES")}
    for name, url in urls.items():
        if not url:
            continue
        progress(name)
        engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+pg8000:"))
        frame = rows.df()
        with engine.begin() as connection:
            if name == "SQLite":
                frame.to_sql("bench_sales", connection, index=False)
            else:  # Row by row, this would take minutes.
                frame.head(0).to_sql("bench_sales", connection, index=False, if_exists="replace")
                with (scratch / "sales.csv").open("rb") as stream:
                    connection.connection.cursor().execute("COPY bench_sales FROM STDIN CSV HEADER", stream=stream)
        baseline = time_once(partial(pd.read_sql, "SELECT * FROM bench_sales", engine))
        os.environ[URL_VARIABLE] = url
        load = compared(f"Load from {name}", time_once(empty_mart(shape, scratch, PULLED).load), "pandas", baseline)
        yield [name, f"pandas, {duration(baseline)}", "", load]


def time_outputs(shape: Shape, rows: duckdb.DuckDBPyRelation, scratch: Path) -> Iterator[list[str]]:
    """A query's rows stream from DuckDB; a cube's are in Python first."""
    opened = empty_mart(shape, scratch)
    opened.load(scratch / "sales.parquet")
    con = opened.store.snapshot().con
    levels = ["day", *shape.levels[:4]]

    def written(suffix: str, limit: int, peer: Callable[[duckdb.DuckDBPyRelation, Path], object]) -> list[float]:
        text = f"SELECT {', '.join(levels)}, count(*), sum(amount_0) FROM sales GROUP BY ALL ORDER BY ALL LIMIT {limit}"
        results = (opened.sql(text), opened.cube().measures("sales", "sum_amount_0").by(*levels).limit(limit))
        path = scratch / f"result{suffix}"
        calls = [partial(result.save, path) if suffix else result.to_pandas for result in results]
        return [time_once(call) for call in (lambda: peer(con.sql(text), path), *calls)]

    def copy(result: duckdb.DuckDBPyRelation, path: Path) -> None:
        duckdb.from_df(result.df()).query("rows", f"COPY rows TO {literal(path)}")

    everything, tenth = len(rows), len(rows) // SHEET_SHARE
    for name, suffix, limit, peer, write in [
        ("CSV", ".csv", everything, "DuckDB", copy),
        ("JSON", ".json", everything, "DuckDB", copy),
        ("Parquet", ".parquet", everything, "DuckDB", copy),
        ("`to_pandas()`", "", everything, "DuckDB", lambda result, _: result.df()),
        ("xlsx, a tenth", ".xlsx", tenth, "pandas", lambda result, path: result.df().to_excel(path, index=False)),
        ("Aligned text, a tenth", ".txt", tenth, "pandas", lambda result, path: result.df().to_string(path)),
    ]:
        progress(name)
        baseline, *ours = written(suffix, limit, write)
        cells = (
            compared(f"{name} from {way}", s, peer, baseline) for way, s in zip(("SQL", "a cube"), ours, strict=True)
        )
        yield [name, f"{peer}, {duration(baseline)}", *cells]


def main() -> None:
    options = part_parser(__doc__).parse_args()
    shape, count = shapes(options.seed)["many members"], ROWS[options.size]
    duckdb.execute(f"CREATE TABLE sales AS {shape.sql(count)}")
    rows = duckdb.table("sales")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        scratch = Path(folder)
        inputs = [*time_files(shape, rows, scratch), *time_pulls(shape, rows, scratch)]
        outputs = list(time_outputs(shape, rows, scratch))
    print(
        f"{count:,} rows of {len(rows.columns)} columns, from Python, with the ratio to the peer in brackets. The peer "
        "reads a data frame, as `mart mine --data` does. A load also checks, keys and publishes, here without cuboids.",
        markdown_table(["In", "Peer", "As a data frame", "`load()`"], inputs),
        "Results of about as many rows, the query included:",
        markdown_table(["Out", "Peer", "From `sql()`", "From `cube()`"], outputs),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
