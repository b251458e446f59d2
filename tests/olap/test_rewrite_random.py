"""Random SQL over random load histories gives what DuckDB gives, from a cuboid whenever one covers it."""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest

import mart
from olap.inventory import inventory
from tests.olap.sql_oracle import check, feed_with_history, plain_duckdb
from tests.support import DATA, needs_data
from warehouse.sql import literal

QUERIES = int(os.environ.get("SQL_QUERIES", "40"))


@dataclass
class Vocabulary:
    """Columns are written `{name}`, so that each FROM clause can qualify them in its own way."""

    fact: str
    sources: dict
    """Each FROM clause, and the qualifier of each column that needs one."""
    levels: list
    additive: list
    measures: dict
    holistic: list
    row_filters: list


BANK_STAR = "fact_contact f join dim_date d on d.date_key = f.date_key join dim_contact_profile p using (profile_key)"
BANK = Vocabulary(
    "contact",
    {
        "contacts": {},
        "(select * from contacts where 1 < 2) as listed": {"month": "listed."},
        "contacts as c": {"job": "c.", "day": "c.", "duration": "c."},
        f"{BANK_STAR} join dim_client k on k.client_key = f.client_key": {
            "job": "k.",
            "marital": "p.",
            "housing": "k.",
            "month": "d.",
            "balance": "f.",
        },
    },
    ["year", "quarter", "month", "day", "week", "weekday", "month_of_year", "job", "marital", "channel", "housing"],
    [
        *("count(*)", "count({duration})", "sum({campaign})", "avg({duration})", "avg({balance})", "sum({balance})"),
        *("sum({subscribed}::int)", "avg({subscribed}::int)", "count_if({subscribed})"),
        *("sum(case when {subscribed} then 1 else 0 end)", "avg(case when {subscribed} then 1.0 else 0 end)"),
        "count(case when {subscribed} then 1 end)",
    ],
    {
        "conversion_rate": "count(*) filter ({subscribed}) / nullif(count(*), 0)",
        "avg_balance": "avg({balance})",
        "clients": "count(distinct {client_id})",
        "median_duration": "median({duration})",
    },
    ["count(distinct {client_id})", "count(distinct {client_id})", "median({duration})", "max({pdays})"],
    ["{duration} > 200", "{subscribed}", "not {subscribed}", "{contacted_at} >= '2009-11-05 12:00'"],
)
SALES_STAR = """fact_sales f join dim_time t using (time_key) left join dim_store s on s.store_key = f.store_key
    join dim_product p on f.product_key = p.product_key join dim_customer c using (customer_key)"""
SALES = Vocabulary(
    "sales",
    {"sales": {}, SALES_STAR: {"year": "t.", "store_state": "s.", "gender": "c."}},
    ["year", "quarter", "month", "store_state", "store_type", "store_sqft", "product_family", "gender"],
    ["count(*)", "sum({unit_sales})", "avg({store_sales})", "count({store_cost})"],
    {"profit": "sum({store_sales}) - sum({store_cost})", "customer_count": "count(distinct {customer_id})"},
    ["count(distinct {customer_id})", "count(distinct {customer_id})", "min({unit_sales})"],
    ["{unit_sales} > 3"],
)


class Writer:
    """One random query. It notes the levels that it uses, and whether a cuboid that has them must answer."""

    def __init__(self, rng, words, members):
        self.rng, self.words, self.members = rng, words, members
        self.pool = rng.sample(words.levels, 3)
        self.used, self.additive, self.needs_facts = set(), True, False

    def level(self):
        name = self.rng.choice(self.pool)
        self.used.add(name)
        return name

    def key(self):
        column = "{" + self.level() + "}"
        if self.rng.random() < 0.8:
            return column
        if column == "{day}":
            return self.rng.choice(["date_trunc('quarter', {day})", "strftime({day}, '%Y')", "isodow({day}) > 5"])
        return self.rng.choice([f"left({column}::varchar, 3)", f"{column} is null", f"length({column} || '')"])

    def condition(self, depth=0):
        rng = self.rng
        if depth < 2 and rng.random() < 0.25:
            left, right = self.condition(depth + 1), self.condition(depth + 1)
            return f"{rng.choice(['', 'not '])}({left} {rng.choice(['and', 'or'])} {right})"
        name = self.level()
        a, b = (literal(rng.choice(self.members[name])) for _ in range(2))
        tests = [f"= {a}", f"<> {a}", f">= {a}", f"in ({a}, {b})", f"not in ({a}, {b})", f"between {a} and {b}"]
        return f"{{{name}}} {rng.choice([*tests, 'is not null', f'is distinct from {a}'])}"

    def aggregate(self):
        """Its text, and the same without MEASURE()."""
        rng, words, chance = self.rng, self.words, self.rng.random()
        if chance < 0.12:
            name = rng.choice(list(words.measures))
            self.additive &= not any(word in words.measures[name] for word in ("distinct", "median"))
            return f"measure({name})", f"({words.measures[name]})"
        if chance < 0.27:
            text = rng.choice(words.holistic)
            self.additive = False
            self.needs_facts |= "distinct" not in text
        elif chance < 0.35:
            text = rng.choice(["min({%s})", "count(distinct {%s})", "count({%s})"]) % self.level()
        elif chance < 0.43:
            text = rng.choice(["count_if(%s)", "avg((%s)::int)", "sum(case when %s then 2 end)"]) % self.condition()
        else:
            text = rng.choice(words.additive)
        if rng.random() < 0.15:
            text += f" filter (where {self.condition()})"
        return text, text

    def query(self):
        rng = self.rng
        keys = list(dict.fromkeys(self.key() for _ in range(rng.choice([0, 1, 1, 2, 2]))))
        listed, items, group = ", ".join(keys), [(key, key) for key in keys], ""
        if keys:
            ordinals = ", ".join(str(n + 1) for n in range(len(keys)))
            sets = f"grouping sets (({listed}), ({keys[-1]}), ())"
            group = "group by " + rng.choice([listed, "all", ordinals, f"rollup ({listed})", f"cube ({listed})", sets])
        for n in range(rng.randint(1, 3)):
            text, plain = self.aggregate()
            shapes = ["@", "@", "@", "coalesce(@::varchar, '-') = '0'", *(["max(@) over ()"] * ("all" not in group))]
            shape = rng.choice(shapes) + (f" as m{n}" if text != plain or rng.random() < 0.3 else "")
            items.append((shape.replace("@", text), shape.replace("@", plain)))
        if "(" in group[9:18] and rng.random() < 0.5:
            items.append((f"grouping({listed})",) * 2)
        conditions = [self.condition() for _ in range(rng.choice([0, 0, 1, 1, 2]))]
        if rng.random() < 0.12:
            conditions.append(rng.choice(self.words.row_filters))
            self.additive = False
            self.needs_facts |= "subscribed" not in conditions[-1]
        source, qualifiers = rng.choice(list(self.words.sources.items()))
        where = "where " + " and ".join(conditions) if conditions else ""
        having = "having count(*) > 3" if rng.random() < 0.15 else ""
        frame = rng.choice(["@", "@", "@", "with q as (@) select * from q", "select * from (@)", "(@) union all (@)"])
        for selected in zip(*items, strict=True):
            text = frame.replace("@", f"select {', '.join(selected)} from {source} {where} {group} {having}")
            yield text.format_map(_Qualified(qualifiers))


class _Qualified(dict):
    def __getitem__(self, name):
        return self.get(name, "") + name


def exercise(opened, words, seed):
    rng, tally = random.Random(seed), Counter()
    stock = inventory(opened.store.snapshot(), words.fact)
    view = next(iter(words.sources))
    with plain_duckdb(opened) as con:
        [lists] = con.execute(f"select list(distinct columns({words.levels})) from {view}").fetchall()
        names = [name for name, *_ in con.description]
        members = {name: sorted(values, key=repr) for name, values in zip(names, lists, strict=True)}
        for _ in range(QUERIES):
            writer = Writer(rng, words, members)
            text, plain = writer.query()
            source = check(opened, con, text, plain if plain != text else None)
            if writer.needs_facts:
                assert source == "facts", text
            elif writer.additive:
                assert source == ("cuboid" if stock.smallest(writer.used) else "facts"), text
            tally[source] += 1
    assert tally["cuboid"] >= QUERIES / 10, tally
    return tally


@pytest.mark.parametrize("seed", [2, 3])
def test_feed(tmp_path, seed):
    tally = exercise(feed_with_history(tmp_path, seed), BANK, seed)
    assert tally["bitmaps"]


@needs_data
def test_bank_full(bank_mart):
    exercise(bank_mart, BANK, 4)


@needs_data
def test_months_without_days_then_rows_without_years(tmp_path):
    opened = mart.init(tmp_path)
    opened.load(DATA / "bank" / "bank-additional-full.csv")
    opened.load(DATA / "bank" / "bank.csv", append=True)
    exercise(opened, BANK, 5)


@needs_data
def test_foodmart(foodmart):
    exercise(foodmart, SALES, 6)


@needs_data
@pytest.mark.parametrize("use_cuboids", [True, False])
def test_measures_of_two_facts(foodmart, use_cuboids):
    text = """select product_family, measure(store_sales), measure(units_shipped) from warehouse_and_sales
              where store_state <> 'CA' group by all order by all"""
    parts = "(select product_family, sum({}) from {} where store_state <> 'CA' group by 1)"
    sales, shipped = parts.format("store_sales", "sales"), parts.format("units_shipped", "warehouse")
    with plain_duckdb(foodmart) as con:
        expected = con.execute(f"from {sales} full join {shipped} using (product_family) order by 1").fetchall()
    assert len(expected) == 3
    assert foodmart.sql(text, use_cuboids=use_cuboids).rows() == expected
