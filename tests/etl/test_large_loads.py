"""The shortcuts that large loads take, on files small enough to check by eye."""

from collections import Counter

import pytest

import mart
from etl import facts
from olap.cuboids import build as cuboid_building
from tests.etl.test_feed import CLIENTS, CONTACTS, clients, contacts, jobs, load
from tests.support import build, records, run
from warehouse.constants import constants_of


@pytest.fixture
def sparse(tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "_FEW_ROWS", 0)
    calls = contacts("c1,1,2025-01-15,no", "c2,2,2025-02-15,yes")
    built = build(tmp_path, a=clients("1,2025-01-01,student", "2,2025-01-01,retired"), b=calls)
    assert {"agent", "pdays", "stated_age"} <= virtual(built)
    return built


def virtual(built):
    return set(constants_of(built.store.snapshot().con, "fact_contact"))


def test_columns_that_no_file_gave_read_as_unknown_through_every_change(sparse):
    load(sparse, late=clients("1,2025-01-10,admin"), more=contacts("c3,1,2025-03-01,no", "c2,2,2025-02-16,no"))
    sparse.forget("2")
    assert "agent" in virtual(sparse)
    assert jobs(sparse) == {"c1": "admin", "c2": "retired", "c3": "admin"}
    assert sparse.sql("SELECT DISTINCT agent, pdays FROM fact_contact").rows() == [("unknown", None)]
    assert sparse.cube().measures("contacts").by("agent", "job").rows() == [
        ("unknown", "admin", 2),
        ("unknown", "retired", 1),
    ]


def test_a_column_is_stored_once_a_file_fills_it(sparse):
    before = sparse.sql("DESCRIBE fact_contact").rows()
    load(sparse, more=f"{CONTACTS},agent,pdays\nc3,1,2025-03-01,cellular,60,1,no,ana,")
    assert virtual(sparse) & {"agent", "pdays"} == {"pdays"}
    assert sparse.sql("DESCRIBE fact_contact").rows() == before
    assert sparse.cube().measures("contacts").by("agent").rows() == [("ana", 1), ("unknown", 2)]
    assert sparse.check() == []


def test_a_copied_attribute_is_stored_once_a_member_has_it(tmp_path, monkeypatch):
    monkeypatch.setattr(facts, "_FEW_ROWS", 0)
    model = """
        dimensions.shop = { key = "shop_id", time = "at", columns = { staff = { type = "integer", scd = 4 } } }
        [facts.sale]
        key = "id"
        time = "sold"
        dimensions = ["shop"]
        measures = { staffing = { sum = "staff" } }"""
    built = build(tmp_path, model, sales="id,sold,shop_id\n1,2025-01-05,s1\n2,2025-01-06,s2")
    assert "staff" in constants_of(built.store.snapshot().con, "fact_sale")
    load(built, shops="shop_id,at,staff\ns1,2025-01-01,7")
    assert built.sql("SELECT id, staff FROM sale ORDER BY id").rows() == [("1", 7), ("2", None)]
    assert built.check() == []


def test_cuboids_built_month_by_month_agree_with_the_facts(tmp_path, monkeypatch):
    monkeypatch.setattr(cuboid_building, "_BATCH_ROWS", 700)
    run("sample", tmp_path / "feed", "--clients", 300, "--contacts", 3000)
    built = mart.open(tmp_path)
    built.load(tmp_path / "feed")
    built.materialize(cuboids=["job", "week,channel", "month,loan"])
    assert built.check() == []
    weeks = Counter(built.sql("SELECT week, channel FROM contacts", use_cuboids=False).rows())
    sizes = {row["levels"]: row["rows"] for row in records("-C", tmp_path, "materialize", "--cuboid", "week,channel")}
    assert sizes["week, channel"] == str(len(weeks))


def named(*names):
    """Enough plain rows for the file to be compared line by line, and then clients with these names."""
    plain = [f"p{number}" for number in range(60)]
    rows = [
        f"{n},2025-01-01,1990-06-15,student,single,primary,no,no,no,100,{name}"
        for n, name in enumerate(plain + list(names))
    ]
    return "\n".join([f"{CLIENTS},name", *rows])


def names(built):
    return [name for (name,) in built.sql("SELECT name FROM dim_client WHERE client_no > 60 ORDER BY client_no").rows()]


def test_known_lines_are_passed_over_and_quoted_ones_are_read(tmp_path):
    built = build(tmp_path, **{"c_2025-02-01": named('"Bo, A"', '"""Al"""', "Cy", "Di")})
    [report] = load(built, **{"c_2025-02-02": named('"Bo, A"', '"Al"', '"Cy"', "Ed")}).files
    assert (report.read, report.loaded) == (64, 2)
    assert names(built) == ["Bo, A", "Al", "Cy", "Ed"]


def test_a_line_is_not_taken_for_a_known_row_that_it_only_resembles(tmp_path):
    first = named('"Bo, A"')
    built = build(tmp_path, **{"c_2025-02-01": first})
    with pytest.raises(mart.DataError, match="line 62: the row has 12 fields"):
        load(built, **{"c_2025-02-02": named("Bo, A")})
    known = first.splitlines()[1]
    [report] = load(built, **{"c_2025-02-03": named(f'"Bo\n{known}\nA"')}).files
    assert report.read == 61
    assert names(built) == [f"Bo\n{known}\nA"]
