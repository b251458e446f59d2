"""Random queries over random load histories: cuboids, facts and pandas on the input files must agree."""

import random
from datetime import date, timedelta

import pandas as pd
import pytest

import mart
from olap import estimates
from tests.support import run

START = date(2009, 10, 1)
ATTRIBUTES = {
    "job": ["admin.", "student", "o'neil, a=b", None],
    "marital": ["married", "single"],
    "housing": ["yes", "no", None],
}
CALENDAR = ["year", "quarter", "month", "day", "week", "weekday", "month_of_year"]
LEVELS = [*ATTRIBUTES, "channel", "age_band", "balance_band", "duration_band"]
MEASURES = {
    "contacts": len,
    "subscriptions": lambda rows: (rows.subscribed == "yes").sum(),
    "conversion_rate": lambda rows: (rows.subscribed == "yes").mean(),
    "clients": lambda rows: rows.client_id.nunique(),
    "calls": lambda rows: rows.campaign.sum(min_count=1),
    "avg_duration": lambda rows: rows.duration.mean(),
    "median_duration": lambda rows: rows.duration.dropna().median(),
    "avg_balance": lambda rows: rows.balance.mean(),
}
POLICIES = [
    [],
    ["--cuboid", "month,job,channel", "--cuboid", "day,marital,age_band", "--cuboid", "housing,job,balance_band"],
    ["--cuboid", ",".join(["day", *LEVELS])],
]


def write_night(folder, night, rng):
    """Changes dated anywhere in the past, new calls in any month, and corrections of earlier calls."""
    changed = range(40) if night == 0 else rng.sample(range(44), 14)
    clients = [
        {
            "client_id": f"c{n}",
            "updated_at": f"{START + timedelta(rng.randrange(480) if night else -30)} 0{night}:00:00",
            "birth_date": date(1945 + n, 1 + n % 12, 10),
            **{name: rng.choice(members) for name, members in ATTRIBUTES.items()},
            **{"education": "primary", "default": "no", "loan": "no", "balance": rng.randrange(-300, 3000)},
        }
        for n in changed
    ]
    ids = [*range(night * 150, night * 150 + 150), *rng.sample(range(night * 150), 25 if night else 0)]
    days = [n for n in range(420 + 20 * night) if not 130 <= n < 190]
    contacts = [
        {
            "contact_id": f"k{n}",
            "client_id": f"c{rng.randrange(46)}",
            "contacted_at": f"{START + timedelta(rng.choice(days))} 12:00:00",
            "channel": rng.choice(["cellular", "telephone", None]),
            "duration": rng.choice([None, *(str(rng.randrange(700)) for _ in range(5))]),
            "campaign": rng.randint(1, 4),
            "subscribed": rng.choice(["yes", "no", "no"]),
        }
        for n in ids
    ]
    paths = [folder / f"clients_{night}.csv", folder / f"contacts_{night}.csv"]
    for path, rows in zip(paths, (clients, contacts), strict=True):
        pd.DataFrame(rows).to_csv(path, index=False)
    return paths


def flat(folder, as_is):
    """One row a contact, from the files alone."""

    def read(kind, *dates):
        return pd.concat(pd.read_csv(path, parse_dates=list(dates)) for path in sorted(folder.glob(f"{kind}_*.csv")))

    clients = read("clients", "updated_at", "birth_date").sort_values("updated_at")
    rows = read("contacts", "contacted_at").drop_duplicates("contact_id", keep="last").sort_values("contacted_at")
    clients.loc[~clients.client_id.duplicated().to_numpy(), "updated_at"] = pd.Timestamp("1990-01-01")
    clients = clients.sort_values("updated_at")
    then = pd.merge_asof(rows, clients, left_on="contacted_at", right_on="updated_at", by="client_id")
    now = rows.merge(clients.drop_duplicates("client_id", keep="last"), how="left", on="client_id")
    rows = now if as_is else then
    when = rows.contacted_at.dt
    moment = pd.Series(rows.contacted_at.max(), rows.index).dt if as_is else when
    born = rows.birth_date.dt
    age = moment.year - born.year - (moment.month * 100 + moment.day < born.month * 100 + born.day)

    def band(values, edges, names):
        return pd.cut(values, [-1e9, *edges, 1e9], right=False, labels=names).astype(object)

    rows = rows.assign(
        year=when.year,
        quarter=when.year.astype(str) + "-Q" + when.quarter.astype(str),
        month=when.strftime("%Y-%m"),
        day=when.date,
        week=when.strftime("%G-W%V"),
        weekday=when.day_name().str[:3].str.lower(),
        month_of_year=when.month_name().str[:3].str.lower(),
        age_band=band(age, [25, 35, 45, 55, 65], ["<25", "25-34", "35-44", "45-54", "55-64", "65+"]),
        balance_band=band(rows.balance, [0, 500, 2000], ["<0", "0-499", "500-1999", "2000-9999"]),
        duration_band=band(rows.duration, [60, 180, 300, 600], ["<60", "60-179", "180-299", "300-599", "600+"]),
        balance=then.balance,
    )
    return rows.fillna(dict.fromkeys(LEVELS, "unknown"))


def filtered(query, rows, levels, rng):
    everything = rows
    for level in levels:
        known = sorted(set(everything[level]))
        chosen = rng.sample(known, min(2, len(known)))
        if level in CALENDAR[:5] and rng.random() < 0.7:
            low, high = min(chosen), max(chosen)
            query, rows = query.dice(**{level: slice(low, high)}), rows[rows[level].between(low, high)]
        elif rng.random() < 0.4:
            query, rows = query.exclude(**{level: chosen[:1]}), rows[rows[level] != chosen[0]]
        else:
            query, rows = query.dice(**{level: chosen}), rows[rows[level].isin(chosen)]
    return query, rows


def number(value):
    return None if pd.isna(value) else pytest.approx(float(value))


def cells(query, width):
    rows = query.rows()
    found = {row[:width]: [None if value is None else float(value) for value in row[width:]] for row in rows}
    assert len(found) == len(rows)
    return found


def check_grouping(built, frames, rng):
    as_is = rng.random() < 0.3
    measures = rng.sample(list(MEASURES), 2)
    by = rng.sample(LEVELS, rng.randrange(3))
    query = built.cube().measures(*measures).as_is(as_is)
    query, rows = filtered(query, frames[as_is], rng.sample(LEVELS + CALENDAR, rng.randrange(3)), rng)
    if rolled := rng.random() < 0.35:
        by, lineage = by[:1], CALENDAR[: rng.randint(1, 3)]
        query, levels = query.by(*by).rollup(lineage[-1]), by + lineage
        sets = [levels[:depth] for depth in range(len(levels) + 1)]
    else:
        levels = rng.sample(CALENDAR, rng.randrange(2) if len(by) < 2 else 0) + by
        query, sets = query.by(*levels), [levels]
    expected = {
        (*keys, *[None] * (len(levels) - len(keys))): [
            *(number(MEASURES[name](group)) for name in measures),
            *[len(keys) < len(levels)] * rolled,
        ]
        for grouped in sets
        for keys, group in (rows.groupby(grouped) if grouped else [((), rows)])
    }
    for each in (query, query.no_cuboids()):
        assert cells(each, len(levels)) == expected, each.request.to_command()
    return "from cuboid." in query.explain()


def check_periods(built, frames, rng):
    as_is, measure, other = rng.random() < 0.3, rng.choice(list(MEASURES)), rng.choice(["marital", "channel"])
    level, frequency, yearly = rng.choice([("month", "M", 12), ("quarter", "Q", 4)])
    derived = [f"{function}({measure})" for function in ("previous", "last_year", "ytd", "moving_avg")]
    query = built.cube().measures(*derived).by(level, other).as_is(as_is)
    everything = frames[as_is].assign(period=frames[as_is].contacted_at.dt.to_period(frequency))
    query, history = filtered(query, everything, rng.sample(["job", "housing", "weekday"], 1), rng)
    last = rng.choice(sorted(set(everything[level]))[2:])
    query, first = query.dice(**{level: slice(last, None)}), everything.period.min()
    value, amount = MEASURES[measure], measure in ("contacts", "subscriptions", "clients", "calls")

    def over(rows, start, end):
        found = value(rows[rows.period.between(start, end)]) if start >= first else None
        return 0 if amount and start >= first and pd.isna(found) else found

    expected = {}
    for (key, member, period), _ in history[history[level] >= last].groupby([level, other, "period"]):
        rows = history[history[other] == member]
        moving = over(rows, period - 2, period)
        if amount and moving is not None:
            moving = sum(over(rows, period - n, period - n) for n in range(3)) / 3
        so_far = value(rows[(rows.year == period.year) & (rows.period <= period)])
        earlier = [over(rows, period - n, period - n) for n in (1, yearly)]
        expected[key, member] = [number(each) for each in (*earlier, so_far, moving)]
    for each in (query, query.no_cuboids()):
        assert cells(each, 2) == expected, each.request.to_command()


def check_shortlist(built, frames, rng):
    sorted_by, descends = rng.choice(["subscriptions", "median_duration", "calls"]), rng.random() < 0.5
    least, limit = rng.choice([1, 2, 500]), rng.choice([0, 5, 10**30])
    query = built.cube().measures("contacts").by("week", "marital").having(f"contacts>={least}").limit(limit)
    query = query.sort(f"{sorted_by}:{'desc' if descends else 'asc'}")
    passing = []
    for (week, marital), group in frames[False].groupby(["week", "marital"]):
        value = MEASURES[sorted_by](group)
        if len(group) >= least:
            passing.append(
                (pd.isna(value), 0 if pd.isna(value) else -value if descends else value, week, marital, len(group))
            )
    assert query.rows() == [row[2:] for row in sorted(passing)[:limit]], query.request.to_command()
    assert query.notes == (f"These are the first {limit} of {len(passing)} rows.",) * (limit < len(passing))


@pytest.mark.parametrize("seed", range(3))
def test_cuboids_facts_and_pandas_agree(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(estimates, "_FEW_ROWS", 10**9 if seed == 1 else 1)  # which of Python and DuckDB sorts
    rng = random.Random(seed)
    built = mart.init(tmp_path)
    run("-C", tmp_path, "materialize", *POLICIES[seed % len(POLICIES)])
    from_cuboids = 0
    for night in range(3):
        built.load(*write_night(tmp_path, night, rng))
        if night == 0:
            continue
        frames = {as_is: flat(tmp_path, as_is) for as_is in (False, True)}
        from_cuboids += sum(check_grouping(built, frames, rng) for _ in range(12))
        check_periods(built, frames, rng)
        for _ in range(8):
            check_shortlist(built, frames, rng)
    assert from_cuboids
