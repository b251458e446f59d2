"""The two public layouts, which have no ids and no years."""

import csv

import pytest

import mart
from tests.support import DATA, needs_data, records, run, write

BANK = DATA / "bank"
HEADER = (
    "age,job,marital,education,default,balance,housing,loan,"
    "contact,day,month,duration,campaign,pdays,previous,poutcome,y"
)


def calls(*dates, age=30, pdays=-1):
    rows = (f"{age},student,single,primary,no,5,no,no,cellular,{date},60,1,{pdays},0,unknown,no" for date in dates)
    return "\n".join([HEADER, *rows])


def months(folder):
    return {row["month"]: int(row["contacts"]) for row in records("-C", folder, "cube", "--by", "month")}


def test_years_follow_the_row_order_from_the_first_year(tmp_path):
    [path] = write(tmp_path, a=calls("30,nov", "30,nov", "2,dec", "5,jan"))
    assert "--first-year" in run("-C", tmp_path, "load", path).stderr
    assert months(tmp_path) == {"unknown": 4}
    run("-C", tmp_path, "load", path, "--first-year", 2015, "--replace")
    assert months(tmp_path) == {"2015-11": 2, "2015-12": 1, "2016-01": 1}


@pytest.mark.parametrize("dates", [("9,may", "3,may"), ("1,sep", "1,aug", "1,jul", "1,jun", "1,may")])
def test_rows_out_of_calendar_order_are_never_dated(tmp_path, dates):
    [path] = write(tmp_path, a=calls(*dates))
    assert "not in calendar order" in run("-C", tmp_path, "load", path, "--first-year", 2015).stderr
    assert months(tmp_path) == {"unknown": len(dates)}


def test_a_second_file_needs_a_policy_unless_its_dates_are_apart(tmp_path):
    first, again, later = write(tmp_path, a=calls("1,may", "9,may"), b=calls("5,may"), c=calls("10,may", "10,may"))
    built = mart.open(tmp_path)
    built.load(first, first_year=2015)
    built.load(later, first_year=2015)
    for year in (2015, None):
        with pytest.raises(mart.DataError, match=r"--append .* --replace"):
            built.load(again, first_year=year)
    built.load(again, first_year=2015, append=True)
    assert built.sql("SELECT count(*), count(DISTINCT contact_id), count(DISTINCT client_id) FROM contacts").rows() == [
        (5, 5, 5)
    ]


def test_replace_removes_only_rows_without_ids_and_their_clients(tmp_path):
    feed = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed\nc1,1,2025-01-01,cellular,5,1,no"
    own, old, new = write(tmp_path, feed=feed, old=calls("1,may", "2,may"), new=calls("3,jun"))
    built = mart.open(tmp_path)
    built.load(own, old, first_year=2015)
    notes = built.load(new, first_year=2015, replace=True).notes
    assert "Removed 2 contact rows that had no ids and 2 inferred client members." in notes
    assert months(tmp_path) == {"2015-06": 1, "2025-01": 1}
    assert built.sql("SELECT count(*) FROM dim_client").rows() == [(2,)]
    assert built.check() == []


def test_a_day_that_the_month_lacks_is_a_bad_row(tmp_path):
    [path] = write(tmp_path, a=calls("1,apr", "31,apr"))
    assert "line 3, column day: '31' is not a day of that month" in run("-C", tmp_path, "load", path, code=1).stderr
    assert not (tmp_path / "mart.toml").exists()


def test_repeat_clients_are_linked(bank_mart):
    """Two columns that the rule does not use confirm the links."""
    agree = bank_mart.sql("""
        SELECT count(*), count_if((poutcome = 'success') = was_subscribed), count_if(previous = calls_before)
        FROM (SELECT *, lag(subscribed) OVER w AS was_subscribed, lag(previous + campaign) OVER w AS calls_before
              FROM contacts WINDOW w AS (PARTITION BY client_id ORDER BY day))
        WHERE was_subscribed IS NOT NULL""")
    assert agree.rows() == [(6361, 6361, 6347)]
    assert bank_mart.cube().measures("clients").rows() == [(38_850,)]
    assert bank_mart.check() == []


def test_each_row_keeps_its_own_attributes(bank_mart):
    columns = ["age", "job", "education", "housing", "loan", "balance", "duration"]
    with (BANK / "bank-full.csv").open() as file:
        expected = [tuple(row[name] for name in columns) for row in csv.DictReader(file, delimiter=";")]
    found = bank_mart.sql(
        f"SELECT {', '.join(columns).replace('balance', 'balance::INT')} FROM contacts "
        "ORDER BY split_part(contact_id, '-', 2)::INT"
    )
    assert [tuple(map(str, row)) for row in found.rows()] == expected


@needs_data
@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("resaved/bank-full.xlsx", (45_211, 5_289, 3)),
        ("resaved/tiny_spaced_headers.csv", (5, 0, 0)),
        ("bank-additional.csv", (4_119, 451, 0)),
        ("resaved/kaggle_bank_deposit_extra_col.csv", "missing columns: default"),
        ("resaved/openml_1461.arff", "missing columns"),
        ("resaved/portuguese_headers.csv", "missing columns"),
        ("bank+marketing.zip", "--member"),
    ],
)
def test_files_as_others_saved_them(tmp_path, name, outcome):
    built = mart.open(tmp_path)
    if isinstance(outcome, str):
        with pytest.raises(mart.DataError, match=outcome):
            built.load(BANK / name)
    else:
        built.load(BANK / name)
        assert built.sql("SELECT count(*), count_if(subscribed), count(DISTINCT year) FROM contacts").rows() == [
            outcome
        ]
