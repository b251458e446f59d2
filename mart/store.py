"""A mart's folder: its model, its published generation, and the one way to change it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from warehouse.database import Connection
from warehouse.errors import MartError, ModelError
from warehouse.generations import Draft, Generations, Locked
from warehouse.model import Model, parse_model, read_model_text
from warehouse.snapshot import Snapshot
lazy from mart.migration import align

MODEL_FILE = "mart.toml"
LOCK_WAIT_SECONDS = 3600


@dataclass
class Change:
    """The next generation, already in line with the model. Set `draft.summary`, or `draft.discard`."""

    draft: Draft
    model: Model

    @property
    def con(self) -> Connection:
        return self.draft.con


class Store:
    def __init__(self, folder: Path, notify: Callable[[str], None] = lambda _: None) -> None:
        self.folder = folder.absolute()
        self.generations = Generations(self.folder)
        self.notify = notify
        self._model_path = self.folder / MODEL_FILE
        self._opened: tuple[object, Snapshot] | None = None
        self._opening = threading.Lock()

    def model(self) -> Model:
        """The model as mart.toml has it now."""
        if not self._model_path.exists():
            if self.generations.published() is None:
                raise ModelError(
                    f"There is no {MODEL_FILE} in {self.folder}. Start a mart with `mart load FILE`, `mart init` or "
                    "`mart demo`, or pick another folder with -C."
                )
            self._model_path.write_text(self.open_published(None).model.text, encoding="utf-8")
            self.notify(f"{MODEL_FILE} was missing, and has been written again as it was at the mart's last change.")
        return parse_model(read_model_text(self._model_path))

    def snapshot(self) -> Snapshot:
        """The published generation. An edit to the model is applied first, unless that would mean waiting."""
        with self._opening:
            if self._opened is None or self._opened[0] != self._version():
                self._opened = self._open()
            return self._opened[1]

    @contextmanager
    def locked(self, wait: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
        with self.generations.lock(wait, self.notify):
            yield

    @contextmanager
    def change(
        self,
        action: str,
        *,
        model: Model | None = None,
        wait: float = LOCK_WAIT_SECONDS,
        discard_data: bool = False,
        rebuild: bool = False,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Iterator[Change]:
        """Take the lock, and publish what the block does to a copy of the mart, unless it raises.

        `meanwhile` is called while the copy is made.
        """
        model = model or self.model()
        with (
            self.locked(wait),
            self.generations.draft(action, model.settings, self.generations.published(), meanwhile=meanwhile) as draft,
        ):
            align(draft, model, discard_data, rebuild)
            yield Change(draft, model)

    def _version(self) -> object:
        """Differs whenever the published file or the model does."""
        try:
            data, model = self.generations.link.stat(), self._model_path.stat()
        except FileNotFoundError:
            return None
        return data.st_ino, data.st_mtime_ns, model.st_mtime_ns, model.st_size

    def _open(self) -> tuple[object, Snapshot]:
        version, model = self._version(), self.model()
        snapshot = self.open_published(model)
        if snapshot.model.text != model.text:
            try:
                if not os.access(self.folder, os.W_OK):
                    raise Locked("This mart is not yours to change.")
                with self.change("migrate", model=model, wait=0) as change:
                    change.draft.summary = f"applied the changes to {MODEL_FILE}"
            except Locked as reason:
                self.notify(f"Answering by the model as it was before {MODEL_FILE} was edited. {reason}")
                return version, snapshot
            self.notify(f"Applied the changes to {MODEL_FILE}.")
            version, snapshot = self._version(), self.open_published(model)
        return version, snapshot

    def open_published(self, model: Model | None) -> Snapshot:
        path = self.generations.published()
        if path is None:
            raise MartError(f"The mart in {self.folder} has no data yet. Load some with `mart load FILE`.")
        try:
            home = self.generations.home
            spill = home / f"spill-{os.urandom(6).hex()}" if os.access(home, os.W_OK) else None
            return Snapshot.open(path, model, spill)
        except duckdb.IOException as error:
            others = [number for number in self.generations.kept() if self.generations.path(number) != path]
            remedy = f"go back with `{self.generations.relinking(others[-1])}`" if others else "restore a backup"
            raise MartError(f"{self.generations.link} cannot be read. If it is damaged, {remedy}.\n{error}") from error
