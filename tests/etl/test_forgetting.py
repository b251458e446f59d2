"""Forgetting reaches every place to which a member's id or private attributes are copied."""

import duckdb
import pytest

import mart
from mart.upkeep import migrate
from tests.support import build, write


def traces(built, *words):
    """The tables and exported files that hold any of the words."""
    con = built.store.snapshot().con
    tables = "SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE database_name = current_database()"
    contents = {name: con.execute(f"FROM {name}").fetchall() for (name,) in con.execute(tables).fetchall()}
    contents |= {path: duckdb.sql(f"FROM '{path}'").fetchall() for path in built.folder.rglob("*.parquet")}
    return [place for place, rows in contents.items() if any(word in repr(rows) for word in words)]


def test_a_parent_is_forgotten_in_its_tree(tmp_path):
    model = """
        dimensions.staff = { key = "id", columns = { boss = "text" }, hierarchies.org = { parent = "boss" } }
        facts.sale = { key = "sale_id", dimensions = ["staff"], measures = { sales = { count = "*" } } }"""
    built = build(tmp_path, model, staff="id,boss\nSECRET,\nbo,SECRET", sales="sale_id,id\n1,SECRET\n2,bo")
    built.export(tmp_path / "export")
    built.forget("SECRET")
    assert traces(built, "SECRET") == []
    rows = built.cube().measures("sales").by("org").rows()
    assert {row[0]: row[-1] for row in rows} == {"forgotten-1": 2, "bo": 1}


def test_a_member_is_forgotten_in_the_dimensions_that_include_it(tmp_path):
    model = """
        dimensions.person = { key = "pid", columns = { name = { type = "text", private = true, level = true } } }
        dimensions.account = { key = "aid", includes = ["person"], columns = { loud = { sql = "upper(name)" } } }
        dimensions.card = { key = "cid", includes = { account = { prefix = "a_" } } }
        facts.sale = { key = "id", dimensions = ["card"], measures = { sales = { count = "*" } } }"""
    built = build(
        tmp_path,
        model,
        person="pid,name\nSECRET,Zelda\np2,Bo",
        account="aid,pid\na1,SECRET\na2,p2",
        card="cid,aid\nc1,a1\nc2,a2",
        sale="id,cid\n1,c1\n2,c2",
    )
    built.materialize(cuboids=["a_name"])
    built.forget("SECRET", dimension="person")
    assert traces(built, "SECRET", "Zelda", "ZELDA") == []
    assert built.sql("SELECT a_pid, a_name FROM dim_card ORDER BY 1").rows() == [
        ("forgotten-1", "unknown"),
        ("p2", "Bo"),
    ]
    assert built.check() == []


def linked_by(scd):
    return f"""
        dimensions.person = {{ key = "pid", columns = {{ name = {{ type = "text", private = true }} }} }}
        dimensions.account = {{ key = "aid", time = "at", includes = ["person"], columns.pid.scd = {scd} }}
        facts.sale = {{ key = "id", time = "sold", dimensions = ["account"], measures.sales.count = "*" }}"""


def test_a_link_cannot_be_kept_in_a_history_table(tmp_path):
    with pytest.raises(mart.ModelError, match="pid naming another member"):
        build(tmp_path, linked_by(4), person="pid,name\np1,Bo")


@pytest.mark.parametrize("scd", range(4))
def test_a_former_holder_is_forgotten_however_the_link_changes(tmp_path, scd):
    accounts = "aid,at,pid\na1,2025-01-01,SECRET\na1,2025-03-01,p2\na2,2025-01-01,p2\na2,2025-03-01,SECRET"
    sales = "id,sold,aid\n1,2025-02-01,a1\n2,2025-04-01,a1\n3,2025-02-01,a2\n4,2025-04-01,a2"
    built = build(tmp_path, linked_by(scd), person="pid,name\nSECRET,Zelda\np2,Bo", account=accounts, sale=sales)
    assert set(built.sql("SELECT pid, name FROM dim_account")) == {("SECRET", "Zelda"), ("p2", "Bo")}
    built.forget("SECRET", dimension="person")
    assert traces(built, "SECRET", "Zelda") == []
    assert built.check() == []
    built.load(*write(tmp_path, later="aid,at,pid\na1,2025-05-01,SECRET"))
    assert traces(built, "SECRET", "Zelda") == []
    assert built.cube().measures("sales").rows() == [(4,)]


def test_private_values_leave_the_profile_and_the_cuboids(tmp_path):
    model = """
        [dimensions.person]
        key = "pid"
        time = "at"
        columns.faith = { type = "category", private = true }
        columns.pay = { type = "integer", private = true, scd = 4 }
        [facts.sale]
        key = "id"
        time = "sold"
        dimensions = ["person"]
        measures = { total = { sum = "pay" } }"""
    people = "pid,at,faith,pay\np1,2025-01-01,jedi,10\np2,2025-01-01,jedi,3"
    built = build(tmp_path, model, person=people, sale="id,sold,pid\n1,2025-02-01,p1\n2,2025-02-01,p2")
    built.materialize(cuboids=["faith"])
    built.forget("p1")
    for _ in range(2):
        assert built.cube().measures("total").by("faith").rows() == [("jedi", 3), ("unknown", None)]
        assert built.check() == []
        migrate(built.store, rebuild=True)


def test_an_id_inside_another_members_key_stays_forgotten(tmp_path):
    model = """
        dimensions.person = { key = "pid", columns = { name = { type = "text", private = true } } }
        dimensions.account = { key = ["pid", "n"], includes = ["person"] }
        dimensions.card = { key = "cid", includes = { account = { prefix = "a_" } } }
        lists.frozen = { dimension = "account", columns = { why = "text" } }
        facts.sale = { key = "id", dimensions = ["account"], measures.sales.count = "*" }"""
    files = {"card": "cid,pid,n\nc1,SECRET,1", "frozen": "pid,n,why\nSECRET,1,asked", "sale": "id,pid,n\n1,SECRET,1"}
    built = build(tmp_path, model, person="pid,name\nSECRET,Zelda", account="pid,n\nSECRET,1", **files)
    built.forget("SECRET", dimension="person")
    assert traces(built, "SECRET", "Zelda") == []
    built.load(*write(tmp_path / "later", **files, more="id,pid,n\n2,SECRET,1"))
    assert traces(built, "SECRET", "Zelda") == []
    assert built.sql("SELECT pid, n FROM dim_account").rows() == [("forgotten-1", "1")]
    assert built.sql("FROM frozen").rows() == [("forgotten-1", "1", "asked")]
    assert built.cube().measures("sales").rows() == [(2,)]
    assert built.check() == []
