"""The small cases in which cubes most often go wrong. Each is asked of cuboids and of the facts."""

import json
from datetime import date

import pytest

from tests.support import build, records, run, write
from warehouse.errors import QueryError

CLIENT_HEADER = "client_id,updated_at,birth_date,job,marital,education,default,housing,loan,balance,name,phone"
CONTACT_HEADER = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed"
JOBS = {"s": "student", "u": "", "q": "o'neil", "c": '"a, b"', "e": "x=y", "d": "1..2", "f": "=1+1"}
CLIENTS = "\n".join(
    [
        CLIENT_HEADER,
        *(f"{key},2008-01-01,1980-01-01,{job},single,primary,no,no,no,5,Ann,555" for key, job in JOBS.items()),
    ]
)
CALLS = [
    ("s", "2009-01-10", "cellular", 100, "yes"),
    *[("u", "2009-01-11", "cellular", "", "no")] * 9,
    ("q", "2009-02-02", "cellular", 10, "no"),
    ("q", "2009-03-31", "telephone", 20, "yes"),
    ("q", "2009-04-01", "cellular", 30, "no"),
    *(("c", day, "cellular", 1, "no") for day in ("2009-04-20", "2009-04-21", "2009-05-21", "2009-05-22")),
    ("e", "2009-07-15", "telephone", 1, "no"),
    *(("d", day, "cellular", 1, "no") for day in ("2009-12-27", "2009-12-28", "2009-12-31", "2010-01-03")),
    ("f", "2010-01-04", "cellular", 1, "yes"),
    ("f", "2010-02-28", "cellular", 1, "no"),
]
CONTACTS = "\n".join(
    [CONTACT_HEADER, *(f"{n},{who},{day},{how},{time},1,{won}" for n, (who, day, how, time, won) in enumerate(CALLS))]
)


def monthly_mart(folder):
    built = build(folder, clients=CLIENTS, contacts=CONTACTS)
    run("-C", folder, "materialize", "--cuboid", "month,job,channel")
    return built


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return monthly_mart(tmp_path_factory.mktemp("cases")).cube()


def rows(query):
    assert query.rows() == query.no_cuboids().rows()
    return query.rows()


def test_days_of_one_in_one_and_none_in_nine_make_ten_percent(cube):
    found = rows(cube.measures("conversion_rate").rollup("day").slice(month="2009-01"))
    assert [row[-2:] for row in found] == [(1, False), (0, False), *[(0.1, True)] * 4]


def test_an_average_ignores_missing_values(cube):
    assert rows(cube.measures("contacts", "avg_duration").slice(month="2009-01")) == [(10, 100)]


def test_over_no_rows_a_count_is_zero_and_a_rate_is_empty(cube):
    nothing = cube.measures("contacts", "clients", "conversion_rate", "calls").slice(month="2009-06")
    assert rows(nothing) == [(0, 0, None, None)]
    assert rows(nothing.by("job")) == [] and nothing.by("job").notes == ("No facts pass the filters.",)
    pivot = (
        cube.measures("contacts", "conversion_rate")
        .by("channel")
        .pivot("year")
        .slice(channel=["telephone", "cellular"])
    )
    assert rows(pivot)[1] == ("telephone", 2, 0.5, 0, None)


def test_a_range_of_days_is_not_answered_by_whole_months(cube):
    assert "from cuboid." in cube.by("month").explain()
    query = cube.measures("contacts").by("month").dice(day=slice(date(2009, 4, 21), date(2009, 5, 21)))
    assert rows(query) == [("2009-04", 1), ("2009-05", 1)]


def test_a_week_spans_two_months_and_new_year(cube):
    weeks = cube.measures("contacts").by("week")
    assert rows(weeks.slice(week="2009-W14")) == [("2009-W14", 2)]
    assert rows(weeks.dice(week="2009-W52..")) == [("2009-W52", 1), ("2009-W53", 3), ("2010-W01", 1), ("2010-W08", 1)]
    assert rows(weeks.by("year").slice(week="2009-W53")) == [("2009-W53", 2009, 2), ("2009-W53", 2010, 1)]
    assert rows(weeks.measures("previous(contacts)").slice(week="2010-W01")) == [("2010-W01", 1, 3)]


def test_one_client_is_one_in_every_total(cube):
    found = rows(cube.measures("clients").by("channel").rollup("day").slice(job="o'neil"))
    assert len(found) == 14 and {row[-2] for row in found} == {1}
    assert rows(cube.measures("clients").rollup("year").pivot("channel").slice(job="o'neil"))[-1] == (
        None,
        1,
        1,
        1,
        True,
    )


def test_excluding_students_keeps_unknown_jobs_which_are_not_subtotals(cube):
    found = rows(cube.measures("contacts").rollup("job").dice("job!=student"))
    assert found[-2:] == [("unknown", 9, False), (None, len(CALLS) - 1, True)]


def test_january_has_a_previous_month_when_filtered_to_its_year(cube):
    query = cube.measures("previous(contacts)", "change(contacts)", "growth(contacts)").by("month").slice(year=2010)
    assert rows(query)[0] == ("2010-01", 3, -1, -1 / 3)


def test_year_to_date_includes_january_when_filtered_from_february(cube):
    query = cube.measures("ytd(contacts)", "ytd(clients)", "ytd(conversion_rate)").by("month").dice(month="2009-02..")
    assert rows(query)[:2] == [("2009-02", 11, 3, 1 / 11), ("2009-03", 12, 3, 2 / 12)]
    assert rows(query)[-1] == ("2010-02", 3, 2, 1 / 3)


def test_a_month_with_no_rows_is_not_skipped(cube):
    query = cube.measures("previous(contacts)", "growth(contacts)", "moving_avg(contacts)", "previous(avg_duration)")
    assert rows(query.by("month").slice(month="2009-07")) == [("2009-07", 0, None, 1, None)]


def test_nothing_is_known_of_periods_before_the_data(cube):
    query = cube.measures("change(contacts)", "last_year(contacts)", "moving_avg(contacts, 2)").by("month")
    assert rows(query)[:2] == [("2009-01", None, None, None), ("2009-02", -9, None, 5.5)]
    assert rows(query)[-2] == ("2010-01", -1, 10, 2.5)


def test_the_month_before_april_includes_31_march(cube):
    query = cube.measures("previous(contacts)", "change(contacts)").by("month").dice(day="2009-04-01..2009-04-30")
    assert rows(query) == [("2009-04", 1, 2)] and not query.notes


def test_part_of_a_period_has_no_change_against_a_whole_one(cube):
    query = cube.measures("previous(contacts)", "change(contacts)", "ytd(contacts)").by("month")
    query = query.dice(day="2009-04-21..2009-05-21")
    assert rows(query) == [("2009-04", 1, None, 15), ("2009-05", 3, None, 16)]
    assert "only part" in query.notes[0]


def test_the_same_months_of_each_year_are_compared(cube):
    query = cube.measures("contacts", "change(contacts)").by("year").slice(month_of_year="January")
    assert rows(query) == [(2009, 10, None), (2010, 2, -8)]
    across = cube.measures("ytd(contacts)").by("month_of_year").pivot("year")
    assert rows(across)[:3] == [("jan", 10, 2), ("feb", 11, 3), ("mar", 12, None)]


def test_a_sliced_period_serves_for_comparisons(cube):
    query = cube.measures("change(contacts)").by("channel")
    assert rows(query.slice(month="2009-05")) == [("2009-05", "cellular", -1)]
    with pytest.raises(QueryError, match="needs a time level"):
        query.rows()
    with pytest.raises(QueryError, match="neither lies within"):
        query.by("week", "month").rows()


@pytest.mark.parametrize(("job", "count"), [("o'neil", 3), ("a, b", 4), ("x=y", 1), ("1..2", 4), ("=1+1", 2)])
def test_members_with_awkward_names(cube, job, count):
    counted = cube.measures("contacts").by("job")
    for query in (counted.slice(job=job), counted.dice(job=job), counted.dice(f'job="{job}"')):
        assert rows(query) == [(job, count)]
    assert len(rows(counted.dice(job=[job, "student"]))) == 2
    assert job in cube.measures("contacts").pivot("job").columns


def test_a_late_row_and_a_change_of_job_reach_a_kept_query(tmp_path):
    built = monthly_mart(tmp_path)
    query = built.cube().measures("contacts", "clients").by("job").slice(month="2009-01")
    assert list(query) == [("student", 1, 1), ("unknown", 9, 1)]
    late = f"{CONTACT_HEADER}\nlate,s,2009-01-20,cellular,5,1,no"
    hired = f"{CLIENT_HEADER}\ns,2010-01-01,1980-01-01,admin.,single,primary,no,no,no,5,Ann,555"
    built.load(*write(tmp_path / "night", contacts_2=late, clients_2=hired))
    assert list(query) == rows(query) == [("student", 2, 1), ("unknown", 9, 1)]
    assert rows(query.as_is()) == [("admin.", 2, 1), ("unknown", 9, 1)]

    assert query.slice(job="admin.").drill_through().rows() == []
    calls = records("-C", tmp_path, "cube", "--slice", "job=admin.", "--as-is", "--drill-through")
    assert sorted((call["contact_id"], call["job"]) for call in calls) == [("0", "admin."), ("late", "admin.")]
    assert not {"name", "phone", "birth_date"} & set(calls[0])
    totals = json.loads(run("-C", tmp_path, "cube", "--rollup", "year", "-m", "clients", "--format", "json").stdout)
    assert totals[-1] == {"year": None, "clients": 7, "subtotal": True}
