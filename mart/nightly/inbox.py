"""Loading the inbox: each finished file is loaded and archived, or set aside with its reason."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import count
from pathlib import Path

from etl.options import LoadReport
from etl.readers import list_files
from mart.folders import ARCHIVE, INBOX, REASON, REJECTED
from mart.loading import load
from mart.store import Store
from warehouse.errors import DataError, ModelError
from warehouse.generations import Locked, protect

Version = tuple[int, int, int] | None


@dataclass
class Intake:
    loads: list[LoadReport] = field(default_factory=list)
    rejected: dict[Path, str] = field(default_factory=dict)
    """Where each bad file now is, and why."""
    left: dict[Path, str] = field(default_factory=dict)
    failed: dict[Path, Exception] = field(default_factory=dict)
    """Files that stay in the inbox, since the fault may not be theirs."""


def load_inbox(store: Store, intake: Intake, quiet_seconds: float, group: str | None, today: date) -> None:
    inbox = store.folder / INBOX
    if not inbox.exists():
        private_folder(inbox, group)
    files, skipped = list_files([inbox])
    intake.left |= {path: reason for path, reason in skipped if not path.name.startswith(".")}
    finished = _finished(files, quiet_seconds)
    intake.left |= {path: "still being written" for path in files if path not in finished}

    def put_away(path: Path, folder: str) -> Path | None:
        if _version(path) != finished[path]:
            intake.left[path] = "changed while it was read"
            return None
        private_folder(store.folder / folder, group)
        return _move(path, private_folder(store.folder / folder / str(today), group), group)

    for batch, outcome in _load_good_ones(list(finished), lambda batch: load(store, batch)):
        if isinstance(outcome, LoadReport):
            intake.loads.append(outcome)
            for path in batch:
                put_away(path, ARCHIVE)
        elif not isinstance(outcome, DataError):
            intake.failed[batch[0]] = outcome
        elif moved := put_away(batch[0], REJECTED):
            reason = moved.with_name(moved.name + REASON)
            reason.write_text(f"{outcome}\n", encoding="utf-8", errors="backslashreplace")
            protect(reason, group)
            intake.rejected[moved] = str(outcome)


def private_folder(path: Path, group: str | None) -> Path:
    """One that the user made keeps its permissions."""
    if not path.exists():
        path.mkdir(mode=0o700)
        protect(path, group)
    return path


def _load_good_ones(
    files: list[Path], attempt: Callable[[list[Path]], LoadReport]
) -> Iterator[tuple[list[Path], LoadReport | Exception]]:
    """A load is all or nothing, so a refused batch is split until each bad file stands alone."""
    if not files:
        return
    try:
        outcome: LoadReport | Exception = attempt(files)
    except Locked, ModelError:
        raise  # no other choice of files would fare better
    except Exception as error:
        outcome = error.with_traceback(None)
    if isinstance(outcome, LoadReport) or len(files) == 1:
        yield files, outcome
        return
    # Keeping the others together makes them one step for `mart undo`.
    named = [path for path in files if path.name in str(outcome)]
    suspects = named if 0 < len(named) < len(files) else files[len(files) // 2 :]
    yield from _load_good_ones([path for path in files if path not in suspects], attempt)
    yield from _load_good_ones(suspects, attempt)


def _finished(files: list[Path], quiet_seconds: float) -> dict[Path, Version]:
    """The files that stay unchanged for a while, and that no process has open for writing."""
    versions = {path: version for path in files if (version := _version(path))}
    newest = max((changed for *_, changed in versions.values()), default=0) / 1e9
    time.sleep(min(max(newest + quiet_seconds - time.time(), 0), quiet_seconds))
    writing = _open_for_writing()
    return {
        path: version
        for path, version in versions.items()
        if _version(path) == version and str(path.resolve()) not in writing
    }


def _version(path: Path) -> Version:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _open_for_writing() -> set[str]:
    """On Linux, for the processes that this user may inspect."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in list((process / "fd").iterdir()):
                with suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR:
                        found.add(str(link.readlink()))
    return found


def _move(path: Path, folder: Path, group: str | None) -> Path:
    """The file keeps its name, which may date it, and never replaces another."""
    places = (folder / str(number) / path.name if number > 1 else folder / path.name for number in count(1))
    target = next(place for place in places if not os.path.lexists(place))
    private_folder(target.parent, group)
    if path.is_symlink():
        target.symlink_to(path.resolve())
        path.unlink()
    else:
        shutil.move(path, target)
    return target
