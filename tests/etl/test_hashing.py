"""Texts that DuckDB's own hash confuses: they differ only in the last of every eight bytes."""

import random
from string import ascii_lowercase

import pytest

from tests.mart.feeds import CLIENTS, CONTACTS, client, contact
from tests.support import build, write


def lookalike(rng, offset=0):
    return "".join(rng.choice(ascii_lowercase) if (offset + place) % 8 == 7 else "x" for place in range(24))


@pytest.mark.parametrize("extra", ["", ",ignored"], ids=["whole lines", "cells"])
def test_a_changed_row_is_never_taken_for_a_known_one(tmp_path, extra):
    rng = random.Random(0)
    offset = 0 if extra else len(client("0000", "2024-01-01"))
    nights = [{f"{n:04}": lookalike(rng, offset) for n in range(2000)} for _ in range(2)]
    first, second = (
        f"{CLIENTS.strip()},name{extra}\n"
        + "".join(f"{client(id, '2024-01-01').strip()},{name}{extra}\n" for id, name in names.items())
        for names in nights
    )
    built = build(tmp_path, **{"clients_2024-01-01": first})
    built.load(*write(tmp_path, **{"clients_2024-01-02": second}))
    assert dict(built.sql("SELECT client_id, name FROM dim_client")) == nights[1]


def test_each_member_keeps_its_own_profile(tmp_path):
    rng = random.Random(0)
    jobs = {str(n): lookalike(rng) for n in range(200)}
    clients = "".join(client(id, "2024-01-01", job) for id, job in jobs.items())
    calls = "".join(contact(id, id, "2024-02-01") for id in jobs)
    built = build(tmp_path, clients=CLIENTS + clients, contacts=CONTACTS + calls)
    assert dict(built.sql("SELECT contact_id, job FROM contacts")) == jobs
