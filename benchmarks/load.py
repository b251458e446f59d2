"""Time a first night's load and the next night's, as whole processes, beside bare SQL and dlt."""

import shutil
import tempfile
from pathlib import Path
from sys import executable

from harness import (
    MART,
    PEER_PYTHON,
    PEERS,
    SIZES,
    Usage,
    markdown_table,
    part_parser,
    peer_python,
    progress,
    record,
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
NIGHTS = ("First night", "Next night")
TARGETS = {"mart-no-cuboids": (1.5, None), "mart": (2.5, 2)}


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
        cells, targets = [LOADERS[loader]], TARGETS.get(loader, (None, None))
        for night, usage, bare, target in zip(NIGHTS, nights, results["bare"], targets, strict=True):
            if target:
                record(f"{LOADERS[loader]}, {night.lower()}", usage.seconds, "bare SQL", bare.seconds, target)
            ratio = f"{usage.seconds / bare.seconds:.2f}" + (f" (target {target})" if target else "")
            cells += [f"{usage.seconds:.2f} s", ratio, f"{usage.peak_mb:,.0f} MB"]
        rows.append(cells)
    return markdown_table(["Loader", *(cell for night in NIGHTS for cell in (night, "× bare SQL", "Memory"))], rows)


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--loaders", nargs="+", choices=LOADERS, default=list(LOADERS), help="bare always runs")
    parser.add_argument("--optional-columns", action="store_true", help="include the feed's optional columns")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    options = parser.parse_args()
    if "dlt" in options.loaders and not shutil.which(PEER_PYTHON):
        progress(f"dlt is left out, as it needs {PEER_PYTHON} on the PATH.")
        options.loaders.remove("dlt")
    clients, contacts = SIZES[options.size][0], SIZES[options.size][1] // 2
    nightly = contacts // 100
    files = sample_files(
        options.folder,
        *("--clients", clients, "--contacts", contacts + nightly, "--nights", 2, "--nightly-contacts", nightly),
        *("--seed", options.seed, "--optional-columns" if options.optional_columns else "--no-optional-columns"),
    )
    nights = list(zip(files[:2], files[2:], strict=True))
    runs: dict[str, list[list[Usage]]] = {loader: [] for loader in LOADERS if loader in ("bare", *options.loaders)}
    for _ in range(options.repeats):  # in turns, so that a slow spell of the machine falls on all alike
        for loader, repeats in runs.items():
            repeats.append(time_nights(loader, nights, options.folder))
    print(
        f"{clients:,} clients and {contacts:,} contacts as CSV, then a full snapshot with 2% changed and {nightly:,} "
        f"contacts. Whole process, median of {options.repeats}. The target for peak memory is 2 GB.\n"
    )
    print(report(runs))


if __name__ == "__main__":
    main()
