"""Publishing under kills, a full disk and company, with real processes."""

import os
import resource
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import time

import duckdb
import pytest

import mart
from etl.sample import write_sample
from tests.support import ROOT, build, run
from warehouse import catalogue

READER = """
import duckdb, sys, pathlib
seen = set()
while not pathlib.Path(sys.argv[2]).exists() or not seen:
    with duckdb.connect(sys.argv[1], read_only=True) as con:
        seen.add(con.execute("SELECT count(*), (SELECT count(*) FROM loaded_files) FROM contacts").fetchall()[0])
print(sorted(seen))
"""


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    files = write_sample(folder, clients=300, contacts=2_200, nights=3, nightly_contacts=100)
    mart.open(folder / "mart").load(*files[:2])
    return folder / "mart", files[2:4], files[4:]


@pytest.fixture
def folder(nights, tmp_path):
    return shutil.copytree(nights[0], tmp_path / "mart", symlinks=True)


def start(folder, *args, **options):
    command = [sys.executable, "-m", "mart", "-C", folder, *args]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def contacts(folder):
    return mart.open(folder).sql("SELECT count(*) FROM contacts").rows()[0][0]


def test_a_kill_at_any_step_leaves_the_old_mart_or_the_new_and_readers_unharmed(folder, nights):
    stop = folder / "stop"
    reader = subprocess.Popen(
        [sys.executable, "-c", READER, folder / "mart.duckdb", stop], stdout=subprocess.PIPE, text=True
    )
    steps = [
        "draft",
        "draft/mart.duckdb",
        "draft/scratch",
        "generations/000002",
        "generations/000002/mart.duckdb",
    ]
    try:
        for step in steps:
            shutil.rmtree(folder / ".mart" / "draft", ignore_errors=True)
            load = start(folder, "load", *nights[1])
            while load.poll() is None and not (folder / ".mart" / step).exists():
                time.sleep(0.0005)
            load.send_signal(signal.SIGKILL)
            load.communicate()
            assert contacts(folder) in (2_000, 2_100)
        mart.open(folder).load(*nights[1])
    finally:
        stop.touch()
    assert set(eval(reader.communicate()[0])) <= {(2_000, 2), (2_100, 4)}
    assert reader.returncode == 0
    assert contacts(folder) == 2_100
    assert mart.open(folder).check() == []
    assert sorted(path.name for path in (folder / ".mart").iterdir()) == ["generations", "lock"]


def test_a_write_that_runs_out_of_room_changes_nothing(folder, nights):
    for room in (10_000, (folder / "mart.duckdb").stat().st_size + 1):
        load = start(
            folder,
            "load",
            *nights[1],
            preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        _, errors = load.communicate()
        assert (load.returncode, "Traceback" in errors) == (1, False), errors
        assert contacts(folder) == 2_000
        assert not (folder / ".mart" / "draft").exists()


def test_a_second_load_says_who_holds_the_lock_and_waits(folder, nights):
    built = mart.open(folder)
    with built.store.locked():
        loads = [start(folder, "load", *files) for files in nights[1:]]
        for load in loads:
            assert f"locked by process {os.getpid()}" in load.stderr.readline()
        assert contacts(folder) == 2_000
    assert [load.wait() for load in loads] == [0, 0]
    assert contacts(folder) == 2_200
    assert built.check() == []


def test_an_open_connection_keeps_its_generation_while_the_api_moves_on(folder, nights):
    built = mart.open(folder)
    with duckdb.connect(folder / "mart.duckdb", read_only=True) as con:
        assert contacts(folder) == 2_000
        built.load(*nights[1])
        assert con.execute("SELECT generation, (SELECT count(*) FROM contacts) FROM mart_info").fetchall() == [
            (1, 2_000)
        ]
        assert contacts(folder) == 2_100


def test_the_data_is_private_commented_and_versioned(folder):
    assert stat.S_IMODE((folder / "mart.duckdb").stat().st_mode) == 0o400
    assert stat.S_IMODE((folder / ".mart").stat().st_mode) == 0o700
    built = mart.open(folder)
    uncommented = "table_name IN ('contacts', 'fact_contact', 'dim_client', 'dim_date') AND comment IS NULL"
    assert built.sql(f"SELECT table_name, column_name FROM duckdb_columns() WHERE {uncommented}").rows() == []
    with built.store.change("upgrade") as change:
        catalogue.put(change.con, "format_version", catalogue.FORMAT_VERSION + 1)
    assert "Upgrade" in run("-C", folder, "status", code=1).stderr


def test_a_copy_made_without_links_carries_on(nights, tmp_path):
    copy = shutil.copytree(nights[0], tmp_path / "copy")
    mart.open(copy).load(*nights[1])
    assert contacts(copy) == 2_100
    mart.open(copy).undo()
    assert contacts(copy) == 2_000


def follow_advice(message):
    subprocess.run(shlex.split(message.split("`")[1]), check=True)


def test_a_mart_that_lost_its_link_is_not_taken_for_an_empty_one(folder, nights):
    (folder / "mart.duckdb").unlink()
    follow_advice(run("-C", folder, "load", *nights[1], code=1).stderr)
    assert contacts(folder) == 2_000
    shutil.rmtree(folder / ".mart")
    assert "hidden .mart folder" in run("-C", folder, "status", code=1).stderr


def test_a_first_load_killed_just_before_publishing_is_run_again(folder, nights):
    (folder / "mart.duckdb").rename(folder / ".mart" / "link")
    mart.open(folder).load(*nights[1])
    assert contacts(folder) == 100


def test_a_link_to_a_backup_carries_on_and_a_damaged_file_names_the_way_back(folder, nights):
    backup = shutil.copy(folder / "mart.duckdb", folder / "backup.duckdb")
    (folder / "mart.duckdb").unlink()
    (folder / "mart.duckdb").symlink_to(backup)
    mart.open(folder).load(*nights[1])
    assert contacts(folder) == 2_100
    (folder / "mart.duckdb").chmod(0o600)
    os.truncate(folder / "mart.duckdb", 20_000)
    follow_advice(run("-C", folder, "status", code=1).stderr)
    assert contacts(folder) == 2_000


def test_a_deleted_model_is_written_again(folder):
    text = (folder / "mart.toml").read_text()
    (folder / "mart.toml").unlink()
    assert "written again" in run("-C", folder, "cube").stderr
    assert (folder / "mart.toml").read_text() == text


def test_a_folder_that_duckdb_cannot_write_in_is_named(tmp_path):
    assert "'?'" in run("-C", tmp_path / "why?", "init", code=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_utf8_are_refused(folder, nights, tmp_path):
    name = tmp_path / os.fsdecode(b"caf\xe9")
    assert "not UTF-8" in run("-C", name, "init", code=1).stderr
    assert "not UTF-8" in run("-C", folder, "load", shutil.copy(nights[1][0], name), code=1).stderr


def test_ctrl_c_during_a_query_is_an_interruption_and_publishes_nothing(folder):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), mart.open(folder).store.change("slow") as change:
            change.con.execute("DELETE FROM fact_contact")
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            change.con.execute("SELECT sum(hash(range)) FROM range(100000000)")
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert contacts(folder) == 2_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named_with_the_remedy(folder):
    with pytest.raises(mart.MartError, match="is full, so nothing"), mart.open(folder).store.change("big") as change:
        change.con.execute("COPY fact_contact TO '/dev/full' (FORMAT csv, USE_TMP_FILE false)")


def test_a_file_with_many_free_blocks_is_compacted(tmp_path):
    built = build(tmp_path, "facts.sale.columns = { amount = 'integer' }", sales="amount\n1")
    size = (tmp_path / "mart.duckdb").stat().st_size
    with built.store.change("fill") as change:
        change.con.execute("CREATE TABLE filler AS SELECT hash(range) FROM range(1000000)")
    with built.store.change("empty") as change:
        change.con.execute("DROP TABLE filler; CREATE TABLE last AS SELECT 1")
    assert (tmp_path / "mart.duckdb").stat().st_size < size + 2_000_000
    assert built.sql("SELECT amount FROM sale").rows() == [(1,)]
