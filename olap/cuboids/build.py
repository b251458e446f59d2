"""Building cuboids and bitmaps from the facts."""

from collections.abc import Sequence

from olap import bitmaps
from olap.cuboids import cells
from olap.cuboids.coded import coded
from olap.cuboids.lattice import in_order
from olap.cuboids.sightings import add_to_bitmaps
from olap.inventory import Cuboid, Inventory
from warehouse.database import Connection
from warehouse.model import Fact

_PARENT_SHARE = 0.2  # a cuboid's text is about five times slower to group than the coded facts


def build(con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], with_bitmaps: bool) -> None:
    """Each cuboid comes from the smallest one that has its levels, else from the facts."""
    with_bitmaps = with_bitmaps and bool(stock.bitmap_counts)
    if not cuboids and not with_bitmaps:
        return
    levels = in_order(fact, (level for cuboid in cuboids for level in cuboid.levels))
    with coded(con, fact, stock, levels, fact.table) as rows:
        built: list[Cuboid] = []
        for cuboid in sorted(cuboids, key=lambda cuboid: -len(cuboid.levels)):
            parents = (parent for parent in built if set(cuboid.levels) <= set(parent.levels))
            parent = min(parents, key=lambda parent: parent.rows, default=None)
            if parent and parent.rows < stock.chosen_at * _PARENT_SHARE:
                cells.store(con, cuboid, cells.from_cells(stock, cuboid.levels, parent.table))
            else:
                cells.store(con, cuboid, rows.cells(cuboid.levels))
            built.append(cuboid)
        if with_bitmaps:
            while stock.bitmap_months:
                con.execute(f"DROP TABLE {bitmaps.table(fact.name, stock.bitmap_months.pop())}")
            add_to_bitmaps(con, rows, {})
