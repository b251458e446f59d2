"""Compare a mart that took a year's files night by night with one that took them in a single load."""

import statistics
import tempfile
from pathlib import Path

from harness import duration, markdown_table, part_parser, progress, record, sample_files, time_call, time_once
from scale import QUERIES

import mart

SHAPES = {"small": (2_000, 20_000, 30, 100), "large": (50_000, 1_000_000, 365, 2_000)}
"""Clients, contacts of the first night, later nights, and contacts of each."""
MOST = 1.2


def main() -> None:
    options = part_parser(__doc__).parse_args()
    clients, history, nights, nightly = SHAPES[options.size]
    feed = ("--clients", clients, "--contacts", history + nights * nightly, "--nightly-contacts", nightly)
    files = sample_files(options.folder, *feed, "--nights", nights + 1, "--seed", options.seed)
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as one,
        tempfile.TemporaryDirectory(dir=options.folder) as other,
    ):
        aged, fresh = mart.open(one), mart.open(other)
        loads, sizes = [], []
        for night in zip(files[: nights + 1], files[nights + 1 :], strict=True):
            loads.append(time_once(lambda night=night: aged.load(*night)))
            sizes.append(Path(one, "mart.duckdb").stat().st_size)
            if len(loads) % 30 == 1:
                progress(f"{night[1].name}: {duration(loads[-1])}, {sizes[-1] / 1e6:.0f} MB")
        at_once = time_once(lambda: fresh.load(*files))
        if problems := aged.check():
            raise SystemExit("\n".join(problems))
        size = Path(other, "mart.duckdb").stat().st_size
        rows = [["The file", f"{sizes[-1] / 1e6:.0f} MB", f"{size / 1e6:.0f} MB", f"{sizes[-1] / size:.2f}"]]
        for name, ask in QUERIES.items():
            old, new = (time_call(lambda m=m, ask=ask: ask(m.cube()).rows(), 25) for m in (aged, fresh))
            rows.append([name, duration(old), duration(new), f"{record(name, old, 'a fresh mart', new, MOST):.2f}"])
    early, late = (duration(statistics.median(part)) for part in (loads[1:11], loads[-10:]))
    print(
        f"{clients:,} clients and {history:,} contacts, then {nights} nights of a full snapshot with 2% changed and "
        f"{nightly:,} contacts. A night's load took {early} at first and {late} at last; all the files at once took "
        f"{duration(at_once)}. The target for each ratio is {MOST}.\n"
    )
    print(markdown_table(["", f"After {nights} nights", "Loaded at once", "Ratio"], rows))


if __name__ == "__main__":
    main()
