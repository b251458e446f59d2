"""What is materialised, for people to read."""

from collections.abc import Sequence

from olap.cuboids.lattice import finest
from olap.cuboids.upkeep import budget
from olap.inventory import inventory
from warehouse.database import Connection, fetch
from warehouse.model import Fact
from warehouse.snapshot import Snapshot
from warehouse.sql import literal
from warehouse.table import Row, Table


def summarise(snapshot: Snapshot) -> Table:
    """A row for each cuboid and for each fact's bitmaps, with notes on the totals and the expected gain."""
    rows: list[Row] = []
    notes = []
    for fact in snapshot.model.facts.values():
        stock, fact_rows = inventory(snapshot, fact.name), snapshot.fact_rows(fact.name)
        months = stock.bitmap_tables
        sizes = bytes_on_disk(snapshot.con, [fact.table, *months, *(cuboid.table for cuboid in stock.cuboids)])
        for cuboid in stock.cuboids:
            telling = [name for name in cuboid.levels if stock.policy == "named" or name not in stock.constant_levels]
            levels = ", ".join(finest(fact, telling or cuboid.levels)) or "(the grand total)"
            rows.append((cuboid.table, levels, cuboid.rows, cuboid.rows / max(fact_rows, 1), sizes[cuboid.table]))
        if months:
            levels = f"{'month, and ' if fact.time else ''}any one of {len(stock.bitmap_levels)} levels"
            rows.append((f"cuboid.{fact.name}_bitmaps_*", levels, None, None, sum(sizes[table] for table in months)))
        notes.append(_note(snapshot, fact, sizes))
    formats = {"rows": "#,##0", "share_of_facts": "0.00%", "bytes": "#,##0"}
    return Table.of(["table", "levels", "rows", "share_of_facts", "bytes"], rows, formats, notes)


def _note(snapshot: Snapshot, fact: Fact, sizes: dict[str, int]) -> str:
    stock, fact_rows = inventory(snapshot, fact.name), snapshot.fact_rows(fact.name)
    if not stock.cuboids:
        later = "" if fact_rows or stock.policy == "none" else " They are built when it has rows."
        return f"{fact.table} has no cuboids (policy: {stock.policy}).{later}"
    rows, size = sum(cuboid.rows for cuboid in stock.cuboids), sum(sizes[cuboid.table] for cuboid in stock.cuboids)
    return (
        f"{fact.table}: {fact_rows:,} rows, {sizes[fact.table] / 1e6:,.1f} MB. Cuboids (policy: {stock.policy}): "
        f"{rows:,} rows of a budget of {budget(snapshot.model, fact_rows):,}, {size / 1e6:,.1f} MB.\n"
        f"Expected gain on typical queries: {stock.gain:,.1f} times faster than from the facts."
    )


def bytes_on_disk(con: Connection, tables: Sequence[str]) -> dict[str, int]:
    """Small tables share blocks, so a segment is taken to end where the next one in its block starts."""
    segments = " UNION ALL ".join(
        f"SELECT {literal(table)} AS name, block_id, block_offset, len(additional_block_ids) AS more_blocks "
        f"FROM pragma_storage_info({literal(table)}) WHERE block_id >= 0"
        for table in tables
    )
    sql = f"""
        SELECT name, sum(size) FROM (
            SELECT name, coalesce(more_blocks, 0) * block_size - block_offset
                + lead(block_offset, 1, block_size) OVER (PARTITION BY block_id ORDER BY block_offset) AS size
            FROM ({segments}), pragma_database_size() WHERE database_name = current_database()
        ) GROUP BY name"""
    return dict.fromkeys(tables, 0) | dict(fetch(con, sql))
