"""Load, query, train and score at 1M, 10M and 100M contacts, under one memory setting.

The largest needs about 50 GB of free disk: 13 for its feed, and the rest for the mart, its copies and what spills.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import (
    MART,
    Usage,
    duration,
    markdown_table,
    part_parser,
    progress,
    sample_files,
    time_call,
    time_once,
    time_process,
)

MEMORY = "4GB"
CONTACTS = {"small": (10_000, 100_000), "large": (1_000_000, 10_000_000, 100_000_000)}
NIGHTLY_SHARE = 200
QUERIES = {
    "Rates by month (cuboid)": lambda cube: cube.by("month"),
    "Job by education, one year (cuboid)": lambda cube: cube.by("job", "education").slice(year=2025),
    "Channel by week (cuboid)": lambda cube: cube.by("week", "channel"),
    "Distinct clients by quarter (bitmaps)": lambda cube: cube.measures("clients").by("quarter"),
    "Distinct clients by job and channel (facts)": lambda cube: cube.measures("clients").by("job", "channel"),
    "Median duration by job (facts)": lambda cube: cube.measures("median_duration").by("job"),
}


def time_queries(folder: Path) -> dict[str, float]:
    import mart

    cube = mart.open(folder).cube()
    return {name: time_call(lambda ask=ask: ask(cube).rows(), 3) for name, ask in QUERIES.items()}


def time_queries_apart(folder: Path) -> dict[str, float]:
    """In a process of their own, as later children would inherit this one's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(time_queries, folder).result()


def time_copy(database: Path) -> float:
    def copy() -> None:
        with open(shutil.copyfile(database, target), "rb") as file:  # noqa: PTH123
            os.fsync(file.fileno())

    target = database.with_name("copy")
    seconds = time_once(copy)
    target.unlink()
    return seconds


def shown(usage: Usage) -> str:
    return f"{duration(usage.seconds)}, {usage.peak_mb / 1000:.1f} GB"


def measure(folder: Path, files: list[Path]) -> Iterator[tuple[str, str]]:
    mart, database = [*MART, "-C", folder], folder / "mart.duckdb"
    time_process([*mart, "init"])
    with (folder / "mart.toml").open("a") as model:
        model.write(f'\n[settings]\nmemory = "{MEMORY}"\n')
    yield "First load", shown(time_process([*mart, "load", files[0], files[2]]))
    yield "The file", f"{database.stat().st_size / 1e6:,.0f} MB"
    yield "Copying it", duration(time_copy(database))
    yield "The next night's load", shown(time_process([*mart, "load", files[1], files[3]]))
    yield from ((name, duration(seconds)) for name, seconds in time_queries_apart(folder).items())
    yield "`mart mine train`", shown(time_process([*mart, "mine", "train"]))
    yield "`mart mine score`", shown(time_process([*mart, "mine", "score", "--top", 1000]))


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--contacts", type=int, nargs="+", help="the sizes to run")
    options = parser.parse_args()
    sizes = options.contacts or CONTACTS[options.size]
    rows: dict[str, list[str]] = {}
    for contacts in sizes:
        nightly = contacts // NIGHTLY_SHARE
        feed = ("--clients", contacts // 10, "--contacts", contacts + nightly, "--nightly-contacts", nightly)
        files = sample_files(options.folder, *feed, "--nights", 2, "--seed", options.seed)
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            for step, figure in measure(Path(folder), files):
                progress(f"{contacts:,}: {step}: {figure}")
                rows.setdefault(step, []).append(figure)
    print(
        f'Generated feeds with every optional column and a client for ten contacts, under `memory = "{MEMORY}"`. The '
        f"next night is a full snapshot with 2% changed, and {1 / NIGHTLY_SHARE:.1%} more contacts. Commands are "
        "whole processes, with their peak memory; queries are warm, from Python.\n"
    )
    print(markdown_table(["Contacts", *(f"{size:,}" for size in sizes)], [[step, *row] for step, row in rows.items()]))


if __name__ == "__main__":
    main()
