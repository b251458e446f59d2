"""Hashes that stand for the values themselves, so that two different rows must not share one.

DuckDB hashes text eight bytes at a time, and never mixes the last of the eight into the first. So texts that differ
only at, say, bytes 8 and 16 collide once in 256 times. A copy moved along by four bytes tells them apart.
"""

from collections.abc import Iterable

_TEXTS = ("VARCHAR", "BLOB", "JSON")


def text_hash_sql(text: str) -> str:
    return f"hash({text}, '....' || {text})"


def hash_sql(values: Iterable[tuple[str, str]]) -> str:
    """Of SQL expressions, each with its type."""
    parts = []
    for value, kind in values:
        text = f"CAST({value} AS VARCHAR)"
        is_long = f"strlen({text}) > 12"  # shorter ones are safe, and the copy is dear
        parts.append(
            f"CASE WHEN {is_long} THEN {text_hash_sql(text)} ELSE hash({text}) END" if kind in _TEXTS else value
        )
    return f"hash({', '.join(parts) or 0})"
