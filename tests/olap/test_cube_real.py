"""Known answers on the public data."""

import csv
from decimal import Decimal

import pandas as pd
import pytest
from scipy.stats import binomtest

import mart
from tests.support import DATA, needs_data, records, run
from warehouse.errors import QueryError

pytestmark = needs_data


@pytest.fixture(scope="module")
def additional_mart(tmp_path_factory):
    built = mart.open(tmp_path_factory.mktemp("additional"))
    built.load(DATA / "bank" / "bank-additional-full.csv")
    return built


@pytest.fixture(scope="module")
def calls():
    return pd.read_csv(DATA / "bank" / "bank-full.csv", sep=";")


@pytest.mark.parametrize(("fixture", "name"), [("bank_mart", "bank-full"), ("additional_mart", "bank-additional-full")])
def test_months_of_the_full_files(request, fixture, name):
    found = records("-C", request.getfixturevalue(fixture).folder, "cube", "--rollup", "month")
    with (DATA / "bank" / "expected" / f"{name}.year_month.csv").open() as file:
        expected = [(f"{row['year']}-{row['month']:0>2}", row["rows"], row["yes"]) for row in csv.DictReader(file)]
    months = [(row["month"], row["contacts"], row["subscriptions"]) for row in found if row["subtotal"] == "false"]
    assert months == expected
    assert int(found[-1]["contacts"]) == sum(int(rows) for _, rows, _ in expected)


def test_a_filter_finer_than_the_data_is_refused(additional_mart):
    result = run("-C", additional_mart.folder, "cube", "--dice", "day=2009-04-21..2009-05-21", code=1)
    assert "finer than the data" in result.stderr
    assert additional_mart.cube().measures("contacts").by("day").rows() == [("unknown", 41_188)]


def test_a_time_filter_reports_undated_rows(tmp_path):
    built = mart.open(tmp_path)
    built.load(DATA / "bank" / "bank.csv")
    query = built.cube().measures("contacts")
    assert query.rollup("year").rows() == [("unknown", 4_521, False), (None, 4_521, True)]
    assert query.slice(year=2009).notes == ("The time filter left out 4,521 undated rows.",)
    assert query.measures("ytd(contacts)").by("month").rows() == [("unknown", 4_521, None)]


def test_pooling_years_is_said(bank_mart):
    months = bank_mart.cube().by("month_of_year")
    assert "pools the years 2008 to 2010" in months.notes[0]
    assert "2009 to 2010" in months.dice(month="2009-06..").notes[0]
    assert not months.slice(year=2009).notes and not months.pivot("year").notes


def test_the_top_members_and_the_others(bank_mart, calls):
    counts = calls.job.value_counts()
    rest = calls[~calls.job.isin(counts.index[:3])]
    found = bank_mart.cube().measures("contacts", "median_duration", "share(contacts)").by("job").top(3).rows()
    assert [row[:2] for row in found[:3]] == list(counts.items())[:3]
    assert found[3] == ("(other)", len(rest), rest.duration.median(), len(rest) / len(calls))


def test_the_top_members_of_each_group(bank_mart, calls):
    counts = calls.groupby("marital").job.value_counts()
    found = bank_mart.cube().measures("contacts").by("marital").rollup("job").top(1).rows()
    expected = []
    for marital, own in counts.groupby("marital"):
        expected += [(*own.index[0], own.iloc[0]), (marital, "(other)", own.iloc[1:].sum()), (marital, None, own.sum())]
    assert {row[:3] for row in found[:-1]} == set(expected)
    assert [row[1] is None for row in found] == [False, False, True] * 3 + [True]


def test_ranks_are_among_the_rows_that_pass(bank_mart, calls):
    jobs = (calls.y == "yes").groupby(calls.job).agg(["mean", "size"])
    best = jobs[(jobs["size"] >= 1000) & (jobs["mean"] > 0.11)].sort_values("mean", ascending=False)
    query = bank_mart.cube().measures("rank(conversion_rate)").by("job").sort("conversion_rate:desc")
    assert query.having("contacts >= 1000", "conversion_rate>11%").rows() == [
        (job, n) for n, job in enumerate(best.index, 1)
    ]


@pytest.mark.parametrize("percent", [95, 80])
def test_intervals_are_wilsons(bank_mart, percent):
    query = bank_mart.cube().measures("subscriptions", "contacts", f"ci(conversion_rate, {percent})")
    for _, won, tried, *interval in query.by("day").slice(month="2008-12").rows():
        assert interval == pytest.approx(binomtest(won, tried).proportion_ci(percent / 100, "wilson"))


def test_a_months_parent_is_its_quarter(bank_mart):
    query = bank_mart.cube().measures("parent_share(contacts)", "share(contacts)").by("month").slice(year=2008)
    assert query.rows()[0] == ("2008-05", 7957 / (7957 + 4486), 7957 / 27_729)


def test_foodmarts_known_answers(foodmart):
    def cents(query):
        return [round(Decimal(value), 2) for value in query.rows()[0]]

    def last(query):
        return [row[-1] for row in query.rows()]

    sales = foodmart.cube("sales").slice(year=1997)
    units, customers = sales.measures("unit_sales"), sales.measures("customer_count")
    assert last(units) == [266_773] and last(units.by("quarter")) == [66_291, 62_610, 65_848, 72_024]
    assert units.by("product_family").rows() == [("Drink", 24_597), ("Food", 191_940), ("Non-Consumable", 50_236)]
    assert units.by("store_state").rows() == [("USA", "CA", 74_748), ("USA", "OR", 67_659), ("USA", "WA", 124_366)]
    assert last(customers) == [5_581] and last(customers.by("quarter")) == [2_981, 2_973, 3_026, 3_261]
    money = sales.measures("store_sales", "store_cost", "promotion_sales")
    assert cents(money) == [Decimal("565238.13"), Decimal("225627.23"), Decimal("151211.21")]
    stock = foodmart.cube("warehouse").measures("warehouse_sales", "units_shipped")
    assert cents(stock) == [Decimal("196770.89"), 207_726]
    assert cents(foodmart.cube("warehouse_and_sales")) == [Decimal("565238.13"), Decimal("196770.89")]
    pay = foodmart.cube("hr").measures("org_salary", "number_of_employees").slice(year=1997)
    assert cents(pay) == [Decimal("39431.67"), 616]
    assert cents(pay.slice(employees="Derrick Whelply"))[0] == Decimal("36494.07")


def test_members_that_share_a_name_stay_apart(foodmart):
    units = foodmart.cube("sales").measures("unit_sales")
    dairy = units.by("product_department").slice(product_department="Dairy")
    assert [row[:2] for row in dairy] == [("Drink", "Dairy"), ("Food", "Dairy")]
    assert units.pivot("product_department").slice(product_department="Dairy").columns == [
        "Drink / Dairy",
        "Food / Dairy",
    ]
    with pytest.raises(QueryError, match="5,581 columns"):
        units.by("product_name").pivot("customer_id").rows()


def test_periods_of_a_models_own_calendar(foodmart):
    query = foodmart.cube("sales").measures("previous(unit_sales)", "ytd(unit_sales)", "ytd(customer_count)")
    assert query.by("quarter").slice(quarter="Q4").rows() == [(1997, "Q4", 65_848, 266_773, 5_581)]
    assert {row[-3] for row in query.rollup("month").slice(month=6).rows()[:3]} == {66_291 + 62_610}
    pay = foodmart.cube("hr").measures("org_salary", "last_year(org_salary)", "previous(org_salary)").by("month").rows()
    assert [row[-2] for row in pay] == [None] * 12 + [row[-3] for row in pay[:12]]
    assert [row[-1] for row in pay] == [None] + [row[-3] for row in pay[:-1]]
