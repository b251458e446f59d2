import os
import re
import shutil
import subprocess
import sys
import time
from datetime import date

import pandas as pd
import pytest

import mart
from etl.sample import write_sample
from mart.mining import champion, tables
from mart.nightly import inbox, job, recent_runs
from mart.nightly.runs import logged_run
from tests.mart.feeds import CONTACTS, contact, edit_model
from tests.support import run, write

pytestmark = pytest.mark.usefixtures("few_trees")

FIRST_NIGHT = date(2024, 6, 1)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(job, "write_report", lambda path, *_: path.touch())


def deliver(folder, *files):
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    for file in files:
        os.utime(shutil.copy(file, folder / "inbox"), (0, 0))


def nightly(folder, code=0):
    return run("-C", folder, "nightly", code=code).stderr


def facts(folder):
    return mart.open(folder).cube().measures("contacts").rows()[0][0]


def kill_after_the_load(folder):
    link = folder / "mart.duckdb"
    before = link.readlink()
    with subprocess.Popen(
        [sys.executable, "-m", "mart", "-C", folder, "nightly"], stderr=subprocess.DEVNULL
    ) as process:
        while link.readlink() == before and process.poll() is None:
            time.sleep(0.001)
        process.kill()


def test_thirty_nights(tmp_path, no_report):
    """Night 4 is missed, the contacts of 7 come late, 11 has a bad file, 14 is killed, and 20 turns behaviour."""
    files = write_sample(
        tmp_path / "feed", 8000, 22_000, 30, first_night=FIRST_NIGHT, nightly_contacts=600, drift_from=20
    )
    folder, told = tmp_path / "mart", {}
    [bad] = write(tmp_path, contacts_bad=CONTACTS + contact("x", "C00000001", "2024-06-11", "perhaps"))
    for night in range(1, 31):
        clients, contacts = files[2 * night - 2 : 2 * night]
        weekly = [clients] if night % 7 == 1 else []
        deliver(folder, *weekly, *{7: [], 9: [contacts, files[13]], 11: [contacts, bad]}.get(night, [contacts]))
        if night == 14:
            kill_after_the_load(folder)
            assert not (folder / "outbox" / "call_list.csv").exists()
        elif night != 4:
            told[night] = nightly(folder, code=int(night == 11))
            assert not list((folder / "inbox").iterdir())

    calls = pd.concat(pd.read_csv(file) for file in files[1::2])
    built = mart.open(folder)
    assert facts(folder) == len(calls)
    assert built.check() == []
    assert "stopped arriving" in told[7]
    assert "stopped arriving" not in told[8]
    [reason] = folder.glob("rejected/*/contacts_bad.csv.reason.txt")
    assert "perhaps" in reason.read_text()
    assert len(list(folder.glob("archive/*/contacts_*"))) == 30
    statuses = [row[1] for row in recent_runs(folder, 99).rows]
    assert (len(statuses), statuses.count("killed"), statuses.count("failed")) == (29, 1, 1)

    assert "behaviour has changed" in "".join(told[night] for night in range(20, 26))
    scores = built.cube("scores").measures("actual_rate")
    for days in ("2024-06-02..2024-06-19", "2024-06-26..2024-06-30"):
        [(best,)], [(worst,)] = (scores.dice(day=days, decile=deciles).rows() for deciles in ("1..3", "8..10"))
        assert best > 1.5 * worst
    assert built.cube("scores").measures("scored").rows()[0][0] > 0.97 * 29 * 600

    listed = pd.read_csv(folder / "outbox" / "call_list.csv")
    assert len(listed) > 100
    assert not listed.client_id.isin(calls.client_id[calls.contacted_at >= "2024-06-24"]).any()
    assert len(tables.models_table(built.store).rows) <= 15
    assert len(built.store.generations.kept()) <= 5
    assert len(list(folder.glob("outbox/call_list_*"))) == 14


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("feed"), 500, 2000, 2, first_night=FIRST_NIGHT, nightly_contacts=200)


def test_a_second_run_changes_nothing_and_outputs_are_private(tmp_path, feed):
    edit_model(mart.init(tmp_path), "rest_days = 7", "rest_days = 7\ncontrol = 0.1")
    deliver(tmp_path, *feed[:2])
    nightly(tmp_path)
    assert mart.open(tmp_path).store.snapshot().generation == 3  # init, the load, and all the mining
    outbox = tmp_path / "outbox"
    before = (tmp_path / "mart.duckdb").readlink(), (outbox / "call_list.csv").read_bytes()
    deliver(tmp_path, feed[1], *write(tmp_path, **{"<b>bad": "a,b\n1,2"}))
    assert "already loaded" in nightly(tmp_path, code=1)
    assert ((tmp_path / "mart.duckdb").readlink(), (outbox / "call_list.csv").read_bytes()) == before
    assert len(list(tmp_path.glob(f"archive/**/{feed[1].name}"))) == 2
    report = (outbox / "report.html").read_text()
    assert "The champion is model 1" in report
    assert "Set aside &lt;b&gt;bad.csv" in report
    assert "+999" not in report
    for path in (outbox, tmp_path / "archive", tmp_path / "rejected", *outbox.iterdir(), *tmp_path.glob(".mart/*s/*")):
        assert not path.stat().st_mode & 0o077
    assert "failed" in run("-C", tmp_path, "status").stdout


def test_a_failure_in_training_keeps_the_load_and_the_list(tmp_path, feed, no_report, monkeypatch):
    deliver(tmp_path, *feed[:2])
    nightly(tmp_path)
    deliver(tmp_path, *feed[2:])
    monkeypatch.setattr(champion, "try_challenger", lambda *_: 1 / 0)
    assert "Training failed: ZeroDivisionError" in nightly(tmp_path, code=1)
    assert facts(tmp_path) == 2000
    assert (tmp_path / "outbox" / "call_list_2024-06-03.csv").exists()

    edit_model(mart.open(tmp_path), 'features = ["age", ', "features = [")
    assert "Scoring failed" in nightly(tmp_path, code=1)
    assert not (tmp_path / "outbox" / "call_list.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows which files are open")
def test_a_file_that_is_open_for_writing_waits(tmp_path):
    deliver(tmp_path)
    with (tmp_path / "inbox" / "contacts.csv").open("w") as file:
        print(CONTACTS + contact("k1", "a", "2024-01-01"), end="", file=file, flush=True)
        os.utime(file.name, (0, 0))
        assert "still being written" in nightly(tmp_path)
        file.write(contact("k2", "a", "2024-01-02"))
    os.utime(file.name, (0, 0))
    assert "no model yet" in nightly(tmp_path)
    assert facts(tmp_path) == 2


def test_a_file_that_is_growing_waits(tmp_path, monkeypatch):
    [path] = write(tmp_path / "inbox", contacts=CONTACTS)
    monkeypatch.setattr(time, "sleep", lambda _: path.write_text(CONTACTS + contact("k1", "a", "2024-01-01")))
    assert "still being written" in nightly(tmp_path)
    assert path.exists()


def test_a_file_that_breaks_the_loader_stays_and_blocks_no_other(tmp_path, monkeypatch):
    files = write(tmp_path, **{name: CONTACTS + contact(name, "a", "2024-01-01") for name in "abc"})
    deliver(tmp_path, *files)
    load = inbox.load
    monkeypatch.setattr(inbox, "load", lambda store, paths: 1 / 0 if paths[0].stem == "a" else load(store, paths))
    assert "Loading a.csv failed: ZeroDivisionError" in nightly(tmp_path, code=1)
    assert [path.name for path in (tmp_path / "inbox").iterdir()] == ["a.csv"]
    assert facts(tmp_path) == 2


def test_two_runs_never_overlap(tmp_path):
    deliver(tmp_path)
    with logged_run(tmp_path, None):
        assert "Another `mart nightly`" in nightly(tmp_path, code=1)
        assert [row[1] for row in recent_runs(tmp_path).rows] == ["running"]


@pytest.fixture
def awkward(tmp_path):
    return mart.init(tmp_path / 'it\'s 100% "$HOME" é').folder


def test_the_cron_line_works_from_anywhere_with_no_environment(awkward, tmp_path):
    *when, command = run("-C", awkward, "schedule", "--at", "4:05").stdout.split(" ", 5)
    assert when == ["5", "4", "*", "*", "*"]
    assert not re.search(r"(?<!\\)%", command)
    (tmp_path / "etl.py").write_text("raise SystemExit('a script of the user')")
    subprocess.run(["/bin/sh", "-c", command.replace("\\%", "%")], cwd=tmp_path, env={}, check=True)
    assert len(recent_runs(awkward).rows) == 1


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_systemd_units_are_valid(awkward, tmp_path):
    script = run("-C", awkward, "schedule", "--systemd").stdout
    subprocess.run(["/bin/sh", "-ec", f"systemctl() {{ :; }}\n{script}"], env={"HOME": str(tmp_path)}, check=True)
    service, timer = sorted(tmp_path.glob(".config/systemd/user/*"))
    assert 'it\'s 100%% \\"$$HOME\\" é" nightly' in service.read_text()
    checked = subprocess.run(["systemd-analyze", "verify", service, timer], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_no_list_is_written_while_opt_outs_wait(tmp_path, feed, no_report):
    listed, refusal = tmp_path / "outbox" / "call_list.csv", "could name people who have opted out"
    deliver(tmp_path, *feed[:2], *write(tmp_path / "feed", stop="client_id,opted_out_at\nC00000001,soon"))
    for _ in range(2):
        assert refusal in nightly(tmp_path, code=1)
        assert not listed.exists()
    assert refusal in run("-C", tmp_path, "mine", "score", code=1).stderr
    mended = next((tmp_path / "rejected").rglob("stop.csv"))
    mended.write_text(mended.read_text().replace("soon", "2024-06-01"))
    mart.open(tmp_path).load(mended)
    nightly(tmp_path)
    assert listed.exists()

    (upload := tmp_path / "inbox" / "do_not_call.csv.part").write_text("client_id,opted")
    assert refusal in nightly(tmp_path, code=1)
    upload.unlink()
    pulled = '[sources.do_not_call]\nurl_env = "UNSET_CRM_URL"\ntable = "stops"'
    edit_model(mart.open(tmp_path), "[sources.do_not_call]", pulled)
    assert "do_not_call was not pulled" in nightly(tmp_path, code=1)
    assert not listed.exists()
