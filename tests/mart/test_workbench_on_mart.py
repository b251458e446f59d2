"""The same commands with no --data, on a generated mart."""

import pandas as pd
import pytest

from mart import datasets
from tests.support import records, run

pytestmark = pytest.mark.usefixtures("few_trees")


@pytest.fixture(scope="module")
def mart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mart")
    run("sample", folder / "feeds", "--clients", 400, "--contacts", 2000)
    run("-C", folder, "load", folder / "feeds")
    return folder


@pytest.fixture(scope="module")
def contacts(mart):
    rows = pd.DataFrame(records("-C", mart, "sql", "select client_id, duration, subscribed::int as won from contacts"))
    return rows.astype({"duration": float, "won": int})


def test_duration_is_left_out_unless_asked_for(mart):
    def attributes(*options):
        return {row["attribute"] for row in records("-C", mart, "mine", "select", "--all", *options)}

    assert attributes("--with-duration") - attributes() == {"duration", "campaign", "channel"}
    notes = run("-C", mart, "mine", "compare", "-a", "naive-bayes").stderr
    assert "Left out as unknown beforehand: duration" in notes
    assert "same client_id stay on one side" in notes


def test_the_profile_covers_every_contact(mart, contacts):
    [duration] = [
        row for row in records("-C", mart, "mine", "profile", "--with-duration") if row["column"] == "duration"
    ]
    assert float(duration["median"]) == contacts.duration.median()
    assert float(duration["target_correlation"]) == pytest.approx(contacts.duration.corr(contacts.won))


def test_a_segments_conversion_rate_is_over_its_clients_contacts(mart, contacts, tmp_path):
    segments = records("-C", mart, "mine", "cluster", "-k", 3, "--assignments", tmp_path / "clients.csv")
    clusters = pd.read_csv(tmp_path / "clients.csv", dtype={"client_id": str}).set_index("client_id").cluster
    rates = contacts.won.groupby(contacts.client_id.map(clusters)).mean()
    assert [float(row["conversion_rate"]) for row in segments] == pytest.approx(rates.tolist())
    assert not any("poutcome" in row["description"] for row in segments)


def test_a_big_mart_is_sampled_and_says_so(mart, contacts, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_CONTACTS", 500)
    assert "sample of about 500 of the 2,000 rows" in run("-C", mart, "mine", "select").stderr
    assert len(records("-C", mart, "mine", "prepare")) == pytest.approx(500, rel=0.15)
    assert len(records("-C", mart, "mine", "prepare", "--max-rows", 2000)) == 2000
    assert len(records("-C", mart, "mine", "extract")) == 2000
    segments = records("-C", mart, "mine", "cluster", "-k", 2, "--max-rows", 100, "--assignments", tmp_path / "a.csv")
    clusters = pd.read_csv(tmp_path / "a.csv", dtype={"client_id": str}).set_index("client_id").cluster
    assert len(clusters) == pytest.approx(100, rel=0.3)
    rates = contacts.won.groupby(contacts.client_id.map(clusters)).mean()
    assert [float(row["conversion_rate"]) for row in segments] == pytest.approx(rates.tolist())
    assert "takes no --max-rows" in run("-C", mart, "mine", "train", "--max-rows", 5, code=2).stderr


def test_another_column_can_be_the_target(mart):
    terms = records("-C", mart, "mine", "regress", "--target", "duration", "-a", "linear", "--show", "coefficients")
    used = {row["term"].partition("=")[0] for row in terms}
    assert "age" in used
    assert not used & {"subscribed", "campaign", "duration"}


def test_the_model_can_declare_preparation(mart):
    model = mart / "mart.toml"
    before = model.read_text()
    try:
        model.write_text(before.replace("[mining]", '[mining]\nprepare = ["min-max:age"]'))
        assert max(float(row["age"]) for row in records("-C", mart, "mine", "prepare")) == 1
        assert max(float(row["age"]) for row in records("-C", mart, "mine", "prepare", "--prepare", "none")) > 18
        model.write_text(before.replace("[mining]", '[mining]\nprepare = ["minmax"]'))
        assert "mining.prepare" in run("-C", mart, "mine", "prepare", code=1).stderr
    finally:
        model.write_text(before)


def test_predict_uses_the_stored_model(mart, tmp_path):
    new = tmp_path / "new.csv"
    run("-C", mart, "mine", "extract", "-o", new)
    run("-C", mart, "mine", "train")
    predicted = pd.DataFrame(records("-C", mart, "mine", "predict", "--new", new))
    chances = predicted.probability.astype(float)
    assert predicted.contact_id.tolist() == pd.read_csv(new, dtype=str).contact_id.tolist()
    assert chances[predicted.subscribed == "true"].mean() > chances.mean()
    assert "add -a" in run("-C", mart, "mine", "predict", "--new", new, "--tune", code=2).stderr
