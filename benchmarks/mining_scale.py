"""Profile 10M rows and segment 1M, as whole commands on generated tables and a generated mart.

python benchmarks/mining_scale.py FOLDER [--mart MART]
"""

import argparse
import sys
from pathlib import Path

from harness import MART, machine, markdown_table, progress, sample_files, time_process

from warehouse.sql import literal

_CATEGORIES = {
    "job": 12,
    "marital": 3,
    "education": 4,
    "in_default": 2,
    "housing": 2,
    "loan": 2,
    "channel": 3,
    "month": 12,
}
_GENERATE = """
SET threads = 1;
SELECT setseed(0);
COPY (
    SELECT *, if(pdays < 0, 0, (1 + 5 * random())::INT) AS previous,
        if(pdays < 0, 'unknown', if(random() < 0.2, 'success', 'failure')) AS poutcome,
        if(random() < duration / 2200, 'yes', 'no') AS y
    FROM (
        SELECT {nominal}, (18 + 35 * (random() + random()))::INT AS age, (exp(random() * 10) - 300)::INT AS balance,
            (1 + 30 * random())::INT AS day, (-260 * ln(1 - random()))::INT AS duration,
            (1 - 2 * ln(1 - random()))::INT AS campaign, if(random() < 0.8, -1, (400 * random())::INT) AS pdays
        FROM range({rows})
    )
) TO {path}
"""


def table(folder, rows, suffix):
    """Written by another process, and kept for next time."""
    path = folder / f"rows_{rows}{suffix}"
    if not path.exists():
        progress(f"Generating {path}")
        nominal = (f"'kind ' || floor({n} * random() ** 2)::INT AS {name}" for name, n in _CATEGORIES.items())
        sql = _GENERATE.format(nominal=", ".join(nominal), rows=rows, path=literal(path))
        time_process([sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", sql])
    return path


def loaded_mart(folder):
    mart = folder / "mart"
    if not (mart / "mart.duckdb").exists():
        feeds = sample_files(folder, "--clients", 1_000_000, "--contacts", 10_000_000)
        progress(f"Loading {mart}")
        mart.mkdir(exist_ok=True)
        time_process([*MART, "-C", mart, "load", *feeds])
    return mart


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the generated tables")
    parser.add_argument("--mart", type=Path, help="a loaded mart to read, instead of generating one")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    sources = {
        "10M rows, Parquet": ("--data", table(folder, 10_000_000, ".parquet"), "--target", "y"),
        "10M rows, CSV": ("--data", table(folder, 10_000_000, ".csv"), "--target", "y"),
        "1M rows, CSV": ("--data", table(folder, 1_000_000, ".csv"), "--target", "y"),
        "mart": (),
    }
    runs = {
        "profile": ["10M rows, Parquet", "10M rows, CSV", "mart"],
        "cluster -a kmeans": ["1M rows, CSV", "mart"],
        "cluster -a agnes -k 8": ["1M rows, CSV"],
    }
    mart, rows = arguments.mart or loaded_mart(folder), []
    for command, names in runs.items():
        for name in names:
            used = time_process([*MART, "-C", mart, "mine", *command.split(), *sources[name]])
            rows.append(
                (f"`{command}`", name, f"{used.seconds:.1f}", f"{used.cpu_seconds:.1f}", f"{used.peak_mb:,.0f}")
            )
    print(markdown_table(["Command", "Source", "Seconds", "CPU seconds", "Peak MB"], rows))
    print(f"\n{machine()}")


if __name__ == "__main__":
    main()
