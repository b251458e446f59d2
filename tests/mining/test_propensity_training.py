from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mart.mining import opened
from mining.dataset import Dataset
from mining.propensity import sample as samples
from mining.propensity.backtest import replay_months
from mining.propensity.portrait import draw_portrait, main_reasons
from mining.propensity.recipe import fit_ranker, fit_slope
from mining.propensity.sample import MartContacts, TableContacts
from mining.propensity.training import TooLittleData, fit_challenger, monthly_quality, try_challenger
from tests.support import records, run

pytestmark = pytest.mark.usefixtures("few_trees")


def calls(months, rows=600, seed=0):
    """Each month has its (level, strength): the log odds are level + strength * x."""
    rng = np.random.default_rng(seed)
    level, strength = np.repeat(months, rows, axis=0).T
    x = rng.normal(size=len(level))
    starts = pd.date_range("2020-01-01", periods=len(months), freq="MS").repeat(rows)
    times = pd.Series(starts + pd.to_timedelta(rng.integers(28, size=len(x)), "D"))
    features = pd.DataFrame({"x": x, "noise": pd.Categorical(rng.choice(list("abc"), len(x)))})
    outcomes = pd.Series(rng.random(len(x)) < expit(level + strength * x), name="y")
    return Dataset("calls", features, outcomes, times=times)


def first_champion(source, end):
    sample = source.training(end)
    return fit_challenger(sample, try_challenger(sample, source, None))


def test_quality_is_measured_within_months():
    sample = TableContacts(calls([(-3, 1), (1, 1)])).training(date.max)
    x, outcomes = sample.features["x"].to_numpy(), sample.outcomes
    within = np.mean([roc_auc_score(outcomes[sample.months == m], x[sample.months == m]) for m in (0, 1)])
    assert monthly_quality(sample, x + 100 * sample.months)["auc"] == pytest.approx(within)


def test_probabilities_follow_the_recent_rate():
    source = TableContacts(calls([(-3, 1)] * 4 + [(0, 1)] * 2))
    champion, june = first_champion(source, date(2020, 5, 1)), source.between(date(2020, 6, 1), date.max)
    chances = champion.calibrated(source.recent(date(2020, 6, 1)))(june.features)
    assert chances.mean() == pytest.approx(june.outcomes.mean(), abs=0.08)


def test_the_slope_undoes_overconfidence():
    rng = np.random.default_rng(0)
    x, periods = rng.normal(size=20_000), rng.integers(2, size=20_000)
    assert fit_slope(2 * x, rng.random(len(x)) < expit(x - 2 * periods), periods) == pytest.approx(0.5, abs=0.03)


def test_a_challenger_spoilt_by_bad_labels_loses_on_rows_that_neither_saw():
    source = TableContacts(calls([(-1, 1.5), (-1, -6), (-1, -6), (-1, 1.5), (-1, 1.5)], rows=600))
    champion = first_champion(source, date(2020, 2, 1))
    trial = try_challenger(source.training(date.max), source, champion)
    assert trial.metrics["test_rows"] == 1200
    assert trial.metrics["champion_auc"] > 0.75
    assert not trial.wins


def test_a_reversal_is_learnt_without_waiting_for_the_old_rows_to_fade():
    source = TableContacts(calls([(-1, 2)] * 5 + [(-1, -2)]))
    trial = try_challenger(source.training(date.max), source, first_champion(source, date(2020, 6, 1)))
    assert trial.wins
    assert trial.metrics["auc"] > 0.7 > 0.3 > trial.metrics["champion_auc"]


def test_new_rows_of_one_class_cannot_unseat_the_champion():
    source = TableContacts(calls([(-1, 1), (-99, 0)]))
    with pytest.raises(TooLittleData, match="only one class"):
        try_challenger(source.training(date.max), source, first_champion(source, date(2020, 2, 1)))


def test_a_backtest_month_knows_nothing_of_itself():
    table = replay_months(TableContacts(calls([(-1, 2), (-1, 2), (-1, -2)])), date(2020, 2, 1))
    (february, _, usual, *_), (march, rows, reversed_, *_) = table.rows
    assert (february, march, rows) == ("2020-02", "2020-03", 600)
    assert usual > 0.8 > 0.2 > reversed_


def test_reasons_name_what_raises_a_score_and_drift_what_moved():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: pd.Categorical(rng.choice(["yes", "no"], 2000)) for name in ("a", "b", "c")})
    a, b, _ = portrait = draw_portrait(rows, (1.0 * (rows.a == "yes") + 2 * (rows.b == "no")).to_numpy(), np.ones(2000))
    new = pd.DataFrame({"a": ["yes", "no", "new"], "b": ["no", "yes", "no"], "c": "no"}, dtype="category")
    reasons = zip(*main_reasons(portrait, new), strict=True)
    assert [list(filter(pd.notna, row)) for row in reasons] == [["b no", "a yes"], [], ["b no"]]
    assert a.unseen(a.tally(new) + a.tally(new)) == {"new": 2}
    assert a.shift(a.tally(rows)) < 0.01 < 0.25 < b.shift(b.tally(rows[rows.b == "no"]))


@pytest.mark.parametrize("rows", [60, 3000])
def test_the_tabulated_trees_give_what_scikit_learn_does(rows):
    rng = np.random.default_rng(0)

    def table(kinds):
        numbers = {"x": rng.normal(size=rows), "n": rng.integers(5, size=rows), "gap": np.nan}
        nominal = {name: pd.Categorical(rng.integers(n, size=rows).astype(str)) for name, n in kinds.items()}
        return pd.DataFrame(numbers | nominal)[["x", "a", "gap", "n", "b"]].mask(rng.random((rows, 5)) < 0.1)

    known, new = table({"a": 70, "b": 3}), table({"a": 90, "b": 4})
    log_odds = known.x.fillna(2) + known.n.isna() + known.a.cat.codes % 3 - known.b.cat.codes
    ranker = fit_ranker(known, rng.random(rows) < expit(log_odds), np.ones(rows))
    assert ranker.log_odds(new) == pytest.approx(ranker.trees.decision_function(ranker.codes.transform(new)))


def test_many_rows_are_sampled_without_changing_their_weights(feed_mart, monkeypatch):
    source = MartContacts(*opened(feed_mart.store))
    whole = source.training(source.settled_before)
    monkeypatch.setattr(samples, "_MOST_ROWS", 3000)
    drawn = source.training(source.settled_before)
    assert len(drawn) == pytest.approx(3000, rel=0.05)
    assert f"random sample of {len(drawn):,} of the {len(whole):,} rows" in source.describe(drawn)
    ages = [np.average((whole.times.max() - s.times).dt.days, weights=s.weights(91)) for s in (whole, drawn)]
    assert ages[1] == pytest.approx(ages[0], rel=0.1)


def test_the_commands_take_any_table(tmp_path):
    data, path = calls([(-1, 2)] * 3), tmp_path / "calls.csv"
    frame = data.features.assign(day=data.times, y=data.target.map({True: "yes", False: "no"}))
    frame.assign(y=frame.y.where(frame.index >= 40)).to_csv(path, index=False)
    given = ("--data", path, "--target", "y")
    assert list(records("mine", "extract", *given)[0]) == ["x", "noise", "y"]
    assert float(records("mine", "train", *given)[0]["auc"]) > 0.8
    assert [row["month"] for row in records("mine", "backtest", *given)] == ["2020-02", "2020-03"]
    assert float(records("mine", "score", "--top", 1, *given)[0]["x"]) > 1
    assert "takes no --use" in run("mine", "train", "--use", "x", code=2).stderr
