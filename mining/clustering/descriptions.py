"""Segments in words: what sets each apart from the other rows."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from mining.clustering.rules import NOISE
from mining.clustering.segmentation import Segmentation
from mining.columns import holds_numbers
from mining.dataset import Dataset, is_nominal
from mining.evaluation.tables import table_of
from mining.spelling import as_text
from warehouse.table import Table

_MOST_TRAITS = 3
_LEAST_EFFECT = 0.25

Trait = tuple[float, str]
"""How many of the column's deviations a segment lies from the other rows, and that in words."""


def segment_table(found: Segmentation) -> Table:
    sizes = pd.Series(found.labels).value_counts().sort_index()
    descriptions = describe(found.dataset.features, found.labels)
    outcomes, notes = _outcomes(found.dataset, found.labels)
    records = [
        {"cluster": label, "size": sizes[label], "share": sizes[label] / len(found.labels)}
        | {name: by_label.get(label) for name, by_label in outcomes.items()}
        | {"description": descriptions[label]}
        for label in sorted(sizes.index, key=lambda label: label == NOISE)
    ]
    return table_of(
        records,
        [*found.notes, *notes, "A description sets a segment against all the other rows."],
        size="#,##0",
        share="0.0%",
        conversion_rate="0.0%",
    )


def index_table(found: Segmentation) -> Table:
    hint = "Higher is better for silhouette and dunn, lower for davies_bouldin and xie_beni."
    return table_of([asdict(indexes) for indexes in found.candidates], [*found.notes, hint])


def describe(features: pd.DataFrame, labels: np.ndarray) -> dict[int, str]:
    by_column = [(_nominal if is_nominal(values) else _numeric)(values, labels) for _, values in features.items()]
    descriptions = {}
    for label in np.unique(labels).tolist():
        traits = sorted((traits[label] for traits in by_column if label in traits), key=lambda trait: -trait[0])
        words = "; ".join(words for effect, words in traits[:_MOST_TRAITS] if effect >= _LEAST_EFFECT)
        descriptions[label] = "noise: in no dense region" if label == NOISE else words or "close to the average"
    return descriptions


def _numeric(values: pd.Series, labels: np.ndarray) -> dict[Any, Trait]:
    if values.nunique() < 2:
        return {}
    values = values.astype(float)
    spread, own = values.std(), values.groupby(labels).agg(["sum", "count"])
    rest = own.sum() - own
    means = pd.concat([part["sum"] / part["count"].replace(0, np.nan) for part in (own, rest)], axis=1).dropna()
    spec = f"z,.{max(0, 1 - int(np.floor(np.log10(spread))))}f"  # enough decimals for a tenth of a deviation
    return {
        label: (
            abs(mean - others) / spread,
            f"{'high' if mean > others else 'low'} {values.name} (mean {mean:{spec}} vs {others:{spec}})",
        )
        for label, mean, others in means.itertuples()
    }


def _nominal(values: pd.Series, labels: np.ndarray) -> dict[Any, Trait]:
    names = ["missing", *values.cat.categories]
    rows, distinct = pd.factorize(labels)
    cells = rows * len(names) + values.cat.codes.to_numpy(dtype=int) + 1
    counts = np.bincount(cells, minlength=len(distinct) * len(names)).reshape(-1, len(names))
    traits = {}
    for label, own, rest in zip(distinct.tolist(), counts, counts.sum(axis=0) - counts, strict=True):
        if rest.any():
            shares, others = own / own.sum(), rest / rest.sum()
            # Cohen's h, which is on the scale of a difference in deviations.
            effects = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(others)))
            best = int(effects.argmax())
            traits[label] = effects[best], f"{values.name} {names[best]} ({shares[best]:.0%} vs {others[best]:.0%})"
    return traits


def _outcomes(dataset: Dataset, labels: np.ndarray) -> tuple[dict[str, pd.Series], list[str]]:
    """What the target is like in each segment, over the rows that have one."""
    if dataset.target is None or not dataset.target.count():
        return {}, []
    name, kinds = dataset.target.name, dataset.target.nunique()
    rows, labels = dataset.labelled(), labels[dataset.target.notna().to_numpy()]
    if rows.trials is not None:
        rates = (rows.outcome * rows.trials).groupby(labels).sum() / rows.trials.groupby(labels).sum()
        overall = np.average(rows.outcome, weights=rows.trials)
        return {"conversion_rate": rates}, [
            f"conversion_rate is {name}'s rate over all of a segment's contacts: {overall:.1%} overall."
        ]
    if kinds == 2:
        classes = rows.classes()
        positive, overall = as_text(classes.labels[1]), classes.codes.mean()
        note = f"conversion_rate is the share with {name} = {positive}: {overall:.1%} overall."
        return {"conversion_rate": pd.Series(classes.codes).groupby(labels).mean()}, [note]
    if holds_numbers(rows.outcome):
        return {f"mean_{name}": rows.outcome.astype(float).groupby(labels).mean()}, []
    return {f"commonest_{name}": rows.outcome.astype(object).groupby(labels).agg(lambda own: own.mode().iloc[0])}, []
