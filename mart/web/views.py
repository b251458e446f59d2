"""One page of the explorer's pivot table: its cells, the members behind each, totals, and how it was answered."""

import re
import time
from dataclasses import replace
from typing import Any

from mart.web.answers import milliseconds_since
from mart.web.grids import PAGE_ROWS, Json, grid, page_body, paged
from mart.web.guard import Scope
from olap import report
from olap.members import key_text
from olap.report.headings import OTHER
from olap.report.layout import conditions_of
from olap.report.table import Report
from olap.request import Request
from warehouse.database import fetch, scalar
from warehouse.model.cubes import title
from warehouse.snapshot import Snapshot
from warehouse.table import Table

_TOTAL = "Total"
_TIE_BREAKERS = 3

Members = list[tuple[str, str]]
"""Levels and keys, as a slice takes them."""


class _Pivot(Report):
    def column_members(self) -> list[Members]:
        names = [level.name for level in self.layout.pivot]
        return [list(zip(names, map(key_text, keys), strict=True)) for keys in self._pivoted_members()]


def view(scope: Scope, request: Request, offset: int) -> bytes:
    start, snapshot = time.perf_counter(), scope.snapshot
    content = _facts(scope, request, offset) if request.drill_through else _cells(snapshot, request, offset)
    content["ms"] = milliseconds_since(start)
    plan, _, rest = report.explain(snapshot, request).partition("\n\n")
    sql, *further = re.split(r"\n\n(?=Further queries.*$)", rest)
    explained = {"plan": "\n".join([plan, *further]), "sql": sql, "command": request.to_command()}
    return page_body(snapshot, content | explained)


def _facts(scope: Scope, request: Request, offset: int) -> Json:
    con = scope.snapshot.con
    sql, notes = report.drill_through(scope.snapshot, request)
    total = scalar(con, f"SELECT count(*) FROM ({sql})")
    # Pages only fit together in a fixed order, which the leading columns give: they are the keys.
    leading = tuple(name for name, *_ in fetch(con, f"DESCRIBE {sql}")[:_TIE_BREAKERS])
    ordered, _ = report.drill_through(scope.snapshot, replace(request, sort=(*request.sort, *leading), limit=None))
    page = paged(total, offset, lambda n: scope.read(f"{ordered} LIMIT {min(PAGE_ROWS, total - n)} OFFSET {n}"))
    return {"grid": page | {"notes": notes}}


def _cells(snapshot: Snapshot, request: Request, offset: int) -> Json:
    pivot = _Pivot(snapshot, request)
    table, outputs, across = pivot.table(), pivot.outputs, pivot.column_members()
    # A total of derived columns, or over rows that are hidden, would not be the total of what is shown.
    totalled = not (request.rollup or request.having or request.limit or any(output.function for output in outputs))
    if totalled and across and not request.top:
        table = _with_row_totals(snapshot, request, table)
    page = grid(table, offset)
    measured = [column for column in page["columns"] if column["role"] == "measure"]
    for column in page["columns"]:
        column["sort"] = column["name"] if column["role"] else None
    for place, column in enumerate(measured):
        member, own = divmod(place, len(outputs))
        output = outputs[own]
        column["measure"] = output.name
        column["caption"] = title(output.name) if output.function else output.measure.caption
        column["source"] = output.measure.name
        column["keys"] = across[member] if member < len(across) else []
        if across and not column["keys"]:
            column |= {"member": _TOTAL, "sort": output.name}
    levels = [(place, column.name) for place, column in enumerate(table.columns) if column.role in ("level", "time")]
    keys = [_row_members(levels, row) for row in table.rows[page["offset"] : page["offset"] + PAGE_ROWS]]
    footer = _footer(snapshot, request, table) if totalled and levels and table.rows else None
    return {"grid": page, "keys": keys, "footer": footer}


def _row_members(levels: list[tuple[int, str]], row: tuple[Any, ...]) -> Members | None:
    """None for the row of other members, which no slice selects."""
    members = [(name, key_text(row[place])) for place, name in levels if row[place] not in (None, "")]
    return None if any(key == str(OTHER) for _, key in members) else members


def _with_row_totals(snapshot: Snapshot, request: Request, table: Table) -> Table:
    totals = report.answer(snapshot, replace(request, pivot=None, sort=()))
    width = sum(column.role != "measure" for column in totals.columns)
    by_keys = {row[:width]: row[width:] for row in totals.rows}
    added = tuple(replace(column, member=_TOTAL) for column in totals.columns[width:])
    rows = [(*row, *by_keys.get(row[:width], [None] * len(added))) for row in table.rows]
    return replace(table, columns=(*table.columns, *added), rows=rows)


def _footer(snapshot: Snapshot, request: Request, table: Table) -> list[str]:
    """Each column's total over every page."""
    whole = replace(request, by=(), drill_down=None, conditions=conditions_of(request), sort=(), top=None)
    totals = report.answer(snapshot, whole)
    if request.pivot:
        totals = _with_row_totals(snapshot, whole, totals)
    names = [(column.name, column.member) for column in totals.columns]
    shown = dict(zip(names, grid(totals)["shown"][0], strict=True))
    return [shown.get((column.name, column.member), "") for column in table.columns]
