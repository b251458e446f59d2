"""Adding a load's changes to cuboids and bitmaps.

Queries always re-aggregate, so new facts are simply appended as further cells, and a cuboid is merged now and then.
"""

from collections import defaultdict
from collections.abc import Sequence

from pyroaring import BitMap

from olap.bitmaps import NOBODY, month_sql
from olap.cuboids import cells
from olap.cuboids.coded import coded
from olap.cuboids.lattice import in_order
from olap.cuboids.sightings import add_to_bitmaps
from olap.inventory import Cuboid, Inventory
from olap.states import columns_used
from warehouse import star
from warehouse.changes import FactChanges
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Fact
from warehouse.sql import ident

_DUE, _OVERDUE = 1.15, 2  # rows to a cell
_MERGED_ROWS = 150_000  # for one load, unless more are overdue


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


def update_cuboids(
    con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], change: FactChanges
) -> None:
    if not cuboids or not (change.added or change.removed):
        return
    levels = in_order(fact, (level for cuboid in cuboids for level in cuboid.levels))
    if scalar(con, f"CREATE OR REPLACE TEMP TABLE _delta AS {_signed_cells(fact, stock, levels, change)}"):
        subtracts = change.removed and _count(con, f"_delta WHERE {_any_fewer(stock)}")
        for cuboid in cuboids:
            cuboid.rows += scalar(con, f"INSERT INTO {cuboid.table} {cells.from_cells(stock, cuboid.levels, '_delta')}")
            if subtracts:
                _settle(con, stock, cuboid)
        _merge_fragmented(con, stock, cuboids)
    con.execute("DROP TABLE _delta")


def update_bitmaps(con: Connection, fact: Fact, stock: Inventory, change: FactChanges) -> None:
    """A member that has lost a fact is cleared from that month's bitmaps, and its other facts there are added again."""
    if not stock.bitmap_counts or not (change.added or change.removed):
        return
    month = month_sql(fact)
    cleared: dict[int, dict[str, BitMap]] = defaultdict(lambda: defaultdict(BitMap))
    # A row that came and went is in both tables. Its member is then cleared, so it is not among these.
    added = f"FROM {change.added or fact.table} AS f WHERE {'TRUE' if change.added else 'FALSE'}"
    if change.removed:
        lost = []
        for counted in stock.bitmap_counts:
            member = f"coalesce({ident(counted)}, {NOBODY})"
            for period, members in fetch(con, f"SELECT {month}, list({member}) FROM {change.removed} GROUP BY ALL"):
                cleared[period][counted] = BitMap(members)
            pair = f"CAST({month} AS BIGINT) * {2**32} + {member}"
            lost.append(f"{pair} IN (SELECT {pair} FROM {change.removed})")
        since = f"date_key >= {min(cleared) * 100}" if fact.time else "TRUE"
        touched = " OR ".join(lost)
        added += f" AND NOT ({touched}) UNION ALL BY NAME FROM {fact.table} WHERE {since} AND ({touched})"
    con.execute(f"CREATE OR REPLACE TEMP TABLE _seen AS {added}")
    with coded(con, fact, stock, [], "_seen") as rows:
        add_to_bitmaps(con, rows, cleared)
    con.execute("DROP TABLE _seen")


def _count(con: Connection, rows: str) -> int:
    return int(scalar(con, f"SELECT count(*) FROM {rows}"))


def _signed_cells(fact: Fact, stock: Inventory, levels: list[str], change: FactChanges) -> str:
    """What was added less what was removed, without the cells in which they cancel out."""
    parts = [cells.from_facts(fact, stock, levels, change.added)] if change.added else []
    if not change.removed:
        return parts[0]
    negated = ", ".join(f"-{ident(name)} AS {ident(name)}" for name in stock.states)
    parts.append(f"SELECT * REPLACE ({negated}) FROM ({cells.from_facts(fact, stock, levels, change.removed)})")
    net = cells.from_cells(stock, levels, f"({' UNION ALL '.join(parts)})")
    differs = " OR ".join(f"{ident(name)} <> 0" for name in stock.states)
    return f"SELECT {_without_empty_sums(stock, levels)} FROM ({net}) WHERE {differs}"


def _without_empty_sums(stock: Inventory, levels: Sequence[str]) -> str:
    """A cell's columns, with NULL in place of the 0 that is left when all of a sum's values have been subtracted."""
    columns = list(map(ident, levels))
    for name, state in stock.states.items():
        value, count = ident(name), ident(str(stock.column(state._replace(function="count"))))
        columns.append(
            value if value == count else f"CASE WHEN {count} <> 0 OR {value} <> 0 THEN {value} END AS {value}"
        )
    return ", ".join(columns)


def _any_fewer(stock: Inventory) -> str:
    return " OR ".join(f"{ident(name)} < 0" for name, state in stock.states.items() if state.function == "count")


def _settle(con: Connection, stock: Inventory, cuboid: Cuboid) -> None:
    """Merge the cells that have lost facts, so that an emptied one goes."""
    lost = f"(FROM {cuboid.table} WHERE {_any_fewer(stock)})"
    same = " AND ".join(f"cell.{name} IS NOT DISTINCT FROM lost.{name}" for name in map(ident, cuboid.levels)) or "TRUE"
    touched = f"{cuboid.table} AS cell SEMI JOIN {lost} AS lost ON {same}"
    con.execute(f"CREATE OR REPLACE TEMP TABLE _touched AS SELECT cell.rowid AS _place, cell.* FROM {touched}")
    cuboid.rows -= scalar(con, f"DELETE FROM {cuboid.table} WHERE rowid IN (SELECT _place FROM _touched)")
    merged = cells.from_cells(stock, cuboid.levels, "_touched")
    columns = _without_empty_sums(stock, cuboid.levels)
    cuboid.rows += scalar(con, f"INSERT INTO {cuboid.table} SELECT {columns} FROM ({merged}) WHERE _rows > 0")
    cuboid.cells = min(cuboid.cells, cuboid.rows)
    con.execute("DROP TABLE _touched")


def _merge_fragmented(con: Connection, stock: Inventory, cuboids: Sequence[Cuboid]) -> None:
    """The worst first, and only a few, so that no night pays for them all."""
    merged = 0
    for cuboid in sorted(cuboids, key=_fragmentation, reverse=True):
        if _fragmentation(cuboid) > (_DUE if merged < _MERGED_ROWS else _OVERDUE):
            merged += cuboid.rows + 10_000
            cells.store(con, cuboid, cells.from_cells(stock, cuboid.levels, cuboid.table))


def _fragmentation(cuboid: Cuboid) -> float:
    """A few thousand spare rows cost a query nothing."""
    return cuboid.rows / (cuboid.cells + 2_000)
