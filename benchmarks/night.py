"""Whole runs of `mart nightly` on a copy of the shared mart, each retraining if it must and scoring everyone."""

from harness import (
    MART,
    SIZES,
    copy_of,
    markdown_table,
    part_parser,
    progress,
    record,
    shared_mart,
    shared_nights,
    time_process,
)

TARGET_SECONDS = 60


def main() -> None:
    options = part_parser(__doc__).parse_args()
    nights = {
        "No model yet, and an empty inbox": (),
        "A night: load, retrain, score and report": shared_nights(options)[1],
        "Run again, with nothing new": (),
    }
    rows = []
    with copy_of(shared_mart(options), options) as folder:
        (folder / "inbox").mkdir()
        for name, files in nights.items():
            progress(name)
            for file in files:
                (folder / "inbox" / file.name).hardlink_to(file)
            used = time_process([*MART, "-C", folder, "nightly"])
            if files:
                record("A whole night", used.seconds, "target", TARGET_SECONDS, at_most=1)
            figures = f"{used.seconds:.1f}", f"{used.cpu_seconds:.1f}", f"{used.peak_mb / 1000:.1f}"
            rows.append([name, *figures, f"{TARGET_SECONDS} s, 4 GB" if files else ""])
    clients, contacts = SIZES[options.size]
    print(
        f"Whole processes on {clients:,} clients and {contacts:,} contacts. "
        f"A night brings a full client snapshot and {contacts // 100:,} contacts.\n"
    )
    print(markdown_table(["`mart nightly`", "Seconds", "CPU seconds", "Peak GB", "Target"], rows))


if __name__ == "__main__":
    main()
