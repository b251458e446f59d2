"""Time every feature beside a peer or a plain baseline, print Markdown, and end with the worst ratios."""

import argparse
import compileall
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from harness import RATIOS_VARIABLE, ROOT, SIZES, Ratio, duration, machine, markdown_table, part_parser, progress

PAGE = ROOT / "docs" / "performance.md"
WORST_SHOWN = 12
PROVISIONAL = " **Provisional: the machine was busy with other work.**"


class Part(NamedTuple):
    title: str
    needs: str = ""
    """The public data set that it reads."""
    by_default: bool = True


PARTS = {
    "load": Part("Loading"),
    "queries": Part("Cube queries"),
    "sql": Part("SQL"),
    "mdx": Part("MDX", needs="foodmart"),
    "interfaces": Part("Interfaces"),
    "serve": Part("Serving"),
    "formats": Part("Files and databases"),
    "shapes": Part("Skewed, wide and many-membered models"),
    "commands": Part("Other commands"),
    "night": Part("The nightly job"),
    "weka": Part("Classifiers beside Weka", needs="bank"),
    "algorithms": Part("Algorithms beside scikit-learn"),
    "mining_scale": Part("Profiles and segments"),
    "spark": Part("Export and Spark"),
    "scale": Part("From 1M to 100M contacts", by_default=False),
    "year": Part("A year of nights", by_default=False),
}


def parse_options() -> argparse.Namespace:
    parser = part_parser(__doc__)
    parser.set_defaults(seed=random.randrange(1, 10**6), folder=None)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}. Default: all but scale and year"
    )
    parser.add_argument("--write", action="store_true", help="put each part's figures into docs/performance.md")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    return options


def run_part(name: str, options: argparse.Namespace, folder: Path, noted: Path) -> str | None:
    """Its Markdown, or None if it failed. Its ratios go to the file `noted`."""
    given = {"size": options.size, "seed": options.seed, "folder": folder, "data": options.data, "mart": options.mart}
    arguments = [f"--{key}={value}" for key, value in given.items() if value is not None]
    was_busy = is_busy()
    noted.write_text("")
    script = [sys.executable, ROOT / "benchmarks" / f"{name}.py", *arguments]
    done = subprocess.run(script, stdout=subprocess.PIPE, text=True, env=os.environ | {RATIOS_VARIABLE: str(noted)})
    if done.returncode:
        noted.unlink()
        return None
    caveat = PROVISIONAL if was_busy or is_busy() else ""
    command = f"python benchmarks/run.py {name} --seed {options.seed}{' --size small' * (options.size == 'small')}"
    return f"{done.stdout.strip()}\n\n`{command}` on {machine()}.{caveat}"


def is_busy() -> bool:
    """Whether other processes keep using a third of a core or more."""
    return all(sum(psutil.cpu_percent(interval=0.3, percpu=True)) > 33 for _ in range(5))


def worst(notes: Path, size: str) -> str:
    files = sorted(notes.iterdir())
    ratios = [(file.name, Ratio(*json.loads(line))) for file in files for line in file.read_text().splitlines()]
    if size == "small":
        ratios = [(part, ratio._replace(at_most=None)) for part, ratio in ratios]  # The targets are for the large size.

    def table(chosen: list[tuple[str, Ratio]]) -> str:
        rows = [
            [
                f"{part}: {ratio.case}",
                duration(ratio.seconds),
                f"{ratio.baseline}, {duration(ratio.baseline_seconds)}",
                f"{ratio.value:.3g}",
                f"{ratio.at_most:.3g}" if ratio.at_most else "",
            ]
            for part, ratio in chosen
        ]
        return markdown_table(["Case", "Time", "Baseline", "Ratio", "Target"], rows)

    ranked = sorted(ratios, key=lambda entry: entry[1].value / (entry[1].at_most or 1), reverse=True)
    aimed = [(part, ratio) for part, ratio in ranked if ratio.at_most]
    missed = [(part, ratio) for part, ratio in aimed if ratio.value > ratio.at_most]
    others = [(part, ratio) for part, ratio in ranked if not ratio.at_most][:WORST_SHOWN]
    tally = f"{len(aimed) - len(missed)} of {len(aimed)} targets are met, and those missed come first. " * bool(aimed)
    scope = f"Of {len(ranked) - len(aimed)} ratios with no target, in {len(files)} parts, the highest are listed."
    return f"{tally}{scope}\n\n{table(missed + others)}"


def write_section(name: str, text: str) -> None:
    markers = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    page, found = markers.subn(lambda match: f"{match[1]}{text}\n{match[2]}", PAGE.read_text())
    if not found:
        sys.exit(f"{PAGE} has no <!-- {name} --> and <!-- /{name} --> to write between.")
    PAGE.write_text(page)


def main() -> None:
    options = parse_options()
    names = options.parts or [name for name, part in PARTS.items() if part.by_default]
    for package in ("mart", "warehouse", "etl", "olap", "mining"):  # as an installed copy is
        compileall.compile_dir(ROOT / package, quiet=2)
    clients, contacts = SIZES[options.size]
    print(f"Seed {options.seed}. The shared mart has {clients:,} clients and {contacts:,} contacts.\n", flush=True)
    failed = []
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = options.folder or Path(scratch)
        notes = folder / f"ratios_{options.size}"
        notes.mkdir(exist_ok=True)
        for name in names:
            part, start = PARTS[name], time.perf_counter()
            if part.needs and not (options.data / part.needs).is_dir():
                progress(f"== {name}: skipped, as {options.data / part.needs} is absent. Name its folder with --data.")
                continue
            progress(f"== {name}")
            text = run_part(name, options, folder, notes / name)
            progress(f"== {name} took {time.perf_counter() - start:.0f} s")
            if text is None:
                failed.append(name)
                continue
            print(f"## {part.title}\n\n{text}\n", flush=True)
            if options.write:
                write_section(name, text)
        closing = worst(notes, options.size)
    print(f"## The worst ratios\n\n{closing}")
    if options.write and (options.folder or not options.parts):
        is_provisional = PROVISIONAL in PAGE.read_text().partition("<!-- /worst -->")[2]
        write_section("worst", f"{PROVISIONAL} {closing}".strip() if is_provisional else closing)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
