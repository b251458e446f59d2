from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference

from mining.dataset import Dataset
from mining.evaluation.estimates import Estimate
from mining.evaluation.importance import permutation_importance
from mining.evaluation.leaks import leak_warnings
from mining.evaluation.metrics import auc, classification_scores, lift, regression_scores
from mining.evaluation.models import Recipe, fit_model
from mining.evaluation.splits import Protocol, make_splits
from mining.evaluation.study import run_study
from mining.evaluation.tasks import Classification
from mining.preparation import Step
from warehouse.errors import DataError

BINARY = Recipe(Classification((0, 1)))


def signal(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    features = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["up", "down", "noise"])
    features["kind"] = pd.Categorical(rng.choice(["a", "b", "c"], rows))
    odds = 2 * features.up - features.down + features.kind.map({"a": -1, "b": 0, "c": 1}).astype(float)
    return Dataset("signal", features, (odds + rng.logistic(size=rows) > 0).astype(int).rename("y"))


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(1)
    truth, votes = rng.integers(classes, size=300), rng.integers(1, 5, size=(300, classes))
    chances = votes / votes.sum(axis=1, keepdims=True)
    predicted = chances.argmax(axis=1)
    scores = classification_scores(truth, predicted, chances)
    average = "binary" if classes == 2 else "macro"
    expected = reference.precision_recall_fscore_support(truth, predicted, average=average)[:3]
    assert [scores[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert scores["accuracy"] == pytest.approx(reference.accuracy_score(truth, predicted))
    ranked = chances[:, 1] if classes == 2 else chances
    assert scores["auc"] == pytest.approx(reference.roc_auc_score(truth, ranked, multi_class="ovr"))
    if classes == 2:
        assert scores["specificity"] == pytest.approx(reference.recall_score(truth, predicted, pos_label=0))
        assert scores["alift"] == pytest.approx(truth.mean() / 2 + (1 - truth.mean()) * scores["auc"])


def test_regression_scores_agree_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 50))
    measures = reference.root_mean_squared_error, reference.mean_absolute_error, reference.r2_score
    assert list(regression_scores(truth, predicted).values()) == pytest.approx([m(truth, predicted) for m in measures])


def test_lift_does_not_depend_on_the_order_of_tied_rows():
    truth = np.arange(100) < 20
    assert lift(truth, np.zeros(100)) == pytest.approx(1)
    assert lift(truth, -np.arange(100)) == pytest.approx(5)
    assert np.isnan(auc(np.ones(5), np.arange(5)))


def test_the_t_test_is_corrected_for_resampling():
    one, other = np.array([0.91, 0.93, 0.92, 0.95, 0.90]), np.array([0.90, 0.90, 0.92, 0.91, 0.89])
    plain = stats.ttest_rel(one, other)
    assert Estimate.over_splits(one, 0).p_value(Estimate.over_splits(other, 0)) == pytest.approx(plain.pvalue)
    shrunk = plain.statistic * (1 / 5 / (1 / 5 + 3 / 7)) ** 0.5
    corrected = Estimate.over_splits(one, 3 / 7).p_value(Estimate.over_splits(other, 3 / 7))
    assert corrected == pytest.approx(2 * stats.t.sf(shrunk, 4))
    assert Estimate.over_splits(one, 0).interval() == pytest.approx(
        stats.t.interval(0.95, 4, one.mean(), stats.sem(one))
    )


def test_a_single_test_set_gets_the_binomial_error():
    accuracy = run_study(signal(4000), ["logistic"], BINARY, Protocol()).results[0].test["accuracy"]
    assert accuracy.error == pytest.approx((accuracy.mean * (1 - accuracy.mean) / 1200) ** 0.5, rel=0.35)


@pytest.mark.parametrize("kind", ["holdout", "folds", "bootstrap", "leave-one-out"])
def test_random_splits_keep_each_group_on_one_side(kind):
    rng = np.random.default_rng(0)
    groups = pd.Series(rng.integers(80, size=300))
    splits = make_splits(Protocol(kind, 4), rng.integers(2, size=300), groups)
    assert len(splits) == (groups.nunique() if kind == "leave-one-out" else 4)
    for split in splits:
        assert not set(groups[split.train]) & set(groups[split.test])
        assert len(set(split.train)) + len(split.test) == 300


def test_splits_are_stratified_and_folds_test_each_row_once():
    strata = (np.arange(1000) < 100).astype(int)
    [holdout] = make_splits(Protocol(), strata)
    assert (len(holdout.test), strata[holdout.test].sum()) == (300, 30)
    folds = make_splits(Protocol("folds", 10), strata)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(1000))
    assert {strata[fold.test].sum() for fold in folds} == {10}


def test_a_split_by_time_never_cuts_a_moment():
    times = pd.Series(pd.to_datetime("2020-01-01") + pd.to_timedelta(np.arange(100) % 7, "D"))
    [split] = make_splits(Protocol("time"), np.zeros(100, dtype=int), times=times)
    assert times[split.train].max() < times[split.test].min()
    assert len(split.train) == 72
    with pytest.raises(DataError, match="no dates"):
        make_splits(Protocol("time"), np.zeros(100, dtype=int))


def test_a_seed_reproduces_a_study_in_parallel():
    def areas(seed, jobs):
        study = run_study(signal(200), ["random-tree"], replace(BINARY, seed=seed), Protocol("holdout", 3), jobs)
        return study.results[0].test["auc"].samples.tolist()

    assert areas(1, jobs=1) == areas(1, jobs=2) != areas(2, jobs=1)


def test_selection_never_sees_the_test_rows():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(2, size=(60, 150)).astype(str)).astype("category").add_prefix("x")
    dataset = Dataset("noise", noise, pd.Series(np.arange(60) % 2, name="y"))
    recipe = replace(BINARY, steps=(Step("select", "best-first"),))
    best = run_study(dataset, ["naive-bayes"], recipe, Protocol("folds", 3)).results[0]
    assert best.train["auc"].mean > 0.9
    assert best.test["auc"].mean < 0.7
    assert len({tuple(trial.attributes) for trial in best.trials}) == 3


@pytest.mark.parametrize("drawn_twice", [False, True])
def test_tuning_rejects_parameters_that_memorise(drawn_twice):
    rows = signal(300).take(np.arange(300).repeat(1 + 2 * drawn_twice))
    tuned = fit_model(rows, "knn", replace(BINARY, tune=True, settings={"weights": "uniform"})).tuned
    assert "weights" not in tuned
    assert tuned.get("n_neighbors") != 1


def test_tuning_finds_the_depth_that_the_data_needs():
    points = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (300, 2)), columns=["a", "b"])
    rows = Dataset("xor", points, (points.a * points.b > 0).astype(int))
    assert fit_model(rows, "adaboost", replace(BINARY, tune=True, settings={"n_estimators": 10})).tuned["max_depth"] > 1


def test_a_tuned_model_can_be_fitted_again():
    recipe = replace(BINARY, tune=True, settings={"n_estimators": 3, "max_leaf_nodes": 4})
    study = run_study(signal(100), ["boosting"], recipe, Protocol())
    assert study.refit("boosting").outputs(study.dataset.features.iloc[study.tested]) == pytest.approx(
        study.results[0].outputs
    )


def test_importance_ranks_the_attributes_and_gives_their_direction():
    found = permutation_importance(fit_model(signal(1500), "logistic", BINARY), signal(1500, seed=1))
    assert (found[0].attribute, found[-1].attribute) == ("up", "noise")
    assert abs(found[-1].loss) < 0.01
    directions = {importance.attribute: importance.direction for importance in found}
    assert directions["up"] == "higher raises it"
    assert directions["down"] == "higher lowers it"
    assert directions["kind"] == "highest for c, lowest for a"


def test_leaks_are_pointed_out_and_honest_columns_are_not():
    rows = signal()
    assert leak_warnings(rows) == []
    y = rows.target.to_numpy()
    features = rows.features.assign(
        copy=pd.Categorical(np.where(y, "won", "lost")),
        amount=np.where(y, rows.features.noise, np.nan),
        score=y + rows.features.noise / 10,
        name=pd.Categorical(np.arange(len(y)).astype(str)),
    )
    warnings = leak_warnings(replace(rows, features=features))
    assert [warning.split("'")[1] for warning in warnings] == ["copy", "amount", "score"]
