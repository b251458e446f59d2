import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from mining.regression import REGRESSORS, make_regressor, predictions_by_size
from warehouse.errors import DataError


def coefficients(name, features, target, **settings):
    fitted = make_regressor(name, **settings).fit(features, np.asarray(target))
    return {found.term: found.coefficient for found in fitted.coefficients()}


def test_simple_regression_agrees_with_scipy():
    rng = np.random.default_rng(0)
    features = pd.DataFrame({"noise": rng.normal(size=30), "x": rng.normal(50, 9, 30)})
    y = 3 + features.x.to_numpy() / 4 + rng.normal(size=30)
    intercept, slope = make_regressor("simple").fit(features, y).coefficients()
    line = stats.linregress(features.x, y)
    assert (intercept.coefficient, intercept.std_error) == pytest.approx((line.intercept, line.intercept_stderr))
    assert slope.term == "x"
    assert (slope.coefficient, slope.std_error, slope.p_value) == pytest.approx((line.slope, line.stderr, line.pvalue))


def test_categories_are_measured_against_the_first_and_copies_are_dropped():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=25_000), rng.choice(["a", "b", "c"], 25_000)
    features = pd.DataFrame({"x": x, "twice": 2 * x, "same": 7.0, "kind": pd.Categorical(kind)})
    found = coefficients("linear", features, 1 + 2 * x + 3 * (kind == "b") - 4 * (kind == "c"))
    assert found == pytest.approx({"intercept": 1, "x": 2, "kind=b": 3, "kind=c": -4})


def test_a_polynomial_is_reported_in_the_columns_own_units():
    rng = np.random.default_rng(0)
    a, b = rng.normal(2000, 5, 40), rng.normal(size=40)
    found = coefficients("polynomial", pd.DataFrame({"a": a, "b": b}), 5 - a + 0.5 * a * b + 2 * b**2)
    assert found == pytest.approx({"intercept": 5, "a": -1, "b": 0, "a^2": 0, "a * b": 0.5, "b^2": 2}, abs=1e-5)


def test_too_many_terms_are_refused():
    with pytest.raises(DataError, match="limit"):
        coefficients("polynomial", pd.DataFrame(np.eye(30)).add_prefix("x"), np.arange(30), degree=5)


@pytest.mark.parametrize("name", REGRESSORS)
def test_every_regressor_learns_through_gaps_and_unseen_values(name):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    features = pd.DataFrame({"x": x, "kind": pd.Categorical(rng.choice(["a", "b", None], 300)), "empty": np.nan})
    model = make_regressor(name).fit(features, 1000 + 100 * x)
    new = pd.DataFrame({"x": [2.0, 8.0], "kind": pd.Categorical(["new", None]), "empty": np.nan})
    assert model.predict(new) == pytest.approx([1200, 1800], abs=40)


def test_one_tree_predicts_as_each_smaller_one_would():
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(400, 3)), rng.normal(size=400), rng.normal(size=(50, 3))
    trees = [DecisionTreeRegressor(max_leaf_nodes=k, min_samples_leaf=9).fit(X, y) for k in (2, 5, 16, 256)]
    found = predictions_by_size(trees[-1], new, (2, 5, 16, 256))
    np.testing.assert_allclose(found, [tree.predict(new) for tree in trees])
