"""Rows that were worked out in Python, as SQL."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from warehouse.sql import ident, literal


def rows_sql(types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> str:
    """Each column is one JSON string, which DuckDB parses far faster than a list of literals."""
    columns = []
    for place, (name, kind) in enumerate(types.items()):
        texts = json.dumps([None if row[place] is None else str(row[place]) for row in rows])
        columns.append(f"CAST(unnest(from_json({literal(texts)}, '[\"VARCHAR\"]')) AS {kind}) AS {ident(name)}")
    return f"SELECT {', '.join(columns)}"
