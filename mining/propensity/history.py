"""A member's earlier contacts, by one definition for training and for scoring.

The count is the last one that a row stated, plus what each row from that one on adds. Contacts with the same time are
not earlier than one another. In this SQL, `f` is a fact row and `h` its member's history.
"""

from datetime import date

from mining.propensity.setup import Setup
from warehouse import calendar
from warehouse.database import fetch
from warehouse.errors import DataError
from warehouse.model import UNKNOWN
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal
lazy from mining.spelling import positive_class


def contact_time(setup: Setup) -> str:
    """The start of its month for a row with no day, and NULL for one with no year."""
    if not setup.fact.time:
        return "CAST(NULL AS TIMESTAMP)"
    return f"coalesce(CAST(f.{ident(setup.fact.time)} AS TIMESTAMP), {calendar.start_sql('f.date_key')})"


def outcome_sql(snapshot: Snapshot, setup: Setup) -> str:
    """Whether the target has the value of interest; NULL if it is missing."""
    positive, negative = classes(snapshot, setup)
    return f"CASE f.{ident(setup.target)} WHEN {literal(positive)} THEN TRUE WHEN {literal(negative)} THEN FALSE END"


def classes(snapshot: Snapshot, setup: Setup) -> tuple[object, object]:
    """The target's value of interest, and its other value."""
    column = setup.fact.fields[setup.target].column
    if column.type == "boolean" and setup.positive is None:
        return True, False
    target = ident(setup.target)
    known = f"{target} NOTNULL AND {target} IS DISTINCT FROM {literal(column.unknown)}"
    sql = f"SELECT {target}, count(*) FROM {setup.fact.table} WHERE {known} GROUP BY 1 ORDER BY 1 LIMIT 3"
    found = dict(snapshot.cached(("classes", setup.target), lambda: fetch(snapshot.con, sql)))
    if len(found) > 2:
        raise DataError(
            f"{setup.target} has more than two values, and the stored model predicts a yes or a no. Make mining.target "
            "a derived boolean column, or use `mart mine compare` or `mart mine regress`."
        )
    if len(found) < 2:
        return next(iter(found), None), None
    positive = positive_class(list(found), list(found.values()), setup.positive)
    return positive, next(label for label in found if label != positive)


def lacks_own(setup: Setup) -> str:
    """Whether a row leaves any of its history to be derived."""
    history = setup.history
    gaps = " OR ".join(f"{_own(setup, name)} ISNULL" for name in history.columns)
    return f"({gaps}) AND {_own(setup, history.count)} IS DISTINCT FROM 0"


def own_or_derived(setup: Setup) -> dict[str, str]:
    """Each history column of a contact."""
    first = f"{_own(setup, setup.history.count)} = 0"
    values = {
        name: f"coalesce({_own(setup, name)}, CASE WHEN {first} OR f._at ISNULL THEN NULL ELSE {derived} END)"
        for name, derived in _derived(setup, "f._at").items()
    }
    return {name: setup.fact.fields[name].column.filled(value) for name, value in values.items()}


def rolled_forward(setup: Setup, day: date) -> dict[str, str]:
    """Each history column that a contact on `day` would have."""
    return {name: setup.fact.fields[name].column.filled(sql) for name, sql in _derived(setup, literal(day)).items()}


def rests_until(setup: Setup, last: str, success: str) -> str:
    """The last day on which a member may not be contacted, given their last contact and last success."""
    rests = ((last, setup.rules.rest_days), (success, setup.rules.rest_days_after_success))
    ends = [f"CAST({time} AS DATE) + {days}" for time, days in rests if days]
    return f"greatest({', '.join(ends)})" if ends else "CAST(NULL AS DATE)"


def rests_before(setup: Setup) -> str:
    """`rests_until` as it stood before a contact, counting an earlier one that only its own columns tell of."""
    history = setup.history
    stated = f"f._at - to_days(CAST({_own(setup, history.days_since)} AS INTEGER))"
    success = f"CASE WHEN {_own(setup, history.outcome)} = {literal(history.success)} THEN {stated} END"
    return rests_until(setup, f"greatest(h._last, {stated})", f"greatest(h._success, {success})")


def before_each(snapshot: Snapshot, setup: Setup, members: str) -> str:
    """The history before each time `_at` at which one of the `members` (a query) was contacted."""
    earlier = "(by_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    return f"""
        SELECT _no, _at, _last, _won, _success,
               _sum + coalesce(last_value(_stated - _sum IGNORE NULLS) OVER by_time, 0) AS _count
        FROM (
            SELECT _no, _at, _stated, lag(_at) OVER by_time AS _last, lag(_won) OVER by_time AS _won,
                   coalesce(sum(_adds) OVER {earlier}, 0) AS _sum,
                   max(CASE WHEN _won THEN _at END) OVER {earlier} AS _success
            FROM (
                SELECT _no, _at, CAST(sum(_adds) AS BIGINT) AS _adds, min(_stated) AS _stated, bool_or(_won) AS _won
                FROM ({_contacts(snapshot, setup)}) WHERE _no IN ({members}) AND _at NOTNULL GROUP BY _no, _at)
            WINDOW by_time AS (PARTITION BY _no ORDER BY _at))
        WINDOW by_time AS (PARTITION BY _no ORDER BY _at)"""


def so_far(snapshot: Snapshot, setup: Setup) -> str:
    """Each member's history after all their contacts. Undated ones count as the earliest."""
    contacts = f"(SELECT *, coalesce(_at, '-infinity') AS _order FROM ({_contacts(snapshot, setup)}))"
    # Only the few contacts from a member's last stated count on are grouped a second time.
    return f"""
        WITH _whole AS MATERIALIZED (
            SELECT _no, max(_order) AS _latest, max(CASE WHEN _won THEN _order END) AS _yes,
                   max(CASE WHEN NOT _won THEN _order END) AS _not,
                   max(CASE WHEN _stated NOTNULL THEN _order END) AS _since, CAST(sum(_adds) AS BIGINT) AS _sum
            FROM {contacts} GROUP BY _no)
        SELECT _no, nullif(_latest, '-infinity') AS _last, nullif(_yes, '-infinity') AS _success,
               CASE _latest WHEN _yes THEN TRUE WHEN _not THEN FALSE END AS _won, coalesce(_from_stated, _sum) AS _count
        FROM _whole LEFT JOIN (
            SELECT _no, min(_stated) + CAST(sum(_adds) AS BIGINT) AS _from_stated
            FROM {contacts} JOIN (SELECT _no, _since FROM _whole WHERE _since NOTNULL) USING (_no)
            WHERE _order >= _since GROUP BY _no) USING (_no)"""


def _contacts(snapshot: Snapshot, setup: Setup) -> str:
    history = setup.history
    timed = history.outcome or setup.rules.rest_days_after_success
    return f"""
        SELECT f.{setup.require_member().member_no} AS _no, {contact_time(setup)} AS _at,
               coalesce({_own(setup, history.adds)}, 1) AS _adds,
               CAST({_own(setup, history.count)} AS BIGINT) AS _stated,
               {outcome_sql(snapshot, setup) if timed else "CAST(NULL AS BOOLEAN)"} AS _won
        FROM {setup.fact.table} AS f"""


def _derived(setup: Setup, time: str) -> dict[str, str]:
    history = setup.history
    days = f"date_diff('day', CAST(h._last AS DATE), CAST({time} AS DATE))"
    # The mart has an outcome as it ended up, which nobody knew while it could still change.
    won = f"CASE WHEN {days} <= {setup.settle_days} THEN NULL ELSE h._won END" if setup.settle_days else "h._won"
    values = {
        history.days_since: days,
        history.count: "CAST(coalesce(h._count, 0) AS BIGINT)",
        history.outcome: f"CASE {won} WHEN TRUE THEN {literal(history.success)} "
        f"WHEN FALSE THEN {literal(history.failure)} END",
    }
    return {name: sql for name, sql in values.items() if name}


def _own(setup: Setup, name: str | None) -> str:
    if name is None:
        return "NULL"
    return f"nullif(f.{ident(name)}, '{UNKNOWN}')" if name == setup.history.outcome else f"f.{ident(name)}"
