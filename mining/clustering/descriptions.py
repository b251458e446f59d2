"""Segments in words: what sets each apart from the rows as a whole."""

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
"""How many of the column's deviations a segment lies from the whole, and that in words."""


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
    return table_of(records, found.notes + notes, size="#,##0", share="0.0%", conversion_rate="0.0%")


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
    whole, spread = values.mean(), values.std()
    # Enough decimals to show a tenth of a deviation.
    decimals = max(0, 1 - int(np.floor(np.log10(spread))))
    return {
        label: (
            abs(mean - whole) / spread,
            f"{'high' if mean > whole else 'low'} {values.name} (mean {mean:z,.{decimals}f} vs {whole:z,.{decimals}f})",
        )
        for label, mean in values.groupby(labels).mean().dropna().items()
    }


def _nominal(values: pd.Series, labels: np.ndarray) -> dict[Any, Trait]:
    names = ["missing", *values.cat.categories]
    distinct, rows = np.unique(labels, return_inverse=True)
    cells = rows * len(names) + values.cat.codes.to_numpy(dtype=int) + 1
    counts = np.bincount(cells, minlength=len(distinct) * len(names)).reshape(-1, len(names))
    whole = counts.sum(axis=0) / len(values)
    traits = {}
    for label, shares in zip(distinct.tolist(), counts / counts.sum(axis=1, keepdims=True), strict=True):
        # Cohen's h, which is on the scale of a difference in deviations.
        effects = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(whole)))
        best = int(effects.argmax())
        traits[label] = effects[best], f"{values.name} {names[best]} ({shares[best]:.0%} vs {whole[best]:.0%})"
    return traits


def _outcomes(dataset: Dataset, labels: np.ndarray) -> tuple[dict[str, pd.Series], list[str]]:
    """What the target is like in each segment, over the rows that have one."""
    if dataset.target is None or not dataset.target.count():
        return {}, []
    name, kinds = dataset.target.name, dataset.target.nunique()
    rows, labels = dataset.labelled(), labels[dataset.target.notna().to_numpy()]
    if kinds == 2:
        classes = rows.classes()
        note = f"conversion_rate is the share with {name} = {as_text(classes.labels[1])}: {classes.codes.mean():.1%} overall."
        return {"conversion_rate": pd.Series(classes.codes).groupby(labels).mean()}, [note]
    if holds_numbers(rows.outcome):
        return {f"mean_{name}": rows.outcome.astype(float).groupby(labels).mean()}, []
    return {f"commonest_{name}": rows.outcome.astype(object).groupby(labels).agg(lambda own: own.mode().iloc[0])}, []
