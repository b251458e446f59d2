"""Keeping the date dimension, and the catalogue's summary of the facts, in step with them."""

from warehouse import calendar, catalogue
from warehouse.database import Connection, fetch, scalar
from warehouse.model import Model
from warehouse.sql import ident, literal


def summarise_facts(con: Connection, model: Model) -> None:
    keys: set[int] = set()
    rows, partial, latest = {}, {}, []
    for fact in model.facts.values():
        rows[fact.name] = scalar(con, f"SELECT count(*) FROM {fact.table}")
        for date_key in fact.dates:
            counts = dict(fetch(con, f"SELECT {date_key}, count(*) FROM {fact.table} GROUP BY 1"))
            keys |= counts.keys()
            if date_key == "date_key" and counts and fact.time:
                partial[fact.name] = {key: count for key, count in counts.items() if not _is_day(key)}
                moment = f"coalesce({ident(fact.time)}, {calendar.start_sql('date_key')})"
                last_month = max(counts) // 100 * 100
                latest.append(
                    scalar(
                        con, f"SELECT CAST(max({moment}) AS TIMESTAMP) FROM {fact.table} WHERE date_key >= {last_month}"
                    )
                )
    catalogue.put(con, "fact_rows", rows)
    catalogue.put(con, "partial_dates", partial)
    catalogue.put(con, "latest", max(filter(None, latest), default=None))
    _fill_calendar(con, model, keys)


def _is_day(key: int) -> bool:
    return key >= 10000 and 1 <= key % 100 <= 31


def _fill_calendar(con: Connection, model: Model, keys: set[int]) -> None:
    """Whole years, so that a month without facts is still a member; and the partial dates in use."""
    wanted = f"SELECT unnest(CAST({literal(sorted(key for key in keys if not _is_day(key)))} AS INTEGER[])) AS date_key"
    if years := [key // 10000 for key in keys if key >= 10000]:
        days = f"range(DATE '{min(years)}-01-01', DATE '{max(years) + 1}-01-01', INTERVAL 1 DAY) AS days(moment)"
        wanted += f" UNION ALL SELECT {calendar.key_sql('moment')} FROM {days}"
    both = f"({wanted}) AS new FULL JOIN dim_date AS old USING (date_key)"
    if scalar(con, f"SELECT count(*) FROM {both} WHERE new.date_key IS NULL OR old.date_key IS NULL"):
        con.execute(
            f"DELETE FROM dim_date; INSERT INTO dim_date {calendar.rows_sql(f'({wanted})', model.fiscal_year_starts)}"
        )
