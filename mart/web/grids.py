"""A page of a table as the explorer draws it: raw values for charts, and text for people."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mart.output.display import shown_columns
from mart.output.values import is_number, json_text, native
from warehouse.database import fetch
from warehouse.errors import QueryError
from warehouse.model.cubes import title
from warehouse.snapshot import Snapshot
from warehouse.table import Table

PAGE_ROWS = 200
_MOST_COLUMNS = 5_000
_INITIALS = re.compile(r"\b(Auc|Utc|Id)\b")

Json = dict[str, Any]


def grid(table: Table, offset: int = 0, size: int = PAGE_ROWS) -> Json:
    return paged(len(table.rows), offset, lambda first: replace(table, rows=table.rows[first : first + size]), size)


def paged(total: int, offset: int, read: Callable[[int], Table], size: int = PAGE_ROWS) -> Json:
    """The page at an offset, or else the last. `read` gives the rows of the page that starts at a place."""
    offset = min(offset, max(total - 1, 0) // size * size)
    page = read(offset)
    if len(page.columns) > _MOST_COLUMNS:
        raise QueryError(
            f"The result has {len(page.columns):,} columns, and a page shows up to {_MOST_COLUMNS:,}. "
            "Put the larger level on the rows."
        )
    places = [place for place, column in enumerate(page.columns) if column.role != "subtotal"]
    shown = shown_columns(page)
    columns = [
        {
            "name": column.name,
            "caption": _INITIALS.sub(lambda word: word[0].upper(), title(column.name)),
            "role": column.role,
            "member": column.member,
            "numeric": cells.numeric,
            "percent": "%" in (column.format or "") or column.format == "Percent",
        }
        for column, cells in zip((page.columns[place] for place in places), shown, strict=True)
    ]
    return {
        "columns": columns,
        "rows": [[value if is_number(value := native(row[n])) else None for n in places] for row in page.rows],
        "shown": list(zip(*(column.cells for column in shown), strict=True)),
        "offset": offset,
        "size": size,
        "total": total,
        "notes": page.notes,
    }


def page_body(snapshot: Snapshot, content: Json) -> bytes:
    """An answer to the explorer, which always says how fresh it is."""
    return json_text(content | {"freshness": snapshot.cached("freshness", lambda: _freshness(snapshot))}).encode()


def _freshness(snapshot: Snapshot) -> Json:
    [(loaded,)] = fetch(snapshot.con, "SELECT last_load_at_utc FROM mart_info")
    return {
        "generation": snapshot.generation,
        "latest": snapshot.latest and snapshot.latest.date(),
        "loaded": loaded and f"{loaded:%Y-%m-%dT%H:%M:%SZ}",
    }
