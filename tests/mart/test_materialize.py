"""`mart materialize`, and the policy that later loads keep to."""

import pytest

import mart
from olap.inventory import inventory
from tests.support import build, records, run, write

MODEL = """
[facts.sale]
key = "sale_id"
time = "sold_at"
columns = { shop = "category", size = "category", units = "integer" }
measures = { sales = { count = "*" }, units_sold = { sum = "units" } }
"""


def sales(start, stop):
    rows = (f"{n},2024-{n % 12 + 1:02}-{n % 7 + 1:02},s{n % 5},{'sml'[n % 3]},{n}" for n in range(start, stop))
    return "\n".join(["sale_id,sold_at,shop,size,units", *rows])


@pytest.fixture
def shop(tmp_path):
    return build(tmp_path, MODEL, sales=sales(0, 50))


def materialized(opened, *options):
    return [row["levels"] for row in records("-C", opened.folder, "materialize", *options)]


def kept(opened):
    return [cuboid.levels for cuboid in inventory(opened.store.snapshot(), "sale").cuboids]


def test_shows_the_choice_without_changing_the_mart(shop):
    generation = shop.store.snapshot().generation
    result = run("-C", shop.folder, "materialize")
    assert "cuboid.sale_1" in result.stdout
    assert "Expected gain" in result.stderr
    assert shop.store.snapshot().generation == generation


def test_named_cuboids_are_kept_as_the_mart_grows(shop):
    assert materialized(shop, "--cuboid", "Month, shop", "--cuboid", "size") == ["size", "month, shop"]
    shop.load(*write(shop.folder, more=sales(50, 200)))
    assert kept(shop) == [["size"], ["year", "quarter", "month", "month_of_year", "shop"]]
    assert shop.cube().measures("units_sold").rows() == [(sum(range(200)),)]
    assert "no cuboid has all" in shop.cube().by("day").explain()


def test_none_holds_from_an_empty_mart_until_it_is_lifted(tmp_path):
    (tmp_path / "mart.toml").write_text(MODEL)
    opened = mart.open(tmp_path)
    assert materialized(opened, "--none") == []
    opened.load(*write(tmp_path, sales=sales(0, 50)))
    assert kept(opened) == []
    assert materialized(opened)


def test_full_covers_every_query_or_is_refused_with_its_size(shop):
    assert "day, shop, size" in materialized(shop, "--full")
    (shop.folder / "mart.toml").write_text(MODEL + "[settings]\ncuboid_rows = 20\n")
    refusal = run("-C", shop.folder, "materialize", "--full", code=1).stderr
    assert "has 50 rows" in refusal
    assert "budget is 20" in refusal
    rows = [int(row["rows"]) for row in records("-C", shop.folder, "materialize")]
    assert 0 < sum(rows) <= 20


def test_the_model_pins_cuboids_and_drops_levels(shop):
    materialized(shop, "--cuboid", "size,shop")
    edited = MODEL.replace('size = "category"', 'size = "text"') + '[cubes.sale]\ncuboids = [["weekday"]]\n'
    (shop.folder / "mart.toml").write_text(edited)
    assert kept(shop) == [["shop"], ["weekday"]]
    assert shop.check() == []


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--cuboid", "month,shp"], 1, "Did you mean 'shop'"),
        (["--cuboid", ","], 1, "at least one level"),
        (["--full", "--none"], 2, "Choose one"),
    ],
)
def test_mistakes(shop, options, code, message):
    assert message in run("-C", shop.folder, "materialize", *options, code=code).stderr
