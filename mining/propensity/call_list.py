"""The call list, as SQL over the stored ranking. Opt-outs and closures are read at the moment of listing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from mining.propensity.extract import is_current_sql
from mining.propensity.filters import member_filter
from mining.propensity.setup import ListRules, Setup
from warehouse.database import fetch, scalar
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, idents, literal

_MOST_IN_A_HEAP = 50_000
_REASONS = "nullif(concat_ws('; ', l.reason_1, l.reason_2, l.reason_3), '')"


@dataclass(frozen=True)
class CallList:
    day: date
    sql: str
    picks_sql: str | None
    """With a control share, the rows of mining.picks that record who was drawn at random."""
    size: int
    notes: tuple[str, ...]


def call_list(
    snapshot: Snapshot, setup: Setup, rules: ListRules, day: date, slices: Sequence[str] = (), dices: Sequence[str] = ()
) -> CallList:
    if (rules.cost is None) != (rules.value is None):
        raise QueryError("How far to call depends on both the cost of a call and the value of a sale. Give both.")
    member = setup.require_member()
    dimension = member.dimension
    chosen, notes = member_filter(snapshot, setup, slices, dices, day)
    members = f"SELECT d.{dimension.member_no} FROM {dimension.table} AS d"
    on_lists = (f"{members} SEMI JOIN {ident(each.table)} USING ({idents(dimension.key)})" for each in rules.opt_out)
    opted_out = " OR ".join(f"_no IN ({listed})" for listed in on_lists)
    current = f"""(
        SELECT *, {opted_out or "FALSE"} AS _out, coalesce(rests_until >= {literal(day)}, FALSE) AS _resting
        FROM (SELECT *, member_no AS _no FROM mining.ranking)
        WHERE _no IN ({members} WHERE {is_current_sql(member)}) AND {chosen})"""
    counts = "count(*), count(*) FILTER (_out), count(*) FILTER (_resting AND NOT _out)"
    [(everyone, out, resting)] = fetch(snapshot.con, f"SELECT {counts} FROM {current}")
    size = min(everyone - out - resting, rules.top or everyone)
    listed = _in_calling_order(f"(FROM {current} WHERE NOT _out AND NOT _resting)", size, rules.control, day)
    notes.append(
        f"The list for {day} has {size:,} of the {everyone - out - resting:,} eligible. "
        f"Left out: {out:,} opted out, {resting:,} contacted or won too recently."
    )
    probability = "round(CAST(probability AS DOUBLE), 6)"
    columns = [idents(dimension.key, "d"), f"{probability} AS probability", "l.rank", "l.decile"]
    columns += ["l.pick"] if rules.control else []
    if rules.cost is not None:
        profit = f"({probability} * {literal(rules.value)} - {literal(rules.cost)})"
        columns.append(f"round({profit}, 2) AS expected_profit")
        notes.append(_how_far(snapshot, listed, profit, size))
    columns += [*(f"d.{ident(name)}" for name in rules.show), f"{_REASONS} AS reasons"]
    sql = f"""
        SELECT {", ".join(columns)} FROM {listed} AS l
        JOIN {dimension.table} AS d ON d.{dimension.member_no} = l.member_no AND d.is_current ORDER BY l.rank"""
    picks = f"SELECT {literal(day)} AS day, member_no, pick FROM {listed}" if rules.control else None
    return CallList(day, sql, picks, size, tuple(notes))


def _in_calling_order(eligible: str, size: int, control: float, day: date) -> str:
    """Random picks are spread evenly down the list, so that they are the same share wherever the calling stops."""
    drawn = round(size * control)

    def first(rows: str, pick: str, order: str, count: int) -> str:
        ranked = f"SELECT *, '{pick}' AS pick, row_number() OVER (ORDER BY {order}) AS rank FROM {rows}"
        # DuckDB keeps the top N in a heap, which cannot spill. The division hides a large N from it.
        return f"{ranked} QUALIFY {f'rank <= {count}' if count <= _MOST_IN_A_HEAP else f'rank / {count} <= 1'}"

    def spread(rows: str, pick: str, order: str, count: int) -> str:
        return f"SELECT * EXCLUDE (rank), (rank - 0.5) / {count} AS _spot FROM ({first(rows, pick, order, count)})"

    if not drawn:
        return f"({first(eligible, 'model', 'place', size)})"
    others = "eligible ANTI JOIN drawn USING (member_no)"
    return f"""(
        WITH eligible AS {eligible},
             drawn AS ({spread("eligible", "control", f"md5_number(member_no || '/{day}')", drawn)})
        SELECT *, row_number() OVER (ORDER BY _spot, pick) AS rank
        FROM (FROM drawn UNION ALL {spread(others, "model", "place", size - drawn)}))"""


def _how_far(snapshot: Snapshot, listed: str, profit: str, size: int) -> str:
    last = scalar(snapshot.con, f"SELECT max(rank) FROM {listed} WHERE pick = 'model' AND {profit} > 0")
    if last is None:
        return "No call on the list is expected to pay for itself."
    sql = f"SELECT sum(probability), sum({profit}) FROM {listed} WHERE rank <= {last}"
    [(sales, gain)] = fetch(snapshot.con, sql)
    reach = (
        f"Call all {size:,}"
        if last == size
        else f"Call down to rank {last:,}, after which a call costs more than it earns"
    )
    return f"{reach}. Expect {sales:,.0f} sales and a profit of {gain:,.0f}."
