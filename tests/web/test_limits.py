from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import psutil
import pymysql
import pytest

from tests.web.serving import SLOW, eventually, sales, sales_csv, sales_mart, serving


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    mart = sales_mart(tmp_path_factory.mktemp("strict"), "seconds = 2\nrows = 100\nqueries = 3")
    with serving(mart.folder, secret="") as running:
        running.mart = mart
        yield running


def test_a_result_past_the_row_limit_is_refused_not_cut(strict):
    assert len(strict.sql("from range(100)").json()) == 100
    grid = strict.http.post("/api/mdx", json={"mdx": "SELECT {} ON 0, Till.Members ON 1 FROM Sales"})
    for answer in (strict.sql("from range(101)"), strict.http.get("/api/cube?by=till"), grid):
        assert "more than 100 rows" in answer.json()["error"]
    with strict.connect() as con, pytest.raises(pymysql.Error, match="more than 100 rows"):
        con.query("select * from sales")


@pytest.mark.parametrize("text", ["select list(range) from range(500000000)", "select repeat('x', 1000000000) as long"])
def test_memory_is_limited(server, text):
    assert "more than 100 MB" in server.sql(text).json()["error"]
    assert server.sql("select 1 as n").json() == [{"n": 1}]


def test_a_slow_query_is_stopped_and_stalls_no_other(strict):
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(strict.sql, SLOW)
        for _ in range(5):
            assert strict.http.get("/api/cube?by=year").status_code == 200
        assert not slow.done()
        assert "time limit of 2 seconds" in slow.result().json()["error"]


@pytest.mark.parametrize("port", ["http", "mysql"])
def test_a_query_stops_when_its_client_leaves(server, port):
    eventually(lambda: all(worker.status() != psutil.STATUS_ZOMBIE for worker in server.workers()))
    before = server.workers()
    with pytest.raises((httpx.ReadTimeout, pymysql.OperationalError)):
        server.sql(SLOW, timeout=0.3) if port == "http" else server.connect(read_timeout=0.3).query(SLOW)
    eventually(lambda: not all(worker.is_running() for worker in before))  # well before the time limit


def test_a_lost_worker_is_replaced(strict):
    lost = strict.workers()
    for worker in lost:
        worker.kill()
    eventually(lambda: not any(worker.is_running() for worker in lost))
    assert strict.sql("select 1 as n").json() == [{"n": 1}]


def test_queries_move_to_a_new_generation_without_failing(strict, tmp_path):
    file = tmp_path / "more.csv"
    file.write_text(sales_csv(sales(50, first=600)))
    loaded = Event()

    def totals():
        seen, last = [], False
        while not last:
            last = loaded.is_set()
            rows = strict.http.get("/api/cube?rollup=year&measure=sales").json()
            assert sum(row["sales"] for row in rows if not row["subtotal"]) == rows[-1]["sales"]
            seen.append(rows[-1]["sales"])
        return seen

    with strict.connect() as con, ThreadPoolExecutor() as threads:
        readers = [threads.submit(totals) for _ in range(2)]
        try:
            strict.mart.load(file)
        finally:
            loaded.set()
        for seen in (reader.result() for reader in readers):
            assert seen == sorted(seen)
            assert (seen[0], seen[-1], len(set(seen))) == (600, 650, 2)
        cursor = con.cursor()
        cursor.execute("select count(*) from sales")
        assert cursor.fetchall() == ((650,),)
