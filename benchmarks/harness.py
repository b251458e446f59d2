"""Timing and reporting for every benchmark. It imports nothing heavy: a child inherits its parent's peak memory."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"
MART = (sys.executable, "-m", "mart")

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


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


def time_call(call: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds of a call in this process, after one run to warm it."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def sample_files(folder: Path, *options: object) -> list[Path]:
    """The feeds that `mart sample` writes with these options, by name. They are kept under `folder` for next time."""
    feeds = folder / "_".join(["sample", *(str(option).lstrip("-") for option in options)])
    if not feeds.is_dir():
        progress(f"Generating {feeds}")
        draft = feeds.with_name(f"{feeds.name}.draft")
        time_process([*MART, "sample", draft, "--overwrite", *options])
        draft.rename(feeds)
    return sorted(feeds.glob("*.csv"))


def peer_python(name: str) -> Path:
    """The Python of a peer's own environment, installed on first use from peers/NAME.txt."""
    home, requirements = ROOT / ".peers" / name, PEERS / f"{name}.txt"
    python, installed = home / "bin" / "python", home / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        progress(f"Installing {name} in {home}")
        venv.create(home, with_pip=True, symlinks=True)
        time_process([python, "-m", "pip", "install", "-r", requirements])
        installed.write_text(requirements.read_text())
    return python


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is a label; the others align right."""
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (headings, rule, *rows))


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
