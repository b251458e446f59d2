"""Measures that do not add up, over a shop's sales, against plain Python."""

import random
from datetime import date, timedelta
from decimal import Decimal
from statistics import mean, median, quantiles
from typing import NamedTuple

import pytest

from olap import engine, estimates, statements
from tests.support import build
from warehouse.errors import ModelError, QueryError

MODEL = """
[dimensions.buyer]
key = "buyer_id"

[facts.sale]
time = "sold_on"
dimensions = ["buyer"]
columns = { price = { type = "decimal", level = true }, aisle = "category", shelf = "category", units = "integer" }
hierarchies.place = { levels = ["aisle", "shelf"] }

[facts.sale.measures]
sales = { count = "*" }
buyers = { distinct = "buyer" }
bulk_buyers = { distinct = "buyer", where = "units > 5" }
mean_units = { avg = "units" }
median_units = { median = "units" }
high_units = { percentile = 90, of = "units", where = "price > 0.1" }
sales_each = { formula = "sales / buyers" }
recent = { count = "*", where = "sold_on > current_date - 30" }
whole_sales_each = { formula = "sales // bulk_buyers" }
last_bulk_sale = { max = "sold_on", where = "units > 5" }
"""


class Sale(NamedTuple):
    sold_on: date
    buyer_id: int
    price: Decimal
    aisle: str
    shelf: str
    units: int | None


def some_sale(rng):
    day, price = date(2020, 11, 1) + timedelta(rng.randrange(120)), Decimal(rng.choice(["0.1", "0.3", "0.7"]))
    return Sale(day, rng.randrange(25), price, rng.choice("ab"), rng.choice("xyz"), rng.choice([None, *range(9)]))


SALES = [some_sale(random.Random(seed)) for seed in range(200)]


def of_units(function, sales):
    units = [sale.units for sale in sales if sale.units is not None]
    return function(units) if units else None


def ninth_decile(units):
    return quantiles(units, n=10, method="inclusive")[8] if len(units) > 1 else units[0]


EXPECTED = {
    "buyers": lambda sales: len({sale.buyer_id for sale in sales}),
    "bulk_buyers": lambda sales: len({sale.buyer_id for sale in sales if (sale.units or 0) > 5}),
    "mean_units": lambda sales: of_units(mean, sales),
    "median_units": lambda sales: of_units(median, sales),
    "high_units": lambda sales: of_units(ninth_decile, [sale for sale in sales if sale.price > Decimal("0.1")]),
    "sales_each": lambda sales: len(sales) / len({sale.buyer_id for sale in sales}),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    lines = [Sale._fields, *(["" if value is None else str(value) for value in sale] for sale in SALES)]
    return build(tmp_path_factory.mktemp("shop"), MODEL, sale="\n".join(map(",".join, lines)))


@pytest.fixture
def little_memory(shop, monkeypatch):
    monkeypatch.setattr(estimates, "memory", lambda snapshot: 1_000)
    shop.store.snapshot().cached("statements", dict).clear()


@pytest.mark.parametrize("measure", EXPECTED)
def test_a_year_to_date_by_day_takes_a_few_queries(shop, measure, monkeypatch):
    plans, plan = [], engine.plan
    monkeypatch.setattr(engine, "plan", lambda snapshot, query: plans.append(query) or plan(snapshot, query))
    query = shop.cube().measures(f"ytd({measure})").by("day", "aisle")
    expected = [
        EXPECTED[measure]([s for s in SALES if date(day.year, 1, 1) <= s.sold_on <= day and s.aisle == aisle])
        for day, aisle in sorted({(sale.sold_on, sale.aisle) for sale in SALES})
    ]
    assert [row[-1] for row in query.rows()] == pytest.approx(expected)
    assert len(plans) < 8
    assert [row[-1] for row in query.no_cuboids().rows()] == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["mean_units", "median_units", "sales_each"])
def test_a_moving_average_of_a_ratio_pools_overlapping_days(shop, measure):
    rows = shop.cube().measures(f"moving_avg({measure}, 10)").by("day").dice(day="2020-12-01..").rows()
    expected = [EXPECTED[measure]([s for s in SALES if 0 <= (day - s.sold_on).days < 10]) for day, _ in rows]
    assert [value for _, value in rows] == pytest.approx(expected)


def test_percentiles_that_might_not_fit_in_memory_are_taken_from_counts(shop, little_memory):
    measures = ["median_units", "high_units", "buyers"]
    query = shop.cube().measures(*measures).rollup("price")
    assert "quantile" not in query.explain()
    for price, *values, _ in query.rows():
        sales = [sale for sale in SALES if price in (None, sale.price)]
        assert values == pytest.approx([EXPECTED[measure](sales) for measure in measures])
    assert query.slice(year=1999).rows() == [(None, None, None, 0, True)]


@pytest.mark.parametrize("use_cuboids", [True, False])
def test_so_are_medians_in_sql(shop, little_memory, use_cuboids):
    aggregate = "median(units)" if use_cuboids else "measure(median_units)"
    result = shop.sql(f"select {aggregate}, max(units) from sale where units < 7", use_cuboids=use_cuboids)
    assert "_reach" in result.explain()
    assert result.rows() == [(median(s.units for s in SALES if s.units is not None and s.units < 7), 6)]


@pytest.mark.parametrize("ends", ["0.1..0.3", "0.3..0.7"])
def test_a_range_of_decimals_keeps_its_ends_in_bitmaps(shop, ends):
    query = shop.cube().measures("buyers").by("price").dice(price=ends)
    assert "bitmaps" in query.explain()
    prices = map(Decimal, ends.split(".."))
    assert query.rows() == [(price, len({s.buyer_id for s in SALES if s.price == price})) for price in prices]


@pytest.mark.parametrize("text", ["shelf=z..x", "aisle=b..a", "year=Unknown..", "month=2020-11..UNKNOWN"])
def test_a_range_must_run_forwards_between_known_members(shop, text):
    with pytest.raises(QueryError, match="from an earlier known member"):
        shop.cube().dice(text).rows()


def test_dates_are_not_averaged_even_where_no_row_shows_one(shop):
    day = max({sale.sold_on for sale in SALES} - {sale.sold_on for sale in SALES if (sale.units or 0) > 5})
    with pytest.raises(QueryError, match="not a number"):
        shop.cube().measures("moving_avg(last_bulk_sale, 30)").slice(day=day).rows()


def test_a_measure_that_reads_the_clock_is_not_frozen_in_cuboids(shop):
    assert "recent: from fact_sale" in shop.cube().measures("recent").explain()
    assert "from fact_sale" in shop.sql("select measure(recent) from sale").explain()


def test_queries_asked_again_keep_their_own_answers(shop, monkeypatch):
    monkeypatch.setattr(statements, "_MOST_KEPT", 2)
    for shelf in "xxyyxzzzyxyxyxzxx":
        expected = [(sum(sale.shelf == shelf for sale in SALES),)]
        assert shop.sql(f"/**/; select measure(sales) from sale where shelf = '{shelf}'; -- end").rows() == expected
    for shelf in "xxyyxzzzyxyxyxzxx":
        assert shop.cube().measures("sales").slice(shelf=shelf).rows() == [(sum(s.shelf == shelf for s in SALES),)]


def test_a_whole_division_by_zero_is_empty(shop):
    assert shop.cube().measures("whole_sales_each").slice(year=1999).rows() == [(None,)]


@pytest.mark.parametrize(
    "measure", ['formula = "sum(sales)"', 'formula = "sales / sum(sales) over ()"', 'median = "sold_on"']
)
def test_a_measure_that_no_query_could_give_is_refused_with_the_model(tmp_path, measure):
    sale = f"{','.join(Sale._fields)}\n2020-01-01,1,1,a,x,1"
    with pytest.raises(ModelError, match=r"measures\.wrong"):
        build(tmp_path, f"{MODEL}wrong = {{ {measure} }}", sale=sale)
