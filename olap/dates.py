"""The calendar of a fact's own time, and what filters on it do to rows whose date is only partly known."""

from functools import partial
from typing import Any

from olap.query import Between, Filter, conditions, matcher, restricted
from warehouse.errors import QueryError
from warehouse.model import UNKNOWN, Fact
from warehouse.snapshot import Snapshot


def is_own_date(fact: Fact, level: str) -> bool:
    return level in fact.fields and fact.fields[level].date_key == "date_key"


def dates(snapshot: Snapshot, where: str) -> list[dict[str, Any]]:
    """Some rows of dim_date, in order."""

    def read() -> list[dict[str, Any]]:
        result = snapshot.con.execute(f"SELECT * FROM dim_date WHERE {where} ORDER BY date_key")
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    return snapshot.cached(("dates", where), read)


def check_time_filter(snapshot: Snapshot, fact: Fact, filter: Filter) -> list[str]:
    """Refuse a filter that cuts through periods which the data does not divide, and count the undated rows left out."""
    partly_dated = snapshot.state.get("partial_dates", {}).get(fact.name)
    if not partly_dated:
        return []
    tests = [
        (name, matcher(test))
        for test in conditions(filter)
        if is_own_date(fact, name := test.level if isinstance(test, Between) else test.levels[0])
    ]
    in_time, undated = matcher(restricted(filter, partial(is_own_date, fact))), 0
    for keys in dates(snapshot, f"date_key IN ({', '.join(partly_dated)})") if tests else ():
        blind = [(name, test) for name, test in tests if keys[name] in (None, UNKNOWN) and not test(keys)]
        month = keys["date_key"] // 100
        for name, test in blind if keys["year"] else ():
            if any(map(test, dates(snapshot, f"date_key BETWEEN {month}01 AND {month}31"))):
                raise QueryError(
                    f"The filter on {name} is finer than the data: rows in {keys['month']} have a month but no day. "
                    "Filter by month, quarter or year instead."
                )
        if blind and not keys["year"] and not in_time(keys):
            undated += partly_dated[str(keys["date_key"])]
    return [f"The time filter left out {undated:,} undated rows."] if undated else []
