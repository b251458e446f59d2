"""The labelled contacts that a model learns from, is tested on and is calibrated to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from mining.columns import holds_times
from mining.dataset import Dataset
from mining.propensity.datasets import typed
from mining.propensity.extract import contact_sql, draw_sql
from mining.propensity.history import outcome_sql
from mining.propensity.setup import HALF_LIFE_DAYS, Setup
from mining.propensity.timeline import Timeline, between_sql, read_timeline, timeline_of
from warehouse import calendar
from warehouse.errors import DataError
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_MOST_ROWS = 250_000
_RECENT_DAYS = 7
_FEWEST_RECENT = 300
_MOST_RECENT = 50_000


@dataclass(frozen=True)
class Sample:
    """In order of time, and shuffled where times are equal."""

    features: pd.DataFrame
    about: pd.DataFrame
    """`_at`, `_no`, `_file`, `_outcome`, and `_chance` of having been drawn."""

    def __len__(self) -> int:
        return len(self.about)

    def __getitem__(self, rows: np.ndarray) -> Sample:
        return Sample(self.features[rows], self.about[rows])

    @property
    def outcomes(self) -> np.ndarray:
        return self.about["_outcome"].to_numpy(dtype=bool)

    @property
    def times(self) -> pd.Series:
        return self.about["_at"]

    @property
    def is_dated(self) -> bool:
        return bool(self.times.notna().any())

    @property
    def is_partial(self) -> bool:
        return bool((self.about["_chance"] < 1).any())

    @property
    def months(self) -> np.ndarray:
        """A number for each row's month, rising from 0."""
        return pd.factorize(self.times.to_numpy().astype("datetime64[M]").view("int64"), sort=True)[0]

    @property
    def rarer_class(self) -> int:
        return int(np.bincount(self.outcomes, minlength=2).min())

    def weights(self, half_life_days: float) -> np.ndarray:
        ages = ((self.times.max() - self.times) / pd.Timedelta(days=1)).fillna(0).to_numpy()
        weights = 0.5 ** np.minimum(ages / half_life_days, 30) / self.about["_chance"].to_numpy()
        return weights / weights.max()


class Contacts(ABC):
    """Where samples come from. An `end` of None stands for undated rows."""

    timeline: Timeline
    target: str
    half_life_days: float = HALF_LIFE_DAYS
    settle_days: int = 0

    @property
    def settled_before(self) -> date | None:
        return self.timeline.settled_before(self.settle_days)

    @abstractmethod
    def between(self, start: date | None, end: date | None, most: int = _MOST_ROWS, rests: bool = False) -> Sample: ...

    def training(self, end: date | None) -> Sample:
        return self.between(None, end)

    def recent(self, end: date | None) -> Sample:
        """The last week's contacts before `end`, or as many more days' as make a few hundred."""
        start, rows = None, 0
        for day, count in reversed(self.timeline.days.items()):
            if end and day < end:
                if rows >= _FEWEST_RECENT and day < end - timedelta(_RECENT_DAYS):
                    break
                start, rows = day, rows + count
        return self.between(start, end, _MOST_RECENT)


class MartContacts(Contacts):
    def __init__(self, snapshot: Snapshot, setup: Setup) -> None:
        self.snapshot, self.setup, self.timeline = snapshot, setup, read_timeline(snapshot, setup)
        self.target, self.half_life_days, self.settle_days = setup.target, setup.half_life_days, setup.settle_days

    def training(self, end: date | None) -> Sample:
        """Of very many contacts, each is drawn with a chance in proportion to its weight."""
        if end is None or self.timeline.count(None, end) <= _MOST_ROWS:
            return super().training(end)
        days = {day: count for day, count in self.timeline.days.items() if day < end}
        halvings = np.array([(end - day).days for day in days]) / self.half_life_days
        counts = np.array(list(days.values()))
        reach = brentq(lambda x: counts @ 2 ** np.minimum(x - halvings, 0) - _MOST_ROWS, -40, halvings.max())
        age = f"date_diff('day', {calendar.start_sql('f.date_key')}, {literal(end)}) / {self.half_life_days}"
        return self._read(between_sql(self.setup, None, end), f"2 ** least({literal(reach)} - {age}, 0)")

    def describe(self, training: Sample) -> str:
        if not training.is_partial:
            return f"{len(training):,} rows"
        how = ", in which the newer are likelier" if training.is_dated else ""
        return (
            f"a random sample of {len(training):,} of the {self.timeline.count(None, self.settled_before):,} rows{how}"
        )

    def between(self, start: date | None, end: date | None, most: int = _MOST_ROWS, rests: bool = False) -> Sample:
        chance = min(1.0, most / max(self.timeline.count(start, end), 1))
        return self._read(between_sql(self.setup, start, end), literal(chance), rests)

    def _read(self, where: str, chance: str, rests: bool = False) -> Sample:
        snapshot, setup = self.snapshot, self.setup
        draw = draw_sql(setup)
        outcome = outcome_sql(snapshot, setup)
        extra = {"_file": "f.file_id", "_outcome": outcome, "_chance": chance, "_draw": draw}
        drawn = f"{where} AND {draw} <= {chance} AND {outcome} NOTNULL"
        rows = contact_sql(snapshot, setup, setup.features, drawn, extra, rests)
        frame = snapshot.con.sql(f"FROM ({rows}) ORDER BY _at, _draw").df()
        return Sample(typed(setup, frame, setup.features), frame.drop(columns=list(setup.features)))


class TableContacts(Contacts):
    """The rows of any labelled table."""

    def __init__(self, dataset: Dataset) -> None:
        classes, self.target = dataset.classes(), str(dataset.outcome.name)
        if len(classes.labels) > 2:
            raise DataError(f"{self.target} has more than two values. Use `mart mine compare`, which takes any number.")
        dated = dataset.times is not None and holds_times(dataset.times)
        about = pd.DataFrame(
            {"_no": dataset.groups, "_file": 0, "_outcome": classes.codes == 1, "_chance": 1.0}, dataset.features.index
        )
        about["_at"] = pd.Series(dataset.times if dated else None, about.index, dtype="datetime64[us]")
        about = about.sample(frac=1, random_state=0).sort_values("_at", kind="stable")
        self._all = Sample(dataset.features.loc[about.index], about)
        days = about["_at"].dropna().dt.date.value_counts().sort_index()
        self.timeline = timeline_of(dict(zip(days.index, days, strict=True)), len(about) - days.sum(), date.today())

    def between(self, start: date | None, end: date | None, most: int = _MOST_ROWS, rests: bool = False) -> Sample:
        if end is None:
            return self._all
        period = self._all.times.between(pd.Timestamp(start or date.min), pd.Timestamp(end), inclusive="left")
        return self._all[period.to_numpy()]
