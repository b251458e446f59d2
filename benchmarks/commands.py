"""The commands that no other part times, as whole processes, beside the least that each would have to do."""

import sys
import tempfile
from pathlib import Path

from harness import MART, SIZES, compared, duration, markdown_table, part_parser, progress, sample_files, time_process

SHARE = 10
"""The mart is a tenth of the shared one, as there are many commands."""
_OPEN = "import duckdb, os, shutil, sys; file = sys.argv[1]; con = duckdb.connect(file, read_only=True); "
_FIT = """from sklearn.ensemble import HistGradientBoostingClassifier as Model
rows = con.sql('FROM contacts USING SAMPLE 200000').df()
Model().fit(rows[['balance', 'campaign', 'duration']], rows.subscribed)"""
_REWRITE = """con.execute("ATTACH 'rewritten.duckdb' AS new (READ_WRITE); COPY FROM DATABASE mart TO new")"""
BASELINES = {
    "Open the file": _OPEN + "con.sql('FROM mart_info').fetchall()",
    "Copy the file": _OPEN + "os.fsync(os.open(shutil.copyfile(file, file + '.copy'), os.O_RDONLY))",
    "Rewrite the tables": _OPEN + _REWRITE,
    "Group the facts": _OPEN + "con.sql('SELECT count(DISTINCT COLUMNS(*)) FROM contacts').fetchall()",
    "Fit boosting": _OPEN + _FIT,
}
COMMANDS = [
    ("status", "Open the file"),
    ("describe", "Open the file"),
    ("describe day", "Open the file"),
    ("cube --rollup month --chart chart.png", "Open the file"),
    ("cube --drill-through -o calls.parquet", "Group the facts"),
    ("check", "Group the facts"),
    ("undo", "Copy the file"),
    ("forget C00000007", "Rewrite the tables"),
    ("materialize --cuboid month,agent", "Group the facts"),
    ("materialize", "Group the facts"),
    ("migrate --rebuild", "Rewrite the tables"),
    ("mine extract -o extract.parquet", "Group the facts"),
    ("mine select", "Fit boosting"),
    ("mine rules --depth 3", "Fit boosting"),
    ("mine train", "Fit boosting"),
    ("mine score --top 1000", "Fit boosting"),
    ("mine backtest --from 2026-06", "Fit boosting"),
]


def main() -> None:
    options = part_parser(__doc__).parse_args()
    clients, contacts = (size // SHARE for size in SIZES[options.size])
    sizes = ("--clients", clients, "--contacts", contacts, "--nights", 2, "--seed", options.seed)
    files = sample_files(options.folder, *sizes)
    rows = []
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        for night in (files[::2], files[1::2]):
            time_process([*MART, "load", *night], cwd=folder)
        plain = {
            name: time_process([sys.executable, "-c", script, folder / "mart.duckdb"], cwd=folder).seconds
            for name, script in BASELINES.items()
        }
        sample = f"sample feeds --clients {clients} --contacts {contacts}"
        for command, baseline in [(sample, "Rewrite the tables"), *COMMANDS]:
            used = time_process([*MART, *command.split()], cwd=folder)
            cell = compared(f"`mart {command}`", used.seconds, baseline, plain[baseline])
            rows.append([f"`{command}`", cell, f"{baseline}, {duration(plain[baseline])}", f"{used.peak_mb:,.0f} MB"])
            progress(" | ".join(rows[-1]))
    print(
        f"Whole processes on {clients:,} clients and {contacts:,} contacts. The baselines are scripts that open the "
        "mart's file, copy it, write its tables to a new file, count each column's distinct values, or fit "
        "scikit-learn's boosting to 200,000 rows. `forget` rewrites every kept generation. `backtest` retrains for "
        "each month that it replays, so its time grows with the months.\n"
    )
    print(markdown_table(["`mart …`", "Time (ratio)", "Baseline", "Peak memory"], rows))


if __name__ == "__main__":
    main()
