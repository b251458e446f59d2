"""`mart cube` and `Mart.cube`, as users meet them."""

import shlex
import subprocess
import sys
from datetime import date, datetime
from urllib.parse import parse_qsl, urlencode

import duckdb
import pytest
from click.testing import CliRunner

from mart.cli import main
from mart.query import CubeQuery
from olap.request import Condition, Request, parse_dice
from tests.support import records, run
from warehouse.errors import QueryError


def cube(built, line, **options):
    return run("-C", built.folder, "cube", *shlex.split(line), **options)


def test_a_bare_cube_is_a_roll_up_and_a_measure_alone_is_a_total(feed_mart):
    [(total,)] = feed_mart.sql("select count(*) from fact_contact").rows()
    bare = cube(feed_mart, "")
    assert "quarter" in bare.stdout and f"{total:,}" in bare.stdout and "avg_balance" in bare.stderr
    assert records("-C", feed_mart.folder, "cube", "-m", "contacts") == [{"contacts": str(total)}]
    assert len(records("-C", feed_mart.folder, "cube", "--slice", "job=student")) == len(feed_mart.cube()) == 1


def test_queries_are_immutable_and_lazy(feed_mart):
    base = feed_mart.cube().measures("contacts")
    wrong = base.by("nothing")
    assert base.by("job").columns == ["job", "contacts"] and base.columns == ["contacts"]
    with pytest.raises(QueryError, match="no level 'nothing'"):
        wrong.rows()


def test_python_values_choose_what_text_does(feed_mart):
    query = feed_mart.cube().by("month")
    (first,), (second,) = feed_mart.sql("select distinct day from contacts order by 1 limit 2").rows()
    year = first.year
    assert query.dice(year=range(year, year + 1)).rows() == query.slice(f"year={year}").rows() != []
    both = query.dice(f"day={first}..{second}").rows()
    assert query.dice(day=[first, datetime(*second.timetuple()[:3])]).rows() == both
    assert query.dice(day=slice(None, second)).rows() == both
    assert query.slice(job=None).rows() == query.slice(job="unknown").rows()
    assert query.dice(job=[]).rows() == []
    with pytest.raises(QueryError, match="two members or a range"):
        query.dice(day=(first, date.max))


def test_drilling_down_twice(feed_mart):
    year, quarter = feed_mart.cube().rollup("quarter").rows()[0][:2]
    months = feed_mart.cube().drill_down(year=year).drill_down(quarter=quarter)
    assert months.rows() == feed_mart.cube().by("month").slice(quarter=quarter).rows()


def test_a_request_survives_a_url_and_a_shell(feed_mart):
    awkward = Condition("job", ('a "b", c', "1..2", "x=y", "admin."), (("a,b", "admin."), ("", "z")), negated=True)
    assert parse_dice(str(awkward)) == Condition(**vars(awkward) | {"typed": str(awkward).partition("=")[2]})

    query = feed_mart.cube("contacts").measures("contacts", "share(contacts)").by("marital").rollup("year").as_is()
    query = query.exclude(job=["student", "admin."]).dice(age_band="<25..35-44").slice(loan="no").pivot("channel")
    query = query.having("contacts > 3").sort("-contacts").top(1).limit(7).no_cuboids()
    back = Request.from_params(parse_qsl(urlencode(query.request.to_params())))
    assert CubeQuery(feed_mart.store, back).rows() == query.rows()
    assert cube(feed_mart, query.request.to_command().removeprefix("mart cube")).stdout in f"{query}\n"


def test_an_option_adds_a_derived_column_beside_its_measure(feed_mart):
    [row] = records(
        "-C",
        feed_mart.folder,
        "cube",
        "--by",
        "month",
        "--limit",
        1,
        "--moving-avg",
        "calls,6",
        "--ci",
        "conversion_rate",
    )
    assert list(row) == [
        "month",
        "calls",
        "calls_moving_avg_6",
        *(f"conversion_rate{end}" for end in ("", "_low", "_high")),
    ]


def test_a_pivot_sorts_by_a_column_or_by_its_total(feed_mart):
    query = feed_mart.cube().measures("contacts").rollup("job").pivot("channel")
    assert [column.member for column in query.table.columns][-2:] == [None, None]
    for name, place in (("telephone", query.columns.index("telephone")), ("contacts", -2)):
        values = [row[place] for row in query.sort(f"{name}:desc").rows()[:-1]]
        assert values == sorted(values, reverse=True)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("--by mnth", 1, "Did you mean 'month'?"),
        ("-m contcts", 1, "Did you mean 'contacts'?"),
        ("--slice job=studnt", 1, "Did you mean 'student'?"),
        ("contcts", 1, "Did you mean 'contacts'?"),
        ("--slice job=student,retired", 1, "use a dice"),
        ("--slice weekday=monkey", 1, "no member 'monkey'"),
        ("--slice month=may", 1, "month_of_year=may"),
        ("--by month -m 'chnge(contacts)'", 1, "Did you mean 'change'?"),
        ("--by month --moving-avg contacts,0", 1, "from 1 to 1,000"),
        ("--by job --share conversion_rate", 1, "has no shares"),
        ("--by job --ci avg_duration", 1, "no confidence interval"),
        ("--by job --having contacts", 1, "Cannot read the threshold"),
        ("--by job --sort cntacts", 1, "Did you mean 'contacts'?"),
        ("--by job --pivot job", 1, "both the rows and the columns"),
        ("--drill-down job=student", 1, "no level below job"),
        ("--dice year=2010..2009", 1, "earlier known member"),
        ("--top 3", 1, "Group by one"),
        ("--drill-through --sort phone", 1, "no column 'phone'"),
        ("--slice job", 2, "LEVEL=MEMBER"),
        ("--pivot job --pivot year", 2, "only one pivot"),
    ],
)
def test_mistakes_are_explained(feed_mart, line, code, message):
    assert message in cube(feed_mart, line, code=code).stderr


def test_drill_through_lists_what_was_counted(feed_mart, tmp_path):
    students = feed_mart.cube().measures("contacts").slice(job="student")
    [(count,)] = students.rows()
    students.drill_through().save(tmp_path / "calls.parquet")
    assert duckdb.sql(f"select job, count(*) from '{tmp_path}/calls.parquet' group by 1").fetchall() == [
        ("student", count)
    ]
    assert sum(1 for _ in students.drill_through()) == len(students.drill_through().to_pandas()) == count
    assert f"The first 100 of {count:,} rows" in students.drill_through()._repr_html_()


def test_explain_names_the_table(feed_mart):
    assert "from cuboid." in cube(feed_mart, "--by month --explain").stdout
    assert "from fact_contact" in cube(feed_mart, "--by month --explain --no-cuboids").stdout


def test_charts_and_notebooks(feed_mart, tmp_path):
    cube(feed_mart, f"-m contacts --rollup month --pivot marital --chart {tmp_path}/months.svg")
    assert "married" in (tmp_path / "months.svg").read_text()
    assert "<table" in feed_mart.cube().by("job")._repr_html_()


@pytest.mark.parametrize(
    ("words", "expected"),
    [("--by mon", ["month", "month_of_year"]), ("-m conv", ["conversion_rate"]), ("con", ["contacts"])],
)
def test_the_shell_completes_names(feed_mart, words, expected):
    line = f"mart -C {feed_mart.folder} cube {words}"
    env = {"_MART_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
    assert CliRunner().invoke(main, env=env).stdout.split() == [f"plain,{name}" for name in expected]


def test_a_query_imports_nothing_heavy(feed_mart):
    words = ["-C", feed_mart.folder, "cube", "--rollup", "month", "--ytd", "conversion_rate", "--slice", "job=student"]
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "mart", *words], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "duckdb" in imported
    assert not imported & {"pandas", "numpy", "sklearn", "sqlglot"}
