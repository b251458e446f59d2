"""Drill-through: the fact rows behind a cell."""

from olap.conditions import resolve
from olap.dates import check_time_filter
from olap.filters import filtered_rows, level_sql
from olap.plan import base_measures
from olap.query import filtered_levels
from olap.report.layout import conditions_of
from olap.report.outputs import output_named, parse_sort
from olap.request import Request
from warehouse.errors import QueryError, suggest
from warehouse.model import Cube, Fact
from warehouse.model.cubes import snake_case
from warehouse.snapshot import Snapshot
from warehouse.sql import ident


def drill_through(snapshot: Snapshot, request: Request) -> tuple[str, tuple[str, ...]]:
    """A SELECT of the facts that pass the filters, each once and without private columns; and notes on it."""
    if request.having or request.top is not None:
        raise QueryError("Fact rows have no totals to take a threshold or the top of. Sort and limit them instead.")
    cube = snapshot.model.cube(request.cube)
    measure = output_named(cube, (request.measures or cube.default_measures)[0]).measure
    fact = cube.facts[str(base_measures(cube, [measure.name])[0].fact)]
    filter = resolve(snapshot, cube, conditions_of(request))
    if foreign := [level for level in filtered_levels(filter) if level not in fact.fields]:
        raise QueryError(
            f"{fact.name} is not recorded by {foreign[0]}. Name a measure of the fact whose rows you want."
        )
    notes = check_time_filter(snapshot, fact, filter)
    if len(cube.facts) > 1:
        notes.append(f"These are the rows of {fact.name}. For another fact's, name one of its measures first.")

    names = _shown_fields(cube, fact)
    rows, _ = filtered_rows(snapshot, fact, names, [], filter, request.as_is)
    columns = [f"{level_sql(fact, name, request.as_is)} AS {ident(name)}" for name in names]
    sql = f"SELECT {', '.join(columns)}\nFROM {rows}"
    if request.sort:
        sql += f"\nORDER BY {', '.join(_order(text, names) for text in request.sort)}"
    return sql if request.limit is None else f"{sql}\nLIMIT {int(request.limit)}", tuple(notes)


def _shown_fields(cube: Cube, fact: Fact) -> list[str]:
    keys = [*fact.key, *(name for reference in fact.references for name in reference.key), fact.time or ""]
    shown = [name for name, field in fact.fields.items() if not (field.column.private or field.multiplies)]
    return [name for name in dict.fromkeys([*keys, *cube.levels, *shown]) if name in shown]


def _order(text: str, names: list[str]) -> str:
    name, descending = parse_sort(text)
    if snake_case(name) not in names:
        raise QueryError(f"The fact rows have no column '{name}' to sort by. {suggest(name, names)}")
    return f"{names.index(snake_case(name)) + 1}{' DESC' if descending else ''}"
