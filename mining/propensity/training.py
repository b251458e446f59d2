"""Training a challenger, and deciding whether it replaces the champion."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from mining.evaluation.metrics import auc, lift
from mining.evaluation.splits import deal
from mining.propensity.portrait import Bins, draw_portrait
from mining.propensity.recipe import Ranker, fit_level, fit_ranker, fit_slope
from mining.propensity.sample import Contacts, Sample
from warehouse.errors import DataError

_FEWEST_ROWS = 50
_FEWEST_OF_A_CLASS = 5
_TEST_MONTHS = 3
_AMPLE_TEST_ROWS = 1000
_QUICK_FORGETTING = 30
_CLEAR_GAIN = 0.03
_NEGLIGIBLE_WEIGHT = 1e-4
_TIE = 0.005
"""AUCs this close are equal. The challenger then wins, since it goes on to learn from the test rows too."""


class TooLittleData(DataError):
    """There is not enough to train on, or to test on."""


@dataclass(frozen=True)
class Fitted:
    ranker: Ranker
    portrait: list[Bins]
    slope: float
    through: datetime | None
    last_file: int
    """It has seen no contact that is later than `through`, or that came in a later file."""

    def calibrated(self, recent: Sample) -> Callable[[pd.DataFrame], np.ndarray]:
        """From features to probabilities that, over the recent contacts, add up to the successes."""
        if not len(recent):
            raise TooLittleData("No recent row has an outcome to calibrate probabilities on. Load some that do.")
        level = fit_level(self.slope * self.ranker.log_odds(recent.features), recent.outcomes)
        return lambda features: expit(self.slope * self.ranker.log_odds(features) + level)


@dataclass(frozen=True)
class Trial:
    """How a challenger did on contacts that were kept from it."""

    half_life_days: float
    slope: float
    metrics: dict[str, Any]
    deciles: list[float]
    """The success rate in each tenth of the test rows, best first."""
    wins: bool

    def __str__(self) -> str:
        metrics = self.metrics
        return (
            f"Tested on {metrics['tested_on']} ({metrics['test_rows']:,} rows): "
            f"AUC {metrics['auc']:.3f}, top-decile lift {metrics['lift']:.2f}."
        )


def try_challenger(sample: Sample, source: Contacts, champion: Fitted | None) -> Trial:
    _require_enough(sample, source, "to train on")
    tested, how = _unseen_rows(sample, source, champion) if champion else _latest_rows(sample)
    test, training = sample[tested], sample[~tested]
    _require_enough(training, source, "left to train on after a test")
    half_life = source.half_life_days
    scores = _fit(training, half_life).log_odds(test.features)
    if champion and sample.is_dated:
        # If behaviour has turned, months of old contacts would outweigh the new ones for months to come.
        quick = _fit(training, half_life / _QUICK_FORGETTING).log_odds(test.features)
        if monthly_quality(test, quick)["auc"] > monthly_quality(test, scores)["auc"] + _clear_margin(test):
            half_life, scores = half_life / _QUICK_FORGETTING, quick
    metrics = monthly_quality(test, scores)
    rival = monthly_quality(test, champion.ranker.log_odds(test.features))["auc"] if champion else None
    ranked = test.outcomes[np.argsort(-scores, kind="stable")]
    return Trial(
        half_life_days=half_life,
        slope=fit_slope(scores, test.outcomes, test.months),
        metrics={**metrics, "champion_auc": rival, "test_rows": len(test), "tested_on": how},
        deciles=[float(tenth.mean()) for tenth in np.array_split(ranked, 10) if len(tenth)],
        wins=rival is None or metrics["auc"] >= rival - _TIE,
    )


def first_trial(source: Contacts) -> tuple[Sample, Trial]:
    """With no champion to beat."""
    sample = source.training(source.settled_before)
    return sample, try_challenger(sample, source, None)


def fit_challenger(sample: Sample, trial: Trial) -> Fitted:
    """Fit what was tried again, with the test rows too: they are the newest, and so the most telling."""
    ranker = _fit(sample, trial.half_life_days)
    portrait = draw_portrait(sample.features, ranker.log_odds(sample.features), sample.weights(trial.half_life_days))
    through = sample.times.max().to_pydatetime() if sample.is_dated else None
    return Fitted(ranker, portrait, trial.slope, through, int(sample.about["_file"].max()))


def monthly_quality(sample: Sample, scores: np.ndarray) -> dict[str, float]:
    """AUC and top-decile lift within each month, weighted by rows, so that telling months apart earns nothing."""
    outcomes, months = sample.outcomes, sample.months
    parts = [rows for month in np.unique(months) if np.unique(outcomes[rows := months == month]).size == 2]
    parts = parts or [np.full(len(sample), True)]
    sizes = [rows.sum() for rows in parts]
    return {
        measure.__name__: float(np.average([measure(outcomes[rows], scores[rows]) for rows in parts], weights=sizes))
        for measure in (auc, lift)
    }


def _fit(sample: Sample, half_life_days: float) -> Ranker:
    weights = sample.weights(half_life_days)
    weighty = weights > _NEGLIGIBLE_WEIGHT
    if sample[weighty].rarer_class >= _FEWEST_OF_A_CLASS:
        sample, weights = sample[weighty], weights[weighty]
    return fit_ranker(sample.features, sample.outcomes, weights)


def _clear_margin(test: Sample) -> float:
    """A gain in AUC that is worth having, and is two standard errors or more."""
    variance = len(test) / (12 * test.rarer_class * (len(test) - test.rarer_class))
    return max(_CLEAR_GAIN, 2 * variance**0.5)


def _latest_rows(sample: Sample) -> tuple[np.ndarray, str]:
    """The last few months, or more where they are small; never over a third of the rows."""
    months = sample.months
    if sample.times.nunique() > 1:
        later = np.cumsum(np.bincount(months)[::-1])
        wanted = max(_TEST_MONTHS, int(np.searchsorted(later, _AMPLE_TEST_ROWS)) + 1)
        taken = min(wanted, int(np.searchsorted(later, len(sample) / 3, side="right")))
        tested = months > months.max() - taken if taken else np.arange(len(sample)) >= 0.8 * len(sample)
        if min(sample[tested].rarer_class, sample[~tested].rarer_class) >= _FEWEST_OF_A_CLASS:
            return tested, f"the latest contacts, {_span(sample[tested])}"
    why = "too few are late enough to test on" if sample.is_dated else "the rows have no dates"
    return deal(sample.outcomes.astype(int), sample.about["_no"], 5) == 0, f"a stratified random fifth, as {why}"


def _unseen_rows(sample: Sample, source: Contacts, champion: Fitted) -> tuple[np.ndarray, str]:
    """The later half of what the champion has not seen. The earlier half is what the challenger has to gain from."""
    unseen = (sample.about["_file"] > champion.last_file).to_numpy()
    if champion.through:
        unseen = unseen | (sample.times > champion.through).to_numpy()
    tested = unseen & (np.cumsum(unseen) > unseen.sum() / 2)
    _require_enough(sample[tested], source, "to compare on, in the later half of those that are new to the champion")
    return tested, f"contacts that neither had seen{f', {_span(sample[tested])}' if sample.is_dated else ''}"


def _span(sample: Sample) -> str:
    return " to ".join(dict.fromkeys(f"{time:%Y-%m-%d}" for time in (sample.times.min(), sample.times.max())))


def _require_enough(sample: Sample, source: Contacts, purpose: str) -> None:
    if len(sample) >= _FEWEST_ROWS and not sample.rarer_class:
        raise TooLittleData(f"There is only one class of {source.target} among the {len(sample):,} rows {purpose}.")
    if len(sample) < _FEWEST_ROWS or sample.rarer_class < _FEWEST_OF_A_CLASS:
        raise TooLittleData(
            f"There are too few rows {purpose}: {len(sample):,}, with {sample.rarer_class} in the rarer class of "
            f"{source.target}. It takes {_FEWEST_ROWS}, with {_FEWEST_OF_A_CLASS} in each class."
        )
