"""Profiles and segments, as whole commands on generated tables and the shared mart, and queries by a saved segment."""

import sys

from harness import MART, SIZES, copy_of, markdown_table, part_parser, progress, record, shared_mart, time_process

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
SELECT setseed({seed});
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


def table(options, rows, suffix):
    """Written by another process, and kept for next time."""
    path = options.folder / f"rows_{rows}_seed_{options.seed}{suffix}"
    if not path.exists():
        progress(f"Generating {path}")
        nominal = (f"'kind ' || floor({n} * random() ** 2)::INT AS {name}" for name, n in _CATEGORIES.items())
        sql = _GENERATE.format(nominal=", ".join(nominal), rows=rows, seed=options.seed / 2**31, path=literal(path))
        time_process([sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", sql])
    return path


def main():
    options = part_parser(__doc__).parse_args()
    clients, contacts = SIZES[options.size]

    def of_file(rows, suffix):
        return f"{rows:,} rows, {suffix}", "--data", table(options, rows, suffix), "--target", "y"

    runs = [
        ("mine profile", of_file(contacts, ".parquet"), 10),
        ("mine profile", of_file(contacts, ".csv"), 10),
        ("mine profile", ("the mart",), 10),
        ("mine cluster -a kmeans --save segment", ("the mart",), 30),
        ("cube --by segment", ("the mart",), None),
        ("cube --by month --slice segment=2", ("the mart",), None),
    ]
    rows = []
    with copy_of(shared_mart(options), options) as mart:
        for command, (source, *arguments), target in runs:
            progress(f"{command}: {source}")
            used = time_process([*MART, "-C", mart, *command.split(), *arguments])
            if target:
                record(f"`{command}`, {source}", used.seconds, "target", target, at_most=1)
            figures = f"{used.seconds:.1f}", f"{used.cpu_seconds:.1f}", f"{used.peak_mb:,.0f}"
            rows.append((f"`{command}`", source, *figures, f"{target} s" if target else ""))
    print(
        "Whole commands, reading included. The files are generated, with the bank's 17 columns. "
        f"The mart has {clients:,} clients and {contacts:,} contacts.\n"
    )
    print(markdown_table(["Command", "Source", "Seconds", "CPU seconds", "Peak MB", "Target"], rows))


if __name__ == "__main__":
    main()
