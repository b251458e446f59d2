"""Random histories, loaded in random orders and batches, against a plain replay of the files by date."""

import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import pytest

import mart
from tests.support import write

MODEL = """
[dimensions.member]
key = ["a", "b"]
time = "at"
[dimensions.member.columns]
first = { type = "integer", scd = 0 }
latest = { type = "category", scd = 1 }
kind = "category"
previous = { type = "integer", scd = 3 }
fast = { type = "integer", scd = 4 }

[facts.event]
key = "id"
time = "happened"
dimensions = ["member"]
columns = { amount = "integer", speed = { sql = "fast", bands = [2] } }
measures = { events = { count = "*" }, total = { sum = "amount" }, members = { distinct = "member" } }

[sources]
event = {}
member = { max_closed = 1 }
"""
KEYS = [("1", "23"), ("12", "3"), ("007", "x"), ("7", "x"), ("9", "9")]
START = datetime(2024, 12, 1)


def day(number):
    return START + timedelta(days=number)


def random_files(rng):
    """(date, is_snapshot, member rows, event rows) for each of several nights."""

    def values():
        return tuple(
            rng.choice(options) for options in ([1, 2], ["p", "q", None], ["a", "b", None], [1, 2], [1, 3, None])
        )

    said, files = defaultdict(list), []
    for date in sorted(rng.sample(range(10, 90, 5), rng.randint(3, 5))):
        members = {}
        for key in rng.sample(KEYS[:-1], rng.randint(1, 4)):
            for _ in range(rng.choice([1, 1, 2, 3])):
                stamp, row = rng.choice(said[key]) if said[key] and rng.random() < 0.6 else (None, None)
                stamp = stamp if stamp and rng.random() < 0.7 else day(rng.randrange(0, date + 1, 5))
                members[key, stamp] = row if row and rng.random() < 0.7 else values()
                said[key].append((stamp, members[key, stamp]))
        events = {
            f"e{rng.randrange(14)}": (rng.choice(KEYS), day(rng.randrange(-5, 95, 5)), rng.choice([1, 5, None]))
            for _ in range(8)
        }
        files.append((day(date), rng.random() < 0.3, members, events))
    return files


def replay(files):
    """For each member, its state (values, or None while closed) from each time on; and the events that stand."""
    happenings, under_stamp, events = defaultdict(list), {}, {}
    for order, (date, is_snapshot, members, own_events) in enumerate(files):
        listed = {key for key, _ in members}
        for key in set(happenings) - listed if is_snapshot else ():
            happenings[key].append((date, order, datetime.min, "close"))
        for key in listed:
            happenings[key].append((date, order, datetime.min, "present"))
        for (key, stamp), values in members.items():
            if (key, stamp) not in under_stamp:
                happenings[key].append((stamp, order, stamp, values))
            elif under_stamp[key, stamp] != values:
                happenings[key].append((date, order, stamp, values))
            under_stamp[key, stamp] = values
        events |= own_events
    states = {}
    for key, own in happenings.items():
        states[key], values = {}, None
        for time, _, _, what in sorted(own, key=lambda happening: happening[:3]):
            values = what if isinstance(what, tuple) else values
            if values:
                states[key][time] = (values, what != "close")
    return states, events


def expected_rows(files):
    states, events = replay(files)
    versions, facts = [], []
    for key, timeline in states.items():
        values = [row for row, _ in timeline.values()]
        previous = next((row[3] for row in reversed(values) if row[3] != values[-1][3]), None)
        own = []
        for time, (row, is_open) in timeline.items():
            if own and own[-1][2] is None and (not is_open or own[-1][0] != row[2]):
                own[-1][2] = time
            if is_open and (not own or own[-1][2] is not None):
                own.append([row[2], time, None])
        constant = (values[0][0], values[-1][1] or "unknown", values[-1][3], previous, values[-1][4])
        versions += [(*key, kind or "unknown", start, end, *constant) for kind, start, end in own]
    for name, (key, time, amount) in events.items():
        open_states = [(since, row) for since, (row, is_open) in states.get(key, {}).items() if is_open]
        before = [row for since, row in open_states if since <= time] or [row for _, row in open_states[:1]]
        then, now = (before[-1], open_states[-1][1]) if before else ((None,) * 5,) * 2
        speed = "unknown" if then[4] is None else "<2" if then[4] < 2 else "2+"
        facts.append((name, *key, time, amount, then[2] or "unknown", then[4], speed, now[2] or "unknown"))
    return versions, facts


def write_files(folder, files):
    def cells(*values):
        return ",".join("" if value is None else str(value) for value in values)

    loads = []
    for date, is_snapshot, members, events in files:
        rows = [cells(*key, stamp, *values) for (key, stamp), values in members.items()]
        texts = {
            f"members_{date:%Y-%m-%d}": "\n".join(["a,b,at,first,latest,kind,previous,fast", *rows, rows[0]]),
            f"events_{date:%Y-%m-%d}": "\n".join(
                ["id,a,b,happened,amount", *(cells(name, *key, time, n) for name, (key, time, n) in events.items())]
            ),
        }
        loads += zip(write(folder, **texts), (is_snapshot, False), strict=True)
    return loads


@pytest.mark.parametrize("seed", range(8))
def test_the_mart_depends_only_on_which_files_were_loaded(tmp_path, seed):
    rng = random.Random(seed)
    files = random_files(rng)
    loads = write_files(tmp_path / "files", files)
    rng.shuffle(loads)
    (tmp_path / "mart.toml").write_text(MODEL)
    built = mart.open(tmp_path)
    while loads:
        batch = [load for load in loads[: rng.randint(1, 4)] if load[1] == loads[0][1]]
        loads = [load for load in loads if load not in batch]
        built.load(*(path for path, _ in batch), snapshot=batch[0][1])

    versions, facts = expected_rows(files)
    stored = built.sql("""
        SELECT a, b, kind, valid_from, valid_to, first, latest, previous, previous_previous, fast
        FROM dim_member WHERE NOT is_placeholder AND valid_from IS DISTINCT FROM valid_to""")
    assert Counter(stored.rows()) == Counter(versions)
    stored = built.sql("SELECT id, a, b, happened, amount, kind, fast, speed FROM event")
    assert Counter(stored.rows()) == Counter(fact[:-1] for fact in facts)
    by_kind = built.cube().measures("events").by("kind")
    assert dict(by_kind.rows()) == Counter(fact[5] for fact in facts)
    assert dict(by_kind.as_is().rows()) == Counter(fact[-1] for fact in facts)
    assert built.check() == []
