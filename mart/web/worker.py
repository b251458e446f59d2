"""A process that runs one job at a time. Jobs come pickled on standard input, and answers leave the same way."""

import gc
import logging
import os
import pickle
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import duckdb

from mart.store import Store
from mart.web.guard import Scope, lock, readable
from mart.web.settings import ServeSettings
from warehouse.errors import MartError
from warehouse.snapshot import Snapshot

LENGTH = struct.Struct("<Q")
_ORPHAN_SECONDS = 10
_OBJECTS_A_COLLECTION = 100_000
"""At Python's 700, looking for garbage among a long result's rows takes as long as making them."""


class Failure(MartError):
    """The server's fault, not the query's."""


@dataclass(frozen=True)
class Published:
    """A generation's file, told apart from another that later takes its name."""

    path: Path
    inode: int
    modified: int


def framed(value: object) -> bytes:
    body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body


class _Reader:
    def __init__(self, folder: Path, settings: ServeSettings) -> None:
        self._folder, self._settings = folder, settings
        self._opened: tuple[Published, Scope] | None = None

    def run(self, published: Published, job: Callable[[Scope], Any]) -> Any:
        """The job's answer, or the error to raise in its place."""
        try:
            return job(self._scope(published))
        except MartError as error:
            return error.with_traceback(None)
        except Exception as error:
            if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                self._opened = None  # DuckDB refuses all further queries on that database
            if known := readable(error, self._settings):
                return known
            logging.getLogger(__name__).exception("A query failed unexpectedly.")
            return Failure("The query failed inside the server. The server's log has the details.")

    def _scope(self, published: Published) -> Scope:
        if self._opened is None or self._opened[0] != published:
            model = None
            with suppress(MartError):  # while mart.toml is being edited, the generation's own model serves
                model = Store(self._folder).model()
            snapshot = Snapshot.open(published.path, model)
            lock(snapshot.con, self._settings)
            if self._opened:
                self._opened[1].snapshot.con.close()
            self._opened = published, Scope(self._folder, snapshot, self._settings)
        return self._opened[1]


def _receive(source: BinaryIO) -> Any:
    head = source.read(LENGTH.size)
    return pickle.loads(source.read(*LENGTH.unpack(head))) if head else None


def main() -> None:
    # Whatever a library prints must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for module in ("mart.web.views", "mart.web.mysql.statements"):
        import_module(module)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    folder, settings = _receive(sys.stdin.buffer) or sys.exit()
    reader = _Reader(folder, settings)
    while order := _receive(sys.stdin.buffer):
        # The server ends a job that overruns. Should the server itself have died, the alarm does.
        signal.alarm(int(settings.seconds) + _ORPHAN_SECONDS)
        answer = framed(reader.run(*order))
        signal.alarm(0)
        answers.write(answer)
        answers.flush()
        del answer
