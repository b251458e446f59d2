"""Building cuboids on Spark."""

from collections.abc import Sequence

from olap.cuboids import cells
from olap.cuboids.build import build
from olap.inventory import Cuboid, Inventory
from warehouse.constants import constants_of
from warehouse.database import Connection
from warehouse.model import Fact
from warehouse.snapshot import Snapshot


def build_on(
    spark: Snapshot, con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], with_bitmaps: bool
) -> None:
    """Spark groups the facts, and `con` stores the cells. A cuboid that another covers is rolled up from that one."""
    built: list[Cuboid] = []
    constants = constants_of(con, fact.table)
    for cuboid in sorted(cuboids, key=lambda cuboid: -len(cuboid.levels)):
        if parents := [other for other in built if set(cuboid.levels) <= set(other.levels)]:
            source = min(parents, key=lambda parent: parent.rows).table
        else:
            source = "_cells"
            con.register(source, spark.cursor().sql(cells.from_facts(fact, stock, cuboid.levels)).to_arrow_table())
        cells.store(con, cuboid, cells.from_cells(stock, cuboid.levels, source), constants)
        built.append(cuboid)
    build(con, fact, stock, [], with_bitmaps)
