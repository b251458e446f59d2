"""The steps that a user can declare, written `NAME[=SETTING][:COLUMN,...]`, and running them in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mining.dataset import Dataset, is_nominal
from mining.preparation import fitting
from mining.preparation.transforms import Transform
from mining.selection import SEARCHES
from mining.spelling import find_name, find_names
from warehouse.errors import DataError

_MOST_BINS = 1000
_MOST_SAMPLED = 10_000_000


@dataclass(frozen=True)
class Step:
    name: str
    setting: Any = None
    columns: str = ""
    """As typed. Empty for every column that the step suits."""


@dataclass(frozen=True)
class Preparation:
    transforms: list[Transform]

    def apply(self, features: pd.DataFrame) -> pd.DataFrame:
        for transform in self.transforms:
            features = transform.apply(features)
        return features


@dataclass(frozen=True)
class _Setting:
    meaning: str
    default: str
    parse: Callable[[str], Any]
    allowed: Callable[[Any], bool]


@dataclass(frozen=True)
class _Kind:
    fit: Callable[[Dataset, list[str], Any, int], Iterable[Transform] | np.ndarray]
    """From the rows, the columns, the setting and a seed: transforms, or the positions of the rows to keep."""
    setting: _Setting | None = None
    numeric: bool = True


def _number_or_share(text: str) -> float:
    """NaN for a share that would pass for a number."""
    if not text.endswith("%"):
        return float(text)
    return float(text[:-1]) / 100 if float(text[:-1]) <= 100 else np.nan


def _missing(rows: Dataset, columns: list[str], way: str, seed: int) -> Iterable[Transform] | np.ndarray:
    if way == "drop":
        return fitting.complete_rows(rows, columns)
    if way == "probable":
        return fitting.fill_probable(rows, columns, seed)
    return fitting.fill_tag(rows, columns) if way == "tag" else fitting.fill_typical(rows, columns)


def _choice(*choices: str) -> _Setting:
    return _Setting(f"one of {', '.join(choices)}", choices[0], str, choices.__contains__)


_BINS = _Setting(f"a number of bins from 2 to {_MOST_BINS:,}", "10", int, lambda bins: 2 <= bins <= _MOST_BINS)
_SIZE = _Setting(
    f"a share up to 100%, or a number of rows from 2 to {_MOST_SAMPLED:,}",
    "",
    lambda text: np.nan if text == "1" else _number_or_share(text),
    lambda size: 0 < size <= 1 or (size <= _MOST_SAMPLED and size > 1 and size.is_integer()),
)
_COMPONENTS = _Setting(
    "a number of components, or a share of the variance below 100%",
    "95%",
    lambda text: np.nan if text == "100%" else _number_or_share(text),
    lambda keep: 0 < keep < 1 or (keep >= 1 and keep.is_integer()),
)


def _smoothing(low: str, high: str) -> _Kind:
    return _Kind(lambda rows, columns, bins, _: fitting.smooth(rows, columns, bins, low, high), _BINS)


def _binning(cuts: Callable[[np.ndarray, int], np.ndarray]) -> _Kind:
    return _Kind(lambda rows, columns, bins, _: fitting.discretise(rows, columns, bins, cuts), _BINS)


def _sampling(**how: bool) -> _Kind:
    return _Kind(lambda rows, _, size, seed: fitting.sample_rows(rows, size, seed, **how), _SIZE, numeric=False)


STEPS = {
    "missing": _Kind(_missing, _choice("probable", "typical", "tag", "drop"), numeric=False),
    "smooth-means": _smoothing("mean", "mean"),
    "smooth-medians": _smoothing("median", "median"),
    "smooth-boundaries": _smoothing("min", "max"),
    "min-max": _Kind(lambda rows, columns, *_: fitting.min_max(rows, columns)),
    "z-score": _Kind(lambda rows, columns, *_: fitting.z_score(rows, columns)),
    "equal-width": _binning(fitting.equal_width_cuts),
    "equal-frequency": _binning(fitting.equal_frequency_cuts),
    "mdl": _Kind(lambda rows, columns, *_: fitting.discretise_by_class(rows, columns)),
    "pca": _Kind(lambda rows, columns, keep, _: fitting.principal_components(rows, columns, keep), _COMPONENTS),
    "select": _Kind(fitting.select, _choice(*SEARCHES), numeric=False),
    "sample": _sampling(stratified=False, replace=False),
    "resample": _sampling(stratified=False, replace=True),
    "stratified-sample": _sampling(stratified=True, replace=False),
    "stratified-resample": _sampling(stratified=True, replace=True),
}


def parse_step(text: str) -> Step:
    """A step as typed.

    >>> parse_step("equal-width=5:age,balance")
    Step(name='equal-width', setting=5, columns='age,balance')
    """
    head, _, columns = text.partition(":")
    typed, _, given = head.partition("=")
    name = find_name(typed, STEPS, "preparation step")
    setting = STEPS[name].setting
    if setting is None:
        if given:
            raise DataError(f"'{name}' takes no setting. To name its columns, write {name}:{given}.")
        return Step(name, None, columns)
    try:
        value = setting.parse(given.strip().lower() or setting.default)
    except ValueError:
        value = None
    if value is None or not setting.allowed(value):
        raise DataError(f"Cannot read '{text}'. After '{name}=' comes {setting.meaning}.")
    return Step(name, value, columns)


def prepare(rows: Dataset, steps: Sequence[Step], seed: int = 0) -> tuple[Dataset, Preparation]:
    """The training rows after the steps, and what to do to other rows. Other rows are never dropped or sampled."""
    transforms: list[Transform] = []
    for step in steps:
        fitted = STEPS[step.name].fit(rows, _columns(step, rows.features), step.setting, seed)
        if isinstance(fitted, np.ndarray):
            if not len(fitted):
                raise DataError("Every row has a missing value, so dropping them leaves none. Use missing=probable.")
            rows = rows.take(fitted)
        else:
            added = Preparation(list(fitted))
            rows = replace(rows, features=added.apply(rows.features))
            transforms += added.transforms
    return rows, Preparation(transforms)


def _columns(step: Step, features: pd.DataFrame) -> list[str]:
    suited = [name for name in features.columns if not (STEPS[step.name].numeric and is_nominal(features[name]))]
    if not step.columns:
        return suited
    named = find_names([step.columns], features.columns)
    if unsuited := [name for name in named if name not in suited]:
        raise DataError(f"'{step.name}' needs numbers, and '{unsuited[0]}' holds categories. Name another column.")
    return named
