"""Whole nights on generated feeds: python benchmarks/night.py SCRATCH_FOLDER [CLIENTS CONTACTS]"""

import shutil
import sys
from pathlib import Path

from harness import MART, machine, markdown_table, progress, sample_files, time_process

NIGHTS = ("First night, loading the whole history", "Next night")


def main(scratch: Path, clients: int = 1_000_000, contacts: int = 10_000_000) -> None:
    files = sample_files(scratch, "--clients", clients, "--contacts", contacts, "--nights", len(NIGHTS))
    folder = scratch / "mart"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "inbox").mkdir(parents=True)
    days = sorted({file.stem[-10:] for file in files})
    rows = []
    for name, day in (*zip(NIGHTS, days, strict=True), ("Run again, with nothing new", None)):
        progress(name)
        for file in (file for file in files if file.stem[-10:] == day):
            (folder / "inbox" / file.name).hardlink_to(file)
        usage = time_process([*MART, "-C", folder, "nightly"])
        rows.append([name, f"{usage.seconds:.0f}", f"{usage.cpu_seconds:.0f}", f"{usage.peak_mb / 1000:.1f}"])
    print(markdown_table([f"{clients:,} clients, {contacts:,} contacts", "Seconds", "CPU seconds", "Peak GB"], rows))
    print(f"\n{machine()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
