"""The command line as a newcomer meets it."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support import DATA, ROOT, needs_data, records, run


def test_the_demo_says_what_it_is_and_its_suggestions_work(tmp_path):
    shown = run("demo", tmp_path / "a demo").stdout
    assert "This data is generated" in shown
    assert float(re.search(r"AUC (0\.\d+)", shown)[1]) > 0.65
    suggestions = [shlex.split(line)[1:] for line in shown.split("Try next:")[1].strip().splitlines()]
    for words in (words for words in suggestions if "serve" not in words):
        assert records(*words)
    status = {row["item"]: row["value"] for row in records("-C", tmp_path / "a demo", "status")}
    assert status["fact_contact"].startswith("100,000 rows")
    assert status["champion"].startswith("model 1")


def test_the_demo_leaves_a_folder_of_other_things_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not empty" in run("demo", tmp_path, code=1).stderr
    assert "is not empty" in run("-C", tmp_path, "demo", code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("command", ["status", "describe", "check", "undo", "cube", "materialize"])
def test_a_folder_without_a_mart_says_how_to_start_one(tmp_path, command):
    assert "mart load FILE" in run("-C", tmp_path, command, code=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_describe_lists_members_and_suggests_names(feed_mart):
    listed = records("-C", feed_mart.folder, "describe", "weekday")
    assert [row["weekday"] for row in listed] == ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
    assert "Did you mean 'job'" in run("-C", feed_mart.folder, "describe", "jobs", code=1).stderr


def test_describe_names_every_column_of_the_view(feed_mart):
    rows = records("-C", feed_mart.folder, "describe")
    in_view = feed_mart.sql("select * from contacts limit 0").columns
    assert sorted(row["name"] for row in rows if row["kind"] != "measure") == sorted(in_view)
    [duration] = records("-C", feed_mart.folder, "describe", "duration")
    assert duration["detail"] == "The length of the call in seconds; integer"


@pytest.mark.parametrize(
    ("typed", "code", "answer"),
    [
        ("cube month", 1, "write --by month"),
        ("cube clients", 1, "write -m clients"),
        ("cube --where job=student", 2, "Filter with --slice"),
        ("status -C .", 2, "It goes before the command"),
        ("help", 0, "Commands:"),
        ("help mine score", 0, "Print the call list"),
    ],
)
def test_a_natural_guess_gets_directions(feed_mart, typed, code, answer):
    assert answer in run("-C", feed_mart.folder, *typed.split(), code=code).output


def test_an_average_of_money_shows_cents(feed_mart):
    [(average,)] = feed_mart.sql("select avg(balance) from contacts").rows()
    assert run("-C", feed_mart.folder, "cube", "-m", "avg_balance").stdout.split()[-1] == f"{average:,.2f}"


def test_a_cube_query_imports_no_heavy_library(feed_mart):
    script = """if True:
        import sys
        from mart.cli import main
        main(["-C", sys.argv[1], "cube", "--rollup", "month"], standalone_mode=False)
        sys.exit(sorted({"pandas", "numpy", "sklearn", "sqlglot"} & sys.modules.keys()) or 0)"""
    done = subprocess.run([sys.executable, "-c", script, feed_mart.folder], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@needs_data
@pytest.mark.parametrize("name", ["bank-full.csv", "bank-additional-full.csv"])
def test_the_readme_loads_the_public_download_and_trains(tmp_path, name):
    run("-C", tmp_path, "load", DATA / "bank" / "bank+marketing.zip", "--member", name)
    assert len([row for row in records("-C", tmp_path, "cube", "--rollup", "month") if row["month"]]) in (26, 30)
    assert "latest" in run("-C", tmp_path, "mine", "train").stderr
