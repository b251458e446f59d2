"""Publishing. Nobody writes the published file: a change is made to a copy, which then takes its place."""

import fcntl
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from warehouse import catalogue
from warehouse.database import Connection, connect, scalar
from warehouse.drafts import DATABASE, sync, working_copy
from warehouse.errors import MartError
from warehouse.model import Settings

UNDOABLE = ("load", "undo")


class Locked(MartError):
    """Another process is changing the mart."""


@dataclass
class Draft:
    """The next generation, being written."""

    con: Connection
    generation: int
    scratch: Path
    is_new: bool
    start_syncing: Callable[[], None]
    summary: str = ""
    discard: bool = False
    """Set when it turns out that there is nothing to publish."""


class Generations:
    def __init__(self, folder: Path) -> None:
        self.link = folder / DATABASE
        self.home = folder / ".mart"
        self._root = self.home / "generations"
        self._pending = self.home / "link"

    def published(self) -> Path | None:
        """The file that mart.duckdb points at. A mart that has lost either is never taken for an empty one."""
        kept = [] if os.path.lexists(self.link) else self.kept()
        if kept and not self._is_first_pending() and not os.path.lexists(self.link):
            raise MartError(
                f"{self.link} is missing, but the mart's data is still there. Put it back with "
                f"`{self.relinking(kept[-1])}`, or delete {self.home} to start afresh."
            )
        if not self.link.is_symlink():
            # A copy of the folder made without its links has the database itself here.
            return self.link if self.link.exists() else None
        target = self.link.parent / self.link.readlink()
        if not target.exists():
            raise MartError(
                f"{self.link} is a link to {target}, which is missing. Copy or move a mart with its hidden "
                f"{self.home.name} folder, or delete the link to start afresh."
            )
        return target

    def relinking(self, generation: int) -> str:
        """The shell command that publishes a kept generation by hand."""
        return shlex.join(["ln", "-sf", str(self._relative(generation)), str(self.link)])

    def path(self, generation: int) -> Path:
        return self._root / f"{generation:06}" / DATABASE

    def kept(self) -> list[int]:
        return sorted(int(path.parent.name) for path in self._root.glob(f"[0-9]*/{DATABASE}"))

    @contextmanager
    def lock(self, wait: float, on_wait: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        """The system releases the lock when its holder dies, so none is ever stale."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.home / "lock").open("a+") as file:
            deadline, announced = time.monotonic() + wait, False
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    file.seek(0)
                    holder = f"The mart is locked by {file.read() or 'another process'}."
                    if time.monotonic() >= deadline:
                        raise Locked(f"{holder} Try again when it has finished.") from None
                    if not announced:
                        on_wait(f"{holder} Waiting for it.")
                        announced = True
                    time.sleep(0.1)
            file.truncate(0)
            command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:]][:4] if "forget" not in sys.argv else ["mart"])
            file.write(f"process {os.getpid()} ({command}) since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC")
            file.flush()
            yield

    @contextmanager
    def draft(
        self,
        action: str,
        settings: Settings,
        base: Path | None,
        compact: bool = False,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Iterator[Draft]:
        """Change a copy of `base` and publish it, unless the block fails. The caller holds the lock."""
        parent = self._published_generation()
        self._remove(lambda generation: generation > (parent or 0))  # left by a run that was killed
        generation = (parent or 0) + 1
        with working_copy(self.home, settings, base, meanwhile) as copy:
            con = copy.con
            if base is None:
                catalogue.create(con)
            draft = Draft(con, generation, copy.scratch, base is None, copy.start_syncing)
            yield draft
            if draft.discard:
                return
            now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
            catalogue.append_log(con, catalogue.LogEntry(generation, parent, action, now, draft.summary))
            catalogue.put(con, "generation", generation)
            undoable = [entry for entry in catalogue.read_log(con) if entry.action in UNDOABLE]
            self._pending.unlink(missing_ok=True)
            self._pending.symlink_to(self._relative(generation))
            self._keep(copy.seal(compact), generation, settings)
        self._pending.replace(self.link)
        sync(self.link.parent)
        # The parent stays too, for a reader that has followed the link and not yet opened the file.
        keep = {generation, parent, *(entry.parent for entry in undoable[-settings.keep_loads :])}
        self._remove(lambda number: number not in keep)

    @contextmanager
    def rewrite(self, generation: int, settings: Settings) -> Iterator[Connection]:
        """Change a kept generation, leaving no trace of what it held before. The caller holds the lock."""
        with working_copy(self.home, settings, self.path(generation)) as copy:
            yield copy.con
            self._keep(copy.seal(compact=True), generation, settings)

    def _keep(self, file: Path, generation: int, settings: Settings) -> None:
        target = self.path(generation)
        target.parent.mkdir(parents=True, exist_ok=True)
        for path in (self.home, self._root, target.parent, file):
            protect(path, settings.group, writable=path != file)
        file.replace(target)
        sync(target.parent)
        sync(self._root)

    def _relative(self, generation: int) -> Path:
        return self.path(generation).relative_to(self.link.parent)

    def _is_first_pending(self) -> bool:
        """Whether the first generation is about to be published, or was when its run was killed."""
        try:
            return self._pending.readlink() == self._relative(1)
        except FileNotFoundError:
            return False

    def _published_generation(self) -> int | None:
        published = self.published()
        if published is None:
            return None
        if published.parent.parent == self._root:
            return int(published.parent.name)
        with connect(published, access_mode="read_only") as con:
            return int(scalar(con, "SELECT generation FROM mart_info"))

    def _remove(self, unwanted: Callable[[int], bool]) -> None:
        for folder in self._root.glob("[0-9]*"):
            if unwanted(int(folder.name)):
                shutil.rmtree(folder)


def protect(path: Path, group: str | None, writable: bool = True) -> None:
    """Make a file or folder its owner's alone, or readable by one group too."""
    owner, members = (0o700, 0o050) if path.is_dir() else (0o600 if writable else 0o400, 0o040)
    if group:
        try:
            shutil.chown(path, group=group)
        except LookupError as error:
            raise MartError(f"mart.toml: settings.group names '{group}', which is not a group here.") from error
    path.chmod(owner | members if group else owner)
