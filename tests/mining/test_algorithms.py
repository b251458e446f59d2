"""Each algorithm against a plain, slow statement of it, or a table whose answer is known."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from mining.classifiers import make_classifier
from mining.classifiers.cart import pruned_losses
from mining.classifiers.quinlan import pessimistic_errors
from mining.classifiers.voted_perceptron import train_voters
from tests.mining.tables import mixed_table


def entropy(labels):
    return -sum(count / len(labels) * math.log2(count / len(labels)) for count in Counter(labels).values())


def gain(branches, labels):
    pairs = list(zip(branches, labels, strict=True))
    parts = [[label for branch, label in pairs if branch == value] for value in set(branches)]
    return entropy(labels) - sum(len(part) / len(labels) * entropy(part) for part in parts)


@pytest.mark.parametrize("seed", range(3))
def test_id3_gains_at_every_node(seed):
    features, target = mixed_table(60, classes=3, gaps=0, seed=seed)
    model = make_classifier("id3").fit(features, target)
    pending = [(0, features)]
    for node, rows in pending:
        labels = list(target[rows.index])
        if model.column_[node] < 0:
            assert len(set(labels)) <= 1
            continue
        expected = [
            max((gain(list(split), labels) for split in splits if len(set(split)) > 1), default=np.nan)
            for _, column in rows.items()
            for splits in [[column] if column.dtype == "category" else [column <= cut for cut in set(column)]]
        ]
        np.testing.assert_allclose(model.gains_[node], expected, atol=1e-9)
        assert model.column_[node] == np.nanargmax(np.round(expected, 9))
        column = rows.iloc[:, model.column_[node]]
        branches = column.cat.codes if column.dtype == "category" else column > model.threshold_[node]
        pending += [(model.first_child_[node] + int(branch), part) for branch, part in rows.groupby(branches)]
    assert len(pending) > 10


def test_c45_prefers_gain_ratio_where_id3_prefers_gain():
    labels = ["a"] * 16 + ["b"] * 16
    features = pd.DataFrame({"fine": np.repeat(list("stuvwxyz"), 4), "coarse": ["l"] * 17 + ["r"] * 15})
    features["noise"] = ["p", "q"] * 16
    assert make_classifier("id3").fit(features, labels).column_[0] == 0
    model = make_classifier("c45").fit(features, labels)
    assert model.column_[0] == 1
    assert model.ratios_[0, 1] == pytest.approx(gain(features["coarse"], labels) / entropy(features["coarse"]))


def test_c45_shares_a_missing_value_between_the_branches():
    features = pd.DataFrame({"x": ["l"] * 12 + ["r"] * 4 + [None] * 4})
    labels = ["a"] * 12 + ["b"] * 4 + ["a"] * 4
    model = make_classifier("c45").fit(features, labels)
    np.testing.assert_allclose(model.counts_, [[16, 4], [15, 0], [1, 4]])
    assert model.gains_[0, 0] == pytest.approx(0.8 * entropy(labels[:16]))
    assert model.ratios_[0, 0] == pytest.approx(model.gains_[0, 0] / entropy("l" * 12 + "r" * 4 + "?" * 4))
    left, right, missing = model.predict_proba(pd.DataFrame({"x": ["l", "r", None]}))
    np.testing.assert_allclose(missing, 0.75 * left + 0.25 * right)


def test_c45_prunes_a_split_that_saves_one_error_in_sixteen():
    features = pd.DataFrame({"x": ["l"] * 6 + ["m"] * 9 + ["r"]})
    labels = ["a"] * 15 + ["b"]
    assert make_classifier("id3").fit(features, labels).column_[0] == 0
    assert make_classifier("c45").fit(features, labels).column_[0] == -1
    assert binom.cdf(1, 16, pessimistic_errors(np.array([[15.0, 1.0]]), 0.25)[0] / 16) == pytest.approx(0.25, abs=0.04)


def test_carts_losses_equal_those_of_refitted_trees():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y = (X[:, 0] + random.normal(size=400) > 0).astype(int) + (X[:, 1] > 1)
    alphas = np.array([0.0011, 0.0043, 0.011, 0.051, 0.3])
    trees = [DecisionTreeClassifier(ccp_alpha=alpha, random_state=0).fit(X[:300], y[:300]) for alpha in [0, *alphas]]
    expected = [np.square(tree.predict_proba(X[300:]) - np.eye(3)[y[300:]]).sum() for tree in trees[1:]]
    np.testing.assert_allclose(pruned_losses(trees[0], X[300:], y[300:], alphas), expected)


def test_cart_prunes_noise_and_splits_categories_into_subsets():
    random = np.random.default_rng(0)
    features = pd.DataFrame({"letter": random.choice(list("abcdef"), 600), "noise": random.random(600)})
    target = features["letter"].isin(list("ace")) ^ (random.random(600) < 0.1)
    assert make_classifier("cart").fit(features, target).model_.get_n_leaves() == 2


def test_the_alternating_tree_scores_half_the_log_odds_and_nests_its_tests():
    features = pd.DataFrame({"x": [0.0] * 10 + [1.0] * 10})
    model = make_classifier("adtree", n_estimators=1).fit(features, [0] * 8 + [1] * 2 + [0] * 2 + [1] * 8)
    np.testing.assert_allclose(model.scores_[0], [0, math.log(3 / 9) / 2, math.log(9 / 3) / 2])
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"x": [0, 1, np.nan]}))[:, 1], [0.25, 0.75, 0.5])
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    assert make_classifier("adtree", n_estimators=4).fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_voters_are_those_of_the_row_by_row_perceptron():
    signed = np.random.default_rng(0).normal(loc=0.8, size=(500, 4))
    voters, votes = [np.zeros(4)], [0]
    for row in signed:
        if row @ voters[-1] <= 0:
            voters.append(voters[-1] + row)
            votes.append(0)
        votes[-1] += 1
    found_voters, found_votes = train_voters(signed, np.arange(500))
    np.testing.assert_allclose(found_voters, voters[1:])
    assert found_votes.tolist() == votes[1:]


def test_the_voted_perceptron_counts_votes_rather_than_averaging_weights():
    features, target = mixed_table(100)
    model = make_classifier("voted-perceptron").fit(features, target)
    row = np.append(model.encoder_.transform(features)[0], 1)
    share = sum(votes for voter, votes in zip(model.voters_[0], model.votes_[0], strict=True) if voter @ row > 0)
    assert model.predict_proba(features)[0, 1] == pytest.approx(share)


def test_naive_bayes_by_hand():
    features = pd.DataFrame({"c": ["p", "p", "q", "q", "q", None], "x": [1.0, 2, 3, 4, 6, 8]})
    model = make_classifier("naive-bayes").fit(features, list("aaabbb"))
    joint = np.array([3 / 5 * norm.pdf(3, 2, np.std([1, 2, 3])), 1 / 4 * norm.pdf(3, 6, np.std([4, 6, 8]))])
    found = model.predict_proba(pd.DataFrame({"c": ["p", "p"], "x": [3, np.nan]}))
    np.testing.assert_allclose(found, [joint / joint.sum(), [12 / 17, 5 / 17]])


def test_the_bayesian_network_finds_the_dependency_that_naive_bayes_misses():
    features = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (400, 3)), columns=["a", "noise", "b"])
    target = features["a"] == features["b"]
    model = make_classifier("bayes-net", penalty=3).fit(features, target)
    assert model.parents_.tolist() == [-1, -1, 0]
    assert model.score(features, target) == 1
    assert make_classifier("naive-bayes").fit(features, target).score(features, target) < 0.65


def test_simple_logistic_nears_the_likeliest_fit_and_leaves_noise_out():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 12))
    y = X[:, 0] - 2 * X[:, 1] + random.logistic(size=3000) > 0
    model = make_classifier("simple-logistic").fit(X, y)
    likeliest = LogisticRegression(alpha=1e-6).fit(X[:, :2], y)
    np.testing.assert_allclose(model.coef_[1, :2], likeliest.coef_[0], rtol=0.1)
    assert np.count_nonzero(model.coef_[1, 2:]) <= 2
    assert np.count_nonzero(make_classifier("simple-logistic", max_iter=1).fit(X, y).coef_) == 1


@pytest.mark.parametrize("rows", [300, 4500])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_only_a_curved_kernel_finds_a_circle(kernel, rows):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    y = np.square(X).sum(axis=1) > 1.4
    accuracy = make_classifier("svm", kernel=kernel, landmarks=50).fit(X, y).score(X, y)
    assert accuracy < 0.7 if kernel == "linear" else accuracy > 0.95


def test_boosting_pairs_the_columns_that_matter_together():
    random = np.random.default_rng(0)
    X = random.integers(15, size=(4000, 4))
    y = random.random((15, 15))[X[:, 1], X[:, 3]] > 0.5
    model = make_classifier("boosting", n_estimators=3).fit(X[:3000], y[:3000])
    assert [set(pair) for pair in model.pair_rates_.pairs_] == [{1, 3}]
    assert roc_auc_score(y[3000:], model.predict_proba(X[3000:])[:, 1]) > 0.95


def test_a_rows_own_class_is_not_in_its_pair_rates():
    X = np.random.default_rng(0).integers(30, size=(900, 2)).astype(float)
    y = np.arange(900) % 2
    rates = make_classifier("boosting", n_estimators=1).fit(X, y).pair_rates_
    rates.pairs_ = [(0, 1)]
    assert roc_auc_score(y, rates.extend_training(X, y, 0)[:, -1]) == pytest.approx(0.5, abs=0.07)
