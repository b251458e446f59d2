"""Adding a load's changes to cuboids and bitmaps.

Queries always re-aggregate, so new facts are simply appended as further cells, and a cuboid is merged now and then.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pyroaring import BitMap

from olap.bitmaps import NOBODY, month_sql
from olap.cuboids import cells
from olap.cuboids.coded import Coded, Job, coded, run_together
from olap.cuboids.sightings import add_to_bitmaps
from olap.inventory import Cuboid, Inventory
from olap.states import columns_used
from warehouse import star
from warehouse.changes import FactChanges
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact
from warehouse.sql import ident

_DUE, _OVERDUE = 1.15, 2  # rows to a cell
_MERGED_ROWS = 100_000  # for one load, unless more are overdue
_SPARE_ROWS = 2_000  # so few cost a query nothing


def without_empty(con: Connection, change: FactChanges) -> FactChanges:
    added, removed = (table if table and _count(con, table) else None for table in (change.added, change.removed))
    return FactChanges(added=added, removed=removed)


def can_subtract(stock: Inventory) -> bool:
    """An extreme cannot be taken back, and subtracting floating-point numbers leaves a residue."""
    return all(state.combine == "sum" and stock.state_types[name] != "DOUBLE" for name, state in stock.states.items())


def is_described(con: Connection, fact: Fact, stock: Inventory, table: str) -> bool:
    """Whether the dimensions still have every row that these facts point at."""
    levels = [level for cuboid in stock.cuboids for level in cuboid.levels]
    names = [*levels, *stock.bitmap_levels, *columns_used(fact, stock.states.values())]
    return _count(con, f"({star.flat_rows(fact, names, table=table)})") == _count(con, table)


def apply(
    con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], with_bitmaps: bool, change: FactChanges
) -> None:
    with_bitmaps = with_bitmaps and bool(stock.bitmap_counts)
    if change.added and (cuboids or with_bitmaps):
        with coded(con, fact, stock, cuboids, change.added) as rows:
            jobs: list[Job] = [partial(add_to_bitmaps, rows=rows, cleared={})] if with_bitmaps else []
            run_together(con, [*jobs, *(partial(_add, rows=rows, cuboid=cuboid) for cuboid in cuboids)])
    if change.removed and cuboids:
        with coded(con, fact, stock, cuboids, change.removed) as rows:
            run_together(con, [partial(_subtract, rows=rows, cuboid=cuboid) for cuboid in cuboids])
    if change.removed and with_bitmaps:
        _recount(con, fact, stock, change.removed)
    _merge_fragmented(con, stock, cuboids)


def _add(con: Connection, rows: Coded, cuboid: Cuboid) -> None:
    cells.append(con, cuboid, rows.cells(cuboid.levels))


def _subtract(con: Connection, rows: Coded, cuboid: Cuboid) -> None:
    """Merge the cells that have lost facts, so that an emptied one goes, and a sum of no values is NULL again."""
    stock, levels = rows.stock, list(map(ident, cuboid.levels))
    negated = ", ".join(f"-{name} AS {name}" for name in map(ident, stock.states))
    same = " AND ".join(f"cell.{name} IS NOT DISTINCT FROM _lost.{name}" for name in levels) or "TRUE"
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE _lost AS SELECT * REPLACE ({negated}) FROM ({rows.cells(cuboid.levels)});
        CREATE OR REPLACE TEMP TABLE _held AS
        SELECT cell.rowid AS _place, * FROM {cuboid.table} cell SEMI JOIN _lost ON {same}""")
    cuboid.rows -= scalar(con, f"DELETE FROM {cuboid.table} WHERE rowid IN (SELECT _place FROM _held)")
    merged = cells.from_cells(stock, cuboid.levels, "(FROM _held UNION ALL BY NAME FROM _lost)")
    totals = []
    for name, state in stock.states.items():
        count = str(stock.column(state._replace(function="count")))
        totals.append(ident(name) if name == count else f"CASE WHEN {ident(count)} > 0 THEN {ident(name)} END")
    kept = f"SELECT {', '.join([*levels, *totals])} FROM ({merged}) WHERE _rows > 0"
    cells.append(con, cuboid, kept)
    cuboid.cells = min(cuboid.cells, cuboid.rows)


def _recount(con: Connection, fact: Fact, stock: Inventory, removed: str) -> None:
    """Clear each member that has lost a fact from that month's bitmaps, and add the facts that it has left there."""
    month = month_sql(fact)
    cleared: dict[int, dict[str, BitMap]] = defaultdict(dict)
    lost = []
    for counted in stock.bitmap_counts:
        member = f"coalesce({ident(counted)}, {NOBODY})"
        for period, members in fetch(con, f"SELECT {month} AS _month, list({member}) FROM {removed} GROUP BY _month"):
            cleared[period][counted] = BitMap(members)
        pair = f"CAST({month} AS BIGINT) * {2**32} + {member}"
        lost.append(f"{pair} IN (SELECT {pair} FROM {removed})")
    since = f"date_key >= {min(cleared) * 100}" if fact.time else "TRUE"
    con.execute(f"CREATE OR REPLACE TEMP TABLE _left AS FROM {fact.table} WHERE {since} AND ({' OR '.join(lost)})")
    with coded(con, fact, stock, [], "_left") as rows:
        add_to_bitmaps(con, rows, cleared)
    con.execute("DROP TABLE _left")


def _merge_fragmented(con: Connection, stock: Inventory, cuboids: Sequence[Cuboid]) -> None:
    """The worst first, and only a few, so that no night pays for them all."""
    merged = 0
    for cuboid in sorted(cuboids, key=_fragmentation, reverse=True):
        if _fragmentation(cuboid) > (_DUE if merged < _MERGED_ROWS else _OVERDUE):
            merged += cuboid.rows
            cells.merge(con, stock, cuboid)


def _fragmentation(cuboid: Cuboid) -> float:
    return cuboid.rows / (cuboid.cells + _SPARE_ROWS)


def _count(con: Connection, rows: str) -> int:
    return int(scalar(con, f"SELECT count(*) FROM {rows}"))
