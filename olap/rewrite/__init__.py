"""Answering ordinary SQL from cuboids."""

import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import duckdb

from olap.compile import compile_plan
from olap.plan import Plan
from olap.rewrite.functions import AGGREGATES
from olap.rewrite.statement import calls_measure, split_statement
from olap.statements import Statement, remembered
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
lazy from olap.rewrite.dialects import translate
lazy from olap.rewrite.parse import NoRoute
lazy from olap.rewrite.route import route

_LONGEST_PARSED = 20_000
_UNKNOWN_COLUMN = re.compile(r'Referenced column "(\w+)" (?:was )?not found')


@dataclass(frozen=True, kw_only=True)
class Rewritten(Statement):
    explanation: str
    """A line for each SELECT over a cube: the table chosen and why, or why none was."""
    original: str | None = None
    """The same query as the user wrote it, if `sql` differs and DuckDB could run it."""
    measures: Container[str] = ()
    gaps: Mapping[str, Plan] = field(default_factory=dict)
    """Marks in a text that is kept, each for the SQL of a plan that holds part of the answer."""

    def run[T](self, execute: Callable[[str], T]) -> T:
        """Call `execute` with the SQL. A mistake in the query is reported in terms of the user's own text."""
        if self.original is not None:
            with suppress(duckdb.ProgrammingError, duckdb.DataError):
                return execute(self.sql)
        try:
            return execute(self.original or self.sql)
        except duckdb.BinderException as error:
            if (unknown := _UNKNOWN_COLUMN.search(str(error))) and unknown[1].lower() in self.measures:
                raise QueryError(f"{unknown[1]} is a measure, not a column. Write MEASURE({unknown[1]}).") from error
            raise


def rewrite(snapshot: Snapshot, text: str, dialect: str | None = None, use_cuboids: bool = True) -> Rewritten:
    """The DuckDB SQL that answers one read-only statement. Only names and cuboids are read through `snapshot`."""
    kept = remembered(snapshot, (text, dialect, use_cuboids), lambda: _rewrite(snapshot, text, dialect, use_cuboids))
    for mark, plan in kept.gaps.items():
        kept = replace(kept, sql=kept.sql.replace(mark, compile_plan(snapshot, plan)), reusable=False)
    return kept


def _rewrite(snapshot: Snapshot, text: str, dialect: str | None, use_cuboids: bool) -> Rewritten:
    if dialect:
        text = translate(text, dialect)
    prefix, query = split_statement(snapshot.con, text)
    measures = {name for cube in snapshot.model.cubes.values() for name in cube.measures}

    def unchanged(reason: object) -> Rewritten:
        return Rewritten(sql=prefix + query, explanation=f"Run as written, as {reason}.", measures=measures)

    if reason := _why_not_worth_parsing(snapshot, query.lower(), use_cuboids):
        return unchanged(reason)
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
    return Rewritten(
        sql=prefix + sql,
        rows_read=None if prefix else routing.rows_read,
        reusable=routing.reusable,
        explanation="\n".join(routing.reasons),
        original=None if routing.has_measure or sql == query else prefix + query,
        measures=measures,
        gaps=routing.gaps,
    )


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
