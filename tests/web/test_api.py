import csv
import io
import json
import re
from collections import Counter

import httpx
import openpyxl
import psutil
import pytest

from tests.support import run
from tests.web.serving import AWKWARD, FORMULA, MODEL, sales


def test_a_cube_answers_as_the_command_does(server, shop):
    answer = server.http.get("/api/cube?by=month&measure=sales")
    assert answer.text == run("-C", shop.folder, "cube", "--by", "month", "-m", "sales", "--format", "json").stdout
    assert {row["month"]: row["sales"] for row in answer.json()} == Counter(f"{row[1]:%Y-%m}" for row in sales())


def test_sql_answers_as_the_command_does(server, shop):
    text = "select shop, day, paid, sum(amount) as total from sales group by all order by all limit 40"
    assert server.sql(text).text == run("-C", shop.folder, "sql", text, "--format", "json").stdout
    assert server.sql("select measure(sales) as n from sales").json() == [{"n": 600}]


def test_mdx_answers_as_the_command_does(server, shop):
    text = "SELECT [Measures].[Sales] ON 0 FROM [Sales]"
    answer = server.http.post("/api/mdx", json={"mdx": text}).json()
    assert answer == json.loads(run("-C", shop.folder, "mdx", text, "--format", "json").stdout)
    assert answer["cells"] == [600]


def test_a_page_of_mdx_has_its_own_rows(server):
    text = 'WITH MEMBER X AS Revenue, FORMAT_STRING = "0.0" SELECT X ON 0, Till.Children ON 1 FROM Sales'
    grid = server.http.post("/api/mdx/page?offset=400", json={"mdx": text}).json()["grid"]
    assert grid["total"] == 600
    assert grid["shown"] == [[row[3], f"{row[4]}.0" if row[4] else ""] for row in sales()[400:]]


def test_drill_through_lists_a_members_rows(server):
    rows = server.http.get("/api/cube", params={"slice": f"shop={AWKWARD}", "drill_through": "true"}).json()
    assert sorted(row["sale_id"] for row in rows) == [row[0] for row in sales() if row[2] == AWKWARD]


def test_exports_keep_a_formula_as_text(server):
    text = server.http.get("/api/cube?by=shop&format=csv").text
    assert f"'{FORMULA}" in [row["shop"] for row in csv.DictReader(io.StringIO(text))]
    sheet = openpyxl.load_workbook(io.BytesIO(server.http.get("/api/cube?by=shop&format=xlsx").content)).active
    assert [cell.data_type for cell in sheet["A"] if cell.value == FORMULA] == ["s"]
    assert server.http.get("/api/cube?by=shop&format=parquet").content.startswith(b"PAR1")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/api/cube?by=mnth", "Did you mean 'month'?"),
        ("/api/cube?group=month", "no parameter 'group'"),
        ("/api/cube?format=pdf", "no format 'pdf'"),
        ("/api/view?offset=-1", "whole number"),
    ],
)
def test_a_bad_request_is_explained(server, path, message):
    answer = server.http.get(path)
    assert answer.status_code == 400
    assert message in answer.json()["error"]


@pytest.mark.parametrize("body", [b"", b"select 1", b"[]", b'{"sql": 1}', b"[" * 100_000, b'{"sql": "\\ud800"}'])
def test_a_bad_body_is_refused(server, body):
    assert server.http.post("/api/sql", content=body).status_code == 400


def test_long_and_deep_queries_are_refused(server):
    assert server.sql("select 1" + " " * 300_000).status_code == 413
    assert server.sql("select " + "(" * 5000 + "1" + "+1)" * 5000).status_code == 400


@pytest.mark.parametrize("given", [None, "Bearer", "Bearer wrong", "Basic bWFydDp4"])
def test_data_needs_the_secret(server, given):
    with httpx.Client(base_url=server.url, headers={"Authorization": given} if given else {}, trust_env=False) as other:
        for path in ("/api/cube", "/api/model", "/api/loads", "/api/call-list", "/mart.toml"):
            assert other.get(path).status_code == 401
        assert other.post("/api/sql", json={"sql": "select 1"}).status_code == 401
        assert "default-src 'self'" in other.get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "mart.example.com", "Origin": "https://mart.example.com"}, 200),
    ],
)
def test_other_hosts_and_origins_are_refused(server, headers, status):
    assert server.http.get("/api/cube", headers=headers).status_code == status


def test_both_ports_are_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [own.laddr.ip for own in sockets if own.status == psutil.CONN_LISTEN] == ["127.0.0.1"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "select * from '{file}'",
        "select * from read_text('{file}')",
        "select * from sales, lateral (from glob('{folder}/*'))",
        "describe select * from read_csv('{file}')",
        "select * from read_csv('{url}/static/style.css')",
        "copy sales to '{folder}/out.csv'",
        "with rows as (copy sales to '{folder}/out.csv') select 1",
        "explain analyze copy sales to '{folder}/out.csv'",
        "select 1; copy sales to '{folder}/out.csv'",
        "attach '{folder}/out.duckdb'",
        "delete from fact_sale",
        "create temp table kept as select 1",
        "set memory_limit = '100GB'",
        "use system",
        "load json",
        "select * from enable_logging()",
        "explain analyze select * from enable_profiling()",
        "select * from query('select * from enable_logging()')",
        "pivot (select * from enable_logging()) on success",
        "select current_setting('secret_directory')",
        "select * from duckdb_settings()",
    ],
)
def test_sql_only_reads_the_mart(server, tmp_path, text):
    file = tmp_path / "private.csv"
    file.write_text("word\nswordfish\n")
    answer = server.sql(text.format(file=file, folder=tmp_path, url=server.url))
    assert answer.status_code == 400
    assert re.search("only reads|one at a time", answer.json()["error"])
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('memory = "lots"', "serve.memory must be a size"),
        ("rows = 0", "more than 0"),
        ("row = 5", "Did you mean 'rows'"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, setting, message):
    (tmp_path / "mart.toml").write_text(MODEL + setting)
    assert message in run("-C", tmp_path, "serve", code=1).stderr


def test_a_taken_port_is_explained(server, shop):
    assert (
        "--mysql-port" in run("-C", shop.folder, "serve", "--port", 0, "--mysql-port", server.mysql_port, code=1).stderr
    )
