"""Options, inputs, timing and reporting for every part of run.py.

A part is a script that takes the options of `part_parser`, prints Markdown, and calls `record` for each comparison.
This module imports nothing heavy: a child inherits its parent's peak memory.
"""

import argparse
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"
PEER_PYTHON = "python3.14"  # dlt has no release for 3.15
MART = (sys.executable, "-m", "mart")
SECRET = "benchmark"
RATIOS_VARIABLE = "MART_BENCH_RATIOS"
SIZES = {"small": (20_000, 200_000), "large": (1_000_000, 10_000_000)}
"""The clients and contacts of the shared feeds."""

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


class Ratio(NamedTuple):
    case: str
    seconds: float
    baseline: str
    baseline_seconds: float
    at_most: float | None

    @property
    def value(self) -> float:
        return self.seconds / self.baseline_seconds


def part_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that run.py passes to every part. A part may add its own, with defaults."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--size", choices=SIZES, default="large", help="small is a quick trial; the targets are for large")
    add("--seed", type=int, default=0, help="for generated data and random queries")
    add("--folder", type=_made, default=str(Path(tempfile.gettempdir()) / "bench"), help="keeps the generated inputs")
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="holds the public bank/ and foodmart/")
    add("--mart", type=Path, help="a mart of generated feeds to read, in place of building one")
    return parser


def _made(folder: str) -> Path:
    path = Path(folder).absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def record(case: str, seconds: float, baseline: str, baseline_seconds: float, at_most: float | None = None) -> float:
    """Our time over the baseline's, noted for run.py's closing list. `at_most` is that ratio's target, if any."""
    ratio = Ratio(case, seconds, baseline, baseline_seconds, at_most)
    if path := os.environ.get(RATIOS_VARIABLE):
        with Path(path).open("a") as file:
            print(json.dumps(ratio), file=file)
    return ratio.value


def compared(case: str, seconds: float, baseline: str, baseline_seconds: float) -> str:
    """Record a ratio, and give a table's cell for it."""
    ratio = record(case, seconds, baseline, baseline_seconds)
    return f"{duration(seconds)} ({ratio:.{1 if ratio >= 0.95 else 2 if ratio >= 0.02 else 3}f})"


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1e3:.{1 if seconds < 0.01 else 0}f} ms"


def time_process(command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Usage:
    """Run a whole process with `env` added to this one's. If it fails, stop with its output."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=output, env={**os.environ, **(env or {})}, cwd=cwd)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{output.read().decode(errors='replace')}")
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * _RSS_UNIT / 1e6)


def typical(runs: Iterable[Usage]) -> Usage:
    """The median times and the highest peak."""
    seconds, cpu_seconds, peaks = zip(*runs, strict=True)
    return Usage(statistics.median(seconds), statistics.median(cpu_seconds), max(peaks))


def time_once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_call(call: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds of a call in this process, after one run to warm it."""
    call()
    return statistics.median(time_once(call) for _ in range(repeats))


def sample_files(folder: Path, *options: object) -> list[Path]:
    """The feeds that `mart sample` writes with these options, by name. They are kept under `folder` for next time."""
    feeds = folder / "_".join(["sample", *(str(option).lstrip("-") for option in options)])
    if not feeds.is_dir():
        progress(f"Generating {feeds}")
        draft = feeds.with_name(f"{feeds.name}.draft")
        time_process([*MART, "sample", draft, "--overwrite", *options])
        draft.rename(feeds)
    return sorted(feeds.glob("*.csv"))


def shared_nights(options: argparse.Namespace) -> list[tuple[Path, Path]]:
    """The clients and contacts of a first night of the size asked for, and of the night after it."""
    clients, contacts = SIZES[options.size]
    nightly = contacts // 100
    sizes = ("--clients", clients, "--contacts", contacts + nightly, "--nights", 2, "--nightly-contacts", nightly)
    files = sample_files(options.folder, *sizes, "--seed", options.seed)
    return list(zip(files[:2], files[2:], strict=True))


def shared_mart(options: argparse.Namespace) -> Path:
    """A mart that holds the first of `shared_nights`, built once for all parts. Change only a `copy_of` it."""
    folder = options.mart or options.folder / f"mart_{options.size}_seed_{options.seed}"
    if not (folder / "mart.duckdb").exists():
        first_night = shared_nights(options)[0]
        progress(f"Loading {folder}")
        folder.mkdir(exist_ok=True)
        time_process([*MART, "-C", folder, "load", *first_night])
    return folder


@contextmanager
def copy_of(mart: Path, options: argparse.Namespace) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        yield shutil.copytree(mart, Path(scratch) / "mart", symlinks=True)


@contextmanager
def serving(mart: Path) -> Iterator[tuple[int, int]]:
    """The HTTP and MySQL ports of a server that takes SECRET."""
    command = [*MART, "-C", mart, "serve", "--port", "0", "--mysql-port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"MART_TOKEN": SECRET}
    ) as server:
        try:
            said = server.stderr.readline() + server.stderr.readline()
            ports = re.search(r":(\d+)/.*-P (\d+)", said, re.DOTALL) or sys.exit(f"mart serve did not start: {said}")
            yield int(ports[1]), int(ports[2])
        finally:
            server.terminate()


def peer_python(name: str) -> Path:
    """The Python of a peer's own environment, installed on first use from peers/NAME.txt."""
    home, requirements = ROOT / ".peers" / name, PEERS / f"{name}.txt"
    python, installed = home / "bin" / "python", home / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        progress(f"Installing {name} in {home}")
        time_process([PEER_PYTHON, "-m", "venv", "--clear", home])
        time_process([python, "-m", "pip", "install", "-r", requirements])
        installed.write_text(requirements.read_text())
    return python


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is a label; the others align right."""
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (headings, rule, *rows))


def machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores and {memory:.0f} GB, {system}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
