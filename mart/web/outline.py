"""What the explorer needs to know of the model: its cubes, their members, and a first look at each."""

from itertools import groupby

from mart.web.grids import Json, grid, page_body
from mart.web.guard import Scope
from olap import report
from olap.mdx.syntax import bracketed
from olap.members import key_text, members
from olap.request import Request
from warehouse import scores, star
from warehouse.database import fetch, scalar
from warehouse.errors import QueryError
from warehouse.model import Cube, Level, Measure
from warehouse.model.cubes import title
from warehouse.snapshot import Snapshot
from warehouse.sql import ident

_MEMBERS_LISTED = 200
_BREAKDOWNS = 6
_MOST_BARS = 15
_FIRST_FACTS = 100_000
_MOST_POINTS = 400
_FEWEST_POINTS = 4


def model(scope: Scope) -> bytes:
    cubes = list(scope.snapshot.model.cubes.values())
    if scores.CUBE not in scope.snapshot.model.cubes and fetch(scope.snapshot.con, "FROM mining.lists LIMIT 1"):
        cubes += filter(None, [scores.scores_cube(scope.snapshot.model)])
    columns = fetch(
        scope.snapshot.con,
        """SELECT table_name, column_name FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main' AND NOT internal
        ORDER BY table_name, column_index""",
    )
    tables = {table: [name for _, name in rows] for table, rows in groupby(columns, key=lambda row: row[0])}
    views = {
        cube.name: [*tables[cube.name], *(f"MEASURE({name})" for name in cube.measures)]
        for cube in cubes
        if cube.name in tables
    }
    content = {
        "name": scope.folder.resolve().name,
        "cubes": [_cube(cube) for cube in cubes],
        "names": {"sql": views | tables | views, "mdx": {cube.caption: _mdx_names(cube) for cube in cubes}},
        "examples": _examples(cubes[0]),
    }
    return page_body(scope.snapshot, content)


def _cube(cube: Cube) -> Json:
    def described(level: Level) -> Json:
        below = level.hierarchy.levels[len(level.lineage) :]
        return {
            "caption": level.column.caption or title(level.name),
            "hierarchy": level.hierarchy.caption if len(level.hierarchy.levels) > 1 else None,
            "time": level.hierarchy.time,
            "dated": level.field.home == "date",
            "tree": bool(level.hierarchy.parent),
            "above": level.lineage[:-1],
            "below": below,
        }

    return {
        "name": cube.name,
        "caption": cube.caption,
        "facts": len(cube.facts),
        "default": cube.default_measures,
        "measures": {name: {"caption": own.caption, "about": own.description} for name, own in cube.measures.items()},
        "levels": {name: described(level) for name, level in cube.levels.items()},
        "start": report.overview(cube, Request()).rollup,
    }


def _mdx_names(cube: Cube) -> list[str]:
    return [*map(_mdx_measure, cube.measures.values()), *map(_mdx, cube.levels.values())]


def _mdx_measure(measure: Measure) -> str:
    return f"[Measures].{bracketed(measure.caption)}"


def _mdx(level: Level) -> str:
    return f"{bracketed(level.hierarchy.caption)}.{bracketed(level.column.caption or level.name)}.Members"


def _examples(cube: Cube) -> Json:
    level = next(iter(_attributes(cube) or cube.levels.values()), None)
    measures = [cube.measures[name] for name in cube.default_measures]
    by = [ident(level.name)] if level else []
    outputs = ",\n       ".join([*by, *(f"MEASURE({own.name}) AS {ident(own.name)}" for own in measures)])
    sql = f"SELECT {outputs}\nFROM {ident(cube.name)}\nGROUP BY ALL\nORDER BY 1"
    columns = ", ".join(map(_mdx_measure, measures))
    rows = f",\n       NON EMPTY {_mdx(level)} ON ROWS" if level else ""
    return {
        "sql": sql if len(cube.facts) == 1 else "SHOW TABLES",
        "mdx": f"SELECT {{{columns}}} ON COLUMNS{rows}\nFROM {bracketed(cube.caption)}",
    }


def _attributes(cube: Cube) -> list[Level]:
    """The top level of each hierarchy that is not a calendar's, and that every fact has."""
    return [
        level
        for level in cube.levels.values()
        if len(level.lineage) == 1 and not (level.hierarchy.time or level.hierarchy.parent)
        if level.field.home != "date" and all(level.name in fact.fields for fact in cube.facts.values())
    ]


def overview(scope: Scope, name: str | None, measure: str | None) -> bytes:
    """The default measures in all and over time, and one measure by the first few small levels."""
    snapshot, cube = scope.snapshot, scope.snapshot.model.cube(name)
    measures = cube.default_measures
    rates = (own for own in measures if cube.measures[own].function == "formula")
    chosen = cube.measure(measure or next(rates, measures[0])).name

    def by(level: Level, names: tuple[str, ...]) -> Json | None:
        try:
            table = report.answer(snapshot, Request(cube.name, names, by=(level.name,)))
        except QueryError:
            return None  # one of the measures is not recorded by this level
        return {"level": level.name, "grid": grid(table, max(len(table.rows) - _MOST_POINTS, 0), _MOST_POINTS)}

    trend = None
    for hierarchy in [hierarchy for hierarchy in cube.hierarchies.values() if hierarchy.time][:1]:
        # Months, where the calendar has them; finer only when there are too few to make a line.
        for level in cube.levels_of(hierarchy)[min(len(hierarchy.levels), 3) - 1 :]:
            if not trend or trend["grid"]["total"] < _FEWEST_POINTS:
                trend = by(level, measures) or trend
    breakdowns: list[Json] = []
    for level in _attributes(cube):
        found = len(breakdowns) < _BREAKDOWNS and _seems_small(snapshot, cube, level) and by(level, (chosen,))
        breakdowns += [found] if found and 1 < found["grid"]["total"] <= _MOST_BARS else []
    totals = grid(report.answer(snapshot, Request(cube.name, measures)))
    return page_body(snapshot, {"totals": totals, "trend": trend, "measure": chosen, "breakdowns": breakdowns})


def _seems_small(snapshot: Snapshot, cube: Cube, level: Level) -> bool:
    """Judging by the first facts, since a large level takes seconds to list."""
    name, rows = ident(level.name), star.flat_rows(next(iter(cube.facts.values())), [level.name])
    sql = f"SELECT count(DISTINCT {name}) FROM (SELECT {name} FROM ({rows}) LIMIT {_FIRST_FACTS})"
    return bool(scalar(snapshot.con, sql) <= _MOST_BARS)


def level_members(scope: Scope, request: Request, search: str) -> bytes:
    """The first members of the `by` level that match a search, and what its filter has chosen so far."""
    cube = scope.snapshot.model.cube(request.cube)
    if len(request.by) != 1:
        raise QueryError("Name one level, as in by=month.")
    level = cube.level(request.by[0])
    names = {key_text(member.keys[-1]): member.name for member in members(scope.snapshot, cube, level)}
    wanted = search.strip().casefold()
    found = [(key, name) for key, name in names.items() if wanted in name.casefold() or wanted in key.casefold()]
    filter = vars(request.conditions[0]) if request.conditions else None
    return page_body(scope.snapshot, {"members": found[:_MEMBERS_LISTED], "total": len(found), "filter": filter})
