"""Committees of scikit-learn's trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from mining.classifiers.base import LibraryClassifier, TableClassifier, leaf_size
from mining.classifiers.pairs import PairRates
from mining.encoding import RankedCodes


class RandomForest(LibraryClassifier):
    _encoding = RankedCodes

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: float | None = None,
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
        tried = float(self.max_features) if self.max_features else "sqrt"
        return RandomForestClassifier(**self.get_params() | {"min_samples_leaf": leaf, "max_features": tried})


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


class AdaBoost(TableClassifier):
    _encoding = RankedCodes

    def __init__(
        self, n_estimators: int = 15, max_depth: int = 1, learning_rate: float = 1.0, random_state: int | None = None
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        stumps = AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=self.max_depth),
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            random_state=self.random_state,
        )
        self.model_ = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), stumps
        )
        # scikit-learn refuses a first stump that only equals chance. Tilting the classes a hair rules that out.
        self.model_.fit(X, y, adaboostclassifier__sample_weight=1 + 1e-6 * (y == 0))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(X)


class Boosting(TableClassifier):
    """Histogram gradient boosting. With two classes it is also given the rates of up to `pairs` pairs of attributes.

    By default the number of trees grows with the table, from 100 to 300.
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        learning_rate: float = 0.04,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int | None = None,
        max_features: float = 0.4,
        l2_regularization: float = 5.0,
        pairs: int = 3,
        n_jobs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.l2_regularization = l2_regularization
        self.pairs = pairs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        # scikit-learn cannot bin a column that has no value at all.
        X[:, np.isnan(X).all(axis=0)] = 0
        self.pair_rates_ = PairRates().fit(X, y, self.pairs if len(self.classes_) == 2 else 0)
        self.model_ = HistGradientBoostingClassifier(
            max_iter=self.n_estimators or int(np.clip(len(y) // 100, 100, 300)),
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=leaf_size(self.min_samples_leaf, len(y), most=20),
            max_features=float(self.max_features),
            l2_regularization=self.l2_regularization,
            categorical_features=np.flatnonzero(self.encoder_.sizes_),
            early_stopping=False,
            random_state=self.random_state,
        ).fit(self.pair_rates_.extend_training(X, y, self.random_state), y)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self.pair_rates_.extend(X))
