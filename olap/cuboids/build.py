"""Building cuboids and bitmaps from the facts."""

from collections.abc import Sequence
from functools import partial

from olap.cuboids import cells
from olap.cuboids.coded import Coded, Job, coded, run_together
from olap.cuboids.sightings import add_to_bitmaps
from olap.inventory import Cuboid, Inventory
from warehouse.database import Connection
from warehouse.model import Fact

_PARENT_SHARE = 0.1  # a cuboid's text is about ten times slower to group than the coded facts


def build(con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], with_bitmaps: bool) -> None:
    """Each cuboid comes from the smallest one that has its levels, else from the facts."""
    with_bitmaps = with_bitmaps and bool(stock.bitmap_counts)
    if not cuboids and not with_bitmaps:
        return
    small = sorted((c for c in cuboids if c.rows < stock.chosen_at * _PARENT_SHARE), key=lambda cuboid: cuboid.rows)
    parents = {c.table: next((p for p in small if set(c.levels) < set(p.levels)), None) for c in cuboids}
    roots = [cuboid for cuboid in cuboids if not parents[cuboid.table]]
    with coded(con, fact, stock, roots, fact.table) as rows:
        jobs: list[Job] = [partial(_store, rows=rows, cuboid=cuboid) for cuboid in roots]
        if with_bitmaps:
            while stock.bitmap_tables:
                con.execute(f"DROP TABLE {stock.bitmap_tables.pop()}")
            jobs.insert(0, partial(add_to_bitmaps, rows=rows, cleared={}))
        run_together(con, jobs)
    for cuboid in sorted(cuboids, key=lambda cuboid: -len(cuboid.levels)):
        if parent := parents[cuboid.table]:
            cells.store(con, cuboid, cells.from_cells(stock, cuboid.levels, parent.table))


def _store(con: Connection, rows: Coded, cuboid: Cuboid) -> None:
    # Grouping into an array beats hashing, as long as the array is far smaller than the facts.
    bits = min((rows.stock.chosen_at // 32).bit_length(), 17)
    con.execute(f"SET SESSION perfect_ht_threshold = {bits}")
    cells.store(con, cuboid, rows.cells(cuboid.levels))
