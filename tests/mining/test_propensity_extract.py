import random
import re
from datetime import date, datetime, timedelta

import pandas as pd
import pytest

from mart.datasets import Source, load_dataset, mart_extract
from mart.mining import opened
from mining.propensity.setup import read_setup
from tests.mart.feeds import CLIENTS, CONTACTS, CONTACTS_WITH_HISTORY, client, contact, edit_model
from tests.support import DATA, ROOT, build, needs_data, records, run, write
from warehouse.errors import ModelError
from warehouse.model import parse_model

pytestmark = pytest.mark.usefixtures("few_trees")

KNOWN = "contact_id, job, balance, pdays, previous, poutcome"


def extracted(mart):
    return mart_extract(*opened(mart.store), Source(mart.folder)).rows


def known(mart):
    return {id: tuple(values) for id, *values in extracted(mart).project(KNOWN).fetchall()}


def expected(versions, calls, who, at):
    """What the bank knew about a client before a call, straight from the definition."""
    job, balance = max(
        (v[1:] for v in versions if v[0] == who and v[1].date() < at.date()), default=(0, "unknown", None)
    )[1:]
    earlier = sorted((call for call in calls if call[1] == who and call[2] < at), key=lambda call: call[2])
    count = 0
    for *_, made, stated in earlier:
        count = (stated[1] if stated else count) + made
    if not earlier:
        return job, balance, None, 0, "unknown"
    outcome = "success" if earlier[-1][3] == "yes" else "failure"
    return job, balance, (at.date() - earlier[-1][2].date()).days, count, outcome


@pytest.mark.parametrize("seed", range(2))
def test_rows_are_as_of_the_eve_and_later_loads_never_change_them(tmp_path, seed):
    rng, start, middle = random.Random(seed), datetime(2024, 1, 1), datetime(2024, 1, 16)
    moments = [start + timedelta(hours=hour) for hour in rng.sample(range(24, 30 * 24), 300)]
    versions = [(f"c{n}", start, "admin", 0) for n in range(8)]
    versions += [(f"c{rng.randrange(8)}", at, rng.choice("abc"), rng.randrange(99)) for at in moments[:80]]
    versions += [(f"c{n}", middle + timedelta(days=n - 5), "late", n) for n in range(8, 12)]
    calls = [
        (f"k{n}", f"c{rng.randrange(12)}", at, rng.choice(["yes", "no"]), rng.randint(1, 4), stated)
        for n, at in enumerate(moments[80:])
        for stated in [(rng.randint(1, 50), rng.randint(1, 9), "other") if rng.random() < 0.2 else ()]
    ]

    def files(day, wanted):
        return {
            f"clients_{day}": CLIENTS + "".join(client(*v) for v in versions if wanted(v[1])),
            f"contacts_{day}": CONTACTS_WITH_HISTORY
            + "".join(contact(*call[:5], call[5] or ("", "", "")) for call in calls if wanted(call[2])),
        }

    mart = build(tmp_path, **files("2024-01-15", lambda at: at < middle))
    before = known(mart)
    mart.load(*write(tmp_path / "later", **files("2024-01-31", lambda at: at >= middle)))
    after = known(mart)
    assert len(before) > 50
    assert {id: after[id] for id in before} == before
    for id, who, at, *_, stated in calls:
        derived = expected(versions, calls, who, at)
        assert after[id] == ((*derived[:2], *stated) if stated else derived)

    tomorrow = max(call[2] for call in calls) + timedelta(days=1)
    for row in load_dataset(Source(mart.folder, use=("pdays,previous,poutcome",)), clients=True).given.itertuples():
        assert (row.pdays, row.previous, row.poutcome) == expected(versions, calls, row.client_id, tomorrow)[2:]


def test_the_opening_snapshot_stands_for_the_time_before_it(tmp_path):
    calls = CONTACTS + contact("k1", "a", "2024-03-09") + contact("k2", "a", "2024-03-10 09:00")
    mart = build(tmp_path, clients=CLIENTS + client("a", "2024-06-01"), contacts=calls)
    assert extracted(mart).project("job, age").fetchall() == [("admin", 43), ("admin", 44)]
    assert "2 rows are older than the first record" in load_dataset(Source(mart.folder)).notes[-1]


def test_calls_at_the_same_moment_do_not_know_of_each_other(tmp_path):
    calls = CONTACTS + contact("k1", "a", "2024-03-09", "yes") + contact("k2", "a", "2024-03-09")
    mart = build(tmp_path, contacts=calls)
    assert set(known(mart).values()) == {("unknown", None, None, 0, "unknown")}


def test_recent_contacts_can_be_held_back(tmp_path):
    mart = build(tmp_path, contacts=CONTACTS + "".join(contact(f"k{n}", "a", date(2024, 3, n)) for n in range(1, 6)))
    edit_model(mart, "settle_days = 0", "settle_days = 2")
    assert list(known(mart)) == ["k1", "k2", "k3"]
    assert "Held back 2 contacts since 2024-03-04" in load_dataset(Source(mart.folder)).notes[-1]


def test_an_outcome_that_could_still_change_is_no_feature(tmp_path):
    calls = "".join(contact(f"k{n}", "a", date(2024, 3, n), "yes") for n in (1, 3, 6, 20))
    mart = build(tmp_path, contacts=CONTACTS + calls)
    edit_model(mart, "settle_days = 0", "settle_days = 2")
    assert {id: row[-1] for id, row in known(mart).items()} == {"k1": "unknown", "k3": "unknown", "k6": "success"}


def test_a_slice_picks_the_cubes_rows(feed_mart):
    rows = records("-C", feed_mart.folder, "mine", "extract", "--slice", "job=student", "--dice", "year=2025..2026")
    cube = feed_mart.cube().measures("contacts").slice(job="student").dice(year="2025..2026")
    assert [(len(rows),)] == cube.rows()
    assert not {"duration", "campaign", "channel", "name", "phone", "birth_date"} & rows[0].keys()
    assert "duration" in load_dataset(Source(feed_mart.folder, with_duration=True)).features


@needs_data
def test_the_public_file_keeps_its_own_values(bank_mart):
    given = pd.read_csv(DATA / "bank" / "bank-full.csv", sep=";").rename(columns={"default": "credit_default"})
    names = ["age", "job", "marital", "credit_default", "housing", "loan", "balance", "pdays", "previous", "poutcome"]
    found = extracted(bank_mart).df().fillna({"pdays": -1})
    assert sorted(found[names].itertuples(index=False)) == sorted(given[names].itertuples(index=False))


@pytest.mark.parametrize(
    ("feature", "why"),
    [
        ("client_id", "is an id"),
        ("phone", "is private"),
        ("duration_band", "known only afterwards"),
        ("contacted_at", "is a date"),
        ("jbo", "Did you mean 'job'"),
    ],
)
def test_some_columns_can_never_be_features(feature, why):
    text = (ROOT / "warehouse" / "templates" / "bank.toml").read_text()
    with pytest.raises(ModelError, match=why):
        read_setup(parse_model(text.replace('features = ["age"', f'features = ["{feature}"')))


def test_an_attribute_that_is_overwritten_is_no_feature_by_default():
    text = (ROOT / "warehouse" / "templates" / "bank.toml").read_text()
    text = re.sub(r"(?s)\nfeatures = .*?\]", "", text).replace('\nloan = "flag"', '\nloan = { type = "flag", scd = 1 }')
    features = read_setup(parse_model(text)).features
    assert {"age", "balance", "housing"} <= set(features)
    assert "loan" not in features


def test_a_mart_with_only_a_target_extracts_trains_and_predicts(tmp_path):
    model = """
        [facts.ticket.columns]
        queue = "category"
        words = "integer"
        result = "category"
        [mining]
        target = "result"
    """
    rng = random.Random(0)
    rows = [(rng.choice("ab"), rng.randrange(100)) for _ in range(900)]
    text = "".join(f"{queue},{words},{'escalated' if words > 70 else 'solved'}\n" for queue, words in rows)
    mart = build(tmp_path, model, tickets=f"queue,words,result\n{text}a,5,\n")
    assert extracted(mart).columns == ["queue", "words", "result"]
    assert "stratified" in run("-C", tmp_path, "mine", "train").stderr
    [new] = write(tmp_path, new="Queue,words\na,95\nB,3")
    assert [row["prediction"] for row in records("-C", tmp_path, "mine", "predict", "--new", new)] == [
        "escalated",
        "solved",
    ]
    assert "undated" in run("-C", tmp_path, "mine", "backtest", code=1).stderr
    assert "nobody to list" in run("-C", tmp_path, "mine", "score", code=1).stderr
