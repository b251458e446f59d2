import json
import shutil
import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

import mart
from etl.sample import write_sample
from mart.mining import champion, scores, tables
from mart.mining.scores import score
from mining.propensity import datasets
from tests.mart.feeds import CONTACTS, contact, edit_model
from tests.support import build, records, run, write

pytestmark = pytest.mark.usefixtures("few_trees")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    files = write_sample(folder / "files", 1500, 6000, nights=2, nightly_contacts=600, first_night=date(2024, 6, 30))
    built = mart.open(folder / "mart")
    built.load(*files[:2])
    champion.train(built.store)
    score(built.store)
    return built, files


@pytest.fixture
def copy(trained, tmp_path):
    return mart.open(shutil.copytree(trained[0].folder, tmp_path / "mart", symlinks=True))


def listed(built, *filters, **rules):
    return score(built.store, *filters, **rules)[0].df()


def mine(built, *args, code=0):
    return run("-C", built.folder, "mine", *args, code=code).stderr


def statuses(built):
    return [row[1] for row in tables.models_table(built.store).rows]


def test_the_list_has_exactly_the_eligible_best_first(trained):
    built, (clients, contacts, *_) = trained
    clients, calls = pd.read_csv(clients), pd.read_csv(contacts, parse_dates=["contacted_at"])
    called = calls.contacted_at.dt.normalize()
    days = (called.max() - called).dt.days + 1
    resting = calls.client_id[(days <= 7) | ((days <= 90) & (calls.subscribed == "yes"))]
    eligible, found = clients[~clients.client_id.isin(resting)], listed(built)
    assert sorted(found.client_id) == sorted(eligible.client_id)
    assert found.probability.is_monotonic_decreasing
    assert found.set_index("client_id").phone.to_dict() == eligible.set_index("client_id").phone.to_dict()
    assert found.reasons[:20].str.contains("poutcome success").any()
    students = found[found.client_id.isin(eligible.client_id[eligible.job == "student"])]
    assert listed(built, ["job=student"], top=5).client_id.tolist() == students.client_id[:5].tolist()
    by_phone = set(calls.client_id[calls.channel == "telephone"]) & set(found.client_id)
    assert set(listed(built, ["channel=telephone"]).client_id) == by_phone


def test_cost_and_value_say_how_far_to_call(trained):
    rows, about = score(trained[0].store, cost=2, value=10)
    paying = rows.df().query("probability > 0.2")
    assert f"down to rank {len(paying):,}," in about.notes[-1]
    assert f"profit of {(paying.probability * 10 - 2).sum():,.0f}." in about.notes[-1]
    assert "Give both" in mine(trained[0], "score", "--cost", 2, code=1)


def test_opted_out_closed_and_forgotten_clients_are_never_listed(copy, trained, tmp_path):
    out, closed, forgotten = listed(copy).client_id[:3]
    everyone = len(listed(copy))
    copy.load(*write(tmp_path, stop=f"client_id,opted_out_at\n{out},2024-06-30"))
    copy.undo()
    snapshot = pd.read_csv(trained[1][0], dtype=str).query("client_id != @closed")
    copy.load(*write(tmp_path, **{"clients_2024-07-01": snapshot.to_csv(index=False)}), snapshot=True)
    copy.forget(forgotten)
    assert not tables.call_list_table(copy.store).rows
    for found in (listed(copy).client_id, [row[0] for row in tables.call_list_table(copy.store, 9999).rows]):
        assert len(found) == everyone - 3
        assert not {out, closed, forgotten} & set(found)


def test_a_list_is_an_opt_out_unless_the_model_says_otherwise(copy, tmp_path):
    out = listed(copy).client_id[0]
    edit_model(copy, 'opt_out = "do_not_call"', "")
    copy.load(*write(tmp_path, stop=f"client_id,opted_out_at\n{out},2024-06-30"))
    assert out not in set(listed(copy).client_id)


def test_inferred_clients_are_listed_only_where_there_are_no_others(copy, trained, tmp_path):
    header = "age,job,marital,education,default,balance,housing,loan,contact,day,month,duration,campaign,pdays,previous"
    rows = (
        f"{20 + n % 60},student,single,primary,no,{n},no,no,cellular,5,may,60,1,-1,0,unknown,{n % 3 == 0}"
        for n in range(300)
    )
    [public] = write(tmp_path, public="\n".join([f"{header},poutcome,y", *rows]))
    everyone = set(listed(copy).client_id)
    alone = mart.open(tmp_path / "alone")
    for built in (copy, alone):
        built.load(public, first_year=2008)
    assert "Left out 300 clients inferred" in mine(copy, "score", "--top", 1)
    assert set(listed(copy).client_id) == everyone
    champion.train(alone.store)
    edit_model(alone, "rest_days = 7", "rest_days = 0")
    assert len(listed(alone)) == 200


def test_scoring_in_batches_changes_nothing(copy, monkeypatch):
    whole, drift = listed(copy), tables.drift_table(copy.store)
    monkeypatch.setattr(datasets, "_BATCH_ROWS", 400)
    with copy.store.change("score") as change:
        scores.score_draft(copy.store, change)
    pd.testing.assert_frame_equal(listed(copy), whole)
    assert tables.drift_table(copy.store) == drift


def test_the_cube_sets_scores_and_the_control_beside_what_happened(copy, trained):
    picks = listed(copy, top=400, control=0.25)
    assert picks.client_id.is_unique
    assert [(picks.pick[:stop] == "control").sum() for stop in (40, 400)] == [10, 100]
    assert picks.groupby("pick").decile.mean().to_dict() == pytest.approx({"control": 5.5, "model": 1.7}, abs=1)
    everyone = listed(copy).merge(picks[["client_id", "pick"]], how="left")
    calls = pd.read_csv(trained[1][3]).merge(everyone, on="client_id")
    copy.load(*trained[1][2:])
    score(copy.store)
    chosen = calls.assign(won=calls.subscribed == "yes").dropna(subset="pick").groupby(["pick", "decile"])
    wanted = chosen.agg({"client_id": "size", "probability": "mean", "won": "mean"})
    found = copy.cube("scores").by("pick", "decile").exclude(pick="none").rows()
    assert [row[:2] for row in found] == wanted.index.tolist()
    assert [value for row in found for value in row[2:]] == pytest.approx(wanted.to_numpy().ravel(), abs=1e-5)
    assert len(records("-C", copy.folder, "cube", "scores", "--by", "job", "-m", "conversion_rate")) > 5


def test_models_are_promoted_rolled_back_and_undone(copy, trained):
    assert "no new data" in mine(copy, "train")
    assert "no earlier champion" in mine(copy, "models", "--rollback", code=1)
    assert "no model 7" in mine(copy, "models", "--promote", 7, code=1)
    copy.load(*trained[1][2:])
    assert "neither had seen" in mine(copy, "train")
    mine(copy, "models", "--promote", 2)
    assert statuses(copy) == ["retired", "champion"]
    mine(copy, "models", "--rollback")
    assert "no new data" in mine(copy, "train")
    assert statuses(copy)[0] == "champion"
    mine(copy, "models", "--promote", 2)
    copy.undo()
    assert statuses(copy)[0] == "champion"


def test_training_holds_no_lock_and_yields_to_an_undo(copy, trained, monkeypatch):
    copy.load(*trained[1][2:])
    fit = champion.fit_challenger
    monkeypatch.setattr(champion, "fit_challenger", lambda *given: copy.undo() and fit(*given))
    assert "undid a load" in mine(copy, "train", code=1)
    assert statuses(copy) == ["champion"]


def test_too_little_data_keeps_the_champion(copy, tmp_path):
    few = CONTACTS + contact("x1", "C00000001", "2024-07-01", "yes")
    copy.load(*write(tmp_path, few=few))
    assert "Model 1 stays champion. There are too few rows" in mine(copy, "train")
    empty = build(tmp_path / "small", contacts=few)
    assert "too few rows" in mine(empty, "train", code=1)
    assert "Run `mart mine train`" in mine(empty, "score", code=1)


def other_version(built):
    path = built.folder / ".mart/models/000001/model.json"
    path.chmod(0o600)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"versions": {"scikit-learn": "0.9"}}))


def foreign_object(built):
    import skops.io

    path = built.folder / ".mart/models/000001/model.skops"
    path.chmod(0o600)
    skops.io.dump({"codes": shutil.which, "trees": None}, path)
    edit_model(built, "rest_days = 7", "rest_days = 8")


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (other_version, "trained with scikit-learn 0.9"),
        (foreign_object, "holds more than a model"),
        (lambda built: edit_model(built, 'features = ["age", ', "features = ["), "mining.features was changed"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused_and_retrained(copy, spoil, why):
    spoil(copy)
    assert why in mine(copy, "score", code=1)
    assert why in mine(copy, "train")
    assert statuses(copy) == ["retired", "champion"]


def test_values_never_seen_in_training_are_reported(copy, trained, tmp_path):
    clients = pd.read_csv(trained[1][2], dtype=str).assign(updated_at="2024-07-01 08:00:00")
    clients.loc[:999, "job"] = "astronaut"
    copy.load(*write(tmp_path, **{"clients_2024-07-01": clients.to_csv(index=False)}))
    notes = mine(copy, "score", "--top", 1)
    assert "job has values never seen in training: astronaut (1,000)" in notes
    drifted = {row[0]: row[3] for row in tables.drift_table(copy.store).rows}
    assert (drifted["job"], drifted["loan"]) == (True, False)


def test_new_rows_are_predicted_in_the_spelling_of_a_source(trained, tmp_path):
    stored = "age,job,marital,education,credit_default,housing,loan,balance,pdays,previous,poutcome\n"
    row = "61,retired,married,primary,no,yes,no,900,{},0,{}\n"
    clean, raw, short = write(
        tmp_path,
        clean=stored + row.format("", "unknown"),
        raw=stored.replace("credit_", "") + row.format(-1, "").replace("retired", "Retired").replace("yes", "TRUE"),
        short="age\n61",
    )
    first, second = (records("-C", trained[0].folder, "mine", "predict", "--new", new) for new in (clean, raw))
    assert first[0]["probability"] == second[0]["probability"]
    assert "Add: job, marital" in mine(trained[0], "predict", "--new", short, code=1)


def test_summaries_and_stored_lists_import_no_estimator(trained):
    script = f"""
import sys, mart
from mart.mining import tables
store = mart.open({str(trained[0].folder)!r}).store
assert "model 1" in tables.champion_summary(store)
assert "phone" not in tables.call_list_table(store).names
assert not {{"sklearn", "pandas"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
