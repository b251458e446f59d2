"""An export holds the mart's rows, changes all at once, and keeps no more about people than it must."""

import shutil
import signal
import stat
import subprocess
import sys

import duckdb
import pytest

import mart
from olap.export import tables
from tests.mart.feeds import CLIENTS, CONTACTS, client, contact, edit_model
from tests.olap.sql_oracle import plain_duckdb
from tests.support import build, run, write

NAMED = CLIENTS.replace("\n", ",name,phone\n")


def person(id, at="2010-01-01", job="admin"):
    return client(id, at, job).replace("\n", f",Name of {id},555-{id}\n")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    people = "".join(map(person, ["ann", "bob", "cyd", "dee"]))
    calls = contact(1, "ann", "2010-01-05") + contact(2, "bob", "2010-02-05", "yes") + contact(3, "cyd", "2010-03-05")
    built = build(tmp_path_factory.mktemp("export"), clients=NAMED + people, contacts=CONTACTS + calls)
    built.export()
    return built


@pytest.fixture
def built(first, tmp_path):
    return mart.open(shutil.copytree(first.folder, tmp_path / "mart", symlinks=True))


def night(built, name, *calls, people=""):
    files = {f"contacts_{name}": CONTACTS + "".join(calls)} | ({f"clients_{name}": NAMED + people} if people else {})
    built.load(*write(built.folder / "files", **files))


def files(folder):
    current = (folder / "current").resolve()
    return {str(path.relative_to(current)): path.stat().st_ino for path in current.rglob("*.parquet")}


def exported_anew(built):
    """The folders that an export wrote a file in, cuboids aside. It must then hold the mart's rows."""
    folder = built.folder / "export"
    before = files(folder)
    built.export()
    after = files(folder)
    with plain_duckdb(built) as con:
        for table in {path.split("/part-")[0].split("=")[0].rsplit("/", "=" in path)[0] for path in after}:
            theirs = con.sql(f"FROM read_parquet('{folder}/current/{table}/**/*.parquet', hive_partitioning = false)")
            ours = con.table(table.replace("/", ".")).select(*map(duckdb.ColumnExpression, theirs.columns))
            assert theirs.order("ALL").fetchall() == ours.order("ALL").fetchall(), table
    return {
        path.split("/part-")[0] for path, inode in after.items() if before.get(path) != inode and "cuboid" not in path
    }


def everything_in(folder):
    return str([duckdb.sql(f"FROM '{path}'").fetchall() for path in folder.rglob("*.parquet")])


def test_only_what_changed_is_written(built):
    assert exported_anew(built) == set()
    assert [path.name for path in (built.folder / "export" / "versions").iterdir()] == ["000001"]
    night(built, "new", contact(4, "ann", "2010-04-05"))
    assert {path for path in exported_anew(built) if path != "dim_date"} == {"fact_contact/yyyymm=201004"}
    night(built, "corrected", contact(2, "bob", "2010-02-05", "no"))
    assert exported_anew(built) == {"fact_contact/yyyymm=201002"}
    built.undo()
    assert exported_anew(built) == {"fact_contact/yyyymm=201002"}
    edit_model(built, "bands = [60, 180, 300, 600]", "bands = [30]")
    assert "dim_client/block_no=0" not in exported_anew(built)
    assert "30+" in everything_in((built.folder / "export" / "current").resolve())
    assert len(list((built.folder / "export" / "versions").iterdir())) == 2


def test_a_new_version_of_a_member_rewrites_its_block_and_the_last(built, monkeypatch):
    monkeypatch.setattr(tables, "_MEMBERS_A_FILE", 1)
    exported_anew(built)
    night(built, "moved", contact(4, "ann", "2010-03-09"), people=person("dee", "2010-03-08", "retired"))
    assert len([path for path in exported_anew(built) if path.startswith("dim_client/")]) == 2


def test_a_damaged_export_is_mended(built):
    current = built.folder / "export" / "current"
    next(current.glob("fact_contact/*201001/*.parquet")).unlink()
    assert exported_anew(built) == {"fact_contact/yyyymm=201001"}
    (current / "_manifest.json").unlink()
    assert "dim_date" in exported_anew(built)


@pytest.mark.parametrize("dying", ["hardlink_to", "replace"])
def test_a_kill_leaves_the_old_version_and_the_next_run_tidies(built, dying):
    folder = built.folder / "export"
    before = files(folder)
    night(built, "new", contact(4, "ann", "2010-04-05"))
    script = f"""import mart, os, pathlib, sys
pathlib.Path.{dying} = lambda *_: os.kill(os.getpid(), 9)
mart.open(sys.argv[1]).export()"""
    assert subprocess.run([sys.executable, "-c", script, built.folder]).returncode == -signal.SIGKILL
    assert files(folder) == before
    assert "fact_contact/yyyymm=201004" in exported_anew(built)
    assert sorted(path.name for path in folder.iterdir()) == [".mart-export", "current", "versions"]


def test_nobody_else_can_read_it(first):
    folder = first.folder / "export"
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}
    assert {mode & 0o077 for mode in modes} == {0}


def test_private_columns_stay_in_the_mart_unless_needed_or_listed(built):
    def export_with(setting):
        edit_model(built, "[nightly]", f"[spark]\nprivate = {setting}\n[nightly]")
        built.export()
        edit_model(built, f"[spark]\nprivate = {setting}\n", "")
        return everything_in(built.folder / "export")

    notes = run("-C", built.folder, "export").stderr
    assert "left out: name, phone" in notes
    assert "included: birth_date" in notes
    assert "Name of" not in everything_in(built.folder / "export")
    assert "555-ann" in export_with(["phone"])
    held = export_with([])  # in no version
    assert "555-" not in held
    assert "1980, 3, 10" not in held
    with pytest.raises(mart.QueryError, match="birth_date is private"):
        built.cube(engine="spark").by("age_band").as_is().rows()
    with pytest.raises(mart.ModelError, match=r"spark\.private cannot be 'fone'. Did you mean 'phone'"):
        export_with(["fone"])


def test_forgetting_reaches_every_export(built, tmp_path):
    built.export(tmp_path / "elsewhere")
    night(built, "new", contact(4, "ann", "2010-04-05"))
    built.export()
    said = run("-C", built.folder, "forget", "bob").stderr
    for folder in (built.folder / "export", tmp_path / "elsewhere"):
        assert f"Rewrote the export in {folder}" in said
        assert "'ann'" in everything_in(folder)
        assert "'bob'" not in everything_in(folder)


def test_a_copy_of_a_mart_leaves_the_originals_export_alone_and_says_so(built, tmp_path):
    built.export(tmp_path / "elsewhere")
    copy = mart.open(shutil.copytree(built.folder, tmp_path / "copy", symlinks=True))
    assert tmp_path / "elsewhere" in copy.forget("bob")
    assert "'bob'" in everything_in(tmp_path / "elsewhere")


def test_forgetting_mentions_an_export_that_has_moved(built, tmp_path):
    (built.folder / "export").rename(tmp_path / "moved")
    assert "it still holds the id" in run("-C", built.folder, "forget", "bob").stderr


def test_a_copy_without_links_is_exported_afresh(built, tmp_path):
    copy = mart.open(shutil.copytree(built.folder, tmp_path / "copy"))
    copy.forget("bob")
    assert "'ann'" in everything_in(copy.folder / "export")
    assert "'bob'" not in everything_in(copy.folder / "export")


def test_a_folder_in_use_is_refused(built):
    assert "is not empty" in run("-C", built.folder, "export", built.folder / "files", code=1).stderr


@pytest.mark.parametrize(
    "command", [["cube"], ["sql", "select 1"], ["mdx", "SELECT FROM [Contacts]"], ["materialize", "--none"]]
)
def test_a_stale_export_never_answers(built, command):
    edit_model(built, "bands = [60, 180, 300, 600]", "bands = [30]") if command == ["cube"] else built.undo()
    assert "Run `mart export` first" in run("-C", built.folder, *command, "--engine", "spark", code=1).stderr
    shutil.rmtree(built.folder / "export")
    assert "there is none" in run("-C", built.folder, *command, "--engine", "spark", code=1).stderr
