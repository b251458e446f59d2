"""Comparing every cuboid and bitmap with the facts."""

from collections.abc import Iterator

import duckdb
from pyroaring import BitMap

from olap import bitmaps
from olap.cuboids import cells
from olap.inventory import Cuboid, Inventory, inventories
from warehouse import catalogue, star
from warehouse.database import Connection, scalar
from warehouse.model import Fact, Model
from warehouse.sql import ident


def verify(con: Connection, model: Model) -> list[str]:
    """The problems found. It reads the facts in plain SQL, sharing no shortcut with the code that it checks."""
    problems = []
    for name, stock in inventories(catalogue.read_state(con)).items():
        fact = model.facts[name]
        try:
            for cuboid in stock.cuboids:
                if wrong := _wrong_cells(con, fact, stock, cuboid):
                    problems.append(f"{cuboid.table} differs from {fact.table} in {wrong:,} cells.")
            problems += _bitmap_problems(con, fact, stock)
        except duckdb.CatalogException as error:
            problems.append(f"A cuboid of {fact.table} is missing: {str(error).splitlines()[0]}")
    return problems


def _wrong_cells(con: Connection, fact: Fact, stock: Inventory, cuboid: Cuboid) -> int:
    same_cell = [f"kept.{name} IS NOT DISTINCT FROM true_cells.{name}" for name in map(ident, cuboid.levels)]
    differences = []
    for name, kind in stock.state_types.items():
        kept, true = f"kept.{ident(name)}", f"true_cells.{ident(name)}"
        # Floating-point sums depend on their order.
        close = f" AND (abs({kept} - {true}) <= 1e-9 * (1 + abs({true}))) IS NOT TRUE" if kind == "DOUBLE" else ""
        differences.append(f"({kept} IS DISTINCT FROM {true}{close})")
    sql = f"""
        SELECT count(*) FROM ({cells.from_cells(stock, cuboid.levels, cuboid.table)}) AS kept
        FULL JOIN ({cells.from_facts(fact, stock, cuboid.levels)}) AS true_cells ON {" AND ".join(same_cell) or "TRUE"}
        WHERE {" OR ".join(differences)}"""
    return int(scalar(con, sql))


def _bitmap_problems(con: Connection, fact: Fact, stock: Inventory) -> Iterator[str]:
    for counted in stock.bitmap_counts:
        for level in (bitmaps.WHOLE, *stock.bitmap_levels):
            stored = bitmaps.read(con, fact, stock.bitmap_tables, counted, level)
            kept = {(month, key): bitmap for month, by_key in stored.items() for key, bitmap in by_key.items()}
            names = [counted, *filter(None, [level, fact.time and "date_key"])]
            result = con.execute(f"""
                SELECT {bitmaps.month_sql(fact)}, {ident(level) if level else "NULL"},
                       list(coalesce({ident(counted)}, {bitmaps.NOBODY}))
                FROM ({star.flat_rows(fact, names)}) GROUP BY 1, 2""")
            wrong = sum(
                kept.pop((month, key), None) != BitMap(seen) for month, key, seen in iter(result.fetchone, None)
            )
            if wrong or kept:
                by = f"month and {level}" if level else "month"
                yield f"{wrong + len(kept):,} bitmaps of {counted} by {by} differ from {fact.table}."
