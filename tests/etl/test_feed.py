"""The nightly feed, drawn as files and the tables that they must give."""

import gzip
import json
import zipfile
from datetime import datetime

import duckdb
import pytest

import mart
from tests.support import build, records, run, write

CLIENTS = "client_id,updated_at,birth_date,job,marital,education,default,housing,loan,balance"
UNSTAMPED = CLIENTS.replace("updated_at,", "")
CONTACTS = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed"


def clients(*rows, header=CLIENTS):
    """Each row is `id,[updated_at,]job`."""
    parts = (row.rpartition(",") for row in rows)
    return "\n".join([header, *(f"{start},1990-06-15,{job},single,primary,no,no,no,100" for start, _, job in parts)])


def contacts(*rows):
    """Each row is `contact_id,client_id,contacted_at,subscribed`."""
    parts = (row.rpartition(",") for row in rows)
    return "\n".join([CONTACTS, *(f"{start},cellular,60,1,{subscribed}" for start, _, subscribed in parts)])


def load(built, options=None, **files):
    return built.load(*write(built.folder / "files", **files), **(options or {}))


def versions(built):
    sql = "SELECT client_id, job, valid_from::DATE::TEXT, valid_to::DATE::TEXT FROM dim_client ORDER BY 1, 3"
    return built.sql(sql).rows()


def jobs(built):
    assert built.check() == []
    return dict(built.sql("SELECT contact_id, job FROM contacts").rows())


def test_a_late_change_between_two_sightings_splits_the_version(tmp_path):
    built = build(
        tmp_path,
        a=clients("1,2025-01-01,student", "1,2025-03-01,student"),
        b=contacts("c0,1,2024-06-01,no", "c1,1,2025-01-15,no", "c2,1,2025-02-15,yes", "c3,1,2025-03-15,no"),
    )
    assert versions(built) == [("1", "student", "2025-01-01", None)]
    load(built, late=clients("1,2025-02-01,retired"))
    assert versions(built) == [
        ("1", "student", "2025-01-01", "2025-02-01"),
        ("1", "retired", "2025-02-01", "2025-03-01"),
        ("1", "student", "2025-03-01", None),
    ]
    assert jobs(built) == {"c0": "student", "c1": "student", "c2": "retired", "c3": "student"}


def test_a_contact_before_its_client_gets_a_placeholder_that_is_filled_in(tmp_path):
    built = build(tmp_path, a=contacts("c1,007,2025-01-15,no", "c2,7,2025-01-15,no"))
    assert jobs(built) == {"c1": "unknown", "c2": "unknown"}
    load(built, b=clients("007,2025-06-01,student"))
    assert jobs(built) == {"c1": "student", "c2": "unknown"}
    assert built.sql("SELECT age, age_band FROM contacts WHERE contact_id = 'c1'").rows() == [(34, "25-34")]


def test_age_is_taken_at_the_contact_and_as_is_at_the_latest_date(tmp_path):
    built = build(tmp_path, a=clients("1,2020-01-01,student"), b=contacts("c1,1,2025-06-14,no", "c2,1,2025-06-15,no"))
    by_age = built.cube().measures("contacts").by("age_band")
    assert (by_age.rows(), by_age.as_is().rows()) == ([("25-34", 1), ("35-44", 1)], [("35-44", 2)])
    assert len(versions(built)) == 1


def test_the_later_file_corrects_a_contact_in_either_order(tmp_path):
    first, second = contacts("c1,1,2025-01-31,no", "c2,1,2025-01-02,no"), contacts("c1,1,2025-02-01,yes")
    for name, order in (("forward", 1), ("backward", -1)):
        built = mart.open(tmp_path / name)
        reports = [load(built, **file) for file in [{"c_2025-02-01": first}, {"c_2025-02-02": second}][::order]]
        assert built.cube().by("month").rows() == [("2025-01", 1, 0, 0), ("2025-02", 1, 1, 1)]
        assert reports[1].files[0].corrected == (1 if order == 1 else 0)


def test_a_confirmed_row_outranks_a_correction_dated_before_the_confirmation(tmp_path):
    built = mart.open(tmp_path)
    for date, subscribed in (("01", "no"), ("03", "no"), ("02", "yes")):
        load(built, **{f"c_2025-02-{date}": contacts(f"c1,1,2025-01-31,{subscribed}")})
    assert built.sql("SELECT subscribed FROM contacts").rows() == [(False,)]


@pytest.mark.parametrize(
    "text",
    [contacts("c1,1,2025-01-01,no", "c1,1,2025-01-01,yes"), clients("1,2025-01-01,student", "1,2025-01-01,retired")],
)
def test_two_different_rows_for_one_id_in_a_file_are_refused(tmp_path, text):
    built = build(tmp_path, a=clients("1,2025-01-01,student"))
    with pytest.raises(mart.DataError, match=r"line 2, .*other values.*\(line 3\)"):
        load(built, b=text)


def test_unstamped_snapshots_start_versions_at_their_dates_and_must_be_in_order(tmp_path):
    built = mart.open(tmp_path)
    for date, job in (("01", "student"), ("03", "retired"), ("04", "retired"), ("05", "student")):
        load(built, **{f"s_2025-01-{date}": clients(f"1,{job}", header=UNSTAMPED)})
    assert [row[1:3] for row in versions(built)] == [
        ("student", "2025-01-01"),
        ("retired", "2025-01-03"),
        ("student", "2025-01-05"),
    ]
    with pytest.raises(mart.DataError, match="older than the newest"):
        load(built, **{"s_2025-01-02": clients("1,admin.", header=UNSTAMPED)})


def test_absent_clients_close_only_under_snapshot_and_may_return(tmp_path):
    both, one = clients("1,2025-01-01,student", "2,2025-01-01,retired"), clients("1,2025-01-01,student")
    built = build(tmp_path, **{"s_2025-02-01": both})
    load(built, **{"s_2025-02-02": one})
    assert versions(built)[1:] == [("2", "retired", "2025-01-01", None)]
    load(built, {"snapshot": True}, **{"s_2025-02-03": one})
    assert built.sql("SELECT client_id FROM dim_client WHERE is_current").rows() == [("1",)]
    load(built, {"snapshot": True}, **{"s_2025-02-04": both})
    assert versions(built)[1:] == [("2", "retired", "2025-01-01", "2025-02-03"), ("2", "retired", "2025-02-04", None)]
    assert built.check() == []


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("kept", "message"), [(0, "empty snapshot"), (2, "would close 18 of 20")])
def test_an_implausible_snapshot_is_refused(tmp_path, kept, message, together):
    rows = [f"{n},2025-01-01,student" for n in range(20)]
    paths = write(tmp_path, **{"s_2025-02-01": clients(*rows), "s_2025-02-02": clients(*rows[:kept])})
    built = mart.open(tmp_path)
    if not together:
        built.load(paths.pop(0))
    with pytest.raises(mart.DataError, match=message):
        built.load(*paths, snapshot=True)


def test_a_file_without_an_optional_column_keeps_its_values(tmp_path):
    named = clients("1,2025-01-01,student").replace("balance", "balance,name") + ",Ana"
    built = build(tmp_path, a=named)
    load(built, b=clients("1,2025-02-01,retired"))
    assert built.sql("SELECT job, name FROM dim_client WHERE is_current").rows() == [("retired", "Ana")]


def test_labels_are_folded_and_an_exports_null_is_unknown(tmp_path):
    rows = clients("1,2025-01-01, Student", "2,2025-01-01,NULL", "3,2025-01-01,NA").replace(",no,no,no,", ",TRUE,0,Y,")
    found = build(tmp_path, a=rows).sql("SELECT job, credit_default, housing, loan FROM dim_client ORDER BY client_id")
    assert found.rows() == [(job, "yes", "no", "yes") for job in ("student", "unknown", "na")]


def test_offsets_are_converted_to_the_models_zone(tmp_path):
    built = mart.init(tmp_path)
    model = tmp_path / "mart.toml"
    model.write_text(model.read_text().replace('timezone = "UTC"', 'timezone = "Asia/Tokyo"'))
    load(built, a=contacts("c1,1,2025-01-31T20:00:00Z,no", "c2,1,2025-01-31 20:00:00,no"))
    assert built.sql("SELECT month, contacted_at FROM contacts ORDER BY contact_id").rows() == [
        ("2025-02", datetime(2025, 2, 1, 5)),
        ("2025-01", datetime(2025, 1, 31, 20)),
    ]


BAD = f"""{CONTACTS}
c1,1,2025-01-01,cellular,60,1,no

c2,1,2025-01-01,cellular,12.75,1,no
c3,,2025-01-01,cellular,-4,1,maybe
c1,1,2025-01-01,cellular,60,1,no"""


def test_a_bad_row_refuses_the_load_and_is_named(tmp_path):
    built = build(tmp_path, a=contacts("c0,1,2025-01-01,no"))
    good, bad = write(tmp_path, good=contacts("c9,1,2025-01-01,no"), bad=BAD)
    message = run("-C", tmp_path, "load", good, bad, code=1).stderr
    assert "bad.csv has 2 bad rows" in message
    assert "line 4, column duration: '12.75' is not a whole number" in message
    assert "line 5, column client_id: a value is required" in message
    assert list(jobs(built)) == ["c0"]
    run("-C", tmp_path, "load", bad, "--max-rejects", 1, code=1)


def test_rejects_are_set_aside_and_the_counts_add_up(tmp_path):
    [path] = write(tmp_path, bad=BAD)
    [row] = records("-C", tmp_path, "load", path, "--max-rejects", 2)
    assert [row[count] for count in ("read", "loaded", "unchanged", "set_aside")] == ["4", "1", "1", "2"]
    found = mart.open(tmp_path).sql("SELECT line, \"column\", value, row['contact_id'] FROM rejected_rows ORDER BY ALL")
    assert found.rows() == [
        (4, "duration", "12.75", "c2"),
        (5, "client_id", "", "c3"),
        (5, "duration", "-4", "c3"),
        (5, "subscribed", "maybe", "c3"),
    ]


def test_an_opt_out_is_never_set_aside(tmp_path):
    [path] = write(tmp_path, stop="client_id,opted_out_at\n1,2025-01-02\n2,last week")
    assert "no row of a list" in run("-C", tmp_path, "load", path, "--max-rejects", 5, code=1).stderr


RULES = """
[facts.sale]
key = "id"
[facts.sale.columns]
code = { type = "text", unique = true }
size = { type = "category", allowed = ["S", "L"], values = { small = "s" } }
units = { type = "integer", min = 1, max = 9, required = true }
"""


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,b,m,1", "'m' is not one of s, l"),
        ("2,b,s,10", "above the maximum, 9"),
        ("2,b,s,", "a value is required"),
        ("2,b,s,1\n3,b,s,1", "must be unique, and comes again"),
        ("2,a,s,1", "must be unique, and is already in the mart"),
    ],
)
def test_quality_rules(tmp_path, rows, message):
    built = build(tmp_path, RULES, a="id,code,size,units\n1,a, Small ,1")
    assert built.sql("SELECT size FROM sale").rows() == [("s",)]
    with pytest.raises(mart.DataError, match=message):
        load(built, b=f"id,code,size,units\n{rows}")


def test_the_same_file_again_publishes_nothing(tmp_path):
    built = build(tmp_path, a=contacts("c1,1,2025-01-01,no"))
    published = (tmp_path / "mart.duckdb").resolve()
    assert not built.load(tmp_path / "files").changed
    assert (tmp_path / "mart.duckdb").resolve() == published


def test_undo_reverts_the_last_load_but_not_an_opt_out_and_can_be_undone(tmp_path):
    built = build(tmp_path, a=contacts("c1,1,2025-01-01,no"))
    load(built, second=contacts("c2,1,2025-01-02,no"), stop="client_id,opted_out_at\n1,2025-01-02")
    run("-C", tmp_path, "materialize", "--none")
    assert "second.csv" in run("-C", tmp_path, "undo").stdout
    assert list(jobs(built)) == ["c1"]
    assert built.sql("SELECT client_id FROM do_not_call").rows() == [("1",)]
    built.undo()
    assert sorted(jobs(built)) == ["c1", "c2"]


def test_undoing_the_first_load_leaves_an_empty_mart_that_takes_the_file_again(tmp_path):
    built = build(tmp_path, a=contacts("c1,1,2025-01-01,no"))
    built.undo()
    assert jobs(built) == {}
    assert built.load(tmp_path / "files").files[0].loaded == 1


def test_forgetting_leaves_no_trace_keeps_totals_and_outlasts_reloads(tmp_path):
    people = clients("K-4711,2025-01-01,student", "2,2025-01-01,retired").splitlines()
    people = f"{people[0]},name,phone\n{people[1]},Zebulon Quux,555-0142\n{people[2]},Ana,555-0100"
    calls = contacts("c1,K-4711,2025-02-01,yes", "c2,2,2025-02-01,no")
    built = build(tmp_path, **{"p_2025-02-01": people, "c_2025-02-01": calls})
    load(built, {"max_rejects": 1}, more=contacts("c3,K-4711,2025-02-02,no", "c4,K-4711,never,no"))
    query = built.cube().measures("contacts", "clients").by("job", "age_band")
    before = query.rows()

    holders = built.forget("K-4711")
    assert {path.name for path in holders} == {"p_2025-02-01.csv", "c_2025-02-01.csv", "more.csv"}
    assert query.rows() == before
    load(built, **{"p_2025-03-01": people, "c_2025-03-01": calls})
    assert query.rows() == before
    assert built.check() == []
    files = list((tmp_path / ".mart").rglob("*.duckdb"))
    assert len(files) > 2
    for file in files:
        assert not any(secret in file.read_bytes() for secret in (b"K-4711", b"Zebulon", b"555-0142"))
        with duckdb.connect(file, read_only=True) as con:
            names = con.execute("SELECT client_id, name, birth_date IS NULL FROM dim_client ORDER BY 1").fetchall()
            assert names == [("2", "Ana", False), ("forgotten-1", None, True)]
    with pytest.raises(mart.MartError, match="has no client 'nobody'"):
        built.forget("nobody")


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE dim_client SET valid_to = '2025-01-20' WHERE version = 1", "gaps"),
        ("UPDATE dim_client SET valid_to = '2025-03-01' WHERE version = 1", "overlap"),
        ("UPDATE fact_contact SET client_key = 99", "wrong or missing version"),
        ("UPDATE dim_contact_profile SET job = 'other'", "wrong or missing version or profile"),
        ("INSERT INTO fact_contact FROM fact_contact", "ids are repeated"),
        ("UPDATE fact_contact SET subscribed = true", "cuboid"),
    ],
)
def test_check_finds_damage_and_a_rebuild_mends_what_is_derived(tmp_path, damage, problem):
    built = build(tmp_path, a=clients("1,2025-01-01,student", "1,2025-02-01,retired"), b=contacts("c1,1,2025-01-15,no"))
    with built.store.change("damage") as change:
        change.con.execute(damage)
    assert problem in run("-C", tmp_path, "check", code=1).stderr
    if problem != "ids are repeated":
        run("-C", tmp_path, "migrate", "--rebuild")
        assert jobs(built) == {"c1": "student"}


def test_a_mistyped_forget_changes_no_generation_and_a_repeated_one_lists_files(tmp_path):
    built = build(tmp_path, a=clients("1,2025-01-01,student"))
    load(built, b=contacts("c1,1,2025-02-01,no"))
    with pytest.raises(mart.MartError, match="Nothing was erased"):
        built.forget("2")
    built.undo()
    load(built, c=clients("2,2025-01-01,retired"))
    assert [version[0] for version in versions(built)] == ["1", "2"]
    assert built.forget(2) == built.forget("2") == [tmp_path / "files" / "c.csv"]


@pytest.mark.parametrize("earlier", [{}, {"a": clients("1,2025-01-01,student")}])
def test_undoing_the_load_that_brought_forgotten_clients_marks_nobody_else(tmp_path, earlier):
    built = build(tmp_path, **earlier) if earlier else mart.open(tmp_path)
    load(built, b=clients("X,2025-01-01,student", "Y,2025-01-01,student"))
    built.forget("X")
    built.forget("Y")
    built.undo()
    load(built, c=clients("P,2025-01-01,retired"), d=contacts("c1,X,2025-02-01,no", "c2,Y,2025-02-01,no"))
    marked = "SELECT client_id FROM dim_client JOIN meta.forgotten ON member_no = client_no"
    assert built.store.snapshot().con.execute(marked).fetchall() == []
    ids = {client for (client,) in built.sql("SELECT client_id FROM contacts").rows()}
    assert [client.startswith("forgotten-") for client in ids] == [True, True]


def test_a_cut_off_snapshot_is_refused_after_forgetting_someone_who_only_opted_out(tmp_path):
    everyone = clients(*(f"{n},2025-01-01,student" for n in range(20)))
    built = build(tmp_path, a=everyone, b="client_id,opted_out_at\nZ,2025-01-01")
    built.forget("Z")
    with pytest.raises(mart.MartError, match="would close 19 of 20"):
        load(built, {"snapshot": True}, c=clients("1,2025-01-01,student"))


def test_rows_without_ids_survive_an_empty_replacement_and_do_not_block_a_snapshot(tmp_path):
    header = "age,job,marital,education,default,balance,housing,loan,contact,day,month,duration,campaign,pdays,"
    header += "previous,poutcome,y"
    row = "30,student,single,primary,no,1,no,no,cellular,5,may,60,1,-1,0,unknown,no"
    built = mart.open(tmp_path)
    load(built, {"first_year": 2008}, old="\n".join([header, *[row] * 10]))
    with pytest.raises(mart.MartError, match="no rows to load"):
        load(built, {"replace": True}, empty=header)
    load(built, {"snapshot": True}, feed=clients("1,2025-01-01,retired"))
    assert built.sql("SELECT client_id FROM dim_client WHERE is_current").rows() == [("1",)]
    assert list(jobs(built).values()) == ["student"] * 10


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_copy_that_takes_back_a_correction_of_the_same_day_wins_in_any_order(tmp_path, order):
    built = mart.open(tmp_path)
    for part in order:
        load(built, **{f"calls_2025-02-01_{part}": contacts(f"c1,1,2025-02-01,{'yes' if part == 'b' else 'no'}")})
    assert built.sql("SELECT subscribed FROM contacts").rows() == [(False,)]


def test_an_id_that_json_spells_as_a_fraction_finds_its_client(tmp_path):
    built = build(tmp_path, a=clients("7,2025-01-01,student"))
    row = dict(zip(CONTACTS.split(","), ["c1", 7.0, "2025-02-01", "cellular", 60.0, 1, False], strict=True))
    (tmp_path / "calls.jsonl").write_text(json.dumps(row))
    built.load(tmp_path / "calls.jsonl")
    assert jobs(built) == {"c1": "student"}


def test_forgetting_names_packed_files_that_are_no_single_table(tmp_path):
    built = build(tmp_path, a=clients("K-1,2025-01-01,student"))
    (tmp_path / "rejected").mkdir()
    (tmp_path / "rejected" / "ragged.csv.gz").write_bytes(gzip.compress(f"{CONTACTS}\nc1,K-1\n".encode()))
    (tmp_path / "rejected" / "other.csv").write_text(f"{CONTACTS}\nc1,K-12\n")
    with zipfile.ZipFile(tmp_path / "rejected" / "two.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for client in ("K-2", "K-1"):
            archive.writestr(f"calls{client[-1]}.csv", contacts(f"c1,{client},2025-02-01,no"))
    assert {path.name for path in built.forget("K-1")} == {"a.csv", "ragged.csv.gz", "two.zip"}


def test_a_mistyped_option_is_named(tmp_path):
    with pytest.raises(mart.DataError, match=r"no option 'asof'\. Did you mean 'as_of'"):
        load(mart.open(tmp_path), {"asof": "2025-01-01"}, a=clients("1,2025-01-01,student"))


def test_many_files_of_both_members_and_facts_load_together(tmp_path):
    model = """
        dimensions.shop = { key = "shop_id", time = "at", columns = { town = "category" } }
        facts.sale = { key = "id", time = "sold", dimensions = ["shop"], measures = { sales = { count = "*" } } }
        sources.both = { into = ["shop", "sale"] }"""
    files = {f"f{n}": f"id,sold,shop_id,at,town\n{n},2025-01-05,s{n},2025-01-01,t{n}" for n in range(10)}
    built = build(tmp_path, model, **files)
    assert built.sql("SELECT id, town FROM sale ORDER BY id").rows() == [(str(n), f"t{n}") for n in range(10)]
