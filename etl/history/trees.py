"""Parent-child hierarchies, kept as a table of each member's ancestors."""

from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.model import Dimension
from warehouse.sql import ident

MOST_DEPTH = 200


def rebuild_trees(con: Connection, dimension: Dimension) -> None:
    """A member whose parent is missing, unknown or itself is a root."""
    no, key = dimension.member_no, ident(dimension.key[0])
    for hierarchy in dimension.hierarchies:
        if not hierarchy.parent:
            continue
        tree, key_type = dimension.tree_table(hierarchy.name), dimension.columns[dimension.key[0]].sql_type
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE parents AS
            SELECT {no}, {key} AS member, TRY_CAST({ident(hierarchy.parent)} AS {key_type}) AS parent
            FROM {dimension.table} WHERE applies_to IS NULL;
            UPDATE parents SET parent = NULL WHERE parent = member OR parent NOT IN (SELECT member FROM parents);

            CREATE OR REPLACE TEMP TABLE lineages AS
            WITH RECURSIVE walk AS (
                SELECT {no}, member, [member] AS lineage FROM parents WHERE parent IS NULL
                UNION ALL
                SELECT child.{no}, child.member, list_prepend(child.member, lineage)
                FROM walk JOIN parents AS child ON child.parent = walk.member WHERE len(lineage) < {MOST_DEPTH}
            ) FROM walk""")
        if scalar(con, "SELECT (SELECT count(*) FROM parents) - count(*) FROM lineages"):
            raise _unreachable(con, dimension, str(hierarchy.parent))
        con.execute(f"""
            DELETE FROM {tree};
            INSERT INTO {tree} SELECT {no}, unnest(lineage), unnest(range(len(lineage))) FROM lineages""")


def _unreachable(con: Connection, dimension: Dimension, column: str) -> DataError:
    parents = dict(fetch(con, "SELECT member, parent FROM parents ANTI JOIN lineages USING (member) ORDER BY member"))
    member = next(iter(parents))
    trail: dict[object, None] = {}
    while member in parents and member not in trail:
        trail[member] = None
        member = parents[member]
    if member not in trail:
        return DataError(f"{dimension.name} is more than {MOST_DEPTH} levels deep under {member}. Check {column}.")
    cycle = [*list(trail)[list(trail).index(member) :], member]
    return DataError(
        f"{dimension.name} would have a cycle in {column}: {' > '.join(map(str, cycle[:30]))}. "
        "Give one of these members another parent."
    )
