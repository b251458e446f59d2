"""Building cuboids and bitmaps from the facts."""

from collections.abc import Mapping, Sequence
from functools import partial

from olap.bitmaps import month_sql
from olap.cuboids import cells
from olap.cuboids.coded import Coded, Job, coded, run_together
from olap.cuboids.sightings import add_to_bitmaps
from olap.inventory import Cuboid, Inventory
from warehouse.constants import constants_of
from warehouse.database import Connection, fetch
from warehouse.model import Fact

_PARENT_SHARE = 0.1  # a cuboid's text is about ten times slower to group than the coded facts
_BATCH_ROWS = 12_000_000  # coded, these take about 600 MB


def build(con: Connection, fact: Fact, stock: Inventory, cuboids: Sequence[Cuboid], with_bitmaps: bool) -> None:
    """Each cuboid comes from the smallest one that has its levels, else from the facts."""
    with_bitmaps = with_bitmaps and bool(stock.bitmap_counts)
    if not cuboids and not with_bitmaps:
        return
    small = sorted((c for c in cuboids if c.rows < stock.chosen_at * _PARENT_SHARE), key=lambda cuboid: cuboid.rows)
    parents = {c.table: next((p for p in small if set(c.levels) < set(p.levels)), None) for c in cuboids}
    # The largest first, so that no thread is left with a long job at the end.
    roots = sorted((cuboid for cuboid in cuboids if not parents[cuboid.table]), key=lambda cuboid: -cuboid.rows)
    constants, batches = constants_of(con, fact.table), _batches(con, fact, stock)
    while with_bitmaps and stock.bitmap_tables:
        con.execute(f"DROP TABLE {stock.bitmap_tables.pop()}")
    for batch in batches:
        with coded(con, fact, stock, roots, batch) as rows:
            jobs: list[Job] = [partial(add_to_bitmaps, rows=rows, cleared={})] if with_bitmaps else []
            first = constants if batch == batches[0] else None
            run_together(con, [*jobs, *(partial(_add, rows=rows, cuboid=c, constants=first) for c in roots)])
    for cuboid in roots if len(batches) > 1 else ():
        if "month" not in cuboid.levels:
            cells.merge(con, stock, cuboid)
    for cuboid in sorted(cuboids, key=lambda cuboid: -len(cuboid.levels)):
        if parent := parents[cuboid.table]:
            cells.store(con, cuboid, cells.from_cells(stock, cuboid.levels, parent.table), constants)


def _batches(con: Connection, fact: Fact, stock: Inventory) -> list[str]:
    """The facts in runs of whole months, few enough for every cuboid's pass over them to stay in memory."""
    if not fact.time or stock.chosen_at <= _BATCH_ROWS:
        return [fact.table]
    runs: list[list[int]] = []
    held = _BATCH_ROWS
    for month, rows in fetch(con, f"SELECT {month_sql(fact)}, count(*) FROM {fact.table} GROUP BY 1 ORDER BY 1"):
        if held + rows > _BATCH_ROWS:
            runs.append([])
            held = 0
        runs[-1].append(month)
        held += rows
    return [f"(FROM {fact.table} WHERE date_key BETWEEN {run[0] * 100} AND {run[-1] * 100 + 99})" for run in runs]


def _add(con: Connection, rows: Coded, cuboid: Cuboid, constants: Mapping[str, str] | None) -> None:
    """The first batch, which gives `constants`, starts the table."""
    # Grouping into an array beats hashing, as long as the array is far smaller than the facts.
    bits = min((rows.stock.chosen_at // 32).bit_length(), 17)
    con.execute(f"SET SESSION perfect_ht_threshold = {bits}")
    if constants is None:
        cells.append(con, cuboid, rows.cells(cuboid.levels))
        cuboid.cells = cuboid.rows
    else:
        cells.store(con, cuboid, rows.cells(cuboid.levels), constants)
