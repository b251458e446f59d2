"""`mart sql` and `Mart.sql`, as their users meet them."""

import json
import signal
import subprocess
import sys
import threading

import duckdb
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from mart.cli.prompt import converse, known_words
from mart.sql import SqlResult
from tests.support import build, run
from warehouse.errors import QueryError

MODEL = """
[facts.sales]
time = "sold_at"
columns = { shop = "category", units = "integer" }
measures = { sales = { count = "*" }, sold = { sum = "units" } }

[cubes.sales]
cuboids = [["month", "shop"]]
"""
SALES = "sold_at,shop,units\n2020-01-05,east,1\n2020-01-20,west,2\n2020-02-01,east,4\n"
BY_SHOP = "select shop, sum(units) from sales group by shop order by shop"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shop"), MODEL, sales=SALES)


def sql(shop, *args, **options):
    return run("-C", shop.folder, "sql", *args, **options)


def test_formats_and_standard_input(shop):
    expected = "shop,sum(units)\neast,5\nwest,2\n"
    assert sql(shop, BY_SHOP, "--format", "csv").stdout == expected
    assert sql(shop, BY_SHOP, "--format", "csv", "--no-cuboids").stdout == expected
    assert sql(shop, "--format", "csv", stdin=f"\ufeff-- by shop\r\n{BY_SHOP};\r\n".encode()).stdout == expected
    assert sql(shop, f"-- by shop\n{BY_SHOP}", "--format", "csv").stdout == expected
    assert json.loads(sql(shop, "select measure(sold) from sales", "--format", "json").stdout) == [{"sold": 7}]


def test_a_long_result_reaches_its_file(shop, tmp_path):
    sql(shop, "select range as n from range(50000)", "-o", tmp_path / "n.parquet")
    shop.sql("select range as n from range(50000)").save(tmp_path / "n.csv")
    for name in ("n.parquet", "n.csv"):
        assert duckdb.sql(f"select sum(n) from '{tmp_path / name}'").fetchall() == [(sum(range(50000)),)]


def test_explain(shop):
    plan = sql(shop, f"explain {BY_SHOP}").stdout
    assert "cuboid.sales_" in plan
    assert "\\n" not in plan
    assert "from cuboid.sales_" in sql(shop, BY_SHOP, "--explain").stdout
    assert "cuboids are turned off" in sql(shop, BY_SHOP, "--explain", "--no-cuboids").stdout
    assert "median(units) cannot be rolled up" in shop.sql("select median(units) from sales").explain()


@pytest.mark.parametrize(
    "text",
    [
        "show tables",
        "describe sales",
        "summarize sales",
        "pivot sales on shop using sum(units) group by year",
        "explain select 1",
        "/* why */ explain analyze select measure(sold) from sales",
        "explain (format json) (select 1)",
        "select 'copy' as update, (1) as \"delete\" -- insert",
    ],
)
def test_statements_that_read(shop, text):
    assert shop.sql(text).rows()
    assert sql(shop, text, "--format", "csv").stdout.count("\n") >= 2


@pytest.mark.parametrize(
    "text",
    [
        "copy sales to '@'",
        "explain analyze copy sales to '@'",
        "with saved as (copy sales to '@') select 1",
        "with saved as materialized /* c */ ( -- c\n copy sales to '@') select 1",
        "select 1; copy sales to '@'",
        "attach '@'",
        "export database '@'",
        "set threads = 1",
        "pragma threads = 1",
        "create temp table sales as pivot sales on shop",
        "delete from fact_sales",
        "use memory",
    ],
)
def test_anything_else_is_refused(shop, tmp_path, text):
    with pytest.raises(QueryError, match=r"only reads|one at a time"):
        shop.sql(text.replace("@", str(tmp_path / "out"))).rows()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("args", "stdin", "message"),
    [
        ([], "-- nothing", "no SQL"),
        ([], "select 'é'".encode("utf-16"), "UTF-8"),
        (["select shpo, count(*) from sales group by 1"], None, '"shpo" not found'),
        (["select 1", "--dialect", "postgre"], None, "Did you mean 'postgres'"),
        (["select (1", "--dialect", "mysql"], None, "Cannot translate"),
    ],
)
def test_mistakes(shop, args, stdin, message):
    assert message in sql(shop, *args, stdin=stdin, code=1).stderr


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("tsql", "select top 1 [shop], isnull(sum(units), 0) from sales group by shop order by 2 desc"),
        ("mysql", 'select `shop`, sum(units) from sales where shop = "east" group by 1'),
        ("PostgreSQL", "select shop, measure(sold) from sales where shop ~ '^e' group by shop"),
        ("databricks", "select shop, measure(sold) from sales group by all order by shop limit 1"),
    ],
)
def test_dialects(shop, dialect, text):
    result = shop.sql(text, dialect=dialect)
    assert result.rows() == [("east", 5)]
    assert "from cuboid." in result.explain()


def test_a_load_is_seen_by_the_same_text(tmp_path):
    opened = build(tmp_path, MODEL, sales=SALES)
    assert opened.sql(BY_SHOP).rows() == [("east", 5), ("west", 2)]
    (tmp_path / "more.csv").write_text("sold_at,shop,units\n2020-01-06,west,10\n")
    opened.load(tmp_path / "more.csv", append=True)
    assert opened.sql(BY_SHOP).rows() == [("east", 5), ("west", 12)]


def test_the_prompt(shop, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    answers = []

    def type_in(keys):
        with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
            keyboard.send_text(keys)
            converse(shop.store, lambda text: answers.append(shop.sql(text).rows()))

    type_in("select nothing;\r\rselect 2\x03select ';' ||\rcount(*) from sales;\rquit\r")
    assert answers == [[(";3",)]]
    assert "nothing" in capsys.readouterr().err
    history = tmp_path / ".mart_history"
    assert "count(*) from sales;" in history.read_text()
    assert history.stat().st_mode & 0o077 == 0
    assert {"sales", "shop", "sold", "dim_date", "date_key"} <= set(known_words(shop.store.snapshot()))


def test_ctrl_c_stops_a_long_query(shop, monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    relation = SqlResult.relation

    def then_ctrl_c(result):
        threading.Timer(0.1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        return relation(result)

    monkeypatch.setattr(SqlResult, "relation", then_ctrl_c)
    assert "Aborted" in sql(shop, "select max(hash(range)) from range(1e15::bigint)", code=1).stderr


def test_a_query_imports_no_data_frames(shop):
    code = f"import sys, mart; mart.open({str(shop.folder)!r}).sql({BY_SHOP!r}).rows(); print('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
