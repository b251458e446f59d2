"""What differs between predicting a class and predicting a number."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from mining.classifiers import CLASSIFIERS, make_classifier
from mining.dataset import Dataset
from mining.evaluation.metrics import classification_scores, regression_scores
from mining.regression import REGRESSORS, make_regressor


@dataclass(frozen=True)
class Metric:
    least: float = 0.0
    most: float = 1.0
    sign: int = 1
    """1 when more is better, -1 when less is."""


class Task(ABC):
    baseline: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]
    """The first one ranks the algorithms."""

    @property
    def main_metric(self) -> str:
        return next(iter(self.metrics))

    def goodness(self, score: float) -> float:
        """The main metric, turned so that more is better and undefined is worst."""
        return -np.inf if np.isnan(score) else self.metrics[self.main_metric].sign * score

    @abstractmethod
    def truth(self, rows: Dataset) -> np.ndarray: ...

    @abstractmethod
    def strata(self, rows: Dataset) -> np.ndarray: ...

    @abstractmethod
    def estimator(self, algorithm: str, seed: int, settings: Mapping[str, Any]) -> Any: ...

    @abstractmethod
    def search_space(self, algorithm: str) -> Mapping[str, Sequence[Any]]: ...

    @abstractmethod
    def outputs(self, estimator: Any, features: pd.DataFrame) -> np.ndarray: ...

    @abstractmethod
    def score(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float]: ...


@dataclass(frozen=True)
class Classification(Task):
    """The truth is a position in `labels`, and the outputs are each label's probability."""

    labels: tuple[Any, ...]

    baseline = "majority"
    metrics: ClassVar = dict.fromkeys(
        ("auc", "accuracy", "precision", "recall", "f1", "specificity", "alift"), Metric()
    )

    def truth(self, rows: Dataset) -> np.ndarray:
        return pd.Index(self.labels).get_indexer(pd.Index(rows.outcome.to_numpy()))

    def strata(self, rows: Dataset) -> np.ndarray:
        return self.truth(rows)

    def estimator(self, algorithm: str, seed: int, settings: Mapping[str, Any]) -> Any:
        if algorithm == self.baseline:
            return DummyClassifier(strategy="most_frequent")
        return make_classifier(algorithm, seed, **settings)

    def search_space(self, algorithm: str) -> Mapping[str, Sequence[Any]]:
        return {} if algorithm == self.baseline else CLASSIFIERS[algorithm].search_space

    def outputs(self, estimator: Any, features: pd.DataFrame) -> np.ndarray:
        chances = np.zeros((len(features), len(self.labels)))
        chances[:, estimator.classes_] = estimator.predict_proba(features)
        return chances

    def score(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
        return classification_scores(truth, outputs.argmax(axis=1), outputs)


@dataclass(frozen=True)
class Regression(Task):
    baseline = "mean"
    metrics: ClassVar = {"rmse": Metric(0, np.inf, -1), "mae": Metric(0, np.inf, -1), "r2": Metric(-np.inf, 1)}

    def truth(self, rows: Dataset) -> np.ndarray:
        return rows.amounts()

    def strata(self, rows: Dataset) -> np.ndarray:
        return np.zeros(len(rows), dtype=int)

    def estimator(self, algorithm: str, seed: int, settings: Mapping[str, Any]) -> Any:
        return DummyRegressor() if algorithm == self.baseline else make_regressor(algorithm, seed, **settings)

    def search_space(self, algorithm: str) -> Mapping[str, Sequence[Any]]:
        return {} if algorithm == self.baseline else REGRESSORS[algorithm].search_space

    def outputs(self, estimator: Any, features: pd.DataFrame) -> np.ndarray:
        return np.asarray(estimator.predict(features), dtype=float)

    def score(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
        return regression_scores(truth, outputs)
