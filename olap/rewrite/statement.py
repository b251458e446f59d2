"""Admitting one read-only statement, as DuckDB's own parser reads it."""

import re
from itertools import pairwise

import duckdb
from duckdb import StatementType

from warehouse.database import Connection
from warehouse.errors import QueryError

_WORD = re.compile(rb"\w+|.", re.DOTALL)
_WRITES = {"insert", "update", "delete", "merge", "copy", "truncate"}
_MENTIONS_WRITE = re.compile("|".join(_WRITES), re.IGNORECASE)
_QUERY_STARTS = {"select", "from", "with", "values", "table", "(", "describe", "desc", "show", "summarize"}
_QUERY_STARTS |= {"pivot", "pivot_wider", "unpivot", "pivot_longer"}


def split_statement(con: Connection, text: str) -> tuple[str, str]:
    """Any leading EXPLAIN with its options, and the query. Anything but one query is refused."""
    if "\0" in text or (not text.isascii() and re.search("[\ud800-\udfff]", text)):
        raise QueryError("The SQL is not plain UTF-8 text. Save it as UTF-8.")
    statements = con.extract_statements(text)
    if not statements:
        raise QueryError("There is no SQL to run. Give a query, such as SHOW TABLES.")
    if len(statements) > 1:
        raise QueryError(f"The text holds {len(statements)} statements. Run one at a time.")
    kind = statements[0].type
    if kind == StatementType.SELECT and not _MENTIONS_WRITE.search(text):
        return "", text
    places, words = tokens(text)
    if kind == StatementType.EXPLAIN:
        encoded, start = text.encode(), places[_after_explain(words)]
        prefix, query = split_statement(con, encoded[start:].decode())
        return encoded[:start].decode() + prefix, query
    # A PIVOT that has to look up its columns counts as several statements.
    if kind != StatementType.SELECT and not (kind == StatementType.MULTI and words[0] in _QUERY_STARTS):
        raise _refusal(_first_write(words) or words[0])
    if write := _first_write(words):
        raise _refusal(write)
    return "", text


def tokens(text: str) -> tuple[list[int], list[str]]:
    """The byte at which each token begins, and its first word or character. Comments are left out.

    >>> tokens("SELECT /* ; */ 'x';")
    ([0, 15, 18], ['select', "'", ';'])
    """
    encoded = text.encode()
    places = [place for place, kind in duckdb.tokenize(text) if kind != duckdb.token_type.comment]
    found = [word for place in places if (word := _WORD.match(encoded, place))]
    return [word.start() for word in found], [word[0].decode(errors="replace").lower() for word in found]


def calls_measure(text: str) -> bool:
    return "measure" in text.lower() and ("measure", "(") in pairwise(tokens(text)[1])


def _after_explain(words: list[str]) -> int:
    start = words.index("explain") + 1
    start += words[start] in ("analyze", "analyse")
    has_options = words[start] == "(" and words[start + 1] not in _QUERY_STARTS
    return words.index(")", start) + 1 if has_options else start


def _first_write(words: list[str]) -> str | None:
    """A statement that writes from inside a WITH clause, or after one."""
    for n, (before, word) in enumerate(pairwise(words[:-1])):
        opens_cte = before == "(" and words[n - 1] in ("as", "materialized")
        if word in _WRITES and (opens_cte or (before == ")" and words[n + 2] == "into")):
            return word
    return None


def _refusal(word: str) -> QueryError:
    return QueryError(
        f"{word.upper()} is not allowed: SQL on a mart only reads. Use SELECT, PIVOT, DESCRIBE, SHOW, SUMMARIZE or "
        "EXPLAIN. `mart load` changes the data, and `mart sql -o FILE` saves a result."
    )
