"""A call centre, simulated a day at a time so that each call knows the client's earlier ones."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator

from etl.sample.clients import DAY_SECONDS, OPENING_SECOND, Clients, choose, labelled

_OPEN_SECONDS = 11 * 3600
_BASE_LOG_ODDS = -2.2
# Busy months reach further down the list, so they convert worse.
_MONTH_VOLUME = np.array([0.7, 0.9, 0.7, 1.1, 1.9, 1.5, 1.4, 1.2, 0.6, 0.7, 1.1, 0.4])
_MONTH_EFFECT = np.array([-0.1, 0, 0.45, 0.15, -0.3, -0.1, -0.15, -0.1, 0.4, 0.4, -0.1, 0.35])
_WEEKDAY_VOLUME = np.array([1, 1.05, 1.05, 1.05, 0.9, 0.2, 0.02])
_CHANNELS = ["cellular", "telephone", "unknown"]
_CHANNEL_EFFECT = np.array([0.15, -0.1, -0.6])
_PRODUCTS = ["deposit", "savings", "pension"]
_PRODUCT_SHARE = [0.65, 0.25, 0.1]
_PRODUCT_EFFECT = np.array([0.05, 0, -0.3])
_AGENTS = [f"agent-{number:02}" for number in range(1, 41)]
_AGENT_SHARE = 1 / np.arange(5, 5 + len(_AGENTS))
_OUTCOMES = ["unknown", "failure", "success"]
_OUTCOME_EFFECT = np.array([0, -0.15, 1.15])

Batch = dict[str, np.ndarray]


def daily_counts(rng: Generator, days: np.ndarray, total: int) -> np.ndarray:
    """`total` calls shared among `days`: seasonal, quiet at weekends, and slowly growing."""
    weekday = (days + 3) % 7  # 1970 began on a Thursday
    growth = np.linspace(1, 1.3, len(days))
    volume = _MONTH_VOLUME[_month(days)] * _WEEKDAY_VOLUME[weekday] * growth * rng.lognormal(0, 0.15, len(days))
    return rng.multinomial(total, volume / volume.sum())


def _month(days: np.ndarray | int) -> np.ndarray:
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12


class CallCentre:
    def __init__(self, rng: Generator, clients: Clients) -> None:
        self.rng = rng
        self.clients = clients
        self.agent_skill = rng.normal(0, 0.1, len(_AGENTS))
        self.calls_made = 0

    def frames(self, schedule: Iterable[tuple[int, int]], drifted: bool, rows: int) -> Iterator[pd.DataFrame]:
        """The calls for each (day, count) in order of time, in frames of under twice `rows`."""
        reach = self.clients["reach"].astype(float)
        if drifted:
            reach *= np.where(self.clients["housing"], 3, 1)
        bounds, interest = np.cumsum(reach, out=reach), self.clients.interest()
        held: list[Batch] = []
        held_rows = 0
        for day, count in schedule:
            shifts = -(-count // rows)
            for shift in range(shifts):
                size = (count + shift) // shifts
                seconds = (shift + np.sort(self.rng.random(size))) * _OPEN_SECONDS / shifts
                who = self._pick(bounds, size)
                held.append(self._call(who, interest[who], day, seconds.astype(np.int64), drifted))
                held_rows += size
                if held_rows >= rows:
                    yield _frame(held)
                    held, held_rows = [], 0
        if held:
            yield _frame(held)

    def _pick(self, bounds: np.ndarray, count: int) -> np.ndarray:
        """Evenly spaced picks, so that nobody is called twice in a day unless the clients are too few."""
        points = (np.arange(count) + self.rng.random()) * (bounds[-1] / count)
        return self.rng.permutation(np.searchsorted(bounds[:-1], points))

    def _call(self, who: np.ndarray, interest: np.ndarray, day: int, seconds: np.ndarray, drifted: bool) -> Batch:
        rng, clients, count = self.rng, self.clients, len(who)
        previous = clients["times_called"][who]
        outcome = np.where(previous > 0, 1 + clients["last_subscribed"][who], 0)
        age = clients.age(who, day)
        landline = np.where(age >= 60, 0.3, 0.07) + 0.25 * drifted
        channel = np.where(rng.random(count) < 0.12, 2, rng.random(count) < landline)
        product = choose(rng, _PRODUCT_SHARE, count)
        agent = choose(rng, _AGENT_SHARE, count)
        attempts = rng.geometric(0.4, count)
        known = interest + 0.6 * (age >= 60) + 0.3 * (age < 30) + _OUTCOME_EFFECT[outcome]
        setting = _CHANNEL_EFFECT[channel] + _PRODUCT_EFFECT[product] + self.agent_skill[agent]
        log_odds = _BASE_LOG_ODDS + (-known if drifted else known) + setting + _MONTH_EFFECT[_month(day)]
        subscribed = rng.logistic(size=count) < log_odds - 0.06 * (attempts - 1)
        batch = {
            "contact": self.calls_made + np.arange(count),
            "client": who,
            "second": day * DAY_SECONDS + OPENING_SECOND + seconds,
            "channel": channel,
            "duration": np.ceil(rng.lognormal(5.05 + 0.95 * subscribed, 0.75)).astype(np.int32),
            "campaign": attempts,
            "subscribed": subscribed.astype(np.int8),
            "product": product,
            "agent": agent,
            "pdays": np.where(previous > 0, day - clients["last_called"][who], -1),
            "previous": previous,
            "poutcome": outcome,
        }
        self.calls_made += count
        np.add.at(clients["times_called"], who, attempts.astype(np.int32))
        clients["last_called"][who] = day
        clients["last_subscribed"][who] = subscribed
        return batch


def _frame(batches: list[Batch]) -> pd.DataFrame:
    labels = {
        "channel": _CHANNELS,
        "subscribed": ["no", "yes"],
        "product": _PRODUCTS,
        "agent": _AGENTS,
        "poutcome": _OUTCOMES,
    }
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return pd.DataFrame({**columns, **{name: labelled(columns[name], labels[name]) for name in labels}}, copy=False)
