"""What every classifier promises."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from mining.classifiers import CLASSIFIERS, make_classifier
from tests.mining.tables import mixed_table
from tests.support import DATA, needs_data
from warehouse.errors import DataError, MartError

every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)
WRITTEN_HERE = ["id3", "c45", "cart", "adtree", "naive-bayes", "bayes-net", "simple-logistic", "voted-perceptron"]
QUICK = {
    "adtree": {"n_estimators": 6},
    "boosting": {"n_estimators": 15, "learning_rate": 0.3},
    "random-forest": {"n_estimators": 10},
    "mlp": {"steps": 100},
}


def quick(name, seed=0):
    return make_classifier(name, seed, **QUICK.get(name, {}))


def assert_probabilities(model, rows):
    probabilities = model.predict_proba(rows)
    assert probabilities.shape == (len(rows), len(model.classes_))
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITTEN_HERE)
def test_passes_scikit_learns_checks(name):
    results = check_estimator(quick(name), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [2, 3])
@every_classifier
def test_learns_a_table_with_gaps(name, classes):
    model = quick(name).fit(*mixed_table(classes=classes))
    features, target = mixed_table(classes=classes, seed=1)
    assert list(model.classes_) == list("abc"[:classes])
    assert model.score(features, target) > 1 / classes + 0.2
    assert_probabilities(model, features)


@every_classifier
def test_new_rows_are_matched_by_name_and_value(name):
    features, target = mixed_table(100, gaps=0)
    model = quick(name).fit(features, target)
    expected = model.predict_proba(features)
    reordered = features.assign(
        colour=features["colour"].cat.set_categories(["pink", "white", "o'red", "green", "blue"]),
        shape=features["shape"].astype(str),
        extra=1,
    )
    np.testing.assert_allclose(model.predict_proba(reordered.iloc[:, ::-1]), expected)
    unseen, missing = features.assign(colour="pink"), features.assign(colour=np.nan)
    np.testing.assert_allclose(model.predict_proba(unseen), model.predict_proba(missing))
    assert_probabilities(model, features.assign(age=np.inf, shape=None))
    assert model.predict(features.head(0)).shape == (0,)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", ["a", "ab", "aaab", "abcab"])
@every_classifier
def test_tiny_tables_with_useless_columns(name, labels):
    features = mixed_table(len(labels) + 2)[0].assign(empty=np.nan, constant=7, nothing=None)
    model = quick(name).fit(features.head(len(labels)), list(labels))
    assert list(model.classes_) == sorted(set(labels))
    assert_probabilities(model, features)


@every_classifier
def test_an_identifier_is_not_memorised(name):
    features, target = mixed_table(400, gaps=0)
    features["name"] = pd.Categorical([f"client {number}" for number in range(400)])
    model = quick(name).fit(features[:300], target[:300])
    assert model.score(features[300:], target[300:]) > 0.75
    assert_probabilities(quick(name).fit(features[["name"]], target), features)


@every_classifier
def test_an_absurd_number_is_not_fatal(name):
    features, target = mixed_table(30)
    absurd = features.copy()
    absurd.loc[0, "age"] = 1e200
    assert_probabilities(quick(name).fit(features, target), absurd)
    assert_probabilities(quick(name).fit(absurd, target), features)


@every_classifier
def test_the_seed_and_a_saved_copy_both_reproduce_it(name):
    features, target = mixed_table(60)
    saved = skops.io.dumps(quick(name, seed=3).fit(features, target))
    restored = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    again = quick(name, seed=3).fit(features, target)
    np.testing.assert_array_equal(restored.predict_proba(features), again.predict_proba(features))


@every_classifier
def test_defaults_and_search_spaces_are_within_range(name):
    defaults = make_classifier(name).get_params()
    assert make_classifier(name, **defaults).get_params() == defaults
    for parameter, values in CLASSIFIERS[name].search_space.items():
        assert [make_classifier(name, **{parameter: value}).get_params()[parameter] for value in values] == values


@pytest.mark.parametrize("labels", [[False, True], [10, 2], ["yes", "no"]])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_labels_keep_their_type(labels, dtype):
    target = pd.Series(labels * 5, dtype=dtype)
    features = pd.DataFrame({"x": [0, 1] * 5})
    assert make_classifier("id3").fit(features, target).predict(features).tolist() == labels * 5


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("c4.5", {}, "Did you mean 'c45'"),
        ("svm", {"kernal": "rbf"}, "Did you mean 'kernel'"),
        ("svm", {"kernel": "cubic"}, "one of linear, poly, rbf"),
        ("c45", {"confidence": 25}, "at most 0.5"),
        ("knn", {"n_neighbors": "many"}, "a whole number"),
        ("logistic", {"C": None}, "above 0"),
    ],
)
def test_mistakes_are_named(name, params, message):
    with pytest.raises(MartError, match=message):
        make_classifier(name, **params)


def test_unusable_new_rows_are_named():
    features, target = mixed_table(50)
    model = make_classifier("logistic").fit(features, target)
    with pytest.raises(DataError, match="Add: age"):
        model.predict(features.drop(columns="age"))
    with pytest.raises(DataError, match="'age' held numbers"):
        model.predict(features.assign(age="old"))


@needs_data
@pytest.mark.parametrize("name", [name for name in WRITTEN_HERE if name != "id3"] + ["random-tree", "adaboost"])
def test_auc_is_within_a_hundredth_of_wekas(name):
    weka = pd.read_csv(DATA / "bank" / "expected" / "weka.csv", index_col="algorithm")
    rows = pd.read_csv(DATA / "bank" / "bank-full.csv", sep=";")
    target = rows.pop("y") == "yes"
    test = np.isin(rows.index % 10, (0, 3, 7))
    model = make_classifier(name).fit(rows[~test], target[~test])
    assert roc_auc_score(target[test], model.predict_proba(rows[test])[:, 1]) >= weka.loc[name, "auc"] - 0.01
