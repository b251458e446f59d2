"""Cuboids and bitmaps follow every kind of load, and answer as plain Python does."""

import random
import shutil
import statistics
from collections import defaultdict
from datetime import date, timedelta

import duckdb
import pytest

import mart
from olap.cuboids import sightings, verify
from olap.inventory import inventory
from tests.support import build, write

SHOP = """
[dimensions.customer]
key = "customer_id"
time = "updated_at"
columns.segment = "category"
columns.region = { type = "category", scd = 1 }

[facts.sale]
key = "sale_id"
time = "sold_at"
dimensions = ["customer"]
columns.customer_id = { required = false }
columns.shop = { type = "text", level = true }
columns.floor = { type = "integer", level = true }
columns.units = "integer"
columns.price = "decimal"

[facts.sale.measures]
sales = { count = "*" }
customers = { distinct = "customer" }
units_sold = { sum = "units" }
big_units = { sum = "units", where = "units > 5" }
avg_price = { avg = "price" }
price_variance = { variance = "price" }
median_units = { median = "units" }
"""
EXTREMES = 'top_price = { max = "price" }\nweight = { sum = "units * 0.1e0" }\n'
HEADER = "sale_id,customer_id,sold_at,shop,floor,units,price"
CUSTOMERS = "customer_id,updated_at,segment,region\na,2020-01-01,x,north\nb,2020-01-01,y,south"


def values(sales, name, keep=lambda value: True):
    return [sale[name] for sale in sales if sale[name] is not None and keep(sale[name])]


def unless_few(function, numbers, fewest=1):
    return function(numbers) if len(numbers) >= fewest else None


MEASURES = {
    "sales": len,
    "customers": lambda sales: len(set(values(sales, "customer"))),
    "units_sold": lambda sales: unless_few(sum, values(sales, "units")),
    "big_units": lambda sales: unless_few(sum, values(sales, "units", lambda units: units > 5)),
    "avg_price": lambda sales: unless_few(statistics.mean, values(sales, "price")),
    "price_variance": lambda sales: unless_few(statistics.variance, values(sales, "price"), 2),
    "median_units": lambda sales: unless_few(statistics.median, values(sales, "units")),
    "top_price": lambda sales: unless_few(max, values(sales, "price")),
    "weight": lambda sales: unless_few(lambda units: sum(units) / 10, values(sales, "units")),
}


def stock_of(opened, fact="sale"):
    return inventory(opened.store.snapshot(), fact)


def problems(opened):
    snapshot = opened.store.snapshot()
    return verify(snapshot.con, snapshot.model)


def as_csv(header, rows):
    return "\n".join([header, *(",".join("" if value is None else str(value) for value in row) for row in rows)])


def random_sale(draw):
    return {
        "customer": draw.choice([*"abcdefgh", None]),
        "day": date(2023, 12, 20) + timedelta(draw.randrange(60)),
        "shop": draw.choice(["o'hare", "é=1", "mall", "unknown"]),
        "floor": draw.choice([-1, 2, None]),
        "units": draw.choice([None, None, -3, 3, 7, 9]),
        "price": draw.choice([None, 0.25, 1.5, 1000.75]),
    }


@pytest.mark.parametrize(("seed", "more_measures", "small_fact"), [(1, "", 0), (3, EXTREMES, 1000)])
def test_random_loads_answer_as_python_does(tmp_path, monkeypatch, seed, more_measures, small_fact):
    """New, late and corrected sales, back-dated segments and overwritten regions."""
    monkeypatch.setattr(sightings, "_SMALL_FACT", small_fact)
    draw = random.Random(seed)
    (tmp_path / "mart.toml").write_text(SHOP + more_measures)
    opened, sales, history = mart.open(tmp_path), {}, defaultdict(dict)
    measures = list(opened.store.model().cube().measures)
    for night in range(4):
        new = {draw.randrange(90): random_sale(draw) for _ in range(12 if night else 120)}
        seen = date(2024, 1, 1) + timedelta([-99, 30, 10, 20][night])
        moved = [(c, seen, draw.choice("xyz"), draw.choice("ns")) for c in draw.sample("abcdefgh", 3 if night else 8)]
        sales |= new
        for customer, when, *attributes in moved:
            history[customer][when] = attributes
        texts = {
            "sales": as_csv(HEADER, [(key, *sale.values()) for key, sale in new.items()]),
            "customers": as_csv("customer_id,updated_at,segment,region", moved),
        }
        opened.load(*write(tmp_path / str(night), **texts), as_of=date(2024, 3, 1 + night))
        assert problems(opened) == []

        flat = []
        for sale in sales.values():
            versions = history.get(sale["customer"], {date.min: ["unknown"] * 2})
            segment, region = versions[max(w for w in versions if w <= sale["day"])][0], versions[max(versions)][1]
            flat.append(sale | {"segment": segment, "region": region, "month": f"{sale['day']:%Y-%m}"})
        for by in (["segment"], ["month", "region"], ["month", "floor"], ["day", "shop", "segment"], []):
            groups = defaultdict(list)
            for sale in flat:
                groups[tuple("unknown" if sale[level] is None else sale[level] for level in by)].append(sale)
            query = opened.cube().measures(*measures).by(*by)
            assert "smallest cuboid" in query.explain()
            found = {row[: len(by)]: row[len(by) :] for row in query.rows()}
            assert found.keys() == groups.keys()
            for key, group in groups.items():
                assert found[key] == pytest.approx(tuple(MEASURES[name](group) for name in measures)), (by, key)
    assert stock_of(opened).chosen_at < len(sales), "the later loads should have been applied as changes"


def test_a_correction_empties_a_cell_and_a_sum(tmp_path):
    sales = f"{HEADER}\n1,a,2024-01-05,mall,1,4,1\n2,a,2024-01-06,mall,1,,1\n3,b,2024-02-01,kiosk,1,2,1"
    opened = build(tmp_path, SHOP, customers=CUSTOMERS, sales=sales)
    opened.load(*write(tmp_path, fixes=f"{HEADER}\n1,a,2024-01-05,mall,1,,1\n3,a,2024-01-09,mall,1,,1"))
    query = opened.cube().measures("sales", "customers", "units_sold").by("month", "shop")
    assert "fact rows" not in query.explain()
    assert query.rows() == [("2024-01", "mall", 3, 1, None)]


def test_one_customer_on_three_days_in_two_shops_is_one_in_every_total(tmp_path):
    sales = f"{HEADER}\n1,a,2024-01-05,mall,1,1,1\n2,a,2024-01-06,kiosk,1,1,1\n3,a,2024-05-01,mall,1,1,1"
    query = build(tmp_path, SHOP, customers=CUSTOMERS, sales=sales).cube().measures("customers")
    query = query.rollup("month", "shop")
    assert "bitmaps" in query.explain()
    assert {row["customers"] for row in query.to_pandas().to_dict("records")} == {1}
    assert query.rows() == query.no_cuboids().rows()


def test_distinct_counts_that_no_bitmap_covers(feed_mart):
    query = feed_mart.cube().measures("clients").by("marital", "channel").dice("year=2025..")
    assert "bitstring_agg" in query.explain()
    seen = defaultdict(set)
    for *key, client in feed_mart.sql("SELECT marital, channel, client_id FROM contacts WHERE year >= 2025").rows():
        seen[tuple(key)].add(client)
    assert {row[:2]: row[2] for row in query.rows()} == {key: len(clients) for key, clients in seen.items()}


def test_a_total_that_outgrows_64_bits_is_widened(tmp_path):
    def sales(*keys):
        return "\n".join([HEADER, *(f"{key},a,2024-01-05,mall,1,{4 * 10**18},1" for key in keys)])

    opened = build(tmp_path, SHOP, customers=CUSTOMERS, sales=sales(1, 2) + "\n8,a,2024-01-05,mall,1,0,1")
    assert stock_of(opened).state_types["_units_sold_sum"] == "BIGINT"
    opened.load(*write(tmp_path, more=sales(3, 4, 5)))
    assert opened.cube().measures("units_sold").rows() == [(20 * 10**18,)]
    assert problems(opened) == []


def test_values_too_large_to_square_still_load(tmp_path):
    sales = f"{HEADER}\n1,a,2024-01-05,mall,1,{10**16},1\n2,a,2024-01-05,mall,1,{3 * 10**16},1"
    opened = build(tmp_path, SHOP + 'spread = { variance = "units" }', customers=CUSTOMERS, sales=sales)
    assert opened.cube().measures("spread").rows() == [(pytest.approx(2e32),)]


def test_fragments_are_merged(tmp_path, monkeypatch):
    monkeypatch.setattr("olap.cuboids.deltas._SPARE_ROWS", 0.1)
    first = "\n".join([HEADER, *(f"{key},a,2024-01-05,mall,1,1,1" for key in range(10))])
    opened = build(tmp_path, SHOP, customers=CUSTOMERS, sales=first)
    opened.load(*write(tmp_path, more=f"{HEADER}\n11,a,2024-01-05,mall,1,1,1"))
    [cuboid] = stock_of(opened).cuboids
    assert opened.sql(f"SELECT _rows FROM {cuboid.table}").rows() == [(11,)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE {cuboid} SET _rows = _rows + 1 WHERE rowid = 0", "in 1 cells"),
        ("DELETE FROM {cuboid} WHERE rowid = 0", "differs from fact_contact"),
        ("DROP TABLE {cuboid}", "is missing"),
        ("DELETE FROM {bitmaps} WHERE level = 'job' AND month = 202401", "by month and job"),
    ],
)
def test_verify_finds_damage(feed_mart, tmp_path, damage, message):
    stock = stock_of(feed_mart, "contact")
    with duckdb.connect(shutil.copyfile(feed_mart.folder / "mart.duckdb", tmp_path / "copy.duckdb")) as con:
        con.execute(damage.format(cuboid=stock.cuboids[0].table, bitmaps=stock.bitmap_tables[0]))
        [problem] = verify(con, feed_mart.store.model())
    assert message in problem


def test_the_choice_fits_the_budget_and_serves_common_queries(bank_mart):
    stock = stock_of(bank_mart, "contact")
    assert sum(cuboid.rows for cuboid in stock.cuboids) <= 100_000
    assert stock.smallest({"month"}).rows < 2_000
    for levels in ({"year", "quarter", "month"}, {"day"}, {"month", "job"}, {"job", "education"}, {"week", "channel"}):
        assert stock.smallest(levels), levels


def test_facts_without_a_time_and_with_large_levels(foodmart):
    query = foodmart.cube("sales").measures("unit_sales", "customer_count").by("gender")
    assert "fact rows" not in query.explain()
    assert query.rows() == [("F", 131_558, 2_755), ("M", 135_215, 2_826)]
    assert not any("employees" in cuboid.levels for cuboid in stock_of(foodmart, "salary").cuboids)


def test_a_model_with_more_levels_than_a_mask_has_bits(tmp_path):
    names = [f"c{number}" for number in range(70)]
    model = "[facts.event.columns]\n" + "\n".join(f'{name} = "category"' for name in names)
    draw = random.Random(0)
    rows = [[draw.choice("ab") for _ in names] for _ in range(300)]
    opened = build(tmp_path, model, events=as_csv(",".join(names), rows))
    assert stock_of(opened, "event").cuboids
    assert problems(opened) == []


@pytest.mark.parametrize("levels", [("day", "age_band"), ("year", "weekday", "job", "month_of_year")])
def test_a_long_answer_is_sorted_like_any_other(feed_mart, bank_mart, levels):
    for opened in (feed_mart, bank_mart):
        query = opened.cube().by(*levels)
        assert query.table == query.limit(10**9).table
