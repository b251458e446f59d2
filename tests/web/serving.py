"""A real `mart serve`, and a small mart whose answers can be worked out by hand."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta

import httpx
import psutil
import pymysql

from tests.support import build

SECRET = "a secret for the tests"
MARKUP = "<img src=x onerror=alert(1)>"
AWKWARD = 'o\'neil, "jr" \\ é?'
FORMULA = "=1+1"
SHOPS = ["north", "south", MARKUP, AWKWARD, FORMULA]
SLOW = "select count(*) from range(1000000000000) as numbers(n) where hash(n) = 9"

MODEL = """
[facts.sale]
key = "sale_id"
time = "sold_at"

[facts.sale.columns]
shop = { type = "text", level = true }
till = { type = "text", level = true }
amount = "decimal"
paid = "boolean"

[facts.sale.measures]
sales = { count = "*" }
revenue = { sum = "amount" }

[cubes.sales]
facts = ["sale"]
default = ["sales", "revenue"]

[serve]
hosts = ["mart.example.com"]
"""


def sales(count=600, first=0):
    """Rows of id, day, shop, till, amount and paid. Every tenth has no amount."""
    return [
        (
            f"s{n:06}",
            date(2023, 1, 1) + timedelta(n * 7 % 730),
            SHOPS[n % 7 % 5],
            f"t{n:06}",
            n % 10 or None,
            n % 3 == 0,
        )
        for n in range(first, first + count)
    ]


def sales_csv(rows):
    quoted = (
        ",".join('"' + str("" if value is None else value).replace('"', '""') + '"' for value in row) for row in rows
    )
    return "\n".join(["sale_id,sold_at,shop,till,amount,paid", *quoted]) + "\n"


def sales_mart(folder, settings="", count=600):
    return build(folder, MODEL + settings, sales=sales_csv(sales(count)))


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    mysql_port: int
    secret: str
    http: httpx.Client

    def sql(self, text, **options):
        return self.http.post("/api/sql", json={"sql": text}, **options)

    def connect(self, **options):
        login = {"host": "127.0.0.1", "port": self.mysql_port, "user": "mart", "password": self.secret}
        return pymysql.connect(**login | options)

    def workers(self):
        return psutil.Process(self.process.pid).children()


@contextmanager
def serving(folder, secret=SECRET):
    """With no secret, the server makes one up. It must stop cleanly, and log nothing."""
    command = [sys.executable, "-m", "mart", "-C", folder, "serve", "--port", "0", "--mysql-port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"MART_TOKEN": secret}
    ) as process:
        try:
            banner = "".join(process.stderr.readline() for _ in range(4))
            found = re.search(r"(http://[\d.:]+).* -P (\d+).*Secret +(\w+)", banner, re.DOTALL)
            assert found, banner
            secret = secret or found[3]
            headers = {"Authorization": f"Bearer {secret}"}
            with httpx.Client(base_url=found[1], headers=headers, timeout=60, trust_env=False) as http:
                yield Server(process, found[1], int(found[2]), secret, http)
        finally:
            process.terminate()
            log = process.communicate(timeout=30)[1]
        assert (process.returncode, log) == (0, ""), log


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
