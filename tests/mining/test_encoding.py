import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from mining.discretise import mdl_cuts
from mining.encoding import CategoryCodes, RankedCodes, ScaledOneHot


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("encoder", [CategoryCodes(), RankedCodes(), ScaledOneHot()], ids=str)
def test_passes_scikit_learns_checks(encoder):
    results = check_estimator(encoder, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_codes_come_from_the_training_rows_alone():
    training = pd.DataFrame({"c": pd.Categorical(["z", "x"], ["x", "unused", "z"]), "n": [1, 2]})
    new = pd.DataFrame({"n": [5, np.inf, None], "c": ["z", "unused", None]})
    np.testing.assert_array_equal(CategoryCodes().fit(training).transform(new), [[1, 5], [np.nan] * 2, [np.nan] * 2])


def test_rare_values_are_dropped_only_from_a_column_with_many():
    rows = pd.DataFrame({"many": ["a"] * 50 + ["b"] * 10 + list(map(str, range(40))), "few": ["a"] * 99 + ["b"]})
    assert CategoryCodes().fit(rows).categories_ == [["a", "b"], ["a", "b"]]
    assert CategoryCodes(max_categories=1).fit(rows).categories_ == [["a"], ["a"]]


def test_categories_are_ranked_by_rate_unless_ordinal():
    letters = list("aabbcc")
    rows = pd.DataFrame({"nominal": letters, "ordinal": pd.Categorical(letters, ordered=True)})
    assert RankedCodes().fit(rows, [1, 1, 0, 0, 0, 1]).categories_ == [["b", "c", "a"], ["a", "b", "c"]]


def test_one_hot_scales_fills_and_flags():
    rows = pd.DataFrame({"c": ["x", "y", None], "n": [10, np.nan, 30], "same": [0.1] * 3})
    encoder = ScaledOneHot().fit(rows)
    assert encoder.get_feature_names_out().tolist() == ["n", "same", "n is missing", "c=x", "c=y"]
    expected = [[-1, 0, 0, 1, 0], [0, 0, 1, 0, 1], [1, 0, 0, 0, 0]]
    np.testing.assert_allclose(encoder.transform(rows), expected, atol=1e-12)


def test_mdl_cuts_where_the_class_changes_and_ignores_gaps():
    values = np.append(np.arange(90.0), [np.nan] * 10)
    assert mdl_cuts(values, np.array(list("a" * 30 + "b" * 20 + "c" * 40 + "a" * 10))).tolist() == [29.5, 49.5]


@pytest.mark.parametrize("values", [np.random.default_rng(0).random(500), np.ones(500), np.full(500, np.nan)])
def test_mdl_makes_no_cut_in_a_useless_column(values):
    assert mdl_cuts(values, np.arange(500) % 2).size == 0
