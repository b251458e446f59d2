"""The backtest on the two public files, beside simpler recipes: python benchmarks/backtest.py FOLDER_OF_THE_FILES"""

import sys
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from harness import machine, markdown_table, progress
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import mart
from mart.mining import opened
from mining.encoding import CategoryCodes, ScaledOneHot
from mining.evaluation.metrics import auc, lift
from mining.propensity.backtest import replay_months
from mining.propensity.recipe import fit_ranker
from mining.propensity.sample import Contacts, MartContacts, Sample

FILES = ("bank-full.csv", "bank-additional-full.csv")
START = date(2008, 11, 1)

Recipe = Callable[[Sample, np.ndarray, Sample], np.ndarray]


def default_boosting(past: Sample, weights: np.ndarray, month: Sample) -> np.ndarray:
    features = past.features.dropna(axis=1, how="all")
    codes = CategoryCodes().fit(features)
    trees = HistGradientBoostingClassifier(categorical_features=codes.sizes_ > 0, random_state=0)
    return trees.fit(codes.transform(features), past.outcomes).decision_function(codes.transform(month.features))


def logistic(past: Sample, weights: np.ndarray, month: Sample) -> np.ndarray:
    terms = ScaledOneHot().fit(past.features)
    linear = LogisticRegression(alpha=20, solver="newton-cholesky")
    linear.fit(terms.transform(past.features), past.outcomes, weights)
    return linear.decision_function(terms.transform(month.features))


def small_trees(past: Sample, weights: np.ndarray, month: Sample) -> np.ndarray:
    return fit_ranker(past.features, past.outcomes, weights).log_odds(month.features)


def balanced_trees(past: Sample, weights: np.ndarray, month: Sample) -> np.ndarray:
    """Each month's classes weigh the same, so that no credit goes to recognising a good month."""
    rates = ((np.bincount(past.months, past.outcomes) + 2) / (np.bincount(past.months) + 20))[past.months]
    return small_trees(past, 2 * weights * np.where(past.outcomes, 1 - rates, rates), month)


RECIPES: dict[str, Recipe] = {
    "Default gradient boosting, unweighted": default_boosting,
    "Logistic regression": logistic,
    "Small trees with a baseline for each month": balanced_trees,
    "Small trees, always replacing the champion": small_trees,
}


def weighted(months: list[tuple[int, float, float]]) -> str:
    sizes, *scores = zip(*months, strict=True)
    area, gain = (np.average(values, weights=sizes) for values in scores)
    return f"{area:.3f} / {gain:.2f}"


def measure(source: Contacts) -> dict[str, str]:
    months: dict[str, list[tuple[int, float, float]]] = {}
    for first in sorted({day.replace(day=1) for day in source.timeline.days if day >= START}):
        past, month = source.training(first), source.between(first, (first + timedelta(31)).replace(day=1))
        scores = {name: fit(past, past.weights(source.half_life_days), month) for name, fit in RECIPES.items()}
        scores["Small trees blended with logistic regression"] = sum(
            scores[name] for name, fit in RECIPES.items() if fit in (logistic, small_trees)
        )
        for name, values in scores.items():
            months.setdefault(name, []).append((len(month), auc(month.outcomes, values), lift(month.outcomes, values)))
    table = replay_months(source, START)
    for name, columns in {
        "**`mart mine backtest`**": ("contacts", "auc", "lift"),
        "The same, on eligible clients alone": ("eligible", "eligible_auc", "eligible_lift"),
    }.items():
        months[name] = [tuple(row[table.names.index(column)] for column in columns) for row in table.rows]
    return {name: weighted(results) for name, results in months.items()}


def main(data: Path) -> None:
    results = []
    for name in FILES:
        progress(f"Backtesting {name}")
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            built = mart.open(folder)
            built.load(data / name)
            results.append(measure(MartContacts(*opened(built.store))))
    rows = [[recipe, *(result[recipe] for result in results)] for recipe in results[0]]
    print(markdown_table(["AUC / top-decile lift", *(f"`{name}`" for name in FILES)], rows))
    print(f"\n{machine()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
