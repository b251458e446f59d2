"""Recent answers. A generation never changes, so they hold until the next one is published."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response

Endpoint = Callable[[Request], Awaitable[Response]]

_MOST_BYTES = 32_000_000
_MOST_BYTES_EACH = 1_000_000
_OVERHEAD_BYTES = 1000


class Cache:
    def __init__(self, version: Callable[[], object]) -> None:
        self._version = version
        self._kept_for: object = None
        self._kept: OrderedDict[bytes, Response] = OrderedDict()
        self._bytes = 0

    def keeping(self, endpoint: Endpoint) -> Endpoint:
        """For an endpoint whose answer follows from its URL and the generation alone."""

        async def cached(request: Request) -> Response:
            version, key = self._version(), request.scope["raw_path"] + b"?" + request.scope["query_string"]
            if version != self._kept_for:
                self._kept_for, self._kept, self._bytes = version, OrderedDict(), 0
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            response = await endpoint(request)
            if self._version() == version == self._kept_for and key not in self._kept:
                self._keep(key, response)
            return response

        return cached

    def _keep(self, key: bytes, response: Response) -> None:
        if _size(key, response) <= _MOST_BYTES_EACH:
            self._kept[key] = response
            self._bytes += _size(key, response)
        while self._bytes > _MOST_BYTES:
            self._bytes -= _size(*self._kept.popitem(last=False))


def _size(key: bytes, response: Response) -> int:
    return len(key) + len(response.body) + _OVERHEAD_BYTES
