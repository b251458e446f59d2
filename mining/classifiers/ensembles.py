"""Committees of scikit-learn's trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from mining.classifiers.base import LibraryClassifier, leaf_size
from mining.encoding import RankedCodes


class RandomForest(LibraryClassifier):
    _encoding = RankedCodes

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: str | float = "sqrt",
        min_samples_leaf: int | None = None,
        n_jobs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        leaf = leaf_size(self.min_samples_leaf, len(y), most=5)
        return RandomForestClassifier(**self.get_params() | {"min_samples_leaf": leaf})


class Bagging(LibraryClassifier):
    _encoding = RankedCodes

    def __init__(
        self,
        n_estimators: int = 10,
        min_samples_leaf: int | None = None,
        n_jobs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        # A forest whose every split sees every attribute is bagging.
        leaf = leaf_size(self.min_samples_leaf, len(y), most=20)
        settings = self.get_params() | {"min_samples_leaf": leaf}
        return RandomForestClassifier(max_features=None, criterion="entropy", **settings)


class AdaBoost(LibraryClassifier):
    _encoding = RankedCodes

    def __init__(
        self, n_estimators: int = 20, max_depth: int = 1, learning_rate: float = 1.0, random_state: int | None = None
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        return AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=self.max_depth),
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            random_state=self.random_state,
        )


class Boosting(LibraryClassifier):
    def __init__(
        self,
        max_iter: int = 300,
        learning_rate: float = 0.04,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int | None = None,
        max_features: float = 0.5,
        l2_regularization: float = 1.0,
        n_jobs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.l2_regularization = l2_regularization
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        settings = self.get_params() | {"min_samples_leaf": leaf_size(self.min_samples_leaf, len(y), most=20)}
        del settings["n_jobs"]
        return HistGradientBoostingClassifier(
            categorical_features=self.encoder_.sizes_ > 0, early_stopping=False, **settings
        )
