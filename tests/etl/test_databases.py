"""Database sources, against SQLite and a real PostgreSQL."""

import os
import uuid
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy

import mart
from etl import databases
from tests.support import records, run, write

MODEL = """
[dimensions.shop]
key = "shop_id"
columns = { city = "category" }

[facts.sale]
key = "id"
time = "sold_at"
dimensions = ["shop"]
columns = { amount = "decimal" }
measures = { sales = { count = "*" }, revenue = { sum = "amount" } }

[sources.shops]
into = "shop"
url_env = "SHOP_URL"
table = "shops"

[sources.sales]
into = "sale"
url_env = "SHOP_URL"
"""
BY_TIME = 'table = "sales"\nwatermark = "changed"\noverlap = "2 hours"'


class Shop:
    """A database, and a mart that pulls from it."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.is_postgres = url.get_backend_name() == "postgresql"
        own = url.set(drivername="postgresql+pg8000") if self.is_postgres else url
        self.engine = sqlalchemy.create_engine(own, isolation_level="AUTOCOMMIT")
        self.execute(
            "create table shops (shop_id text, city text)",
            "insert into shops values ('007', 'Oslo')",
            "create table sales (id int, shop_id text, sold_at date, amount decimal, changed timestamp, note text)",
        )

    def execute(self, *statements):
        with self.engine.connect() as con:
            for statement in statements:
                con.exec_driver_sql(statement)

    def sell(self, number, changed, amount=1):
        when = f"'{changed}'" if changed else "null"
        self.execute(f"insert into sales values ({number}, '007', '2025-03-01', {amount}, {when}, 'a,\"b\"\nc')")

    def mart(self, source=BY_TIME, model=MODEL):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "mart.toml").write_text(model + source)
        return mart.open(self.folder)


@pytest.fixture
def postgres(tmp_path, monkeypatch):
    if not (given := os.environ.get("MART_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server: run under .ci/postgres, or set MART_TEST_POSTGRES to a URL")
    url, name = sqlalchemy.make_url(given), f"mart_{uuid.uuid4().hex}"
    admin = sqlalchemy.create_engine(url.set(drivername="postgresql+pg8000"), isolation_level="AUTOCOMMIT")
    with admin.connect() as con:
        con.exec_driver_sql(f"create database {name}")
        monkeypatch.setenv("SHOP_URL", url.set(database=name).render_as_string(hide_password=False))
        shop = Shop(tmp_path / "mart", url.set(database=name))
        yield shop
        shop.engine.dispose()
        con.exec_driver_sql(f"drop database {name} with (force)")
    admin.dispose()


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/my shop.db"
    monkeypatch.setenv("SHOP_URL", url)
    shop = Shop(tmp_path / "mart", sqlalchemy.make_url(url))
    yield shop
    shop.engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)


def totals(built):
    return built.cube().measures("sales", "revenue").rows()[0]


def pulled(built, **options):
    [report] = built.load("sales", **options).files
    return report.read, report.loaded


def test_a_pull_reads_from_the_watermark_and_undo_rewinds_it(shop):
    shop.sell(1, "2025-03-01 10:00:00", 2.125)
    shop.sell(2, "2025-03-05 10:00:00")
    built = shop.mart()
    assert [row["loaded"] for row in records("-C", built.folder, "load")] == ["2", "1"]
    assert built.cube().measures("revenue").by("city").rows() == [("oslo", Decimal("3.125"))]

    generation = built.store.snapshot().generation
    assert [file.status for file in built.load().files] == ["nothing new"] * 2
    assert built.store.snapshot().generation == generation

    shop.sell(3, "2025-03-05 09:00:00")  # committed late
    shop.execute("update sales set amount = 5, changed = '2025-03-09 10:00:00' where id = 1")
    assert (pulled(built), totals(built)) == ((3, 2), (3, 7))
    assert pulled(built) == (1, 0)
    built.undo()
    assert totals(built) == (2, Decimal("3.125"))
    assert (pulled(built), totals(built)) == ((3, 2), (3, 7))

    shop.sell(4, "2025-01-01 00:00:00")  # later than any overlap
    assert (pulled(built), pulled(built, full=True)) == ((1, 0), (4, 1))
    assert built.check() == []


def test_missing_and_future_watermarks_hide_nothing(shop):
    for number, changed in enumerate(["2025-03-01 10:00:00", None, "2190-01-01 00:00:00"]):
        shop.sell(number, changed)
    built = shop.mart()
    built.load()
    assert not built.load().changed
    shop.sell(3, "2025-03-02 10:00:00")
    shop.sell(4, None)
    assert (pulled(built), totals(built)) == ((5, 2), (5, 5))


def test_a_query_with_a_number_for_its_watermark(shop, monkeypatch):
    monkeypatch.setattr(databases, "BATCH_ROWS", 2)
    query = "select * from sales where note not like '% :x' and id % 2 = 0 -- even"
    built = shop.mart(f'query = "{query}"\nwatermark = "id"\noverlap = 2')
    assert pulled(built) == (0, 0)
    for number in range(1, 11):
        shop.sell(number, None)
    assert pulled(built) == (5, 5)
    shop.sell(12, None)
    assert (pulled(built), pulled(built)) == ((3, 1), (2, 0))


def test_a_whole_table_that_changes_back_is_news(sqlite):
    sqlite.sell(1, None)
    built = sqlite.mart()
    for city in ("oslo", "bergen", "oslo"):
        sqlite.execute(f"update shops set city = '{city}'")
        built.load()
        assert built.cube().measures("sales").by("city").rows() == [(city, 1)]


def test_a_table_without_ids_replaces_only_its_own_rows(sqlite, tmp_path):
    built = sqlite.mart('table = "sales"', MODEL.replace('key = "id"\n', ""))
    built.load(*write(tmp_path, old="shop_id,sold_at,amount\n007,2020-01-01,100"))
    for count in (1, 2):
        sqlite.sell(count, None)
        built.load()
        assert totals(built) == (count + 1, count + 100)


def test_a_new_column_is_read_for_old_rows_too(sqlite):
    sqlite.sell(1, "2025-03-01T10:00:00")
    sqlite.sell(2, "2025-03-09T10:00:00")
    sqlite.mart().load()
    built = sqlite.mart(model=MODEL.replace('amount = "decimal"', 'amount = "decimal", note = "category"'))
    built.load()
    assert built.cube().measures("sales").by("note").rows() == [('a,"b"\nc', 2)]


def test_zoned_times(postgres):
    postgres.execute("alter table sales alter changed type timestamptz, alter sold_at type timestamptz")
    postgres.execute(f"alter database {postgres.url.database} set timezone = 'America/Los_Angeles'")
    postgres.execute("insert into sales values (1, '007', '2025-03-31 23:30+00', 1, '2025-04-01 12:00+00')")
    built = postgres.mart(model='timezone = "Europe/Oslo"' + MODEL)
    built.load()
    assert built.sql("select sold_at from sale").rows() == [(datetime(2025, 4, 1, 1, 30),)]
    postgres.sell(2, "2025-04-01 10:01+00")
    postgres.sell(3, "2025-04-01 09:59+00")
    assert (pulled(built), pulled(built)) == ((2, 1), (2, 0))


def test_the_server_s_own_spellings_change_no_value(postgres):
    postgres.execute(f"alter database {postgres.url.database} set datestyle = 'SQL, DMY'")
    postgres.sell(1, "2025-03-04", "0.1::float8")
    query = "select id, shop_id, changed as sold_at, amount, id = 1 as paid, note || ' é%' as note from sales"
    columns = 'amount = "decimal", paid = "boolean", note = "text"'
    built = postgres.mart(f'query = "{query}"', MODEL.replace('amount = "decimal"', columns))
    built.load()
    assert built.sql("select sold_at, amount, paid, note from sale").rows() == [
        (datetime(2025, 3, 4), Decimal("0.1"), True, 'a,"b"\nc é%')
    ]


def test_a_transaction_that_commits_after_a_pull_is_caught_by_the_next(postgres):
    built = postgres.mart('table = "public.sales"\nwatermark = "changed"')
    with postgres.engine.connect() as slow:
        slow.exec_driver_sql("begin")
        slow.exec_driver_sql("insert into sales values (1, '007', '2025-03-01', 1, '2025-03-01 10:00')")
        postgres.sell(2, "2025-03-01 18:00")
        assert pulled(built) == (1, 1)
        slow.exec_driver_sql("commit")
    assert pulled(built) == (2, 1)


def test_a_connection_lost_midway_loads_nothing(postgres):
    postgres.sell(0, "2025-03-01")
    postgres.mart().load()
    postgres.execute(
        "insert into sales select n, '007', '2025-03-01', 1, '2025-03-02' from generate_series(1, 30000) as n",
        "insert into shops values ('8', 'Bergen')",
        "alter table sales rename to stored",
        "create view sales as select * from stored where id <> 25000 or pg_terminate_backend(pg_backend_pid())",
    )
    built = postgres.mart()
    message = run("-C", built.folder, "load", code=1).stderr
    assert "nothing was loaded" in message
    assert (totals(built), built.sql("select count(*) from dim_shop").rows()) == ((1, 1), [(1,)])
    postgres.execute("create or replace view sales as select * from stored")
    assert pulled(built) == (30_001, 30_000)


def test_credentials_reach_no_message_and_no_file(postgres, monkeypatch):
    postgres.sell(1, "2025-03-01")
    built, url = postgres.mart(), postgres.url
    said = run("-C", built.folder, "load").output
    place = f"{url.host}:{url.port}/{url.database}"
    for wrong in (
        f"postgresql://{url.username}:hunter2@{place}",
        f"postgresql://{url.username}:x@hunter2@{place}",
        f"postgresql://{url.username}:{url.password}@{place}_absent",
        f"postgresql://{url.username}:{url.password}@{place}?sslmode=require",
        f"postgresql://{url.username}:hunter2/{url.database}",
        f"nosuch://{url.username}:hunter2@{place}",
        "password=hunter2",
    ):
        monkeypatch.setenv("SHOP_URL", wrong)
        message = run("-C", built.folder, "load", code=1).output
        assert "SHOP_URL" in message
        said += message
    stored = b"".join(path.read_bytes() for path in built.folder.rglob("*") if path.is_file())
    for secret in (url.password, "hunter2", url.username):
        assert secret not in said
        assert secret.encode() not in stored


def test_the_source_is_only_read(postgres):
    postgres.execute("create sequence tickets")
    with pytest.raises(mart.DataError, match="read-only"):
        postgres.mart("query = \"select nextval('tickets')\"").load()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('table = "sails"', "no such table: sails"),
        ('table = "shops"', "missing columns: id, sold_at, amount"),
        ('table = "sales"\nwatermark = "chnged"', "Did you mean 'changed'"),
        ('table = "sales"\nwatermark = "note"', "sales.watermark must be a column of numbers"),
        ('table = "sales"\nwatermark = "changed"\noverlap = 5', "sales.overlap must be a length of time"),
        ('table = "sales"\nwatermark = "changed"\noverlap = "soon"', "sales.overlap must be a whole number, or"),
        ('table = "sales"\nwatermark = "changed"\noptional = ["id"]', "would count twice"),
        ('query = "select *, zeroblob(600000) from sales"', "Leave its long columns out"),
        ("", "needs either `table` or `query`"),
    ],
)
def test_mistakes(sqlite, source, message):
    sqlite.sell(1, "2025-03-01")
    assert message in run("-C", sqlite.mart(source).folder, "load", code=1).stderr


def test_a_missing_variable_or_file_is_named_and_nothing_is_created(sqlite, monkeypatch, tmp_path):
    built = sqlite.mart()
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path}/absent.db")
    assert "unable to open" in run("-C", built.folder, "load", code=1).stderr
    assert not (tmp_path / "absent.db").exists()
    monkeypatch.delenv("SHOP_URL")
    assert "needs the environment variable SHOP_URL" in run("-C", built.folder, "load", code=1).stderr


def test_a_url_in_the_model_is_refused_without_being_repeated(sqlite):
    built = sqlite.mart(model=MODEL.replace("SHOP_URL", "postgresql://me:hunter2@127.0.0.1/db"))
    message = run("-C", built.folder, "load", code=1).stderr
    assert "name of an environment variable" in message
    assert "hunter2" not in message


def test_with_no_database_source_a_path_is_needed(tmp_path):
    assert "Name the files" in run("-C", tmp_path, "load", code=2).stderr


def test_the_nightly_job_pulls_each_database_that_is_up(sqlite):
    sqlite.sell(1, "2025-03-01")
    built = sqlite.mart(model=MODEL.replace("SHOP_URL", "UNSET_SHOP_URL", 1))
    assert "Pulling shops failed" in run("-C", built.folder, "nightly", code=1).output
    assert totals(built) == (1, 1)
