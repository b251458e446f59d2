"""Who may make an HTTP request, and the headers that keep its answer private."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status, {"www-authenticate": "Bearer"} if status == 401 else None)


class Access:
    """Everything needs the secret but the explorer's own files, which hold no data."""

    def __init__(self, app: ASGIApp, token: str, hosts: tuple[str, ...]) -> None:
        self._app, self._token, self._hosts = app, token.encode(), hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        app = self._refusal(Headers(scope=scope), scope["path"]) or self._app
        await app(scope, receive, send_private)

    def _refusal(self, headers: Headers, path: str) -> Response | None:
        host = headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host) not in (*_LOOPBACK, *self._hosts):
            return refusal(403, "This host name is not served. Use localhost, or add it to `hosts` under [serve].")
        origin = headers.get("origin", "").lower()
        own = (f"http://{host}", f"https://{host}", *(f"https://{name}" for name in self._hosts))
        if origin and origin not in own:
            return refusal(403, "Requests from other sites' pages are refused.")
        if path == "/" or path.startswith("/static/"):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), self._token):
            return refusal(401, "The secret is missing or wrong. Send it as `Authorization: Bearer SECRET`.")
        return None
