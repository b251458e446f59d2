"""The date dimension.

A date key is the number yyyymmdd, so sorting facts by it clusters them by year, month and day. A part that is not
known is zero, and a known weekday without a day is stored as day 41 (Monday) to 47.
"""

from warehouse.model.tables import UNKNOWN, Column, Hierarchy
from warehouse.sql import literal

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
GRAINS = ("year", "quarter", "month", "day")
FIRST_YEAR, LAST_YEAR = 1900, 2199
WEEKDAY_OFFSET = 40

# Each level, and the coarsest grain that determines it.
LEVEL_GRAINS = {
    "year": "year",
    "quarter": "quarter",
    "month": "month",
    "day": "day",
    "week": "day",
    "weekday": "day",
    "month_of_year": "month",
    "fiscal_year": "month",
    "fiscal_quarter": "month",
    "fiscal_month": "month",
}


def determines(grain: str, level: str) -> bool:
    return GRAINS.index(grain) >= GRAINS.index(LEVEL_GRAINS[level])


def levels(grain: str, fiscal: bool) -> tuple[list[Column], list[Hierarchy]]:
    """The calendar as far down as facts of this grain reach."""
    names = [name for name in LEVEL_GRAINS if determines(grain, name) and (fiscal or not name.startswith("fiscal"))]
    types = {"year": "integer", "day": "date"}
    cycles = {"weekday": WEEKDAYS, "month_of_year": MONTHS}
    captions = {name: name.replace("_", " ").title() for name in names}
    columns = [
        Column(name, types.get(name, "text"), level=True, caption=captions[name], members=cycles.get(name, ()))
        for name in names
    ]
    chains = {"time": GRAINS, "fiscal": ("fiscal_year", "fiscal_quarter", "fiscal_month")}
    chains |= {name: (name,) for name in ("week", *cycles)}
    hierarchies = []
    for name, chain in chains.items():
        if present := tuple(level for level in chain if level in names):
            caption = captions.get(name, name.title())
            hierarchies.append(
                Hierarchy(name, caption, present, f"All {caption}s", time=name not in cycles, unique=True)
            )
    return columns, hierarchies


def key_sql(time: str, grain: str = "day") -> str:
    """The date key of a date or timestamp."""
    start = time if grain == "day" else f"date_trunc('{grain}', {time})"
    day = f" + day({time})" if grain == "day" else ""
    return f"CAST(coalesce(year({start}) * 10000 + month({start}) * 100{day}, 0) AS INTEGER)"


def has_day_sql(key: str) -> str:
    return f"{key} % 100 BETWEEN 1 AND 31"


def start_sql(key: str) -> str:
    """The first moment that a date key could stand for, or NULL without a year."""
    day = f"CASE WHEN {has_day_sql(key)} THEN {key} % 100 ELSE 1 END"
    return f"CASE WHEN {key} >= 10000 THEN CAST(make_date({key} // 10000, {key} // 100 % 100, {day}) AS TIMESTAMP) END"


def rows_sql(keys: str, fiscal_year_starts: int | None) -> str:
    """The rows of dim_date for a relation with a `date_key` column."""
    weekday = f"coalesce(isodow(day), CASE WHEN dd > {WEEKDAY_OFFSET} THEN dd - {WEEKDAY_OFFSET} END)"
    texts = {
        "quarter": "year || '-Q' || ((mm + 2) // 3)",
        "month": "year || '-' || lpad(CAST(mm AS VARCHAR), 2, '0')",
        "week": "isoyear(day) || '-W' || lpad(CAST(week(day) AS VARCHAR), 2, '0')",
        "weekday": f"{literal(WEEKDAYS)}[{weekday}]",
        "month_of_year": f"{literal(MONTHS)}[mm]",
    }
    if first := fiscal_year_starts:
        # A fiscal year is named after the calendar year in which it ends.
        name, month = f"'FY' || (year + CAST({first} > 1 AND mm >= {first} AS INTEGER))", f"((mm + 12 - {first}) % 12)"
        texts["fiscal_year"] = name
        texts["fiscal_quarter"] = f"{name} || '-Q' || ({month} // 3 + 1)"
        texts["fiscal_month"] = f"{name} || '-M' || lpad(CAST({month} + 1 AS VARCHAR), 2, '0')"
    named = ", ".join(f"coalesce({sql}, '{UNKNOWN}') AS {name}" for name, sql in texts.items())
    return f"""
        SELECT date_key, year, day, {named}
        FROM (
            SELECT CAST(date_key AS INTEGER) AS date_key, CAST(nullif(date_key // 10000, 0) AS INTEGER) AS year,
                   nullif(date_key // 100 % 100, 0) AS mm, date_key % 100 AS dd,
                   CASE WHEN dd BETWEEN 1 AND 31 THEN make_date(year, mm, dd) END AS day
            FROM {keys}
        )
        ORDER BY date_key"""
