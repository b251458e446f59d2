"""What every classifier does before and after its own algorithm."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, check_is_fitted, column_or_1d
from threadpoolctl import ThreadpoolController

from mining.encoding import CategoryCodes

_thread_pools = cache(ThreadpoolController)


class TableClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Encodes the table and the labels. A subclass sees a float matrix and two or more classes, numbered from 0."""

    _encoding: ClassVar[type[CategoryCodes]] = CategoryCodes

    @abstractmethod
    def _fit(self, X: np.ndarray, y: np.ndarray) -> None: ...

    @abstractmethod
    def _probabilities(self, X: np.ndarray) -> np.ndarray: ...

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, classes = _number_labels(y)
        check_consistent_length(X, classes)
        self.encoder_ = self._encoding().fit(X, classes)
        self.n_features_in_ = self.encoder_.n_features_in_
        if len(self.classes_) > 1:
            with self._threads(), warnings.catch_warnings():
                # Iteration limits are budgets here, not failures.
                warnings.simplefilter("ignore", ConvergenceWarning)
                self._fit(self.encoder_.transform(X), classes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = self.encoder_.transform(X)
        if len(self.classes_) == 1 or not len(matrix):
            return np.ones((len(matrix), len(self.classes_)))
        with self._threads():
            return self._probabilities(matrix)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.encoder_.feature_names_in_

    @contextmanager
    def _threads(self) -> Iterator[None]:
        """One thread unless `n_jobs` says otherwise: evaluation already runs a split on each core."""
        with _thread_pools().limit(limits=effective_n_jobs(getattr(self, "n_jobs", 1))):
            yield

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LibraryClassifier(TableClassifier):
    """A scikit-learn model, set up to suit the size of the table."""

    @abstractmethod
    def _model(self, X: np.ndarray, y: np.ndarray) -> Any: ...

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model_ = self._model(X, y).fit(X, y)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(X)


def leaf_size(asked: int | None, rows: int, most: int) -> int:
    """Unless one was asked for, a leaf size that shrinks with the table so that small ones can still be split."""
    return int(np.clip(rows // 100, 1, most)) if asked is None else asked


def one_against_rest(y: np.ndarray) -> list[np.ndarray]:
    """The ±1 targets of the two-class problems that stand for `y`: just one if it has two classes."""
    last = int(y.max())
    return [np.where(y == label, 1.0, -1.0) for label in range(1 if last == 1 else 0, last + 1)]


def join_against_rest(chances: list[np.ndarray]) -> np.ndarray:
    """Class probabilities, from the chance of +1 in each problem of `one_against_rest`."""
    stacked = np.column_stack([1 - chances[0], chances[0]] if len(chances) == 1 else chances) + 1e-300
    return stacked / stacked.sum(axis=1, keepdims=True)


def deal_folds(y: np.ndarray, folds: int, random_state: int | None) -> np.ndarray:
    """Each row's fold. Stratified, and content with classes or tables of fewer rows than folds."""
    shuffled = check_random_state(random_state).permutation(len(y))
    fold = np.empty(len(y), dtype=int)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % folds
    return fold


def _number_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    # Hashing first leaves only the distinct labels to sort and check, which matters when they are text.
    if not isinstance(y, pd.Series):
        y = column_or_1d(y, warn=True)
    codes, distinct = pd.factorize(y, use_na_sentinel=False)
    labels = np.asarray(distinct)
    assert_all_finite(labels, input_name="y")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels) and isinstance(y, pd.Series):
        labels = np.array(labels.tolist())
    check_classification_targets(np.repeat(labels, 3))
    ordered, ranks = np.unique(labels, return_inverse=True)
    return ordered, ranks[codes]
