"""Forgetting reaches every place to which a member's id or private attributes are copied."""

import duckdb

from mart.upkeep import migrate
from tests.support import build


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
