"""The `mart mine` commands that analyse a table, as a user types them."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from tests.support import DATA, needs_data, records, run, write

MARKUP = '<script>alert("x")</script>'


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    age, job = rng.integers(18, 80, 240), rng.choice(["clerk", "cook", MARKUP], 240)
    bought = (age - 55) / 8 + (job == "cook") + rng.logistic(size=240) > 0
    spend = (100 + 3 * age + rng.normal(size=240)).round(2)
    return pd.DataFrame(
        {"age": age, "job": job, "noise": rng.random(240), "spend": spend, "y": np.where(bought, "yes", "no")}
    )


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="rows.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def data(frame, saved):
    return "--data", saved(frame), "--target", "y"


def test_compare_ranks_the_algorithms_beside_the_baseline(frame, data):
    rows = records("mine", "compare", *data, "-a", "random-tree", "-a", "logistic", "--folds", 3)
    assert list(rows[0])[:7] == ["algorithm", "auc", "accuracy", "precision", "recall", "f1", "fit_seconds"]
    assert [row["algorithm"] for row in rows] == ["logistic", "random-tree", "majority"]
    assert float(rows[-1]["accuracy"]) == pytest.approx(frame.y.value_counts(normalize=True).max())
    assert (rows[0]["p_value"], rows[-1]["auc"]) == ("", "0.5")


def test_a_test_file_is_scored_as_its_predictions_are(frame, saved):
    test = frame[160:].assign(job=frame.job.replace("clerk", "pilot")).iloc[:, ::-1]
    common = "--data", saved(frame[:160]), "--target", "y", "-a", "logistic"
    scores = records("mine", "compare", *common, "--test", saved(test, "test.csv"))[0]
    predicted = pd.DataFrame(records("mine", "predict", *common, "--new", saved(test, "test.csv")))
    assert predicted.columns.tolist() == [*test.columns, "prediction", "probability"]
    assert float(scores["auc"]) == pytest.approx(roc_auc_score(test.y, predicted.probability.astype(float)))
    assert float(scores["accuracy"]) == pytest.approx(accuracy_score(test.y, predicted.prediction))
    matrix = records("mine", "compare", *common, "--test", saved(test, "test.csv"), "--show", "confusion")
    assert int(matrix[1]["predicted_no"]) == ((predicted.y == "yes") & (predicted.prediction == "no")).sum()


@pytest.mark.parametrize(
    "options",
    [
        "--leave-one-out --dice age=50..60",
        "--bootstrap 3",
        "--by-time --time row-order",
        "--repeats 2 --select genetic --prepare mdl",
        "--select --tune --test-share 0.5",
    ],
)
def test_every_protocol_scores_three_classes(frame, saved, options):
    bands = frame.assign(y=pd.cut(frame.age, [0, 52, 57, 99], labels=["young", "middle", "old"]))
    best, baseline = records(
        "mine", "compare", "--data", saved(bands), "--target", "y", "-a", "naive-bayes", *options.split()
    )
    assert float(best["accuracy"]) > max(0.8, float(baseline["accuracy"]))
    assert float(best["auc_low"]) <= float(best["auc"]) <= float(best["auc_high"]) <= 1


def test_repeated_ids_are_neither_learnt_nor_split(frame, saved):
    calls = frame[["noise", "y"]].assign(client_id=np.arange(240) * 7)
    repeated = pd.concat([calls, calls[::2], calls[::2]])
    arguments = "mine", "compare", "--data", saved(repeated), "--target", "y", "-a", "knn", "--set", "n_neighbors=1"
    assert float(records(*arguments)[0]["auc"]) < 0.7
    assert "Left out as ids or dates: client_id" in run(*arguments).stderr


def test_filters_and_classes_ignore_case(frame, saved):
    typed = frame.assign(y=frame.y.mask(frame.index % 9 == 0, frame.y.str.upper()))
    filters = "--slice", "JOB=Cook", "--dice", "age=30..50,70..", "--dice", "age!=40"
    rows = records("mine", "prepare", "--data", saved(typed), "--target", "y", *filters)
    wanted = frame[(frame.job == "cook") & (frame.age.between(30, 50) | (frame.age >= 70)) & (frame.age != 40)]
    assert [row["y"] for row in rows] == wanted.y.tolist()


def test_a_leak_is_pointed_out(frame, saved):
    leaky = saved(frame.assign(paid=frame.y.map({"yes": 1, "no": 0})))
    assert "'paid' alone gives 'y' away" in run("mine", "select", "--data", leaky, "--target", "y").stderr


@pytest.mark.parametrize(
    ("command", "headings"),
    [
        ("compare -a c45 -a logistic", ["Leaderboard", "ROC and lift curves", "Importance", "Decision tree"]),
        ("regress -a linear --target spend", ["Leaderboard", "Coefficients"]),
        ("profile", ["Histograms and box plots", "Correlations"]),
        ("cluster -a diana -k 3", ["Segments", "Dendrogram", "Projection"]),
        ("cluster -a som -k 3 --slice job=cook", ["Self-organising map"]),
    ],
)
def test_a_report_is_one_offline_page_in_which_text_stays_text(frame, saved, tmp_path, command, headings):
    name, *options = command.split()
    data = saved(frame.rename(columns={"age": f"a.b[0] {MARKUP}"}))
    run("mine", name, "--data", data, "--target", "y", *options, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(f"<h2>{heading}</h2>" in page for heading in headings)
    assert "<svg" in page
    assert not re.search(r"<script|\b(src|href)=", page)
    assert MARKUP in unescape(page)


def test_assignments_are_in_input_order_and_match_the_segments(frame, data, tmp_path):
    segments = records("mine", "cluster", *data, "-a", "fuzzy-cmeans", "-k", 3, "--assignments", tmp_path / "a.csv")
    assigned = pd.read_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(assigned.drop(columns=["cluster", "membership"]), frame)
    converted = (assigned.y == "yes").groupby(assigned.cluster)
    assert [int(row["size"]) for row in segments] == converted.size().tolist()
    assert [float(row["conversion_rate"]) for row in segments] == pytest.approx(converted.mean().tolist())


def test_regression_gives_scores_coefficients_and_predictions(frame, saved):
    common = "--data", saved(frame), "--target", "spend", "-a", "simple"
    line, mean = records("mine", "regress", *common)
    assert (mean["algorithm"], float(line["rmse"])) == ("mean", pytest.approx(1, abs=0.2))
    slope, intercept = np.polyfit(frame.age, frame.spend, 1)
    terms = records("mine", "regress", *common, "--show", "coefficients")
    assert [float(term["coefficient"]) for term in terms] == pytest.approx([intercept, slope])
    [new] = records("mine", "predict", *common, "--new", saved(frame[:1], "new.csv"))
    assert float(new["prediction"]) == pytest.approx(intercept + slope * frame.age[0])


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("compare --target yy", 1, "Did you mean 'y'"),
        ("compare --target noise", 1, "mart mine regress"),
        ("compare --slice y=yes", 1, "at least two classes"),
        ("compare --slice job=pilot", 1, "No row"),
        ("compare --folds 3 --repeats 3", 2, "Choose one"),
        ("compare --folds 500", 1, "Use fewer"),
        ("compare --by-time", 1, "no dates"),
        ("compare -a svm --set kernal=rbf", 1, "Did you mean 'kernel'"),
        ("compare -a svm --set C=high", 1, "C"),
        ("compare --report page.txt", 2, ".html"),
        ("regress", 1, "does not hold numbers"),
        ("cluster --linkage single", 2, "agnes"),
    ],
)
def test_mistakes_name_their_remedy(data, command, code, message):
    name, *options = command.split()
    assert message in run("mine", name, *data, *options, code=code).stderr


def test_new_rows_that_do_not_fit_are_explained(frame, data, saved):
    for new, message in [(frame.drop(columns="age"), "no column 'age'"), (frame.assign(age="old"), "Row 1 of new.csv")]:
        assert message in run("mine", "predict", *data, "--new", saved(new, "new.csv"), code=1).stderr


@needs_data
def test_id3_predicts_the_new_golf_days():
    golf = "--data", DATA / "golf" / "golf.csv", "--target", "play", "--new", DATA / "golf" / "new-days.csv"
    assert [row["prediction"] for row in records("mine", "predict", *golf, "-a", "id3")] == ["no", "yes", "yes"]


@needs_data
@pytest.mark.parametrize("search", ["best-first", "genetic"])
def test_selection_agrees_with_weka_on_the_bank_data(search):
    rows = records("mine", "select", "--data", DATA / "bank" / "bank-full.csv", "--target", "y", "--search", search)
    assert [row["attribute"] for row in rows] == ["duration", "poutcome"]
    assert float(rows[0]["merit"]) == pytest.approx(0.0824, abs=5e-5)


@pytest.mark.parametrize("command", [["profile"], ["cluster", "-k", 2], ["regress", "--target", "x", "-a", "linear"]])
def test_numbers_at_the_ends_of_a_float_get_an_answer(tmp_path, command):
    huge, tiny = write(
        tmp_path,
        **{
            name: "x,z\n" + "".join(f"{n}e{e},{n % 7}\n" for n in range(1, 30))
            for name, e in (("huge", 300), ("tiny", -300))
        },
    )
    assert "'x' has a number as large as 2.9e+301" in run("mine", *command, "--data", huge, code=1).stderr
    assert records("mine", *command, "--data", tiny)
    assert "nan is not a number" in run("mine", "cluster", "--data", tiny, "--eps", "nan", code=2).stderr
