import os
import shutil
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pymysql
import pytest
import sqlalchemy as sa
from pymysql.constants import COMMAND, FIELD_TYPE

from tests.web.serving import AWKWARD, SLOW, sales


@pytest.fixture
def con(server):
    with server.connect(database="mart") as connection:
        yield connection


@pytest.fixture
def engine(server):
    url = sa.URL.create("mysql+pymysql", "mart", server.secret, "127.0.0.1", server.mysql_port, "mart")
    engine = sa.create_engine(url)
    yield engine
    engine.dispose()


def rows(con, text, *values):
    cursor = con.cursor()
    cursor.execute(text, values or None)
    return list(cursor.fetchall())


@pytest.mark.parametrize("login", [{"password": "wrong"}, {"password": ""}, {"user": "root"}])
def test_a_failed_login_ends_the_connection(server, login, monkeypatch):
    sockets = []
    authenticate = pymysql.Connection._request_authentication

    def keeping_the_socket(self):
        sockets.append(self._sock.dup())
        authenticate(self)

    monkeypatch.setattr(pymysql.Connection, "_request_authentication", keeping_the_socket)
    with pytest.raises(pymysql.OperationalError, match="1045"):
        server.connect(**login)
    with sockets[0] as kept:
        kept.settimeout(5)
        assert kept.recv(1) == b""


def test_types_and_nulls_arrive_right(con):
    [row] = rows(con, "select sale_id, `day`, year, sold_at, amount, paid from mart.sales where sale_id = 's000003'")
    assert row == ("s000003", date(2023, 1, 22), 2023, datetime(2023, 1, 22), Decimal(3), 1)
    assert [type(value) for value in row] == [str, date, int, datetime, Decimal, int]
    assert rows(con, "select amount, null, '' from sales where sale_id = 's000010'") == [(None, None, "")]
    [row] = rows(con, "select sum(year), 1 / 4, 0.0000001, cast('10:11:12.5' as time), unhex('ff00') from sales")
    expected = (sum(sale[1].year for sale in sales()), 0.25, Decimal("1e-7"), timedelta(seconds=36672.5), b"\xff\0")
    assert [(type(value), value) for value in row] == [(type(value), value) for value in expected]


def test_an_empty_result_keeps_its_headings_and_types(con):
    cursor = con.cursor()
    cursor.execute("select `day`, count(*), max(amount) as top from sales where 1 = 0 group by 1")
    expected = [("day", FIELD_TYPE.DATE), ("COUNT(*)", FIELD_TYPE.LONGLONG), ("top", FIELD_TYPE.NEWDECIMAL)]
    assert [column[:2] for column in cursor.description] == expected


def test_parameters_stay_values(con):
    expected = sum(sale[2] == AWKWARD and sale[1] >= date(2024, 1, 1) for sale in sales())
    text = "select count(*) from sales where shop = %s and `day` >= %s"
    assert rows(con, text, AWKWARD, date(2024, 1, 1)) == [(expected,)]
    for value in (
        "' or 1=1 -- ",
        "a\\",
        "\\%_",
        'line\r\n\t"😀\x1a',
        "nul\0",
        None,
        -7,
        2.5,
        Decimal("1.10"),
        b"\xff'",
    ):
        assert rows(con, "select %s as v", value) == [(value,)]


def test_prepared_statements_take_text_dates_and_decimals(con):
    """PyMySQL never prepares, so these packets are written out as the protocol's documentation has them."""
    text = "select count(*), '?', ? is null from sales where shop = ? and `day` >= ? and amount > ? -- ?"
    con._execute_command(COMMAND.COM_STMT_PREPARE, text)
    _, number, _, count = struct.unpack("<BIHH", con._read_packet().read(9))
    for _ in range(count + 1):
        con._read_packet()
    kinds = (FIELD_TYPE.NULL, FIELD_TYPE.VAR_STRING, FIELD_TYPE.DATE, FIELD_TYPE.NEWDECIMAL)
    for shop, types in ((AWKWARD, b"\1" + struct.pack("<4H", *kinds)), ("north", b"\0")):
        values = [shop.encode(), struct.pack("<HBB", 2024, 1, 1), b"4.5"]
        body = b"\1" + types + b"".join(bytes([len(value)]) + value for value in values)
        con._execute_command(COMMAND.COM_STMT_EXECUTE, struct.pack("<IBI", number, 0, 1) + body)
        row = [con._read_packet().get_all_data() for _ in range(7)][5]
        expected = sum(sale[2] == shop and sale[1].year == 2024 and (sale[4] or 0) > 4.5 for sale in sales())
        assert row == b"\0\0" + struct.pack("<q", expected) + b"\1?\1"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("weekday('2024-01-01')", date(2024, 1, 1).weekday()),
        ("dayofweek('2024-01-01')", 2),
        ("week('2024-01-01')", int(f"{date(2024, 1, 1):%U}")),
        ("week('2023-01-01', 3)", date(2023, 1, 1).isocalendar().week),
        ("yearweek('2023-01-01', 3)", 202252),
        ("timestampdiff(month, '2024-01-31', '2024-02-01')", 0),
        ("timestampdiff(day, '2024-01-01 12:00:00', '2024-01-04')", 2),
        ("extract(week from '2023-01-01')", int(f"{date(2023, 1, 1):%U}")),
        ("extract(year_month from '2023-01-01')", 202301),
        ("date_format('2023-01-01', '%x-%v')", "2022-52"),
        ("microsecond('2023-01-01 10:11:12.5')", 500_000),
        ("to_days('2023-01-01')", date(2023, 1, 1).toordinal() + 365),
        ("makedate(2024, 40)", date(2024, 2, 9)),
        ("unix_timestamp('1970-01-02')", 86_400),
        ("concat(cast(2.56 as decimal), cast('abc' as char(2)), substring('abc', 0), 2 > 1)", "3ab1"),
        ("(select avg(paid) + sum(paid * 2) from sales)", 1 / 3 + 400),
        ("(select year from sales group by all order by all desc limit 1)", 2024),
        ("length('é') * 10 + char_length('é')", 21),
        (r"'a_c' like 'a\\_c' and 'abc' not like 'a\\_c'", 1),
        ("'A' collate utf8mb4_general_ci = 'a'", 1),
        ("(select count(*) from (select year from sales group by year with rollup) as years)", 3),
    ],
)
def test_functions_mean_what_they_do_in_mysql(con, expression, value):
    assert rows(con, f"select {expression}") == [(value,)]


def test_a_session_survives_its_settings(server):
    with server.connect() as own:
        with pytest.raises(pymysql.Error, match="Use utf8mb4"):
            rows(own, "set character_set_results = 'klingon'")
        for limit, count in ((2, 2), ("default", 600)):
            rows(own, f"set character_set_results = 'binary', sql_select_limit = {limit}")
            assert len(rows(own, "select shop from sales")) == count
        with pytest.raises(pymysql.Error, match="outside the range"):
            rows(own, "select cast('24:00:00' as time)")


def test_queries_are_rewritten_as_mart_sql_does(con, shop):
    text = "select shop, measure(sales) as n from sales group by shop"
    assert dict(rows(con, text)) == Counter(sale[2] for sale in sales())
    assert rows(con, f"explain {text}")[0][0] == shop.sql(text).explain().splitlines()[0]


def test_the_catalogue_lists_the_cubes(con):
    assert ("mart",) in rows(con, "show databases")
    assert rows(con, "show full tables like 'sal%'") == [("sales", "VIEW")]
    assert ("day", "date") in [row[:2] for row in rows(con, "describe sales")]
    text = (
        "select c.data_type from INFORMATION_SCHEMA.COLUMNS c where table_schema = database() and column_name = 'PAID'"
    )
    assert set(rows(con, text)) == {("tinyint",)}
    assert rows(con, "select @@version_comment, database() from dual") == [("mart", "mart")]


@pytest.mark.parametrize(
    "text",
    [
        "select * from read_text('{file}')",
        "select * from `{file}`",
        "select load_file('{file}')",
        "select * from information_schema.tables, read_text('{file}')",
        "show tables where exists (select 1 from read_text('{file}'))",
        "select 1 into outfile '{file}.out'",
        "delete from fact_sale",
        "begin; delete from fact_sale",
        "set memory_limit = '100GB'",
        "set global max_execution_time = 0",
        "select 1" + " " * 300_000,
    ],
    ids=lambda text: text[:40],
)
def test_the_port_only_reads_the_mart(con, tmp_path, text):
    file = tmp_path / "private.csv"
    file.write_text("word\nswordfish\n")
    with pytest.raises(pymysql.Error):
        rows(con, text.format(file=file))
    assert list(tmp_path.iterdir()) == [file]


def test_kill_query_ends_the_query_and_keeps_the_connection(server, con):
    with ThreadPoolExecutor() as threads, server.connect() as other:
        slow = threads.submit(rows, con, SLOW)
        while not wait([slow], timeout=0.2).done:
            other.query(f"kill query {con.thread_id()}")
        assert "killed" in str(slow.exception())
    assert rows(con, "select 1") == [(1,)]


def test_sqlalchemy_reflects_and_queries(engine):
    inspector = sa.inspect(engine)
    assert "sales" in inspector.get_view_names()
    assert "fact_sale" in inspector.get_table_names()
    assert not inspector.has_table("nothing")
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    table = metadata.tables["sales"]
    kinds = {"shop": str, "year": int, "day": date, "sold_at": datetime, "amount": Decimal}
    assert {name: table.c[name].type.python_type for name in kinds} == kinds
    query = sa.select(table.c.year, sa.func.sum(table.c.amount)).where(table.c.shop == AWKWARD).group_by(table.c.year)
    expected = Counter()
    for sale in sales():
        expected[sale[1].year] += (sale[4] or 0) * (sale[2] == AWKWARD)
    with engine.connect() as connection:
        assert dict(connection.execute(query).all()) == expected


def test_pandas_reads_a_cube(engine):
    frame = pd.read_sql_table("sales", engine)
    assert (len(frame), frame["amount"].isna().sum(), frame["day"].min()) == (600, 60, pd.Timestamp("2023-01-01"))


@pytest.mark.skipif(not shutil.which("mariadb"), reason="the mariadb client is not installed")
def test_the_mariadb_client(server):
    command = ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{server.mysql_port}", "-umart", "-N", "mart"]
    script = "use mart; show tables like 'sales'; select year, count(*), null from sales group by 1 order by 1;"
    done = subprocess.run(
        command, input=script, capture_output=True, text=True, env=os.environ | {"MYSQL_PWD": server.secret}
    )
    years = Counter(sale[1].year for sale in sales())
    assert done.stdout == f"sales\n2023\t{years[2023]}\tNULL\n2024\t{years[2024]}\tNULL\n", done.stderr
