"""Checking the SQL in a model's measures, so that a mistake is reported with its key and not by some later query."""

from olap.formulas import value_sql
from olap.states import columns_used, from_rows
from warehouse import star
from warehouse.database import Connection
from warehouse.model import Model
from warehouse.schema import require_valid
from warehouse.sql import ident


def validate_measures(con: Connection, model: Model) -> None:
    for fact in model.facts.values():
        for measure in (measure for measure in fact.measures.values() if measure.fact):
            sql = f"SELECT {from_rows(measure)} FROM ({star.flat_rows(fact, columns_used(fact, [measure]))})"
            require_valid(con, f"facts.{fact.name}.measures.{measure.name}", sql, fact.fields)
    for cube in model.cubes.values():
        parts = ", ".join(f"1.0 AS {ident(measure.name)}" for measure in cube.measures.values() if measure.fact)
        for measure in (measure for measure in cube.measures.values() if not measure.fact):
            owner = next(
                (f"facts.{f.name}" for f in cube.facts.values() if measure.name in f.measures), f"cubes.{cube.name}"
            )
            # WHERE refuses an aggregate or a window, which would take in the subtotals.
            sql = f"SELECT 1 FROM (SELECT {parts}) WHERE ({value_sql(cube, measure)}) IS NULL"
            require_valid(con, f"{owner}.measures.{measure.name}", sql, cube.measures)
