"""When the contacts took place: which of them can be learnt from, and which day a list is for."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from mining.propensity.history import contact_time
from mining.propensity.setup import Setup
from warehouse import calendar
from warehouse.database import fetch
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_STRAY_SHARE = 0.01
_LIVE_DAYS = 14


@dataclass(frozen=True)
class Timeline:
    days: dict[date, int]
    """The contacts on each day, in order."""
    undated: int
    stray: int
    """A few contacts dated in the future, which would otherwise make all the others look old."""
    today: date

    @property
    def latest(self) -> date | None:
        return max(self.days, default=None)

    @property
    def list_day(self) -> date:
        """Today while the data is live, else the day after it ends; never a day that already has contacts."""
        if self.latest is None:
            return self.today
        following = self.latest + timedelta(1)
        return self.today if 0 < (self.today - following).days <= _LIVE_DAYS else following

    def count(self, start: date | None, end: date | None) -> int:
        if end is None:
            return self.undated
        return sum(count for day, count in self.days.items() if (start or date.min) <= day < end)

    def settled_before(self, settle_days: int) -> date | None:
        """Contacts before this day have their final outcome."""
        return self.latest and self.latest + timedelta(1 - settle_days)

    def held_back(self, settle_days: int) -> list[str]:
        """Notes on the dated contacts that `settled_before` leaves out."""
        end = self.settled_before(settle_days)
        recent = sum(count for day, count in self.days.items() if end and day >= end)
        notes = {
            f"Held back {recent:,} contacts since {end}, whose outcome may not be final.": recent,
            f"Left out {self.stray:,} contacts dated in the future.": self.stray,
        }
        return [note for note, count in notes.items() if count]


def read_timeline(snapshot: Snapshot, setup: Setup) -> Timeline:
    start = f"CAST({calendar.start_sql('date_key')} AS DATE)" if setup.fact.time else "NULL"
    keys = f"SELECT {'date_key,' if setup.fact.time else ''} count(*) AS n FROM {setup.fact.table} GROUP BY ALL"
    sql = f"SELECT {start}, sum(n) FROM ({keys}) GROUP BY 1 ORDER BY 1"
    days = dict(snapshot.cached(("timeline", setup.fact.name), lambda: fetch(snapshot.con, sql)))
    undated = days.pop(None, 0)
    return timeline_of(days, undated, datetime.now(ZoneInfo(snapshot.model.timezone)).date())


def timeline_of(days: dict[date, int], undated: int, today: date) -> Timeline:
    past = {day: count for day, count in days.items() if day <= today + timedelta(1)}
    future = sum(days.values()) - sum(past.values())
    if future <= _STRAY_SHARE * sum(days.values()):
        return Timeline(past, undated, future, today)
    return Timeline(days, undated, 0, today)


def between_sql(setup: Setup, start: date | None, end: date | None) -> str:
    """Whether the fact row `f` is dated from `start` and before `end`. With no `end` there are no dates to go by."""
    if end is None:
        return "TRUE"
    # The test on the key lets DuckDB skip blocks.
    keys = f"f.date_key BETWEEN {f'{start:%Y%m}00' if start else 10000} AND {end:%Y%m}99"
    time = contact_time(setup)
    return f"{keys} AND {time} < {literal(end)}" + (f" AND {time} >= {literal(start)}" if start else "")
