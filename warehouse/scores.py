"""Where scores are kept, and the cube that sets them beside what then happened.

They are kept by member number, in a schema that a change to the model leaves alone.
"""

from dataclasses import dataclass, replace
from typing import Any

from warehouse.model.cubes import Cube, Level, title
from warehouse.model.section import Section
from warehouse.model.tables import Column, Fact, Field, Hierarchy, Measure, Reference
from warehouse.sql import ident, literal
lazy from warehouse.model import Model

CUBE = "scores"
TABLES_SQL = """
    CREATE SCHEMA IF NOT EXISTS mining;
    CREATE TABLE IF NOT EXISTS mining.lists (day DATE, until DATE, model INTEGER, positive VARCHAR, is_whole BOOLEAN);
    CREATE TABLE IF NOT EXISTS mining.scores (day DATE, member_no INTEGER, probability FLOAT, decile TINYINT);
    CREATE TABLE IF NOT EXISTS mining.picks (day DATE, member_no INTEGER, pick VARCHAR)"""

_LEVELS = {"decile": "integer", "pick": "category", "list_day": "date", "scored_by": "integer"}


@dataclass(frozen=True)
class _ScoredFact(Fact):
    """A fact's rows, each with the score that its member had that morning."""

    rows: str = ""
    profiles: str = ""

    @property
    def table(self) -> str:
        return self.rows

    @property
    def profile_table(self) -> str:
        return self.profiles


def read_subject(model: Model, section: Section) -> tuple[Fact, str, Reference | None]:
    """The fact that [mining] is about, its target, and the role of the members that are scored."""
    facts = reversed(list(model.facts.values()))
    owners = {field.name: fact for fact in facts for field in fact.kept_in("fact") if not field.reference}
    target = section.choice("target", owners)
    roles = {reference.role: reference for reference in owners[target].references}
    return owners[target], target, roles.get(section.choice("member", roles, next(iter(roles), "")))


def listed_days_sql() -> str:
    """Each `date_key`, with the list that was then in force."""
    return "(SELECT date_key, l.* FROM mining.lists AS l JOIN dim_date AS d ON d.day >= l.day AND d.day < l.until)"


def scores_cube(model: Model) -> Cube | None:
    section = model.section("mining")
    if "target" not in section:
        return None
    fact, target, member = read_subject(model, section)
    if not (member and fact.time and fact.grain == "day"):
        return None
    known = f"nullif(f.{ident(target)}, {literal(fact.fields[target].column.unknown)})"
    rows = f"""(
        SELECT CAST(s.decile AS BIGINT) AS decile, coalesce(p.pick, 'none') AS pick, l.day AS list_day,
               CAST(l.model AS BIGINT) AS scored_by, CAST(s.probability AS DOUBLE) AS scored_probability,
               CAST(CAST({known} AS VARCHAR) = l.positive AS INTEGER) AS scored_success, f.rowid AS rowid, f.*
        FROM {fact.table} AS f JOIN {listed_days_sql()} AS l ON l.date_key = f.date_key
        JOIN mining.scores AS s ON s.day = l.day AND s.member_no = f.{member.member_no}
        LEFT JOIN mining.picks AS p ON p.day = l.day AND p.member_no = s.member_no
        WHERE {known} NOTNULL)"""
    name = f"scored_{fact.name}"
    columns = [Column(level, kind, level=True, caption=title(level)) for level, kind in _LEVELS.items()]
    columns += [Column("scored_probability", "number"), Column("scored_success", "integer")]
    fields = {column.name: Field(column, "fact", column.name) for column in columns}
    hierarchies = {level: Hierarchy(level, title(level), (level,), f"All {title(level)}s") for level in _LEVELS}
    own = [
        Measure("scored", "Scored", "count", "*", name, format="#,##0"),
        Measure("predicted_rate", "Predicted Rate", "avg", "scored_probability", name, format="0.0%"),
        Measure("actual_rate", "Actual Rate", "avg", "scored_success", name, format="0.0%"),
    ]
    measures = {key: replace(measure, fact=measure.fact and name) for key, measure in fact.measures.items()}
    measures |= {measure.name: measure for measure in own}
    changed: dict[str, Any] = {"name": name, "fields": {**fact.fields, **fields}, "measures": measures}
    scored = _ScoredFact(**vars(fact) | changed, rows=rows, profiles=fact.profile_table)
    hierarchies |= {hierarchy.name: hierarchy for hierarchy in fact.hierarchies if hierarchy.name not in hierarchies}
    levels: dict[str, Level] = {}
    for hierarchy in hierarchies.values():
        for level in hierarchy.levels:
            levels.setdefault(level, Level(scored.fields[level], hierarchy))
    return Cube(CUBE, "Scores", {name: scored}, hierarchies, levels, measures, tuple(m.name for m in own), ())
