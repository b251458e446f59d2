"""A page of a table as the explorer draws it: raw values for charts, and text for people."""

import re
from dataclasses import replace
from typing import Any

from mart.output.display import shown_columns
from mart.output.values import is_number, json_text, native
from warehouse.database import fetch
from warehouse.model.cubes import title
from warehouse.snapshot import Snapshot
from warehouse.table import Table

PAGE_ROWS = 200
_INITIALS = re.compile(r"\b(Auc|Utc|Id)\b")

Json = dict[str, Any]


def grid(table: Table, offset: int = 0, size: int = PAGE_ROWS) -> Json:
    total = len(table.rows)
    offset = min(offset, max(total - 1, 0) // size * size)
    page = replace(table, rows=table.rows[offset : offset + size])
    places = [place for place, column in enumerate(table.columns) if column.role != "subtotal"]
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
        for column, cells in zip((table.columns[place] for place in places), shown, strict=True)
    ]
    return {
        "columns": columns,
        "rows": [[value if is_number(value := native(row[n])) else None for n in places] for row in page.rows],
        "shown": list(zip(*(column.cells for column in shown), strict=True)),
        "offset": offset,
        "size": size,
        "total": total,
        "notes": table.notes,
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
