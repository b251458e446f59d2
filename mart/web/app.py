"""The HTTP routes. Each reads its request, and has a worker make the answer."""

import asyncio
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mart.web import answers, outline, reports, views
from mart.web.access import Access, refusal
from mart.web.cache import Cache, Endpoint
from mart.web.pool import Busy, Pool
from mart.web.settings import MOST_QUERY_BYTES, ServeSettings
from mart.web.worker import Failure
from olap.request import Request
from warehouse.errors import MartError, QueryError, suggest

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}
_MOST_NOTE_CHARACTERS = 2000


def create_app(pool: Pool, token: str, settings: ServeSettings) -> ASGIApp:
    cached = Cache(pool.published).keeping
    app = Starlette(
        routes=[
            Route("/", _index),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/api/cube", cached(_cube)),
            Route("/api/sql", _query(answers.sql, "sql"), methods=["POST"]),
            Route("/api/mdx", _query(answers.mdx, "mdx"), methods=["POST"]),
            # The rest answer in the explorer's own shapes.
            Route("/api/sql/page", _query_page(answers.sql_page, "sql"), methods=["POST"]),
            Route("/api/mdx/page", _query_page(answers.mdx_page, "mdx"), methods=["POST"]),
            Route("/api/view", _page(views.view, lambda http: (_request(http, "offset"), _offset(http)))),
            Route("/api/members", _page(outline.level_members, _member_search)),
            Route("/api/model", _page(outline.model)),
            Route("/api/overview", cached(_page(outline.overview, lambda http: _values(http, "cube", "measure")))),
            Route("/api/models", _page(reports.models)),
            Route("/api/segments", cached(_page(reports.segments))),
            Route("/api/call-list", _call_list),
            Route("/api/loads", _page(reports.loads, lambda http: (_number(http, "file"), _offset(http)))),
        ],
        exception_handlers=dict.fromkeys((MartError, HTTPException, ClientDisconnect, Exception), _refuse),
    )
    app.state.pool = pool
    return Access(app, token, settings.hosts)


async def _index(_: HttpRequest) -> Response:
    return FileResponse(_STATIC / "index.html")


async def _cube(http: HttpRequest) -> Response:
    return await _result(http, answers.cube, _request(http, "format"))


async def _call_list(http: HttpRequest) -> Response:
    return await _result(http, reports.call_list, _number(http, "top"))


def _query(job: Callable[..., answers.Answer], language: str) -> Endpoint:
    async def endpoint(http: HttpRequest) -> Response:
        return await _result(http, job, await _text(http, language))

    return endpoint


def _query_page(job: Callable[..., bytes], language: str) -> Endpoint:
    async def endpoint(http: HttpRequest) -> Response:
        body = await _run(http, job, await _text(http, language), _offset(http))
        return Response(body, media_type=_MEDIA_TYPES["json"])

    return endpoint


def _page(job: Callable[..., bytes], arguments: Callable[[HttpRequest], tuple[Any, ...]] = lambda _: ()) -> Endpoint:
    async def endpoint(http: HttpRequest) -> Response:
        return Response(await _run(http, job, *arguments(http)), media_type=_MEDIA_TYPES["json"])

    return endpoint


async def _result(http: HttpRequest, job: Callable[..., answers.Answer], *args: Any) -> Response:
    format = http.query_params.get("format", "json")
    if format not in _MEDIA_TYPES:
        raise QueryError(f"There is no format '{format}'. {suggest(format, _MEDIA_TYPES)}")
    body, notes = await _run(http, job, *args, format)
    headers = {} if format == "json" else {"content-disposition": f'attachment; filename="result.{format}"'}
    if notes:
        headers["x-mart-notes"] = json.dumps(" ".join(notes)[:_MOST_NOTE_CHARACTERS])
    return Response(body, media_type=_MEDIA_TYPES[format], headers=headers)


async def _run(http: HttpRequest, job: Callable[..., Any], *args: Any) -> Any:
    """Run a job for as long as its client waits."""

    async def until_gone() -> None:
        while (await http.receive())["type"] != "http.disconnect":
            pass

    running, gone = asyncio.create_task(http.app.state.pool.run(job, *args)), asyncio.create_task(until_gone())
    try:
        await asyncio.wait([running, gone], return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            raise ClientDisconnect
        return running.result()
    finally:
        running.cancel()
        gone.cancel()


def _request(http: HttpRequest, *others: str) -> Request:
    return Request.from_params(pair for pair in http.query_params.multi_items() if pair[0] not in others)


def _member_search(http: HttpRequest) -> tuple[Request, str]:
    return _request(http, "search"), http.query_params.get("search", "")


def _values(http: HttpRequest, *names: str) -> tuple[str | None, ...]:
    return tuple(http.query_params.get(name) for name in names)


def _number(http: HttpRequest, name: str) -> int | None:
    text = http.query_params.get(name)
    if text and not (text.isdecimal() and len(text) < 16):
        raise QueryError(f"{name} must be a whole number.")
    return int(text) if text else None


def _offset(http: HttpRequest) -> int:
    return _number(http, "offset") or 0


async def _text(http: HttpRequest, language: str) -> str:
    body = bytearray()
    async for piece in http.stream():
        body += piece
        if len(body) > MOST_QUERY_BYTES:
            raise HTTPException(413, f"The query is longer than {MOST_QUERY_BYTES:,} bytes, which is the limit.")
    try:
        content = json.loads(body)
    except ValueError, RecursionError:
        content = None
    match content:
        case dict() if list(content) == [language] and isinstance(text := content[language], str):
            return text
    raise QueryError(f'Send JSON of the form {{"{language}": "…"}}.')


async def _refuse(_: HttpRequest, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail)
        case MartError() | ClientDisconnect():
            status = 503 if isinstance(error, Busy) else 500 if isinstance(error, Failure) else 400
            return refusal(status, str(error).encode(errors="replace").decode())
    logging.getLogger(__name__).error("A request failed unexpectedly.", exc_info=error)
    return refusal(500, "The request failed inside the server. The server's log has the details.")
