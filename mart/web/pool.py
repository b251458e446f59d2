"""The worker processes. Only a process can be stopped at any point of a query, and give back all its memory."""

import asyncio
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate

import psutil

from mart.store import Store
from mart.web.guard import Scope, memory_error
from mart.web.settings import ServeSettings
from mart.web.worker import LENGTH, Failure, Published, framed
from warehouse.errors import MartError, QueryError

_CHECK_SECONDS = 0.05
_SLOW_SECONDS = 0.5
"""After this, a job's worker no longer counts as available, and another is started."""
_START_SECONDS = 10
_SPARE_SECONDS = 60
_MOST_READY = 6
_INTERPRETER_MB = 250
_PIPE_BUFFER = 1 << 20


class Busy(MartError):
    """No worker came free in time."""


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.abandoned = False

    def send(self, value: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(framed(value))

    async def receive(self) -> Any:
        assert self.process.stdout
        try:
            head = await self.process.stdout.readexactly(LENGTH.size)
            return pickle.loads(await self.process.stdout.readexactly(*LENGTH.unpack(head)))
        except asyncio.IncompleteReadError:
            await self.process.wait()
            return Failure("The process that ran the query ended before it answered. Try a simpler query.")

    def megabytes(self) -> float:
        try:
            return float(psutil.Process(self.process.pid).memory_info().rss) / 1e6
        except psutil.NoSuchProcess:
            return 0

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()


class Pool:
    """Keeps a few workers ready however many slow queries are running, up to `settings.queries` in all."""

    def __init__(self, store: Store, settings: ServeSettings) -> None:
        self._store, self._settings = store, settings
        self._ready = min(2 * (os.cpu_count() or 1), _MOST_READY, settings.queries)
        self._idle: asyncio.Queue[_Worker] = asyncio.Queue()
        self._turn = asyncio.Lock()
        self._workers: set[_Worker] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._size = self._slow = 0
        self._spares_until = 0.0
        self._closed = False
        # Exports are drafted in files, which a stopped worker would leave behind.
        self._scratch = tempfile.TemporaryDirectory(prefix="mart-serve-")

    async def __aenter__(self) -> Pool:
        self._top_up()
        await asyncio.gather(*self._tasks)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self._workers))
        self._scratch.cleanup()

    async def run[**P, T](self, job: Callable[Concatenate[Scope, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a job on the published generation. Cancelling this stops it."""
        worker = await self._take()
        watching = self._start(self._watch(worker, partial(_call, job, args, kwargs)))
        try:
            answer: T = await asyncio.shield(watching)
        except asyncio.CancelledError:
            if not watching.done():
                worker.abandoned = True
            raise
        if isinstance(answer, MartError):
            raise answer
        return answer

    def published(self) -> Published:
        path = self._store.generations.published()
        if path is None or not path.exists():
            raise Failure("The mart's data has been moved or removed. Put it back, or load it again.")
        status = path.stat()
        return Published(path, status.st_ino, status.st_mtime_ns)

    async def _take(self) -> _Worker:
        try:
            # The lock is first come, first served. The queue alone lets a newcomer overtake those who wait.
            async with asyncio.timeout(self._settings.seconds + _START_SECONDS), self._turn:
                while (worker := await self._idle.get()).process.returncode is not None:
                    self._retire(worker)
        except TimeoutError:
            raise Busy(
                f"The server is busy with {self._settings.queries} queries, which is the limit. "
                "Try again, or raise `queries` under [serve] in mart.toml."
            ) from None
        worker.abandoned = False
        return worker

    async def _watch(self, worker: _Worker, job: Callable[[Scope], Any]) -> Any:
        """The job's answer, or the error that ended it."""
        try:
            worker.send((self.published(), job))
        except Failure as failure:
            self._idle.put_nowait(worker)
            return failure
        answer = self._start(worker.receive())
        start, slow, error = time.monotonic(), False, None
        while not error and not (await asyncio.wait([answer], timeout=_CHECK_SECONDS))[0]:
            elapsed = time.monotonic() - start
            if elapsed > _SLOW_SECONDS and not slow:
                slow = True
                self._slow += 1
                self._top_up()
            error = self._overrun(worker, elapsed)
        self._slow -= slow
        if error:
            answer.cancel()
            await asyncio.wait([answer])
        if slow:
            self._spares_until = time.monotonic() + _SPARE_SECONDS
        if error or self._is_spent(worker, slow):
            self._retire(worker)
        else:
            self._idle.put_nowait(worker)
        return error or answer.result()

    def _overrun(self, worker: _Worker, elapsed: float) -> MartError | None:
        # A quick job is cheaper to finish than its worker is to replace.
        if worker.abandoned and elapsed > _SLOW_SECONDS:
            return QueryError("The client left.")
        if elapsed > self._settings.seconds:
            return QueryError(
                f"The query was stopped at the time limit of {self._settings.seconds:g} seconds. "
                "Narrow it, or raise `seconds` under [serve] in mart.toml."
            )
        # DuckDB's own limit covers neither long values nor the result.
        if worker.megabytes() > self._settings.memory_mb + _INTERPRETER_MB:
            return memory_error(self._settings)
        return None

    def _is_spent(self, worker: _Worker, was_slow: bool) -> bool:
        """Memory that a job left behind would count against the next one."""
        is_bloated = was_slow and worker.megabytes() > self._settings.memory_mb / 2 + _INTERPRETER_MB
        is_spare = self._size - self._slow > self._ready and time.monotonic() > self._spares_until
        return is_bloated or is_spare or worker.process.returncode is not None

    def _retire(self, worker: _Worker) -> None:
        async def stop() -> None:
            await worker.stop()
            self._workers.discard(worker)

        self._size -= 1
        self._start(stop())
        self._top_up()

    def _top_up(self) -> None:
        while not self._closed and self._size < min(self._ready + self._slow, self._settings.queries):
            self._size += 1
            self._start(self._add())

    async def _add(self) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "MART_TOKEN"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", "from mart.web.worker import main; main()"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_PIPE_BUFFER,
            env=environment | {"TMPDIR": self._scratch.name},
            start_new_session=True,  # Ctrl-C is for the server, which then stops its workers
        )
        worker = _Worker(process)
        self._workers.add(worker)
        worker.send((self._store.folder, self._settings))
        with suppress(Failure):
            worker.send((self.published(), _warm))
            await worker.receive()
        self._idle.put_nowait(worker)

    def _start[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _call[T](job: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any], scope: Scope) -> T:
    return job(scope, *args, **kwargs)


def _warm(scope: Scope) -> None:
    scope.read("SELECT 1")
