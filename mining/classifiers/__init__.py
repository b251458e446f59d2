"""The classifiers by name. Each is a scikit-learn estimator that takes a table of categories, numbers and gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mining.classifiers import adtree, bayes, cart, ensembles, linear, quinlan, simple_logistic, voted_perceptron
from mining.classifiers.base import TableClassifier
from mining.classifiers.parameters import check_parameters
from warehouse.errors import MartError, suggest


@dataclass(frozen=True)
class Algorithm:
    factory: type[TableClassifier]
    search_space: Mapping[str, Sequence[Any]]
    """Values worth trying, by their name in `set_params`."""


CLASSIFIERS: Mapping[str, Algorithm] = {
    "id3": Algorithm(quinlan.ID3, {"max_depth": [3, 5, 8, None], "min_samples_leaf": [1, 10, 50]}),
    "c45": Algorithm(quinlan.C45, {"confidence": [0.1, 0.25, 0.5], "min_samples_leaf": [2, 10, 30]}),
    "cart": Algorithm(cart.Cart, {"min_samples_leaf": [2, 10, 30, 80]}),
    "random-tree": Algorithm(cart.RandomTree, {"min_samples_leaf": [1, 5, 20, 80]}),
    "adtree": Algorithm(adtree.AlternatingTree, {"n_estimators": [10, 20, 50]}),
    "bagging": Algorithm(ensembles.Bagging, {"n_estimators": [10, 50], "min_samples_leaf": [5, 20, 50]}),
    "adaboost": Algorithm(ensembles.AdaBoost, {"n_estimators": [15, 100], "max_depth": [1, 2, 3]}),
    "random-forest": Algorithm(ensembles.RandomForest, {"max_features": [None, 0.5], "min_samples_leaf": [1, 5, 15]}),
    "naive-bayes": Algorithm(bayes.NaiveBayes, {"alpha": [0.1, 1.0, 10.0]}),
    "bayes-net": Algorithm(bayes.BayesNet, {"penalty": [1.0, 5.0], "backoff": [1.0, 5.0, 50.0]}),
    "logistic": Algorithm(linear.Logistic, {"C": [0.01, 0.1, 1.0, 10.0]}),
    "simple-logistic": Algorithm(simple_logistic.SimpleLogistic, {"max_iter": [10, 50, 500]}),
    "mlp": Algorithm(linear.MultilayerPerceptron, {"hidden_units": [16, 64, 128], "alpha": [0.001, 0.01, 0.1]}),
    "svm": Algorithm(linear.SupportVectorMachine, {"kernel": ["rbf", "poly", "linear"], "C": [0.1, 1.0, 10.0]}),
    "voted-perceptron": Algorithm(voted_perceptron.VotedPerceptron, {"epochs": [1, 3, 10]}),
    "perceptron": Algorithm(linear.Perceptron, {"epochs": [5, 20, 50]}),
    "lms": Algorithm(linear.LeastMeanSquares, {"learning_rate": [0.002, 0.02, 0.1]}),
    "knn": Algorithm(linear.NearestNeighbours, {"n_neighbors": [1, 5, 15, 50], "weights": ["uniform", "distance"]}),
    "boosting": Algorithm(
        ensembles.Boosting,
        # Slower, more random boosting than the default, at several sizes of tree.
        {
            "n_estimators": [600],
            "learning_rate": [0.018],
            "max_features": [0.25],
            "pairs": [6],
            "max_leaf_nodes": [4, 12, 31, 47],
        },
    ),
}


def make_classifier(name: str, seed: int = 0, **params: Any) -> TableClassifier:
    """An unfitted classifier."""
    if name not in CLASSIFIERS:
        raise MartError(f"There is no classifier '{name}'. {suggest(name, CLASSIFIERS)}")
    classifier = CLASSIFIERS[name].factory()
    known = classifier.get_params()
    check_parameters(name, params, known)
    seeded = {"random_state": seed} if "random_state" in known else {}
    return classifier.set_params(**seeded | params)
