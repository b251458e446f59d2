"""`mart describe`: the names that a query can use."""

from collections.abc import Iterator

from mart.store import Store
from olap.members import key_text, members
from warehouse import scores
from warehouse.errors import QueryError, suggest
from warehouse.model import Column, Cube, Level, Measure
from warehouse.model.cubes import snake_case
from warehouse.schema import view_fields
from warehouse.snapshot import Snapshot
from warehouse.table import Row, Table

_HEADINGS = ["cube", "kind", "name", "detail"]


def describe(store: Store, name: str | None) -> Table:
    snapshot = store.snapshot()
    model, wanted = snapshot.model, snake_case(name or "")
    if wanted in (*model.cubes, scores.CUBE):
        return Table.of(_HEADINGS, list(_parts(snapshot, model.cube(name))))
    if cube := next((cube for cube in model.cubes.values() if wanted in cube.levels), None):
        return _members(snapshot, cube, cube.levels[wanted])
    rows = [row for cube in model.cubes.values() for row in _parts(snapshot, cube)]
    if named := [row for row in rows if wanted in ("", row[2])]:
        return Table.of(_HEADINGS, named)
    raise QueryError(
        f"The mart has no cube, level, measure or column '{name}'. For the star's tables, ask "
        f'`mart sql "show tables"`. {suggest(wanted, [*model.cubes, *(row[2] for row in rows)])}'
    )


def _parts(snapshot: Snapshot, cube: Cube) -> Iterator[Row]:
    for level in cube.levels.values():
        names = [member.name for member in members(snapshot, cube, level)]
        shown = ", ".join(names if len(names) <= 5 else [*names[:2], "…", names[-1]])
        under = f"under {level.lineage[-2]}; " if len(level.lineage) > 1 else ""
        detail = f"{under}{len(names):,} member{'s' * (len(names) != 1)}: {shown}".removesuffix(": ")
        yield cube.name, "level", level.name, _with_description(level.column, detail)
    for measure in cube.measures.values():
        default = " (default)" if measure.name in cube.default_measures else ""
        yield cube.name, "measure", measure.name, (measure.description or _definition(cube, measure)) + default
    if len(cube.facts) == 1 and cube.name in snapshot.model.cubes:
        [fact] = cube.facts.values()
        for name in (name for name in view_fields(cube) if name not in cube.levels):
            column = fact.fields[name].column
            yield cube.name, "column", name, _with_description(column, column.type)


def _with_description(column: Column, detail: str) -> str:
    return f"{column.description}; {detail}" if column.description else detail


def _definition(cube: Cube, measure: Measure) -> str:
    if measure.fact is None:
        return measure.of
    roles = {reference.member_no: reference.role for reference in cube.facts[measure.fact].references}
    of = "rows" if measure.of == "*" else roles.get(measure.of, measure.of)
    percentile = "median" if measure.fraction == 0.5 else f"percentile {measure.fraction * 100:g}"
    function = {"distinct": "distinct count", "percentile": percentile}.get(measure.function, measure.function)
    where = f" where {measure.where}" if measure.where else ""
    over_time = f", {measure.over_time} over time" if measure.over_time else ""
    return f"{function} of {of}{where}{over_time}"


def _members(snapshot: Snapshot, cube: Cube, level: Level) -> Table:
    above, properties = level.lineage[:-1], level.column.properties
    rows = [
        (*map(key_text, member.keys[: len(above)]), member.name, *member.properties.values())
        for member in members(snapshot, cube, level)
    ]
    return Table.of([*above, level.name, *properties], rows)
