"""Replaying the retraining month by month."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np

from mining.evaluation.metrics import auc, lift
from mining.propensity.sample import Contacts
from mining.propensity.training import Fitted, TooLittleData, fit_challenger, try_challenger
from warehouse.errors import DataError
from warehouse.table import Table

_WARM_UP_MONTHS = 6
_FORMATS = {"auc": "0.000", "lift": "0.00", "eligible_auc": "0.000", "eligible_lift": "0.00"}


def replay_months(source: Contacts, start: date | None = None) -> Table:
    """Each month from `start`, as ranked by the champion that there would have been on its first day."""
    timeline = source.timeline
    months = sorted({day.replace(day=1) for day in timeline.days})
    if len(months) < 2:
        raise DataError(
            f"A backtest replays the months in order, and the rows are {'all in one' if months else 'undated'}. "
            "Give rows with dates (load a file in calendar order with --first-year), or use `mart mine compare`."
        )
    if start is None:
        settled = (month for month in months if month > months[0] + timedelta(31 * (_WARM_UP_MONTHS - 1)))
        start = next(settled, months[len(months) // 2])
    results = list(_replay(source, [month for month in months if month >= start]))
    if not results:
        raise DataError(
            f"No month from {start:%Y-%m} has enough rows before it to train on. "
            f"The data runs from {months[0]:%Y-%m} to {months[-1]:%Y-%m}."
        )
    notes = [_summary("Weighted by contacts", results, "contacts", "")]
    notes += [_summary("On eligible contacts alone", results, "eligible", "eligible_")]
    if sampled := [result["month"] for result in results if result.pop("is_sampled")]:
        notes.append(f"Scored on a random sample, whose size is in `contacts`: {', '.join(sampled)}.")
    notes += [f"Left out {timeline.undated:,} undated rows."] if timeline.undated else []
    rows = [tuple(None if value != value else value for value in result.values()) for result in results]
    return Table.of(list(results[0]), rows, _FORMATS | {"predicted_rate": "0.0%", "actual_rate": "0.0%"}, notes)


def _replay(source: Contacts, months: list[date]) -> Iterator[dict[str, Any]]:
    champion: Fitted | None = None
    for month in months:
        known_before, retrained = month - timedelta(source.settle_days), False
        with suppress(TooLittleData):
            sample = source.training(known_before)
            trial = try_challenger(sample, source, champion)
            if trial.wins:
                champion, retrained = fit_challenger(sample, trial), True
        end = min((month + timedelta(31)).replace(day=1), source.settled_before or month)
        test = source.between(month, end, rests=True)
        if champion is None or not len(test):
            continue
        scores = champion.calibrated(source.recent(known_before))(test.features)
        outcomes, eligible = test.outcomes, np.full(len(test), True)
        if "_rests_until" in test.about:
            eligible = ~(test.about["_rests_until"] >= test.times.dt.normalize()).to_numpy()
        yield {
            "month": f"{month:%Y-%m}",
            "contacts": len(test),
            "auc": auc(outcomes, scores),
            "lift": lift(outcomes, scores),
            "predicted_rate": float(scores.mean()),
            "actual_rate": float(outcomes.mean()),
            "eligible": int(eligible.sum()),
            "eligible_auc": auc(outcomes[eligible], scores[eligible]),
            "eligible_lift": lift(outcomes[eligible], scores[eligible]),
            "retrained": retrained,
            "is_sampled": test.is_partial,
        }


def _summary(title: str, results: list[dict[str, Any]], weight: str, prefix: str) -> str:
    scored = [result for result in results if not np.isnan(result[f"{prefix}auc"])]
    if not scored:
        return f"{title}: no month has both outcomes."
    weights = [result[weight] for result in scored]
    area, gain = (np.average([result[prefix + name] for result in scored], weights=weights) for name in ("auc", "lift"))
    return f"{title}: AUC {area:.3f}, top-decile lift {gain:.2f}, over {sum(weights):,} contacts."
