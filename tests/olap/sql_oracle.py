"""Marts with untidy histories, and plain DuckDB as the judge of what SQL on them means."""

import math
import random
from contextlib import contextmanager
from datetime import date, timedelta

import duckdb

import mart
from olap.cuboids import set_policy

JOBS = ["student", "retired", "admin.", "o'clock, x=1", ""]
CLIENTS = "client_id,updated_at,birth_date,job,marital,education,default,housing,loan,balance"
CONTACTS = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed,product"
NAMED = [("day", "job", "channel"), ("month", "job", "marital", "channel"), ("month", "age_band", "housing")]


def materialize(opened, cuboids):
    with opened.store.change("materialize") as change:
        set_policy(change.con, change.model, "named", cuboids)
        change.draft.summary = "named cuboids"


def feed_with_history(folder, seed, nights=3):
    """Late and corrected contacts, back-dated changes, clients that no file describes, and missing values."""
    rng = random.Random(seed)

    def day():
        return date(2009, 10, 1) + timedelta(rng.randrange(200))

    def client(number):
        values = [rng.choice(JOBS), rng.choice(["single", "married"]), rng.choice(["primary", "tertiary", ""])]
        flags = [rng.choice(["yes", "no"]) for _ in range(3)]
        balance = rng.choice(["", round(rng.uniform(-500, 9000), 2)])
        return [f"c{number}", day(), date(1940 + number, 3, 1), *values, *flags, balance]

    def contact(number):
        duration, channel = rng.choice(["", *rng.sample(range(900), 4)]), rng.choice(["cellular", "telephone", ""])
        outcome = rng.choice(["yes", "no", "no", "no"])
        return [number, f"c{rng.randrange(60)}", day(), channel, duration, rng.randint(1, 5), outcome, rng.choice("ab")]

    opened = mart.init(folder / "mart")
    for night in range(nights):
        files = {
            "clients": (CLIENTS, map(client, rng.sample(range(55), 15 if night else 45))),
            "contacts": (CONTACTS, map(contact, rng.sample(range(700), 90 if night else 500))),
        }
        for name, (header, rows) in files.items():
            lines = [header, *(",".join(f'"{value}"' for value in row) for row in rows)]
            (folder / f"{name}_2010-06-0{night + 1}.csv").write_text("\n".join(lines) + "\n")
        opened.load(*folder.glob(f"*_2010-06-0{night + 1}.csv"))
        if night == 0 and seed % 2 == 0:
            materialize(opened, NAMED)
    return opened


@contextmanager
def plain_duckdb(opened):
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{opened.folder / 'mart.duckdb'}' AS mart (READ_ONLY); USE mart")
        yield con


def same_rows(actual, expected, ordered=False):
    def key(row):
        return [f"{value + 0.0:.9g}" if isinstance(value, float) else repr(value) for value in row]

    def same(a, b):
        if isinstance(a, float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-12) or repr(a) == repr(b)
        return repr(a) == repr(b)

    if not ordered:
        actual, expected = sorted(actual, key=key), sorted(expected, key=key)
    return len(actual) == len(expected) and all(
        all(map(same, a, b, strict=True)) for a, b in zip(actual, expected, strict=True)
    )


def check(opened, con, text, reference=None, ordered=False):
    """Require DuckDB's names, types and rows for `reference` (else the same text), and return where they came from.

    The rewritten SQL is run by itself, so that a fault in it cannot hide behind the retry with the user's text.
    """
    expected = con.execute(reference or text)
    columns, rows = [(name, str(kind)) for name, kind, *_ in expected.description], expected.fetchall()
    explanation, sql = opened.sql(text).explain().split("\n\n", 1)
    direct = con.execute(sql)
    assert [(name, str(kind)) for name, kind, *_ in direct.description] == columns, (text, sql)
    assert same_rows(direct.fetchall(), rows, ordered), (text, sql)
    reads_facts = "from fact_" in sql.lower() or "as written" in explanation
    for _ in range(0 if reads_facts else 2):  # without the optimizer, and then prepared
        again = opened.sql(text)
        assert [(column.name, column.type) for column in again.table.columns] == columns, (text, sql)
        assert same_rows(again.rows(), rows, ordered), (text, sql)
    if reference:
        unaided = opened.sql(text, use_cuboids=False)
        assert [(column.name, column.type) for column in unaided.table.columns] == columns, text
        assert same_rows(unaided.rows(), rows, ordered), text
        assert "cuboid." not in unaided.explain()
    return "facts" if reads_facts else "bitmaps" if "bitmaps" in explanation else "cuboid"
