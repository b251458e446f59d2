"""An edit to mart.toml takes effect at the next command, keeps the history, and loses nothing unasked."""

import shutil
from decimal import Decimal

import pytest

import mart
from tests.support import build, run, write

MODEL = """
[dimensions.client]
key = "client_id"
time = "updated_at"

[dimensions.client.columns]
job = "category"
born = { type = "date", scd = 1, private = true }

[facts.sale]
key = "id"
time = "sold_on"
dimensions = ["client"]

[facts.sale.columns]
amount = "decimal"
agent = { level = true }
code = "text"
era = { sql = "year(born)", bands = [1980], members = ["older", "younger"] }

[facts.sale.measures]
sales = { count = "*" }
revenue = { sum = "amount" }

[cubes.sales]
facts = ["sale"]
cuboids = [["month", "job", "agent", "era"]]

[sources.clients]
into = "client"
columns = ["client_id", "updated_at", "job", "born"]

[sources.sales]
into = "sale"
"""
CLIENTS = """client_id,updated_at,job,born,city
    a,2025-01-01,student,2001-01-01,York
    b,2025-01-01,retired,1950-01-01,Bath
    a,2025-03-01,nurse,2001-01-01,Hull"""
SALES = """id,sold_on,client_id,amount,agent,code,shop
    1,2025-02-01,a,10.5,Ann,007,s1
    2,2025-04-01,a,20,ann,8,s1
    3,2025-04-02,b,40,,9,s2"""
BY_JOB = [("nurse", 1), ("retired", 1), ("student", 1)]
MEASURES, COLUMNS, ATTRIBUTES = "[facts.sale.measures]", "[facts.sale.columns]", "[dimensions.client.columns]"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build(tmp_path_factory.mktemp("edits"), MODEL, clients=CLIENTS, sales=SALES).folder


@pytest.fixture
def built(original, tmp_path):
    return mart.open(shutil.copytree(original, tmp_path / "mart", symlinks=True))


def edit(built, old, new):
    path = built.folder / "mart.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def add(built, table, line):
    edit(built, table, f"{table}\n{line}")


def by(built, level, measure="sales"):
    query = built.cube().measures(measure).by(level)
    assert query.rows() == query.no_cuboids().rows()
    return query.rows()


def test_new_and_changed_measures_levels_and_bands(built):
    assert "from cuboid." in built.cube().measures("revenue").by("era").explain()
    edit(built, 'sum = "amount"', 'sum = "amount * 2"')
    assert by(built, "era", "revenue") == [("older", 80), ("younger", 61)]
    edit(built, "[1980]", "[1940]")
    add(built, MEASURES, 'smallest = { min = "amount" }')
    add(built, ATTRIBUTES, "working = { type = \"flag\", sql = \"if(job = 'nurse', 'yes', 'no')\" }")
    edit(built, 'code = "text"', "code = { level = true }")
    edit(built, "[dimensions.client]", "fiscal_year_starts = 4\n[dimensions.client]")
    assert by(built, "era", "smallest") == [("younger", Decimal("10.5"))]
    assert by(built, "working") == [("no", 2), ("yes", 1)]
    assert by(built, "code") == [("007", 1), ("8", 1), ("9", 1)]
    assert by(built, "fiscal_year") == [("FY2025", 1), ("FY2026", 2)]
    assert (by(built, "job"), built.check()) == (BY_JOB, [])


def test_history_survives_every_scd_type(built):
    line = 'job = "category"'
    answers = {0: [("retired", 1), ("student", 2)], 3: [("nurse", 2), ("retired", 1)], 4: BY_JOB}
    for scd, expected in (answers | {1: answers[3], 2: BY_JOB}).items():
        edit(built, line, line := f'job = {{ type = "category", scd = {scd} }}')
        assert by(built, "job") == expected
    assert built.check() == []


def test_loading_the_same_files_again_fills_new_columns_and_keeps_later_corrections(built):
    built.load(*write(built.folder / "later", fix="id,sold_on,client_id,amount,agent,code\n3,2025-04-02,b,41,,9"))
    add(built, ATTRIBUTES, 'city = "category"')
    add(built, COLUMNS, 'shop = "category"')
    assert by(built, "city") == [("unknown", 3)]
    assert built.load(built.folder / "files").changed
    assert by(built, "city") == [("bath", 1), ("hull", 1), ("york", 1)]
    assert by(built, "shop", "revenue") == [("s1", Decimal("30.5")), ("unknown", 41)]
    assert built.sql("select count(*) from dim_client").rows() == [(3,)]
    assert (built.load(built.folder / "files").changed, built.check()) == (False, [])


def test_rows_without_ids_are_not_doubled_by_being_read_again(tmp_path):
    built = build(tmp_path, '[facts.visit.columns]\nway = "category"', visits="way,door\nweb,a\nweb,b")
    add(built, "[facts.visit.columns]", 'door = "category"')
    built.load(tmp_path / "files")
    assert by(built, "door", "count") == [("a", 1), ("b", 1)]


def test_a_column_becomes_a_dimension(built):
    edit(built, "[facts.sale]", '[dimensions.seller]\nkey = "agent"\ncolumns.desk = "category"\n[facts.sale]')
    edit(built, '["client"]', '["client", "seller"]')
    edit(built, '"agent", "era"', '"desk"')
    edit(built, "agent = { level = true }", "")
    with pytest.raises(mart.ModelError, match="1 rows of sale have no agent, so declare that column with required"):
        built.check()
    add(built, COLUMNS, "agent = { required = false }")
    edit(built, "[sources.sales]", "[sources.seller]\n[sources.sales]")
    built.load(*write(built.folder / "later", sellers="agent,desk\nAnn,north\nann,south"))
    assert (by(built, "desk"), built.check()) == ([("north", 1), ("south", 1), ("unknown", 1)], [])


@pytest.mark.parametrize(
    ("old", "new", "loss", "column", "left"),
    [
        ('code = "text"', "", "3 values of sale.code", "amount", [Decimal("10.5"), 20, 40]),
        ('code = "text"', 'code = "integer"', "1 values of sale.code that integer cannot hold", "code", [7, 8, 9]),
        ('amount = "decimal"', 'amount = "integer"', "1 values of sale.amount", "amount", [None, 20, 40]),
        ("{ level = true }", '"category"', "2 values of sale.agent", "agent", ["ann", "ann", "unknown"]),
        (
            'code = "text"',
            'code = { values = { 9 = "8" } }',
            "2 values of sale.code that are merged",
            "code",
            ["007", "8", "8"],
        ),
    ],
)
def test_a_loss_is_refused_until_it_is_accepted(built, old, new, loss, column, left):
    edit(built, old, new)
    for command in ("cube", "migrate"):
        assert loss in run("-C", built.folder, command, code=1).stderr
    run("-C", built.folder, "migrate", "--discard")
    assert [value for (value,) in built.sql(f"select {column} from sales order by id").rows()] == left
    assert by(built, "job") == BY_JOB


def test_changes_of_type_and_spelling_that_lose_nothing_just_apply(built):
    edit(built, 'code = "text"', 'code = { type = "category", values = { 9 = "Nine" } }')
    edit(built, 'amount = "decimal"', 'amount = "number"')
    assert by(built, "code", "revenue") == [("007", 10.5), ("8", 20), ("nine", 40)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('key = "id"', 'key = "code"', "changes the key of sale"),
        (ATTRIBUTES, ATTRIBUTES + '\nclient_id = "integer"', "changes the key of client"),
        ('time = "sold_on"', 'time = "paid_on"', "changes the time of sale"),
        ("[dimensions.client]", 'timezone = "Asia/Tokyo"\n[dimensions.client]', "are stored in UTC"),
        ('sum = "amount"', 'sum = "amont"', "measures.revenue uses 'amont'"),
        ("year(born)", "CAST(agent AS INTEGER)", "facts.sale.columns.era"),
    ],
)
def test_an_edit_that_cannot_be_applied_changes_nothing(built, old, new, message):
    generation = built.store.snapshot().generation
    edit(built, old, new)
    assert message in run("-C", built.folder, "migrate", "--discard", code=1).stderr
    edit(built, new, old)
    assert (by(built, "job"), built.store.snapshot().generation) == (BY_JOB, generation)


def test_a_discarded_fact_can_be_loaded_again(built):
    (built.folder / "mart.toml").write_text(MODEL.partition("[facts.sale]")[0] + '[facts.other.columns]\nx = "text"')
    assert "all 3 rows of sale" in run("-C", built.folder, "status", code=1).stderr
    run("-C", built.folder, "migrate", "--discard")
    (built.folder / "mart.toml").write_text(MODEL)
    built.load(built.folder / "files")
    assert (by(built, "job"), built.check()) == (BY_JOB, [])


def test_an_attribute_becomes_the_time(tmp_path):
    timeless = MODEL.replace('time = "updated_at"', "").replace(ATTRIBUTES, ATTRIBUTES + '\nupdated_at = "date"')
    header, first, other, second = CLIENTS.splitlines()
    built = build(tmp_path, timeless, clients_20250501="\n".join([header, first, other]), sales=SALES)
    built.load(*write(tmp_path / "later", clients_20250601=f"{header}\n{second}"))
    assert by(built, "job") == [("nurse", 2), ("retired", 1)]
    add(built, "[dimensions.client]", 'time = "updated_at"')
    assert by(built, "job") == BY_JOB


def test_an_edit_after_forget_keeps_the_totals_and_the_forgetting(built):
    built.forget("b")
    add(built, ATTRIBUTES, 'city = "category"')
    assert by(built, "era") == [("older", 1), ("younger", 2)]
    built.load(built.folder / "files")
    assert built.sql("select count(*) from dim_client where client_id = 'b' or born < '1980-01-01'").rows() == [(0,)]
    assert (by(built, "job"), by(built, "era"), built.check()) == (BY_JOB, [("older", 1), ("younger", 2)], [])


def test_undo_goes_back_a_load_and_keeps_the_edits(built):
    built.load(*write(built.folder / "later", more="id,sold_on,client_id,amount,agent,code\n4,2025-05-02,b,1,,1"))
    edit(built, 'code = "text"', 'size = { sql = "amount", bands = [15] }')
    run("-C", built.folder, "migrate", "--discard")
    assert by(built, "size") == [("<15", 2), ("15+", 2)]
    built.undo()
    assert (by(built, "size"), built.check()) == ([("<15", 1), ("15+", 2)], [])
