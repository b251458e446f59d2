"""Real Spark must give the names, types and rows that DuckDB gives."""

import os
import random
import shutil

import pytest

import mart
from olap.spark.session import Session
from tests.olap import test_mdx_reports as reports
from tests.olap.sql_oracle import plain_duckdb, same_rows
from tests.olap.test_rewrite_random import BANK, Writer
from tests.support import needs_data, run

pytest.importorskip("pyspark")
pytestmark = [
    pytest.mark.xdist_group("spark"),
    pytest.mark.skipif(not (shutil.which("java") or "JAVA_HOME" in os.environ), reason="Java is not installed"),
]

THOROUGH = "MART_TEST_SPARK" in os.environ


@pytest.fixture(autouse=True)
def statements(monkeypatch):
    """What Spark ran. A test that sent it nothing has compared DuckDB with itself."""
    sent, send = [], Session.run
    monkeypatch.setattr(Session, "run", lambda self, sql, width: sent.append(sql) or send(self, sql, width))
    yield sent
    assert sent


def agree(ask, ordered=True):
    ours, theirs = ask("spark").table, ask("duckdb").table
    assert (ours.columns, ours.notes) == (theirs.columns, theirs.notes)
    assert same_rows(ours.rows, theirs.rows, ordered), (ours.rows[:9], theirs.rows[:9])


EXPRESSIONS = {
    "division": "i / j; d / j; f / 0; j / f; i / 2; d / 3; i // nullif(j, 0); i % nullif(j, 0); d % 2; i::float / 3",
    "decimals": """d * d; d + i; d * 1.5 - 0.25; d * f; -d; round(d); round(d, 1); round(f); round(f, 2); round(i, -1);
        floor(d); ceil(d); floor(f); ceil(i); trunc(d); trunc(f); abs(d); sign(f); coalesce(d, i); greatest(d, j, 1);
        least(f, i); nullif(i, 7.0); i::hugeint * i * 99 // 7; if(b, d, 1); case j when 2 then f when 0 then d end""",
    "casts": """d::int; least(f, 9)::int; least(f, 9)::decimal(9, 2); d::decimal(9, 1); d::double; d::varchar; b::int;
        b::varchar; i::boolean; t::date; t::varchar; born::timestamp; born::varchar::date; b = 1; i > '3';
        born < '2020-02-29 12:00'; t >= born; coalesce(born, '2001-01-01'); 1e3 + i; j & 6; j >> 1; j ^ 2""",
    "maths": "sqrt(f); ln(f); log(i); log2(j); exp(j); pow(f, 2); cbrt(i); isfinite(i / j); isnan(i / j); isinf(i / j)",
    "weeks": """week(t); isoyear(t); yearweek(t); isodow(t); dayofweek(t); dayofyear(t); extract(dow from t);
        extract(week from born); date_part('isoyear', born); strftime(t, '%G-W%V-%u'); date_trunc('week', t)""",
    "dates": """year(t); quarter(t); month(born); day(t); hour(t); minute(t); second(t); dayname(t); monthname(born);
        date_trunc('quarter', born); date_trunc('hour', t); last_day(t); make_date(2020, 2, 29 - j - 3); born + j::int;
        born - 1; t::date - born; born + interval 1 month; t - interval '2 years'; t + interval (j) day;
        strftime(t, '%Y/%m/%d %H:%M:%S %a %B %j %-d ''%y%%'); date_sub('year', born, t); date_sub('month', born, t);
        date_sub('month', t, born); date_sub('day', born, t); date_diff('month', born, t); date_diff('week', born, t);
        date_diff('day', t, born); date_diff('hour', born, t); date_diff('quarter', born, t); born < current_date""",
    "text": r"""upper(s); lower(s); length(s); strlen(s); left(s, 2); right(s, 2); substring(s, 2, 3); s || i;
        substring(s from 2); concat(s, i, born); concat_ws('\', s, d); trim(' ' || s || chr(160)); rtrim(s, '\n');
        replace(s, '\', '${env:HOME}'); split_part(s, '\', 2); lpad(s, 9, '.'); position('l' in s); md5(s);
        s like '%\%'; s like '100%\n%'; s not like '_''%'; s ilike 'STRA%'; s = '${spark.app.name}'; s < 'é';
        s in ('back\slash\', 'o''neil'); contains(s, '{0}'); starts_with(s, '😀`'); $$a\'b$$ || chr(0) || s""",
    "nulls": """i in (7, null); i not in (7, 3); b is not true; i is distinct from j; not b; i not between 0 and 5;
        (i, j) in (values (7, 2), (3, 1)); (i, j) not in (values (0, 0), (1, 1)); null; b and null; i is null = b""",
    "windows": """row_number() over (order by i); rank() over (order by j desc); lag(d) over (order by id);
        lead(i, 2, 0) over (order by id); sum(d) over (order by t); avg(d) over (order by id rows 2 preceding);
        count(*) filter (b) over (partition by j); first_value(i) over (order by i desc nulls first);
        ntile(3) over (order by id); cume_dist() over (order by j); last_value(s) over (order by id)""",
}
AGGREGATES = """count(i); count(distinct j); sum(d); sum(i); sum(b); count_if(b); avg(d); avg(i); avg(distinct j);
    min(s); max(born); median(i); median(d); median(d) filter (d < 1); median(f); quantile_cont(j, 0.3); stddev(d);
    var_pop(i); covar_samp(j, d); bool_or(b); arg_max(i, id); arg_min(d, t); sum(d) / sum(j); count(*) filter (j > 9)"""


@pytest.mark.parametrize("topic", [*EXPRESSIONS, "aggregates"])
def test_expressions(odd, topic):
    texts = [text.strip() for text in EXPRESSIONS.get(topic, AGGREGATES).split(";")]
    ending = "order by id" if topic in EXPRESSIONS else "group by rollup (b) order by grouping(b), b"
    ours, theirs = (odd.sql(f"select {', '.join(texts)} from odd {ending}", engine=e) for e in ("spark", "duckdb"))
    assert ours.table.columns == theirs.table.columns
    columns = zip(texts, zip(*ours, strict=True), zip(*theirs, strict=True), strict=True)
    assert {text: (a, b) for text, a, b in columns if not same_rows([a], [b])} == {}


@pytest.mark.parametrize(
    "text",
    [
        "select i, j from odd order by j desc, i",
        "select distinct j + 1 from odd order by j + 1",
        "select * exclude (f) replace (i + 1 as i) from odd order by all desc limit 4 offset 1",
        "select b, count(*), sum(d), grouping(b) from odd where id = 'none' group by rollup (b)",
        "select j + 1 as k, k * 2, sum(d) as d from odd where k > 0 group by k having sum(d) > -1 order by sum(d), k",
        "select id from odd window w as (partition by b order by i) qualify rank() over w <= 2 order by f limit 3",
        "select i from odd union all by name select d as i, s from odd union select 1, 'x' order by all",
        "with odd as (select j from main.odd) select * from odd except select 0 order by 1",
        """select id, (select max(i) from odd x where x.j = o.j) from odd o
           left join (values (2, 'two')) v(j, w) using (j)
           where i not in (select j from odd where j > 0) and exists (from odd y where y.i > o.i) order by 1""",
    ],
)
def test_statements(odd, text):
    agree(lambda engine: odd.sql(text, engine=engine))


@pytest.mark.parametrize("member", ["o'neil", "back\\slash\\", "${spark.app.name}"])
def test_text_stays_text(odd, member):
    assert odd.cube(engine="spark").measures("odds").by("s").slice(s=member).rows() == [(member, 1)]


def test_measures_of_every_sort(odd):
    measures = "spread", "scatter", "total", "per_unit", "lowest"
    agree(lambda engine: odd.cube(engine=engine).measures(*measures).rollup("year"))
    agree(lambda engine: odd.cube(engine=engine).measures(*measures).by("week").no_cuboids())


@pytest.mark.parametrize(
    "options",
    [
        "--rollup month -m contacts -m conversion_rate -m clients -m median_duration -m avg_balance",
        "--rollup month --slice year=1999 -m contacts -m clients",
        "--by week --by weekday --dice month=2009-12..2010-01 --dice job!=student",
        "--by job --pivot channel -m conversion_rate -m calls --no-cuboids",
        "--rollup age_band --by job --as-is -m contacts -m avg_duration",
        "--drill-down year=2010 --change contacts --ytd clients --share contacts",
        "--by month --moving-avg median_duration",
        "--by job --top 2 -m clients",
        "--by month --by job -m conversion_rate --having contacts>=2 --sort calls:desc --limit 7",
        "--slice month=2010-01 --drill-through --sort duration:desc --sort contact_id",
    ],
)
def test_cube_command(feed, options):
    ours, theirs = (
        run("-C", feed.folder, "cube", *options.split(), "--engine", engine) for engine in ("spark", "duckdb")
    )
    assert (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)


@pytest.mark.parametrize(
    "ask",
    [
        lambda cube: cube.measures("revenue").rollup("team"),
        lambda cube: cube.measures("revenue", "sales").rollup("author_name").slice(genre_name="romance"),
        lambda cube: cube.measures("closing", "typical").rollup("quarter"),
        lambda cube: cube.measures("sales", "attainment").by("month").dice(city=["LA", "Haifa"]),
    ],
    ids=["tree", "bridges", "balances", "several facts"],
)
def test_dimensional_models(trade, ask):
    agree(lambda engine: ask(trade.cube(engine=engine)))


def test_random_sql(feed):
    with plain_duckdb(feed) as con:
        members = {name: con.sql(f"select distinct {name} from contacts order by 1").fetchall() for name in BANK.levels}
    members, rng = {name: [key for (key,) in rows] for name, rows in members.items()}, random.Random(0)
    for _ in range(150 if THOROUGH else 15):
        text, _ = Writer(rng, BANK, members).query()
        text = text.replace("::varchar, '-') = '0'", " is null, false)")  # a double as text is refused
        print(text)
        agree(lambda engine: feed.sql(text, engine=engine), ordered=False)  # noqa: B023


def test_sql_and_mdx_commands(feed, statements):
    sql = "select month, measure(conversion_rate), measure(clients) from contacts group by all order by 1"
    mdx = "SELECT [Measures].[Clients] ON 0, [Job].Members ON 1 FROM [Contacts]"
    for command in (["sql", sql], ["mdx", mdx]):
        statements.clear()
        ours, theirs = (
            run("-C", feed.folder, *command, "--format", "json", "--engine", e) for e in ("spark", "duckdb")
        )
        assert ours.stdout == theirs.stdout
        assert any("count(DISTINCT" in text and "fact_contact" in text for text in statements)


@needs_data
@pytest.mark.parametrize("number", range(0, len(reports.FOODMART), 1 if THOROUGH else 8))
def test_foodmart_mdx(food, number):
    agree(lambda engine: food.mdx(reports.FOODMART[number][0], engine=engine))


@needs_data
def test_foodmart_drillthrough(food):
    text = (
        f"DRILLTHROUGH MAXROWS 50 SELECT {reports.SS} ON 0 FROM Sales WHERE (Time.[1997].Q1.[1], Store.USA.WA.Yakima)"
    )
    agree(lambda engine: food.mdx(text, engine=engine))


def test_spark_builds_cuboids_for_both_engines(feed, tmp_path, statements):
    copy = mart.open(shutil.copytree(feed.folder, tmp_path / "mart", symlinks=True))
    run("-C", copy.folder, "materialize", "--cuboid", "week,loan", "--cuboid", "loan", "--engine", "spark")
    assert len(statements) == 1  # the smaller one is rolled up from the larger
    assert copy.check() == []
    assert "from cuboid." in copy.cube(engine="spark").by("week", "loan").explain()
    agree(lambda engine: copy.cube(engine=engine).measures("avg_balance").by("week", "loan"))


def test_a_failure_is_reported_in_a_line(odd):
    result = run("-C", odd.folder, "sql", "select i // j from odd", "--engine", "spark", code=1)
    assert result.stderr.startswith("Error: Spark could not answer: [DIVIDE_BY_ZERO]")
    assert result.stderr.count("\n") == 1
