"""Time a first night's load and the next night's, as whole processes, beside bare SQL and dlt."""

import argparse
import tempfile
from pathlib import Path
from sys import executable

from harness import (
    MART,
    PEERS,
    Usage,
    machine,
    markdown_table,
    peer_python,
    progress,
    sample_files,
    time_process,
    typical,
)

LOADERS = {
    "bare": "Bare SQL: no checks, no cuboids",
    "dlt": "dlt: no checks, key lookup or cuboids",
    "mart-no-cuboids": "mart, without cuboids",
    "mart": "mart",
}


def prepare(loader: str, folder: Path) -> list[object]:
    """Do the loader's untimed set-up, and return the command that a night's two files complete."""
    if loader == "bare":
        return [executable, PEERS / "bare_sql.py", folder]
    if loader == "dlt":
        return [peer_python("dlt"), PEERS / "dlt_scd2.py", folder]
    mart = [*MART, "-C", folder]
    if loader == "mart-no-cuboids":
        time_process([*mart, "init"])
        time_process([*mart, "materialize", "--none"])
    return [*mart, "load"]


def time_nights(loader: str, nights: list[tuple[Path, Path]], scratch: Path) -> list[Usage]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        command = prepare(loader, Path(folder))
        usages = [time_process([*command, *files]) for files in nights]
    progress(f"{loader}: " + ", ".join(f"{usage.seconds:.2f} s ({usage.cpu_seconds:.2f} s CPU)" for usage in usages))
    return usages


def report(runs: dict[str, list[list[Usage]]]) -> str:
    results = {loader: [typical(night) for night in zip(*repeats, strict=True)] for loader, repeats in runs.items()}
    rows = []
    for loader, nights in results.items():
        cells = [LOADERS[loader]]
        for usage, bare in zip(nights, results["bare"], strict=True):
            cells += [f"{usage.seconds:.2f} s", f"{usage.seconds / bare.seconds:.2f}", f"{usage.peak_mb:,.0f} MB"]
        rows.append(cells)
    headings = ["Loader", "First night", "× bare SQL", "Peak memory", "Next night", "× bare SQL", "Peak memory"]
    return markdown_table(headings, rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "bench" / "load", help="keeps the feeds")
    add("--loaders", nargs="+", choices=LOADERS, default=list(LOADERS), help="bare always runs")
    add("--clients", type=int, default=1_000_000, help="in the first snapshot; 2%% change the next night")
    add("--contacts", type=int, default=5_000_000, help="on the first night; the next has 1%% as many")
    add("--optional-columns", action="store_true", help="include the feed's optional columns")
    add("--repeats", type=int, default=3, help="runs to take the median of")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    nightly = options.contacts // 100
    files = sample_files(
        options.folder,
        *("--clients", options.clients, "--contacts", options.contacts + nightly),
        *("--nights", 2, "--nightly-contacts", nightly),
        "--optional-columns" if options.optional_columns else "--no-optional-columns",
    )
    nights = list(zip(files[:2], files[2:], strict=True))
    runs: dict[str, list[list[Usage]]] = {loader: [] for loader in LOADERS if loader in ("bare", *options.loaders)}
    for _ in range(options.repeats):  # in turns, so that a slow spell of the machine falls on all alike
        for loader, repeats in runs.items():
            repeats.append(time_nights(loader, nights, options.folder))
    print(
        f"{options.clients:,} clients and {options.contacts:,} contacts, then a snapshot with 2% changed and "
        f"{nightly:,} contacts. Whole process, median of {options.repeats}. {machine()}.\n"
    )
    print(report(runs))


if __name__ == "__main__":
    main()
