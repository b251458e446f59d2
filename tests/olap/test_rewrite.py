"""Which SQL is answered from where. Every answer is compared with DuckDB's own for the same text."""

import duckdb
import pytest

from olap import estimates
from olap.rewrite import rewrite, where
from olap.rewrite.functions import AGGREGATES, SCALARS
from tests.olap.sql_oracle import check, feed_with_history, plain_duckdb
from tests.support import build
from warehouse.errors import QueryError

STAR = "fact_contact f join dim_date d on d.date_key = f.date_key"

FROM_CUBOID = [
    "select count(*) from contacts",
    "select count(*), count(), count(1), count(contact_id), count(duration), count(job) from contacts",
    "select count(*), sum(campaign), avg(duration), count_if(subscribed), max(day) from contacts where job = 'none'",
    "select job, count(*) from contacts where false group by rollup (job)",
    "SELECT JOB, Count( * )+1, SUM(Campaign)/2 FROM Contacts GROUP BY Job -- why not\n;",
    'select"job",count(*)from"contacts"group by 1',
    "select 'é😀' as é, /* count(*) */ count(*) /* ; */ from main.contacts where job <> 'ñ'",
    "from contacts select job, n: count(*) group by all",
    "select c.job, avg(c.balance), sum(balance) from mart.main.contacts as c group by c.job",
    "select month, count(*) from contacts where day between '2009-10-21' and '2009-11-21' group by month",
    "select count(*) from contacts where day >= timestamp '2009-11-05 12:00:00'",
    "select week, count(*) from contacts where day between '2009-12-28' and '2010-01-03' group by week",
    "select date_trunc('month', day), extract(year from day), count(*) from contacts group by all",
    "select date_trunc('month', day) as month, count(*) from contacts group by 1 order by month",
    "select upper(job) j, count(*) n, n * 2 from contacts where j <> 'STUDENT' group by j having n > 1",
    "select job, count(*) from contacts where job not in ('student', null) or job = 'o''clock, x=1' group by job",
    "select year, job, grouping(year, job), count(*) from contacts group by cube (year, job)",
    "select year, job, sum(duration) from contacts group by grouping sets ((year), (job), (job), ())",
    "select job, avg(duration) as duration from contacts group by job having duration > 300 order by duration",
    "select job, count(*) as contacts from contacts group by job having contacts > 3 order by contacts",
    "select job from contacts group by job having count(*) > 50 order by sum(campaign)",
    "select month, sum(count(*)) over (order by month), lag(avg(duration)) over w from contacts group by 1 "
    "window w as (order by month)",
    "select job, count(*) from contacts group by job qualify rank() over (order by count(*) desc) = 1",
    "select distinct job, marital from contacts",
    "select job from contacts group by all",
    "select count(distinct job), min(month), sum(distinct year), bool_or(job = 'student') from contacts",
    "select sum(subscribed::int), avg(cast(subscribed as integer)), avg(subscribed::double), sum(subscribed) "
    "from contacts",
    "select count(*) filter (subscribed), count(*) filter (where subscribed and job = 'student') from contacts",
    "select sum(case when subscribed then 1 else 0 end), avg(case when subscribed then 100.0 else -1 end), "
    "count(case when subscribed then 1 end), sum(if(subscribed, 1, 0)) from contacts",
    "select day, sum(case when subscribed then 1 end), sum(1) filter (subscribed) from contacts group by day",
    "select count_if(job = 'student'), sum(job = 'x'), count_if(nullif(year, year) = 1), sum(year::int) from contacts",
    "select sum(case when year = 2009 then duration else 0 end), avg(case job when 'student' then balance end), "
    "avg(case when year = 2009 then 1.5 when job = 'student' then 2 end) from contacts",
    "select job, count(*) from contacts where subscribed group by job",
    "select subscribed, day, count(*), count_if(not subscribed or job = 'student') from contacts group by all",
    "select job, count(*) / (select count(*) from contacts) from contacts group by job",
    "select count(*) from contacts where month = (select max(month) from contacts)",
    'with by_job as (select job, count(*) from contacts group by job) select "count_star()", * from by_job',
    "with contacts as (select job, count(*) n from contacts group by job) select count(*), max(n) from contacts",
    "with top as (select 'student' job) select count(*) from contacts where job in (select job from top)",
    "select j, (select count(*) from contacts c where c.job = t.j) from (values ('student'), ('none')) t(j)",
    "select count(*) from contacts union all select sum(campaign) from contacts",
    "pivot (select year, job, count(*) n from contacts group by all) on year using sum(n)",
    "describe select job, count(*) from contacts group by job",
    "select count(*) from fact_contact",
    f"select d.year::text, sum(f.subscribed::int) from {STAR} group by all",
    "with recursive r(n) as (select count(*) from contacts union all select n + 1 from r where n < 600) from r",
    "select job, sum(duration) from (select * from contacts c where c.year = 2010) group by job",
    "with a as (from contacts where subscribed), b as (select job from a where a.year > 2009) "
    "select b.job, count(*) / (select count(*) from a) from b group by 1",
    "select (select * from (select count(*) from contacts))",
    "(select job, count(*) n from contacts group by job) union (select 'all', 0) order by n desc, 1 limit 2",
    r"select count(*) from contacts where job not in (e'it\'s (', $$)'$$) /* a /* ( */ */ and .5 < 1e1",
    f"select d.month, upper(d.quarter), count(*), sum(f.duration) from {STAR} group by d.month, quarter",
    f"select c.job, count(*) from {STAR} left join dim_client c on f.client_key = c.client_key group by all",
    "select job, year, count(*) from dim_date join fact_contact using (date_key) "
    "join dim_contact_profile using (profile_key) group by all",
    "select year, count(*) from fact_contact f, dim_date d where f.date_key = d.date_key and year > 2009 group by 1",
]

FROM_BITMAPS = [
    "select count(distinct client_id) from contacts",
    "with late as (select * from contacts where year = 2010) select count(distinct client_id), count(*) from late",
    "select count(distinct client_id), count(*) from contacts where year = 1999",
    "select job, count(distinct client_id) from contacts where year = 1999 group by rollup (job)",
    "select quarter, count(distinct client_id), count(*), avg(duration) from contacts group by quarter",
    "select year, channel c, grouping(channel, year), count(distinct client_id) from contacts group by cube (1, c)",
    "select upper(job), count(distinct client_id) n from contacts where month like '2010%' and job <> 'student' "
    "group by job having n > 1 order by job",
    "select month, count(distinct client_id) - lag(count(distinct client_id)) over (order by month) from contacts "
    "group by month",
    f"select d.year, count(distinct f.client_no) from {STAR} where d.month > '2009-11' group by all",
]

FROM_FACTS = [
    "select job, duration from contacts",
    "select job, count(*) over () from contacts",
    "select distinct job, count(*) over (partition by job) from contacts",
    "select 1 from contacts group by all",
    "select job, median(duration), count(*) from contacts group by job",
    "select percentile_cont(0.9) within group (order by duration) from contacts",
    "select sum(year), avg(year), median(year) from contacts",
    "select length(string_agg(job, '')), geomean(year) > 0 from contacts",
    "select count(*) from (select * from contacts limit 10)",
    "select count(*) from (select * from contacts) using sample 10",
    "select job, count(*) from (select * replace (marital as job) from contacts) group by job",
    "select job, count(*) from (select marital, job from contacts) t(job, marital) group by job",
    "select marital as job, count(*) from (select marital from contacts where job = 'student') group by job",
    "select count(*) from (select * from contacts where random() < 2)",
    "with x as (from contacts c where c.duration > 99) select median(campaign), (select mode(1) from x) from x",
    "select " + "date(" * 25 + "max(day)" + ")" * 25 + " from contacts",
    "select count(distinct client_id) from contacts where 1 = 0",
    "select max(job, 200) from contacts",
    "(select job from contacts group by job) order by count(*), job limit 2",
    "select count(*) from contacts union all select 1 order by count(*)",
    "select count(distinct duration), sum(distinct campaign) from contacts",
    "select count(distinct client_id) filter (subscribed) from contacts",
    "select count(distinct client_id) from contacts where day > '2009-11-15'",
    "select job, count(distinct client_id) from contacts where weekday = 'mon' and day(day) < 9 group by rollup (1)",
    "select left(month, 4), count(distinct client_id) from contacts group by 1",
    "select job, count(distinct client_id) from contacts group by grouping sets (job, job)",
    "select count(*) from contacts where duration > 100",
    "select avg(duration) from contacts where subscribed",
    "select count(*) from contacts where contacted_at >= '2009-11-05 12:00'",
    "select count(*) from contacts where random() < 2",
    "select count(*) from contacts using sample 10",
    "select count(*) from contacts tablesample (10 rows)",
    "select count(*) from contacts t(job) group by job",
    "select count(*) from contacts join dim_client using (client_id)",
    "select count(distinct contacts) from contacts",
    "select max(columns('duration|campaign')) from contacts",
    "select count(*) from (select distinct * from contacts)",
    "select job as duration, count(*) from contacts group by job, duration",
    "select duration + 0 as duration, count(*) from contacts group by duration having duration > 800",
    "select job, (select sum(year)) from contacts group by job",
    "select count(*) from contacts c where exists (select 1 from dim_client d where d.client_id = c.client_id)",
    "select job, (select count(*) from dim_date where year = c.year) from contacts c",
    "with contacts as (select 'x' job) select job, count(*) from contacts group by job",
    "with dim_date as (select 1 date_key, 2 as year) select year, median(duration) from contacts group by year",
    f"with dim_date as (select 20091105 date_key, 2 as year) select year, count(*) from {STAR} group by year",
    "select count(*) from fact_contact f right join dim_client c on f.client_key = c.client_key",
    "select count(*) from dim_client c left join fact_contact f on f.client_key = c.client_key",
    "select job, count(*) from fact_contact f join dim_client c on f.client_no = c.client_no group by job",
    "select count(*) from fact_contact f left join dim_date d on d.date_key = f.date_key and d.year = 2009",
    "select count(*) from fact_contact f, dim_date d",
    "select avg(c.balance) from fact_contact join dim_client c using (client_key)",
    "select count(*) from fact_contact join dim_client using (client_key) where is_current",
]

MISTAKES = [
    "select count(distinct client_id) from contacts where row_number() over () = 1",
    "select jbo, count(*) from contacts group by 1",
    "select job, count(*) from contacts",
    "select job, count(distinct client_id) from contacts group by year",
    "select count(*) from contacts where count(*) > 1",
    "select sum(count(*)) from contacts",
    "select avg(subscribed) from contacts",
    "select count_if(year) from contacts",
    "select count(*) from contacts where day = 'soon'",
    "select count(distinct client_id) from contacts where year = 'x'",
    'select "count #1" from contacts group by all',
    "select count(distinct client_no) from contacts",
    "select job, count(*) from fact_contact join dim_client using (client_key) "
    "join dim_contact_profile using (profile_key) group by job",
    "select year, count(*) from (select job from contacts where year = 2010) group by year",
    "select count(* from contacts",
]

RATE = "count(*) filter (subscribed) / nullif(count(*), 0)"
MEASURES = [
    ("select job, MEASURE(conversion_rate) from contacts group by all", f"{RATE} as conversion_rate", "cuboid"),
    ("select MEASURE(conversion_rate) from contacts where false", f"{RATE} as conversion_rate", "cuboid"),
    ("select job, MEASURE(calls) from contacts group by job order by calls", "sum(campaign) as calls", "cuboid"),
    ("select MEASURE(contacts) filter (year = 2010) n from contacts", "count(*)", "cuboid"),
    ("select max(n) from (select year, MEASURE(avg_duration) n from contacts group by 1)", "avg(duration)", "cuboid"),
    (f"select year, MEASURE(subscriptions) n from {STAR} group by 1", "count(*) filter (subscribed)", "cuboid"),
    ("select year, MEASURE(clients) n from contacts group by rollup (1)", "count(distinct client_id)", "bitmaps"),
    ("select MEASURE(clients) n from contacts where duration > 99", "count(distinct client_id)", "facts"),
    ("select job, MEASURE(median_duration) n from contacts group by job", "median(duration)", "facts"),
    ("select job.upper(), MEASURE(calls) n from contacts where random() < 2 group by 1", "sum(campaign)", "facts"),
]

STOCK_MODEL = """
[facts.stock]
time = "at"
columns = { shop = "category", units = "integer", price = "decimal", weight = "number", late = "boolean" }

[facts.stock.measures]
rows = { count = "*" }
late_rows = { count = "*", where = "late" }
on_hand = { sum = "units", over_time = "last" }
spread = { stddev = "price" }
mean_price = { avg = "price" }
lightest = { min = "weight" }
worth = { sum = "units * price" }
per_row = { formula = "on_hand / rows" }
"""
STOCK = """at,shop,units,price,weight,late
2020-01-01,a,5,1.10,0.5,yes
2020-01-31,a,7,2.25,1.5,
2020-01-31,b,1,9.99,,no
2020-02-10,b,4,,0.25,
"""


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    opened = feed_with_history(tmp_path_factory.mktemp("feed"), seed=0)
    with plain_duckdb(opened) as con:
        yield opened, con


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    model = STOCK_MODEL + '[cubes.stock]\ncuboids = [["day", "shop"]]\n'
    opened = build(tmp_path_factory.mktemp("stock"), model, stock=STOCK)
    with plain_duckdb(opened) as con:
        yield opened, con


@pytest.mark.parametrize("text", FROM_CUBOID)
def test_from_a_cuboid(feed, text):
    assert check(*feed, text) == "cuboid"


@pytest.mark.parametrize("text", FROM_BITMAPS)
def test_from_bitmaps(feed, text):
    assert check(*feed, text) == "bitmaps"


@pytest.mark.parametrize("text", FROM_FACTS)
def test_from_the_facts(feed, text):
    assert check(*feed, text) == "facts"


@pytest.mark.parametrize("text", MISTAKES)
def test_errors_are_duckdbs_own(feed, text):
    opened, con = feed
    with pytest.raises(duckdb.Error) as expected:
        con.execute(text).fetchall()
    with pytest.raises(type(expected.value)) as actual:
        opened.sql(text).rows()
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize(("text", "meaning", "source"), MEASURES)
def test_measures(feed, text, meaning, source):
    start = text.index("MEASURE")
    assert check(*feed, text, text[:start] + meaning + text[text.index(")", start) + 1 :]) == source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select measure(conversion) from contacts", "Did you mean 'conversion_rate'"),
        ("select measure(calls, contacts) from contacts", "one measure"),
        ("select measure(calls) from dim_date", "names no cube"),
        ("select measure(calls) from contacts join dim_client using (client_id)", "another table"),
        ("select job, conversion_rate from contacts group by job", r"Write MEASURE\(conversion_rate\)"),
        ("select measure(calls) over () from contacts", "takes no OVER"),
    ],
)
def test_misused_measures(feed, text, message):
    with pytest.raises(QueryError, match=message):
        feed[0].sql(text).rows()


def test_a_median_joins_only_what_it_uses(feed):
    sql = rewrite(feed[0].store.snapshot(), "select year, median(duration) from contacts group by year").sql
    assert "dim_date" in sql
    assert "dim_client" not in sql
    assert "profile" not in sql


def test_clients_beside_totals_from_a_cuboid_are_counted_in_bits(feed, monkeypatch):
    monkeypatch.setattr(estimates, "_BITS_PER_ROW", 10_000)
    text = "select job, channel, count(distinct client_id), count(*) from contacts group by all"
    check(*feed, text)
    assert "bitstring_agg" in feed[0].sql(text).explain()


@pytest.mark.parametrize(("test", "written"), [("<> 'mon'", "NOT ("), ("< 'sun'", "< 'sun'")])
def test_a_long_list_of_members_is_not_written_out(feed, monkeypatch, test, written):
    monkeypatch.setattr(where, "_MOST_MEMBERS", 2)
    text = f"select count(distinct client_id) from contacts where weekday {test}"
    check(*feed, text)
    assert written in feed[0].sql(text).explain()


@pytest.mark.parametrize(("end", "is_kept"), [("'2010-01-01'", True), ("current_date", False), ("now()", False)])
def test_members_that_depend_on_the_clock_are_looked_up_each_time(feed, end, is_kept):
    snapshot, text = feed[0].store.snapshot(), f"select count(distinct client_id) from contacts where day < {end}"
    assert (rewrite(snapshot, text) is rewrite(snapshot, text)) == is_kept


def test_without_cuboids_the_text_is_untouched(feed):
    assert rewrite(feed[0].store.snapshot(), FROM_CUBOID[1], use_cuboids=False).sql == FROM_CUBOID[1]


@pytest.mark.parametrize(
    ("values", "source"),
    [
        ("stddev(price), var_samp(price), avg(price), min(weight), sum(Units*(price))", "cuboid"),
        ("count(*) filter (late), sum(case when late then 1 else 0 end)", "cuboid"),
        ("sum(late::int)", "facts"),
        ("count_if(late)", "facts"),
        ("max(weight)", "facts"),
        ("sum(units + price)", "facts"),
    ],
)
def test_states_of_another_model(stock, values, source):
    assert check(*stock, f"select month, shop, {values} from stock group by cube (1, 2)") == source


@pytest.mark.parametrize("use_cuboids", [True, False])
def test_a_measure_that_does_not_add_up_over_time(stock, use_cuboids):
    def rows(text):
        return stock[0].sql(text, use_cuboids=use_cuboids).rows()

    by_month = "select month, measure(on_hand), measure(per_row), sum(units) from stock group by rollup (1) order by 1"
    assert rows(by_month) == [("2020-01", 8, 8 / 3, 13), ("2020-02", 4, 4.0, 4), (None, 4, 1.0, 17)]
    assert rows("select measure(on_hand) from stock where day < '2020-01-15'") == [(5,)]
    with pytest.raises(QueryError, match="other than a level"):
        rows("select left(month, 4), measure(on_hand) from stock group by 1")


def test_listed_functions_are_what_duckdb_says_they_are():
    listed = duckdb.sql("select function_name, function_type, stability, macro_definition from duckdb_functions()")
    aggregates = set()
    for name, kind, stability, _ in listed.fetchall():
        if kind == "aggregate":
            aggregates.add(name)
        assert not (name in SCALARS and stability == "VOLATILE"), name
    assert not SCALARS & aggregates
    assert AGGREGATES - aggregates == {"measure", "percentile_cont", "percentile_disc"}


ROLES_MODEL = """
fiscal_year_starts = 4

[dimensions.city]
key = "city_id"
columns = { region = "category" }

[facts.trip]
time = "left_at"
dates.back = { column = "back_at" }
columns = { to_id = "text", fare = "integer" }
measures = { fares = { sum = "fare" }, goals = { distinct = "goal" } }

[facts.trip.dimensions]
home = { dimension = "city", key = "from_id", prefix = "home_" }
goal = { dimension = "city", key = "to_id", prefix = "goal_" }

[cubes.trip]
cuboids = [["month", "back_month", "home_region", "goal_region"]]
"""
TRIPS = (
    "left_at,back_at,from_id,to_id,fare\n2019-12-30,2020-01-02,1,2,5\n2020-04-01,,2,,7\n2020-04-02,2021-01-01,1,1,\n"
)
DATES = "fact_trip f join dim_date a on a.date_key = f.date_key join dim_date b on b.date_key = f.back_date_key"


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    opened = build(tmp_path_factory.mktemp("trips"), ROLES_MODEL, city="city_id,region\n1,north\n2,south\n", trip=TRIPS)
    with plain_duckdb(opened) as con:
        yield opened, con


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("select fiscal_year, back_year, goal_region, count(*), sum(fare) from trip group by all", "cuboid"),
        (f"select a.year, b.year, b.fiscal_year || '!', sum(fare) from {DATES} group by all", "cuboid"),
        ("select REGION, count(*) from fact_trip join dim_city on home_key = city_key group by region", "cuboid"),
        ("select c.region, count(*) from fact_trip f join dim_city c on f.goal_key = c.city_key group by 1", "facts"),
        ("select month, count(distinct to_id), count(to_id), count(distinct from_id) from trip group by 1", "facts"),
        ("select month, count(distinct goal_no) from fact_trip join dim_date using (date_key) group by 1", "bitmaps"),
    ],
)
def test_roles_and_optional_keys(trips, text, source):
    assert check(*trips, text) == source
