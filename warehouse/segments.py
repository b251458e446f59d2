"""Saved segments, as levels.

They are kept by member number, in a schema that a change to the model leaves alone. Only the model that queries see
has them: loads and cuboids work from mart.toml's own, so no cuboid holds a segment or can go stale by one.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from warehouse import catalogue, schema, scores
from warehouse.database import Connection
from warehouse.errors import ModelError
from warehouse.model import Column, Cube, Fact, Field, Hierarchy, Level, Model
from warehouse.model.cubes import title
from warehouse.sql import idents, literal

_STATE_KEY = "segments"
_TABLES_SQL = """
    CREATE TABLE IF NOT EXISTS mining.segmenters (name VARCHAR, segmenter BLOB);
    CREATE TABLE IF NOT EXISTS mining.segments (name VARCHAR, member_no INTEGER, segment VARCHAR)"""


@dataclass(frozen=True)
class Saved:
    role: str
    dimension: str
    labels: list[str]
    slices: list[str]
    dices: list[str]
    """Members outside these filters have no segment."""


def saved_in(state: Mapping[str, Any]) -> dict[str, Saved]:
    return {name: Saved(**stored) for name, stored in state.get(_STATE_KEY, {}).items()}


def record(con: Connection, model: Model, saved: Mapping[str, Saved]) -> None:
    """Make these the draft's saved segments, and delete the rows of any others."""
    con.execute(_TABLES_SQL)
    for table in ("segmenters", "segments"):
        con.execute(f"DELETE FROM mining.{table} WHERE NOT list_contains({literal(list(saved))}, name)")
    catalogue.put(con, _STATE_KEY, {name: asdict(one) for name, one in saved.items()})
    schema.create_views(con, with_segments(model, saved))


def copy_from(con: Connection, model: Model, database: str, saved: Mapping[str, Saved]) -> None:
    """Take the segments of an attached generation. Its member numbers may differ, so members go by natural key."""
    record(con, model, {})
    for name, one in saved.items():
        dimension = model.dimensions[one.dimension]
        number, key = dimension.member_no, idents(dimension.key)
        con.execute(f"""
            INSERT INTO mining.segmenters FROM {database}.mining.segmenters WHERE name = {literal(name)};
            INSERT INTO mining.segments SELECT s.name, ours.{number}, s.segment
            FROM {database}.{dimension.table} AS theirs JOIN {dimension.table} AS ours USING ({key})
            JOIN {database}.mining.segments AS s ON s.member_no = theirs.{number}
            WHERE s.name = {literal(name)} AND theirs.version = 1 AND ours.version = 1""")
    record(con, model, saved)


def taken_names(model: Model) -> set[str]:
    """What a query could mistake for a new level."""
    names = {"subtotal", "rowid", "measures", scores.CUBE, *model.cubes}
    facts = list(model.facts.values())
    for cube in filter(None, (*model.cubes.values(), scores.scores_cube(model))):
        names |= {*cube.hierarchies, *cube.measures}
        facts += cube.facts.values()
    for fact in facts:
        names |= {*fact.fields, *fact.measures, *(hierarchy.name for hierarchy in fact.hierarchies)}
        names |= {name for name, _, _ in schema.fact_layout(fact)}
    return names


def refuse_clashes(model: Model, saved: Mapping[str, Saved]) -> None:
    if saved and (clash := saved.keys() & taken_names(model)):
        raise ModelError(
            f"mart.toml: {min(clash)} is the name of saved segments. Choose another, or take the edit back and run "
            f"`mart mine cluster --drop {min(clash)}` first."
        )


def with_segments(model: Model, saved: Mapping[str, Saved]) -> Model:
    for name, one in saved.items():
        column = Column(name, "category", f"The {one.role}'s saved segment", level=True, caption=title(name))
        hierarchy = Hierarchy(name, title(name), (name,), f"All {title(name)}s")
        level = Level(Field(replace(column, members=tuple(one.labels)), "segment", f"{one.role}_no"), hierarchy)
        facts = {key: _fact_with(fact, level) if _refers(fact, one) else fact for key, fact in model.facts.items()}
        cubes = {key: _cube_with(cube, level, facts) for key, cube in model.cubes.items()}
        model = replace(model, facts=facts, cubes=cubes)
    return model


def _refers(fact: Fact, saved: Saved) -> bool:
    return any((r.role, r.dimension.name) == (saved.role, saved.dimension) for r in fact.references)


def _fact_with(fact: Fact, level: Level) -> Fact:
    fields = {**fact.fields, level.name: level.field}
    return replace(fact, fields=fields, hierarchies=(*fact.hierarchies, level.hierarchy))


def _cube_with(cube: Cube, level: Level, all_facts: Mapping[str, Fact]) -> Cube:
    facts = {name: all_facts[name] for name in cube.facts}
    if not any(level.name in fact.fields for fact in facts.values()):
        return cube
    hierarchies, levels = {**cube.hierarchies, level.name: level.hierarchy}, {**cube.levels, level.name: level}
    return replace(cube, facts=facts, hierarchies=hierarchies, levels=levels)
