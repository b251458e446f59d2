"""The jobs behind the API: cube, SQL and MDX queries, in the command line's formats."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mart.mdx import MdxResult
from mart.output.files import save, text_pieces
from mart.web.grids import PAGE_ROWS, grid, page_body, paged
from mart.web.guard import Scope
from olap import report
from olap.request import Request
from warehouse.table import Table

Answer = tuple[bytes, tuple[str, ...]]
"""A response's body, and the notes on it."""


def cube(scope: Scope, request: Request, format: str) -> Answer:
    snapshot = scope.snapshot
    if request.drill_through:
        sql, notes = report.drill_through(snapshot, request)
        return written(scope.read(sql), format), notes
    if request == Request(request.cube, as_is=request.as_is, use_cuboids=request.use_cuboids):
        request = report.overview(snapshot.model.cube(request.cube), request)
    table = scope.bounded(report.answer(snapshot, request))
    return written(table, format), table.notes


def sql(scope: Scope, text: str, format: str) -> Answer:
    return written(scope.rewritten(text).run(scope.read), format), ()


def mdx(scope: Scope, text: str, format: str) -> Answer:
    result = _mdx_result(scope, text)
    return result.to_json().encode() if format == "json" else written(result.table, format), ()


def _mdx_result(scope: Scope, text: str) -> MdxResult:
    result = MdxResult(scope.store, text, most_facts=scope.settings.rows)
    scope.require_rows(len(result))
    return result


def sql_page(scope: Scope, text: str, offset: int) -> bytes:
    start = time.perf_counter()
    rewritten = scope.rewritten(text)
    page = grid(rewritten.run(scope.read), offset)
    content = {"grid": page, "plan": rewritten.explanation, "sql": rewritten.sql, "ms": milliseconds_since(start)}
    return page_body(scope.snapshot, content)


def mdx_page(scope: Scope, text: str, offset: int) -> bytes:
    start = time.perf_counter()
    result = _mdx_result(scope, text)
    page = paged(len(result), offset, lambda first: result.formatted(slice(first, first + PAGE_ROWS)))
    return page_body(scope.snapshot, {"grid": page, "ms": milliseconds_since(start)})


def milliseconds_since(start: float) -> int:
    return round((time.perf_counter() - start) * 1000)


def written(table: Table, format: str) -> bytes:
    if format in ("json", "csv"):
        return "".join(text_pieces(table, format, guard=True)).encode()
    with TemporaryDirectory() as folder:
        path = Path(folder) / f"result.{format}"
        save(table, path)
        return path.read_bytes()
