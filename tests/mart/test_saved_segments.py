import shutil
from collections import Counter

import pytest
import sklearn

import mart
from tests.mart.feeds import CLIENTS, CONTACTS, client, contact, edit_model
from tests.support import build, records, run, write

pytestmark = pytest.mark.usefixtures("few_trees")

DAY = "2024-01-01"
# Clients p0 to p11 are poor and r0 to r5 rich. p11 and r5 have never been called, and nothing describes x.
POOR, RICH = [f"p{n}" for n in range(12)], [f"r{n}" for n in range(6)]
CALLED = [*POOR[:-1], *RICH[:-1], "x"]
SPLIT = {"1": 11 * 30, "2": 5 * 30, "unknown": 30}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    people = [client(id, DAY, ("admin", "student")[n % 2], 100 + n) for n, id in enumerate(POOR)]
    people += [client(id, DAY, "admin", 90_000 + n) for n, id in enumerate(RICH)]
    calls = [
        contact(f"{id}-{n}", id, f"2024-{n // 6 + 2:02}-{n % 6 + 1:02} 10:00", "yes" if n < 8 and id < "q" else "no")
        for id in CALLED
        for n in range(30)
    ]
    folder = tmp_path_factory.mktemp("segments")
    edit_model(
        build(folder, clients=CLIENTS + "".join(people), contacts=CONTACTS + "".join(calls)),
        "rest_days = 7\nrest_days_after_success = 90",
        "",
    )
    save(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "mart", symlinks=True)


def save(folder, *options, name="wealth", k=2, code=0):
    return run("-C", folder, "mine", "cluster", "--use", "balance", "-k", k, "--save", name, *options, code=code).stderr


def split(folder, name="wealth"):
    return {row[name]: int(row["contacts"]) for row in records("-C", folder, "cube", "--by", name)}


def load_newcomer(folder):
    people = CLIENTS + client("new", "2024-07-01", balance=95_000) + client("p0", "2024-07-01", balance=95_000)
    calls = CONTACTS + contact("n", "new", "2024-07-02 10:00")
    mart.open(folder).load(*write(folder / "later", clients_2=people, contacts_2=calls))


def test_every_way_of_asking_knows_the_level(original):
    assert split(original) == SPLIT
    assert records("-C", original, "cube", "--slice", "wealth=2", "--as-is")[0]["contacts"] == "150"
    assert records("-C", original, "cube", "--slice", "wealth=unknown")[0]["contacts"] == "30"
    opened = mart.open(original)
    assert dict(opened.sql("SELECT wealth, count(*) FROM contacts GROUP BY 1").rows()) == SPLIT
    assert Counter(label for (label,) in opened.sql("SELECT wealth FROM contacts").rows()) == SPLIT
    assert opened.sql("SELECT count(DISTINCT client_id) FROM contacts WHERE wealth = '2'").rows() == [(5,)]
    mdx = "SELECT [Measures].[Contacts] ON 0, [Wealth].Children ON 1 FROM contacts"
    assert dict(opened.mdx(mdx).rows()) == SPLIT
    assert [row["wealth"] for row in records("-C", original, "describe", "wealth")] == list(SPLIT)
    assert "wealth" not in run("-C", original, "mine", "extract", "--format", "csv").stdout


def test_the_call_list_reaches_clients_who_were_never_called(folder):
    run("-C", folder, "mine", "train")
    assert sorted(row["client_id"] for row in records("-C", folder, "mine", "score", "--slice", "wealth=2")) == RICH


def test_the_night_assigns_new_clients_and_moves_nobody(folder):
    load_newcomer(folder)
    assert split(folder) == SPLIT | {"unknown": 31}
    assert "Gave 1 new client a segment of wealth." in run("-C", folder, "nightly").stderr
    assert split(folder) == SPLIT | {"2": 151}
    assert "a segment of" not in run("-C", folder, "nightly").stderr
    run("-C", folder, "check")


def test_another_scikit_learn_assigns_nobody(folder, monkeypatch):
    load_newcomer(folder)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    assert "Cluster and save again" in run("-C", folder, "nightly", code=1).stderr
    assert split(folder) == SPLIT | {"unknown": 31}


def test_clients_outside_the_slice_have_no_segment(folder):
    save(folder, "--slice", "job=student", name="students", k=1)
    load_newcomer(folder)
    run("-C", folder, "nightly")
    assert split(folder, "students") == {"1": 5 * 30, "unknown": 12 * 30 + 1}


def test_segments_outlast_edits_rebuilds_and_undo(folder):
    load_newcomer(folder)
    save(folder, name="late", k=1)
    run("-C", folder, "undo")
    assert split(folder, "late") == {"1": 16 * 30, "unknown": 30}
    edit_model(mart.open(folder), 'job = "category"', 'job = { type = "category", scd = 1 }')
    edit_model(mart.open(folder), "features = [", "# features = [")
    edit_model(mart.open(folder), '   "pdays", "previous", "poutcome"]\n# In', "\n# In")
    assert split(folder) == SPLIT
    assert "wealth" not in run("-C", folder, "mine", "extract", "--format", "csv").stdout
    run("-C", folder, "migrate", "--rebuild")
    assert "wealth" not in run("-C", folder, "materialize", "--full").stdout
    assert dict(mart.open(folder).sql("SELECT wealth, count(*) FROM contacts GROUP BY 1").rows()) == SPLIT
    run("-C", folder, "check")


def test_replacing_and_dropping(folder):
    assert "Replaced" in save(folder, k=1)
    assert split(folder) == {"1": 16 * 30, "unknown": 30}
    assert "wealth" in run("-C", folder, "mine", "cluster", "--drop", "welth", code=1).stderr
    run("-C", folder, "mine", "cluster", "--drop", "wealth")
    assert "no level 'wealth'" in run("-C", folder, "cube", "--by", "wealth", code=1).stderr
    assert "wealth" not in run("-C", folder, "sql", "FROM contacts LIMIT 1").stdout
    assert mart.open(folder).sql("SELECT count(*) FROM mining.segments").rows() == [(0,)]


@pytest.mark.parametrize("name", ["job", "Balance", "conversion rate", "client_no", "decile", "month", "a'b", "2", ""])
def test_a_name_that_is_taken_or_odd_is_refused(original, name):
    assert "name" in save(original, name=name, code=1)


def test_the_model_cannot_take_a_saved_name(folder):
    edit_model(mart.open(folder), "calls = {", "wealth = {")
    assert "--drop wealth" in run("-C", folder, "cube", code=1).stderr
