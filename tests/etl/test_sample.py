from functools import partial

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from etl.sample import feeds, write_sample
from tests.support import records, run
from warehouse.database import connect


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """(clients, contacts) for three nights, the last of them drifted."""
    paths = write_sample(tmp_path_factory.mktemp("feeds"), 20_000, 48_000, 3, nightly_contacts=4000, drift_from=3)
    frames = [pd.read_csv(path) for path in paths]
    return list(zip(frames[::2], frames[1::2], strict=True))


def contents(paths):
    return [path.read_bytes() for path in paths]


def test_the_command_writes_two_files_a_night_with_the_total_asked_for(tmp_path):
    options = "--clients 50 --contacts 1000 --nights 2 --first-night 2024-02-29 --no-optional-columns"
    listed = [row["file"] for row in records("sample", tmp_path, *options.split())]
    names = ["clients_2024-02-29.csv", "contacts_2024-02-29.csv", "clients_2024-03-01.csv", "contacts_2024-03-01.csv"]
    assert listed == [str(tmp_path / name) for name in names]
    assert len(list(tmp_path.iterdir())) == 4
    frames = [pd.read_csv(path) for path in listed]
    assert [len(frame) for frame in frames] == [50, 990, 51, 10]
    assert ",".join(frames[0]) == "client_id,updated_at,birth_date,job,marital,education,default,housing,loan,balance"
    assert ",".join(frames[1]) == "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed"


def test_the_seed_alone_decides_the_files(tmp_path, monkeypatch):
    def written(name, seed, threads):
        monkeypatch.setattr(feeds, "connect", partial(connect, threads=threads))
        return contents(write_sample(tmp_path / name, 130_000, 500, 1, seed, optional_columns=False))

    assert written("a", 1, threads=1) == written("b", 1, threads=4) != written("c", -1, threads=1)


@pytest.mark.parametrize(("clients", "contacts", "count"), [(1, 0, 2), (1, 300, 2), (23, 5, 9)])
def test_tiny_samples_and_split_days_add_up(tmp_path, monkeypatch, clients, contacts, count):
    monkeypatch.setattr(feeds, "_FRAME_ROWS", 10)
    paths = write_sample(tmp_path, clients, contacts, count, nightly_contacts=contacts // 9)
    calls = pd.concat(map(pd.read_csv, paths[1::2]))
    assert (pd.read_csv(paths[0]).client_id.nunique(), calls.contact_id.nunique()) == (clients, contacts)
    assert calls.contacted_at.is_monotonic_increasing


def test_changed_clients_and_only_they_get_a_new_stamp(nights):
    before, after = (nights[n][0].set_index("client_id") for n in (0, 1))
    differs = before != after.loc[before.index]
    assert (differs.updated_at == differs.drop(columns="updated_at").any(axis=1)).all()
    assert (differs.updated_at.sum(), len(after) - len(before)) == (400, 20)
    assert differs.balance.sum() > 5 * differs.job.sum() > 0
    assert after.updated_at.max() < nights[1][1].contacted_at.min()


def test_each_contact_tells_the_truth_about_the_clients_earlier_ones(nights):
    calls = pd.concat([contacts for _, contacts in nights], ignore_index=True)
    calls["day"] = pd.to_datetime(calls.contacted_at).dt.normalize()
    earlier = calls.groupby("client_id")
    assert calls.contact_id.is_unique
    assert calls.client_id.isin(nights[-1][0].client_id).all()
    assert (calls.previous == earlier.campaign.cumsum() - calls.campaign)[:40_000].all()
    assert (calls.pdays == earlier.day.diff().dt.days.fillna(-1))[:40_000].all()
    outcomes = earlier.subscribed.shift().map({"yes": "success", "no": "failure"}).fillna("unknown")
    assert (calls.poutcome == outcomes)[:40_000].all()


def test_the_history_is_seasonal(nights):
    months = nights[0][1].contacted_at.str[:7].value_counts()
    assert (len(months), months.index.max()) == (30, "2026-06")
    assert months["2025-05"] > 3 * months["2025-12"]


def test_there_is_signal_before_the_call_until_it_drifts(nights):
    calls = pd.concat([contacts.merge(clients) for clients, contacts in nights], keys=range(3))
    features = pd.get_dummies(calls[["job", "marital", "education", "housing", "loan", "poutcome"]])
    model = LogisticRegression().fit(features.loc[0], calls.subscribed[0])
    usual, drifted = (roc_auc_score(calls.subscribed[n], model.decision_function(features.loc[n])) for n in (1, 2))
    assert drifted < 0.45 < 0.65 < usual < 0.78


def test_a_file_with_other_data_is_replaced_only_on_request(tmp_path):
    command = ("sample", tmp_path, "--clients", 5, "--contacts", 20)
    theirs = tmp_path / "contacts_2026-06-30.csv"
    theirs.write_text("real")
    assert "--overwrite" in run(*command, code=1).stderr
    assert contents(tmp_path.iterdir()) == [b"real"]
    run(*command, "--overwrite")
    run(*command)
    assert len(pd.read_csv(theirs)) == 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--contacts 10 --nights 3 --nightly-contacts 6", "the total is 10"),
        ("--drift-from 2", "night 2 of 1"),
        ("--clients 99999999999", "50,000,000 clients"),
        ("--first-night 0001-01-01", "1980"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, options, cause):
    assert cause in run("sample", tmp_path, *options.split(), code=1).stderr
