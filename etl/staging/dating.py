"""Years for a file that has only months, from the order of its rows. A date is never guessed."""

from itertools import pairwise
from statistics import median

from etl.ledger import Delivery
from etl.matching import DAY, MONTH, WEEKDAY
from warehouse import calendar
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import literal

_MOST_YEARS = 30
_MOST_TYPICAL_STEP = 3
_FEW_MONTHS = 4


def date_rows(con: Connection, delivery: Delivery, rows: str, notes: list[str]) -> str:
    """Add `date_key` to rows that have date parts."""
    settings, places, name = delivery.match.source.calendar, delivery.match.places, delivery.path.name
    assert settings is not None
    day = DAY if DAY in places else f"{calendar.WEEKDAY_OFFSET} + {WEEKDAY}" if WEEKDAY in places else "0"
    within_month = DAY if DAY in places else "0"
    ordered = f"""(
        SELECT *, count_if(new_month) OVER (ORDER BY _row) AS run FROM (
            SELECT _row, {MONTH}, {MONTH} IS DISTINCT FROM lag({MONTH}) OVER w AS new_month,
                   NOT new_month AND NOT _is_bad AND NOT lag(_is_bad) OVER w
                   AND {within_month} < lag({within_month}) OVER w AS steps_back
            FROM {rows} WHERE {MONTH} IS NOT NULL WINDOW w AS (ORDER BY _row)))"""
    runs = fetch(con, f"SELECT min({MONTH}), count(*), count_if(steps_back) FROM {ordered} GROUP BY run ORDER BY run")
    counts = tuple(count for _, count, _ in runs)
    recognised = next((year for year, known in settings.known.items() if known == counts), None)
    in_order = bool(recognised) or _in_calendar_order([month for month, _, _ in runs], counts, any(r[2] for r in runs))
    first_year = delivery.options.first_year or settings.first_year or recognised

    if not (in_order and first_year):
        why = "its first year is not known. Load it with --first-year YEAR --replace to date it"
        why = why if in_order else "its rows are not in calendar order, so they cannot be dated"
        notes.append(f"{name} has no years, and {why}. Its year and month are unknown; month_of_year still works.")
        return f"(SELECT *, CAST({MONTH} * 100 + {day} AS INTEGER) AS date_key FROM {rows})"

    years = [first_year]
    for (before, *_), (month, *_) in pairwise(runs):
        years.append(years[-1] + (month < before))
    if not calendar.FIRST_YEAR <= years[0] <= years[-1] <= calendar.LAST_YEAR:
        raise DataError(f"--first-year must keep the rows between {calendar.FIRST_YEAR} and {calendar.LAST_YEAR}.")
    why = "recognised by its rows per month" if first_year == recognised else "as given"
    notes.append(f"{name} has no years. They were counted from its row order: {years[0]} ({why}) to {years[-1]}.")
    key = f"CAST({literal(years)}[CAST(run AS INTEGER)] * 10000 + r.{MONTH} * 100 + {day} AS INTEGER)"
    dated = f"(SELECT r.*, {key} AS date_key FROM {rows} AS r LEFT JOIN {ordered} USING (_row))"
    no_such_day = "date_key % 10000 = 229 AND try(make_date(date_key // 10000, 2, 29)) IS NULL"
    if (row := scalar(con, f"SELECT min(_row) FROM {dated} WHERE {no_such_day}")) is not None:
        [line] = delivery.match.table.line_numbers([row])
        raise DataError(f"{name}, line {line}: 29 February falls in a year that has none. Check --first-year.")
    return dated


def _in_calendar_order(months: list[int], counts: tuple[int, ...], days_step_back: bool) -> bool:
    """Any months are in order if enough years pass between them, so the steps must also be believable.

    >>> _in_calendar_order([10, 11, 12, 1, 3], (9,) * 5, False), _in_calendar_order([3, 1, 12, 11, 10], (9,) * 5, False)
    (True, False)
    """
    new_years = sum(month < before for before, month in pairwise(months))
    steps = [(month - before) % 12 for before, month in pairwise(months)]
    believable = len(months) <= _FEW_MONTHS or median(steps) <= _MOST_TYPICAL_STEP
    return not days_step_back and believable and new_years <= min(_MOST_YEARS, max(2, sum(counts) // 10))
