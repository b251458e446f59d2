"""16 clients on `mart serve`: alone, beside a slow query, and while a night's load publishes."""

import asyncio
import json
import random
import re
import statistics
import time
from collections.abc import Awaitable, Sequence
from pathlib import Path
from urllib.parse import urlencode

from harness import (
    MART,
    SECRET,
    copy_of,
    markdown_table,
    part_parser,
    progress,
    record,
    serving,
    shared_mart,
    shared_nights,
    time_process,
)

CLIENTS = 16
QUERIES = 300
RATE, SLOWEST_SECONDS = 200, 0.100
"""The targets: queries a second, and their 95th percentile."""
SLOW = "select client_id, median(duration), count(distinct day) from contacts, range(1000000) group by all limit 1"
TIMES = ["year", "quarter", "month", None]
ATTRIBUTES = ["job", "marital", "education", "housing", "loan", "channel", "poutcome", "age_band", "balance_band"]
SLICES = ["job=student", "marital=single", "housing=yes", "loan=no", "education=tertiary"]


class Client:
    """As little HTTP as will do, since the clients share the server's cores."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def connect(cls, port: int) -> Client:
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    def send(self, path: str, body: str = "") -> None:
        head = f"Host: localhost\r\nAuthorization: Bearer {SECRET}\r\nContent-Length: {len(body)}"
        self.writer.write(f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())

    async def get(self, path: str) -> bytes | None:
        """The body, or None for an error."""
        self.send(path)
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        return body if head.startswith(b"HTTP/1.1 200") else None


async def cuboid_queries(client: Client, seed: int) -> list[str]:
    """Different queries of up to a calendar level, an attribute and a slice, each answered from a cuboid."""
    draw, found = random.Random(seed), set()
    for _ in range(QUERIES * 10):
        levels = [("by", level) for level in (draw.choice(TIMES), draw.choice(ATTRIBUTES)) if level]
        query = urlencode(levels + [("slice", draw.choice(SLICES))] * draw.randrange(2))
        if len(found) < QUERIES and query not in found:
            plan = json.loads(await client.get(f"/api/view?{query}"))["plan"]
            found |= set() if "fact rows" in plan else {query}
    return [f"/api/cube?{query}" for query in sorted(found)]


async def phase(
    name: str, port: int, paths: list[str], meanwhile: Awaitable[object], cached: bool = False
) -> list[object]:
    """Each client asks again as soon as it is answered. An answer must equal the one before or after the phase."""
    referee = await Client.connect(port)
    before = {path: await referee.get(path) for path in paths}
    times: list[float] = []
    changed: list[tuple[str, bytes | None]] = []
    running = asyncio.ensure_future(meanwhile)

    async def keep_asking(seed: int) -> None:
        client, draw = await Client.connect(port), random.Random(f"{name} {seed}")
        while not running.done():
            path, start = draw.choice(paths), time.perf_counter()
            # A limit that no answer reaches makes each URL new, which keeps the server's cache out of it.
            body = await client.get(path if cached else f"{path}&limit={draw.randrange(10**6, 10**15)}")
            times.append(time.perf_counter() - start)
            changed.extend([(path, body)] * (body is None or body != before[path]))
        client.writer.close()

    start = time.perf_counter()
    await asyncio.gather(running, *map(keep_asking, range(CLIENTS)))
    seconds = time.perf_counter() - start
    after = {path: await referee.get(path) for path in paths}
    errors = sum(body is None for _, body in changed)
    mixed = sum(body not in (None, after[path]) for path, body in changed)
    cuts = statistics.quantiles(times, n=100)
    spread = [f"{value * 1000:.0f}" for value in (cuts[49], cuts[94], max(times))]
    progress(f"{name}: {len(changed) - errors - mixed:,} of {len(times):,} answers came from a new generation")
    if not cached:
        record(f"Serving beside: {name}, time a query", seconds / len(times), "target", 1 / RATE, at_most=1)
        record(f"Serving beside: {name}, 95th percentile", cuts[94], "target", SLOWEST_SECONDS, at_most=1)
    return [name, f"{seconds:.0f}", f"{len(times) / seconds:.0f}", *spread, errors, mixed]


async def measure(port: int, folder: Path, night: Sequence[Path], seconds: float, seed: int) -> list[list[object]]:
    async def slow_query() -> None:
        client = await Client.connect(port)
        client.send("/api/sql", json.dumps({"sql": SLOW}))
        try:
            await asyncio.wait_for(client.reader.read(1), seconds)
        except TimeoutError:
            client.writer.close()
        else:
            raise SystemExit("The slow query ended early.")

    async def load() -> None:
        await asyncio.to_thread(time_process, [*MART, "-C", folder, "load", *night])
        await asyncio.sleep(1)

    paths = await cuboid_queries(await Client.connect(port), seed)
    progress(f"{len(paths)} different queries")
    return [
        await phase("Nothing", port, paths, asyncio.sleep(seconds)),
        await phase("One slow query", port, paths, slow_query()),
        await phase("A night's load, which publishes", port, paths, load()),
        await phase("Nothing, with repeats from the cache", port, paths, asyncio.sleep(seconds / 3), cached=True),
    ]


def main() -> None:
    options = part_parser(__doc__).parse_args()
    seconds = 5 if options.size == "large" else 1
    with copy_of(shared_mart(options), options) as folder, serving(folder) as (port, _):
        rows = asyncio.run(measure(port, folder, shared_nights(options)[1], seconds, options.seed))
    print(
        f"{CLIENTS} HTTP clients on loopback share the server's cores, and each asks again as soon as it is answered. "
        "The queries have up to a calendar level, an attribute and a slice, and are answered from cuboids. All but the "
        "last row go round the server's cache. An answer is mixed if it equals neither the one before the run nor the "
        "one after.\n"
    )
    headings = ["Running beside them", "Seconds", "Queries a second", "Median ms", "95% ms", "Longest ms"]
    target = ["Target", "", f"at least {RATE}", "", f"under {SLOWEST_SECONDS * 1000:.0f}", "", 0, 0]
    print(markdown_table([*headings, "Errors", "Mixed"], [*rows, target]))


if __name__ == "__main__":
    main()
