"""Answering ordinary SQL from cuboids."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import duckdb

from olap.rewrite.functions import AGGREGATES
from olap.rewrite.statement import calls_measure, split_statement
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot

T = TypeVar("T")

_LONGEST_PARSED = 20_000
_MOST_KEPT = 512


@dataclass(frozen=True)
class Rewritten:
    sql: str
    explanation: str
    """A line for each SELECT over a cube: the table chosen and why, or why none was."""
    original: str | None = None
    """The same query as the user wrote it, if `sql` differs and DuckDB could run it."""

    def run(self, execute: Callable[[str], T]) -> T:
        """Call `execute` with the SQL. A mistake in the query is reported in terms of the user's own text."""
        try:
            return execute(self.sql)
        except (duckdb.ProgrammingError, duckdb.DataError):
            if self.original is None:
                raise
        return execute(self.original)


def rewrite(snapshot: Snapshot, text: str, dialect: str | None = None, use_cuboids: bool = True) -> Rewritten:
    """The DuckDB SQL that answers one read-only statement. Only names and cuboids are read through `snapshot`."""
    known: dict[object, Rewritten] = snapshot.cached("rewritten", dict)
    key = text, dialect, use_cuboids
    if found := known.get(key):
        return found
    if dialect:
        from olap.rewrite.dialects import translate

        text = translate(text, dialect)
    prefix, query = split_statement(snapshot.con, text)
    rewritten, reusable = _rewrite_query(snapshot, prefix, query, use_cuboids)
    if reusable and len(text) <= _LONGEST_PARSED:
        if len(known) >= _MOST_KEPT:
            known.clear()
        known[key] = rewritten
    return rewritten


def _rewrite_query(snapshot: Snapshot, prefix: str, query: str, use_cuboids: bool) -> tuple[Rewritten, bool]:
    """Also whether the result may be kept: it may not if it holds part of the answer."""

    def unchanged(reason: object) -> tuple[Rewritten, bool]:
        return Rewritten(prefix + query, f"Run as written, as {reason}."), True

    if reason := _why_not_worth_parsing(snapshot, query.lower(), use_cuboids):
        return unchanged(reason)
    from olap.rewrite.parse import NoRoute
    from olap.rewrite.route import route

    try:
        routing = route(snapshot, query, use_cuboids)
    except (NoRoute, RecursionError) as error:
        reason = str(error) if isinstance(error, NoRoute) else "it is nested too deeply"
        if calls_measure(query):
            raise QueryError(f"MEASURE() cannot be used in this query, as {reason}. Write it more simply.") from None
        return unchanged(reason)
    if not routing.reasons:
        return unchanged("no SELECT in it aggregates a cube's view or a fact table")
    sql = routing.text.read((0, len(query)))
    original = None if routing.has_measure or sql == query else prefix + query
    return Rewritten(prefix + sql, "\n".join(routing.reasons), original), not routing.holds_answers


def _why_not_worth_parsing(snapshot: Snapshot, query: str, use_cuboids: bool) -> str | None:
    model = snapshot.model
    if calls_measure(query):
        return None
    if not use_cuboids:
        return "cuboids are turned off"
    words = set(re.findall(r"\w+", query))
    if words.isdisjoint([*model.cubes, *(fact.table for fact in model.facts.values())]):
        return "it reads neither a cube's view nor a fact table"
    if words.isdisjoint(AGGREGATES) and words.isdisjoint(("group", "distinct")):
        return "it lists fact rows"
    return f"it is over {_LONGEST_PARSED:,} characters long" if len(query) > _LONGEST_PARSED else None
