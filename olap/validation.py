"""Checking the SQL in a model's measures, so that a mistake is reported with its key and not by some later query."""

import re

from olap.formulas import value_sql
from olap.states import columns_used, from_rows
from warehouse import star
from warehouse.database import Connection, fetch
from warehouse.errors import ModelError
from warehouse.model import Model
from warehouse.schema import require_valid
from warehouse.sql import ident

_NUMBER = re.compile(r"\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*")


def validate_measures(con: Connection, model: Model) -> None:
    for fact in model.facts.values():
        for measure in (measure for measure in fact.measures.values() if measure.fact):
            key = f"facts.{fact.name}.measures.{measure.name}"
            rows = star.flat_rows(fact, columns_used(fact, [measure]))
            require_valid(con, key, f"SELECT {from_rows(measure)} FROM ({rows})", fact.fields)
            if measure.function == "percentile":
                [(_, kind, *_)] = fetch(con, f"DESCRIBE SELECT ({measure.of}) FROM ({rows})")
                if not _NUMBER.fullmatch(kind):
                    raise ModelError(f"mart.toml: {key} needs a number, and {measure.of} is a {kind}.")
    for cube in model.cubes.values():
        parts = ", ".join(f"1.0 AS {ident(measure.name)}" for measure in cube.measures.values() if measure.fact)
        for measure in (measure for measure in cube.measures.values() if not measure.fact):
            owner = next(
                (f"facts.{f.name}" for f in cube.facts.values() if measure.name in f.measures), f"cubes.{cube.name}"
            )
            # WHERE refuses an aggregate or a window, which would take in the subtotals.
            sql = f"SELECT 1 FROM (SELECT {parts}) WHERE ({value_sql(cube, measure)}) IS NULL"
            require_valid(con, f"{owner}.measures.{measure.name}", sql, cube.measures)
