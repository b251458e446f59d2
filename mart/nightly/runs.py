"""The log of nightly runs. It is kept outside the generations, so an undo leaves it alone."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from warehouse.generations import Generations, Locked, protect
from warehouse.table import Table

_KEPT_RUNS = 400


@dataclass
class Run:
    started_at_utc: str
    status: str = "running"
    """ok, warning or failed; running until it ends."""
    seconds: float | None = None
    files: int = 0
    rows: int = 0
    model: int | None = None
    listed: int | None = None
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def recent_runs(folder: Path, count: int = 5) -> Table:
    """The newest last."""
    runs = []
    for path in sorted(_log(folder).glob("*.json"))[-count:]:
        with suppress(ValueError, OSError):  # cut short by a crash, or just pruned
            runs.append(Run(**json.loads(path.read_text(encoding="utf-8"))))
    for run in runs:
        if run.status == "running" and not (run is runs[-1] and _is_running(folder)):
            run.status = "killed"
    return runs_table(runs)


def runs_table(runs: list[Run]) -> Table:
    names = ["started_at_utc", "status", "seconds", "files", "rows", "model", "listed"]
    rows = [(*(getattr(run, name) for name in names), next(iter([*run.failures, *run.warnings]), None)) for run in runs]
    return Table.of([*names, "remark"], rows, {"seconds": "0.0", "model": "0", "rows": "#,##0", "listed": "#,##0"})


@contextmanager
def logged_run(folder: Path, group: str | None) -> Iterator[Run]:
    """The only run in this mart. Its entry is written at the start too, so that a killed run leaves a trace."""
    log = _log(folder)
    for path in (log.parent, log):
        path.mkdir(mode=0o700, exist_ok=True)
        protect(path, group)
    with (log / "lock").open("a") as lock:
        protect(log / "lock", group)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Locked("Another `mart nightly` is running on this mart. Run it again when that has ended.") from None
        start = datetime.now(UTC)
        run, entry = Run(f"{start:%Y-%m-%d %H:%M:%S}"), log / f"{start:%Y%m%dT%H%M%S%f}.json"
        _write(entry, run, group)
        yield run
        run.status = "failed" if run.failures else "warning" if run.warnings else "ok"
        run.seconds = round((datetime.now(UTC) - start).total_seconds(), 1)
        _write(entry, run, group)
        for old in sorted(log.glob("*.json"))[:-_KEPT_RUNS]:
            old.unlink()


def _write(entry: Path, run: Run, group: str | None) -> None:
    entry.write_text(json.dumps(asdict(run)), encoding="utf-8")
    protect(entry, group)


def _is_running(folder: Path) -> bool:
    with (_log(folder) / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _log(folder: Path) -> Path:
    return Generations(folder).home / "runs"
