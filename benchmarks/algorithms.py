"""Each classifier, regressor and clusterer beside scikit-learn's nearest, on tables that nobody tuned to."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import duckdb
from generated import Shape, shapes
from harness import compared, markdown_table, part_parser, progress, time_once
from sklearn import cluster, ensemble, linear_model, mixture, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from mining.classifiers import CLASSIFIERS, make_classifier
from mining.clustering.algorithms import CLUSTERERS
from mining.clustering.base import DEFAULT_SAMPLE
from mining.clustering.segmentation import segment
from mining.dataset import Dataset
from mining.regression import REGRESSORS, make_regressor

ROWS = {"small": 500, "large": 5_000}
WIDE_SHARE = 5
K = 5
PEERS = {
    tree.DecisionTreeClassifier(): "id3 c45 cart random-tree",
    ensemble.AdaBoostClassifier(n_estimators=15): "adaboost adtree",
    ensemble.BaggingClassifier(tree.DecisionTreeClassifier(min_samples_leaf=20)): "bagging",
    ensemble.RandomForestClassifier(min_samples_leaf=5): "random-forest",
    ensemble.HistGradientBoostingClassifier(): "boosting",
    naive_bayes.GaussianNB(): "naive-bayes bayes-net",
    linear_model.LogisticRegression(): "logistic simple-logistic",
    neural_network.MLPClassifier([64], max_iter=50): "mlp",
    svm.SVC(): "svm",
    linear_model.Perceptron(): "perceptron voted-perceptron lms",
    neighbors.KNeighborsClassifier(): "knn",
}
REGRESSION_PEERS = {
    linear_model.LinearRegression(): "simple linear polynomial",
    tree.DecisionTreeRegressor(min_samples_leaf=20): "tree",
    ensemble.HistGradientBoostingRegressor(): "boosting",
    neural_network.MLPRegressor(hidden_layer_sizes=[32], max_iter=50): "mlp",
}
CLUSTER_PEERS = {
    cluster.KMeans(K, n_init=10): "kmeans kmedoids fuzzy-cmeans som",
    cluster.SpectralClustering(K, gamma=0.02): "kernel-kmeans",
    cluster.AgglomerativeClustering(K, linkage="average"): "agnes diana",
    cluster.DBSCAN(3): "dbscan",
    mixture.GaussianMixture(K): "gmm",
}
NEED_PAIRS = (cluster.SpectralClustering, cluster.AgglomerativeClustering, cluster.DBSCAN)


class Trial:
    """One table. Supervised methods fit on 70% of it and predict the rest."""

    def __init__(self, shape: Shape, rows: int) -> None:
        self.shape = shape
        self.frame = duckdb.sql(shape.sql(rows)).df().astype(dict.fromkeys([*shape.levels, "won"], "category"))
        self.features = self.frame[shape.levels + shape.amounts]
        self.peer_seconds = cache(self._peer_seconds)

    def supervised(self, model: object, target: str) -> None:
        cut = len(self.frame) * 7 // 10
        model.fit(self.features[:cut], self.frame[target][:cut].to_numpy()).predict(self.features[cut:])

    def _peer_seconds(self, peer: object, target: str | None) -> float:
        encoder = OneHotEncoder(max_categories=100 if target else 30, handle_unknown="ignore", sparse_output=False)
        encoding = (encoder, make_column_selector(dtype_include="category"))
        model = make_pipeline(make_column_transformer(encoding, remainder=StandardScaler()), clone(peer))
        if target:
            return time_once(lambda: self.supervised(model, target))
        return time_once(
            lambda: model.fit_predict(self.features[: DEFAULT_SAMPLE if isinstance(peer, NEED_PAIRS) else None])
        )


def classify(trial: Trial, name: str) -> None:
    trial.supervised(make_classifier(name), "won")


def regress(trial: Trial, name: str) -> None:
    trial.supervised(make_regressor(name), "worth")


def find_clusters(trial: Trial, name: str) -> None:
    segment(Dataset(trial.shape.name, trial.features), name, K)


def time_cell(
    kind: str, name: str, run: Callable[[Trial, str], None], trial: Trial, peer: object, target: str | None
) -> str:
    seconds = time_once(lambda: run(trial, name))
    return compared(
        f"{kind} `{name}`, {trial.shape.name}", seconds, type(peer).__name__, trial.peer_seconds(peer, target)
    )


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--rows", type=int, help="in place of those of --size")
    parser.add_argument("--only", nargs="+", metavar="ALGORITHM")
    options = parser.parse_args()
    count, made = options.rows or ROWS[options.size], shapes(options.seed)
    lopsided = replace(made["many members"], name="skewed, with many members", skew=3)
    trials = [Trial(lopsided, count), Trial(made["wide"], count // WIDE_SHARE)]
    families = [
        ("Classifier", CLASSIFIERS, classify, PEERS, "won"),
        ("Regressor", REGRESSORS, regress, REGRESSION_PEERS, "worth"),
        ("Clusterer", CLUSTERERS, find_clusters, CLUSTER_PEERS, None),
    ]
    rows = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for kind, names, run, peers, target in families:
            peer_of = {name: peer for peer, listed in peers.items() for name in listed.split()}
            for name in (name for name in names if name in (options.only or names)):
                cells = [time_cell(kind, name, run, trial, peer_of[name], target) for trial in trials]
                rows.append([f"{kind} `{name}`", type(peer_of[name]).__name__, *cells])
                progress(" | ".join(rows[-1]))
    headings = [f"{t.shape.name.capitalize()}, {len(t.frame):,} × {t.features.shape[1]}" for t in trials]
    print(
        "Fitting and predicting on one thread, with the ratio in brackets to the nearest method in scikit-learn, on "
        "one-hot columns. Where it has no equivalent, that is a simpler method. Clusterers also score their result.\n"
    )
    print(markdown_table(["Algorithm", "Peer", *headings], rows))


if __name__ == "__main__":
    main()
