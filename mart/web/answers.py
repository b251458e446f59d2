"""The jobs behind the API: cube, SQL and MDX queries, in the command line's formats."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mart.mdx import MdxResult
from mart.output.files import save, text_pieces
from mart.web.grids import PAGE_ROWS, grid, page_body, paged
from mart.web.guard import Scope
from olap import report
from olap.compile import compile_plan
from olap.estimates import may_be_long
from olap.plan import plan
from olap.query import Query
from olap.report.table import Report
from olap.request import Request
from warehouse.database import scalar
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
    answer = Report(snapshot, request)
    if not (request.pivot or request.top or request.having or request.drill_down) and request.limit is None:
        _count_first(scope, answer.figures.query)
    table = scope.bounded(answer.table())
    return written(table, format), table.notes


def _count_first(scope: Scope, query: Query) -> None:
    """Millions of rows are counted far sooner than they are fetched."""
    snapshot, cube = scope.snapshot, scope.snapshot.model.cube(query.cube)
    if any(may_be_long(snapshot, cube, [level]) for level in query.levels):
        chosen = plan(snapshot, query)
        if (chosen.rows_read or sum(map(snapshot.fact_rows, cube.facts))) > scope.settings.rows:
            scope.require_rows(scalar(snapshot.con, f"SELECT count(*) FROM ({compile_plan(snapshot, chosen)})"))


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
