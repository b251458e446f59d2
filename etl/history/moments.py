"""When each observation took effect, and when a member was closed or came back.

All of it follows from which files held which observations, in the order of the files' dates. The order in which the
files were loaded plays no part.
"""

from etl.history.observations import has_bit, words_sql
from etl.ledger import files_sql
from warehouse.database import Connection, scalar
from warehouse.model import Dimension


def moments_sql(con: Connection, dimension: Dimension, observations: str) -> str:
    """Each time `_at` from which a member had observation `_id`, of these, and was `_closed` or not."""
    flipped = f"""
        WITH files AS {files_sql(dimension.name)},
        own AS (SELECT _id, _no, _stamp FROM {observations}),
        -- An observation flips when it is in a file and not in the one before, or the reverse.
        flipped_words AS (
            SELECT seq, word, bit_xor(stored.bits) AS flipped
            FROM {dimension.sightings} AS stored JOIN {words_sql("own")} AS wanted USING (word)
            JOIN files USING (file_id)
            WHERE stored.bits & wanted.bits <> 0 GROUP BY seq, word
        )"""
    if _stamps_decide(con, dimension, observations):
        return f"""({flipped}
            SELECT _no, _stamp AS _at, _id, false AS _closed
            FROM own JOIN (SELECT word, bit_or(flipped) AS seen FROM flipped_words GROUP BY word) ON word = _id // 64
            WHERE {has_bit("seen")})"""
    return f"""({flipped},
        flips AS (
            SELECT own.*, seq, row_number() OVER (PARTITION BY _id ORDER BY seq) % 2 = 1 AS arrives
            FROM own JOIN flipped_words ON word = _id // 64 WHERE {has_bit("flipped")}
        ),
        -- The first values under a stamp date from it. Other values under it, or under none, date from their file.
        arrivals AS (
            SELECT _no, seq, _stamp, _id, lag(_id) OVER (PARTITION BY _no, _stamp ORDER BY seq) AS replaced,
                   CASE WHEN _stamp IS NOT NULL AND replaced IS NULL THEN _stamp ELSE greatest(_stamp, as_of) END AS _at
            FROM flips JOIN files USING (seq) WHERE arrives
            QUALIFY _stamp IS NULL OR replaced IS DISTINCT FROM _id
        ),
        absences AS (
            SELECT _no, seq AS since, lead(seq) OVER by_file AS until FROM flips GROUP BY _no, seq
            WINDOW by_file AS (PARTITION BY _no ORDER BY seq)
            QUALIFY sum(sum(CASE WHEN arrives THEN 1 ELSE -1 END)) OVER by_file = 0
        ),
        events AS (
            SELECT _no, _at, seq, _stamp, _id, false AS _closed FROM arrivals
            UNION ALL
            SELECT _no, as_of, seq, NULL, NULL, true FROM absences
            JOIN (FROM files WHERE is_snapshot) ON seq >= since AND seq < coalesce(until, seq + 1)
            UNION ALL
            SELECT _no, as_of, seq, NULL, NULL, false FROM absences JOIN files ON seq = until
            WHERE EXISTS (FROM files WHERE is_snapshot)
        ),
        carried AS (
            SELECT _no, _at, _closed, last_value(_id IGNORE NULLS) OVER in_time AS _id, row_number() OVER in_time AS n
            FROM events WINDOW in_time AS (PARTITION BY _no ORDER BY _at, seq, _stamp NULLS FIRST, _id NULLS FIRST)
        )
        -- The last word at each time stands, but a member closed as it appears still needs a version.
        SELECT _no, _at, _id, _closed FROM carried WHERE _id IS NOT NULL
        WINDOW in_time AS (PARTITION BY _no ORDER BY n)
        QUALIFY lead(_at) OVER in_time IS DISTINCT FROM _at
            OR (NOT _closed AND _at = first_value(_at) OVER in_time AND lead(_closed) OVER in_time)
    )"""


def _stamps_decide(con: Connection, dimension: Dimension, observations: str) -> bool:
    """Whether no file closes members and each observation has a stamp of its own, so that file order is moot."""
    closing = f"FROM {files_sql(dimension.name)} WHERE is_snapshot"
    doubtful = f"SELECT 1 FROM {observations} GROUP BY _no, _stamp HAVING count(*) > 1 OR _stamp IS NULL"
    return not scalar(con, f"SELECT EXISTS ({closing}) OR EXISTS ({doubtful})")
