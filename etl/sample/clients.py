"""A bank's clients, and how they change from night to night."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

DAY_SECONDS = 86_400
OPENING_SECOND = 9 * 3600
YEAR_DAYS = 365.25


class _Job(NamedTuple):
    share: float
    age: int
    age_spread: int
    schooling: float
    wealth: float
    interest: float
    """Its effect on the log odds of subscribing."""


_JOBS = {
    "blue-collar": _Job(21.5, 40, 9, -0.9, -0.25, -0.4),
    "management": _Job(21, 41, 9, 1.5, 0.3, 0.1),
    "technician": _Job(17, 39, 9, 0.25, 0, 0),
    "admin.": _Job(11.5, 39, 9, 0, -0.1, 0.1),
    "services": _Job(9, 38, 9, -0.2, -0.25, -0.2),
    "retired": _Job(5, 66, 8, -0.6, 0.4, 0.5),
    "self-employed": _Job(3.5, 41, 10, 0.7, 0.2, 0),
    "entrepreneur": _Job(3.3, 42, 9, 0.5, 0.1, -0.3),
    "unemployed": _Job(2.9, 41, 10, -0.1, -0.1, 0.25),
    "housemaid": _Job(2.7, 46, 10, -1, -0.1, -0.25),
    "student": _Job(2, 23, 3, 0.2, -0.3, 0.7),
    "unknown": _Job(0.6, 47, 11, 0, 0, 0),
}
_JOB = pd.DataFrame(_JOBS.values())
_MEMBERS = {
    "job": list(_JOBS),
    "marital": ["single", "married", "divorced"],
    "education": ["primary", "secondary", "tertiary", "unknown"],
    "default": ["no", "yes"],
    "housing": ["no", "yes"],
    "loan": ["no", "yes"],
}
_SINGLE, _MARRIED, _DIVORCED = range(3)
_TERTIARY, _UNKNOWN_EDUCATION = 2, 3
_EFFECTS = {
    "job": _JOB["interest"].to_numpy(),
    "marital": np.array([0.15, -0.1, 0]),
    "education": np.array([-0.2, 0, 0.2, 0]),
    "default": np.array([0, -0.6]),
    "housing": np.array([0.25, -0.25]),
    "loan": np.array([0.05, -0.4]),
}
# What else moves when a client's row changes; the balance always does.
_LIFE_EVENTS = {"loan": 0.08, "housing": 0.05, "job": 0.05, "marital": 0.03, "default": 0.005, "education": 0.01}


def choose(rng: Generator, weights: object, count: int) -> np.ndarray:
    """`count` positions in `weights`, each as likely as its weight."""
    bounds = np.cumsum(np.asarray(weights, dtype=float))
    return np.searchsorted(bounds, rng.random(count) * bounds[-1], side="right")


class Clients:
    """One array for each attribute. Days and seconds count from 1970."""

    def __init__(self, rng: Generator, count: int, first_day: int) -> None:
        self.rng = rng
        # Stamped before the history begins, so that every contact has a version of its client.
        updated = first_day * DAY_SECONDS - rng.integers(1, 365 * DAY_SECONDS, count)
        self.columns = _newcomers(rng, first_day, updated)

    def __len__(self) -> int:
        return len(self.columns["job"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def age(self, who: np.ndarray, day: int) -> np.ndarray:
        return (day - self["birth_day"][who]) / YEAR_DAYS

    def interest(self) -> np.ndarray:
        """What each client's attributes, age aside, add to the log odds of subscribing."""
        wealth = 0.14 * (np.log1p(np.maximum(self["balance"], 0) / 100) - 1.8)
        return sum(effects[self[name]] for name, effects in _EFFECTS.items()) + wealth

    def pass_night(self, day: int, changed_share: float) -> None:
        """Change that share of the clients and add a twentieth as many, all before the day's first call."""
        rng = self.rng
        who = rng.choice(len(self), round(changed_share * len(self)), replace=False)
        self["updated"][who] = day * DAY_SECONDS + rng.integers(0, OPENING_SECOND, len(who))
        balance = self["balance"][who]
        move = np.rint(rng.normal(0, 0.2, len(who)) * (np.abs(balance) + 300)).astype(np.int64)
        self["balance"][who] = balance + np.where(move == 0, 1, move)
        for name, chance in _LIFE_EVENTS.items():
            movers = who[rng.random(len(who)) < chance]
            self[name][movers] = self._next(name, self[name][movers])
        joined = _newcomers(rng, day, day * DAY_SECONDS + rng.integers(0, OPENING_SECOND, -(-len(who) // 20)))
        self.columns = {name: np.concatenate([values, joined[name]]) for name, values in self.columns.items()}

    def _next(self, name: str, now: np.ndarray) -> np.ndarray:
        if name == "job":
            return choose(self.rng, _JOB["share"].where(_JOB["age"].between(30, 50), 0), len(now))
        if name == "marital":
            return np.where(now == _MARRIED, _DIVORCED, _MARRIED)
        return np.minimum(now + 1, _TERTIARY) if name == "education" else 1 - now

    def frame(self, start: int, stop: int) -> pd.DataFrame:
        part = slice(start, stop)
        members = {name: labelled(self[name][part], labels) for name, labels in _MEMBERS.items()}
        numbers = {name: self[name][part] for name in ("updated", "birth_day", "balance", "name")}
        return pd.DataFrame({"client": np.arange(start, stop), **members, **numbers})


def labelled(codes: np.ndarray, labels: list[str]) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(codes, pd.Index(labels))


def _newcomers(rng: Generator, day: int, updated: np.ndarray) -> dict[str, np.ndarray]:
    count = len(updated)
    job = choose(rng, _JOB["share"], count)

    def of_job(trait: str) -> np.ndarray:
        return _JOB[trait].to_numpy()[job]

    def chance(probability: np.ndarray | float) -> np.ndarray:
        return rng.random(count) < probability

    skewed = (rng.gamma(9, 1, count) - 9) / 3
    age = np.clip(of_job("age") + of_job("age_spread") * skewed, 18.1, 95)
    single = chance(0.06 + 0.92 / (1 + np.exp((age - 31) / 4)))
    schooling = np.digitize(of_job("schooling") + rng.normal(0, 0.75, count), [-0.9, 0.8])
    savings = rng.lognormal(6.4 + of_job("wealth") + 0.012 * (age - 40), 1.3)
    overdrawn = chance(0.08)
    balance = np.where(overdrawn, -rng.exponential(300, count), np.where(chance(0.08), 0, savings))
    members = {
        "job": job,
        "marital": np.where(single, _SINGLE, np.where(chance(0.16), _DIVORCED, _MARRIED)),
        "education": np.where(chance(0.04), _UNKNOWN_EDUCATION, schooling),
        "default": chance(np.where(overdrawn, 0.12, 0.008)),
        "housing": chance(np.interp(age, [20, 32, 50, 65], [0.2, 0.68, 0.52, 0.1])),
        "loan": chance(np.where(overdrawn, 0.35, 0.14)),
    }
    return {
        **{name: codes.astype(np.int8) for name, codes in members.items()},
        "updated": updated,
        "birth_day": (day - age * YEAR_DAYS).astype(np.int32),
        "balance": balance.astype(np.int32),
        "name": rng.integers(0, 2**15, count, dtype=np.int16),
        "reach": rng.gamma(1.5, 1, count).astype(np.float32),
        "last_called": np.zeros(count, np.int32),
        "times_called": np.zeros(count, np.int32),
        "last_subscribed": np.zeros(count, bool),
    }
