"""Every construct in one model, over random data, against answers worked out row by row in plain Python."""

import itertools
import random
from collections import defaultdict
from datetime import date, timedelta

import pytest

import mart
from tests.support import build, run, write

MODEL = """
fiscal_year_starts = 4

[dimensions.region]
key = "region_id"
time = "changed_at"
columns = { zone = "category" }

[dimensions.shop]
key = ["tenant", "shop_code"]
time = "updated_at"
includes = ["region"]
columns = { size = "category", brand = { type = "category", scd = 1 } }

[dimensions.account]
key = ["tenant", "account_id"]
columns = { kind = "category" }

[dimensions.clerk]
key = "clerk_id"
columns = { boss = "text" }
hierarchies = { team = { parent = "boss" } }

[dimensions.person]
key = "person_id"
time = "seen_at"
columns = { segment = "category" }

[dimensions.holding]
key = ["tenant", "account_id", "person_id"]
columns = { share = "integer" }

[dimensions.tag]
key = "tag"
columns = { tag = { level = true } }

[dimensions.tagging]
key = ["tenant", "account_id", "tag"]

[facts.sale]
key = ["tenant", "id"]
time = "sold_on"
dates = { paid = "paid_on" }

[facts.sale.dimensions]
shop = {}
depot = { dimension = "shop", key = ["tenant", "depot_code"] }
account = {}
clerk = {}
person = { through = "holding", weight = "share" }
tag = { through = "tagging" }

[facts.sale.columns]
clerk_id = { required = false }
depot_code = { required = false }
amount = "decimal"
way = { type = "category", values = { www = "web" } }
doubled = { type = "decimal", sql = "amount * 2" }
band = { sql = "doubled", bands = [100], members = ["low", "high"] }

[facts.sale.measures]
sales = { count = "*" }
revenue = { sum = "amount" }
web_mean = { avg = "amount", where = "way = 'web'" }
biggest = { max = "amount" }
shops = { distinct = "shop" }

[facts.budget]
key = ["tenant", "shop_code", "starts_on"]
time = "starts_on"
grain = "month"
dimensions = ["shop"]
columns = { amount = "decimal" }
measures = { budget = { sum = "amount" } }

[facts.balance]
key = ["tenant", "account_id", "taken_on"]
time = "taken_on"
dimensions = { account = {}, person = { through = "holding", weight = "share" }, tag = { through = "tagging" } }
columns = { amount = "decimal" }

[facts.balance.measures]
closing = { sum = "amount", over_time = "last" }
opening = { sum = "amount", over_time = "first" }
typical = { sum = "amount", over_time = "average" }

[cubes]
sales = { facts = ["sale"], cuboids = [["month", "zone", "size", "brand", "kind", "way", "band", "depot_zone"]] }
plan = { facts = ["sale", "budget"] }
balances = { facts = ["balance"], cuboids = [["day", "kind"]] }

[sources]
region.files = "region*"
shop.files = "shop*"
account.files = "account*"
clerk.files = "clerk*"
person.files = "person*"
holding = { files = "holding*", snapshot = true, max_closed = 1 }
tagging = { files = "tagging*", into = ["tag", "tagging"] }
sale.files = "sale*"
budget.files = "budget*"
balance.files = "balance*"
"""
CALENDAR = ["month", "year", "fiscal_year", "fiscal_quarter"]
SHOP = ["zone", "size", "brand"]
CUBES = {
    "sales": (
        ["sales", "revenue", "web_mean", "biggest", "shops"],
        [*CALENDAR, *SHOP, "depot_zone", "paid_month", "kind", "way", "band", "segment", "tag", "team"],
    ),
    "plan": (["sales", "revenue", "budget"], [*CALENDAR, *SHOP]),
    "balances": (["closing", "opening", "typical"], [*CALENDAR, "kind", "segment", "tag"]),
}
UNKNOWN = "unknown"


class World:
    """What has been said so far, and the files that say it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.said = defaultdict(dict)

    def day(self):
        return date(2024, 11, 1) + timedelta(self.random.randrange(200))

    def night(self, number):
        pick, day, amount = self.random.choice, self.day, lambda: self.random.randrange(-400, 8000) / 100
        shops, accounts = (list(itertools.product("xy", ids)) for ids in ("123", "ABC"))

        def some(members):
            return self.random.sample(list(members), len(members) * 2 // 3)

        def stamp():  # no two nights use the same one
            return day().replace(day=number + 10)

        def sale(tenant, number):
            places = pick("123"), pick(["1", "2", ""]), pick("ABC"), pick(["", *"12345"])
            return (tenant, number), (day(), pick([day(), ""]), *places, amount(), pick(["WWW", "web", "till", ""]))

        months = [date(2025, month, 1) for month in (2, 3, 4, 7)]
        dates = [date(2024, 12, 31), date(2025, 1, 15), date(2025, 1, 31), date(2025, 4, 30)]
        tables = {
            "region:region_id,changed_at,zone": {(r, stamp()): (pick("ns"),) for r in some("RST")},
            "shop:tenant,shop_code,updated_at,region_id,size,brand": {
                (*shop, stamp()): (pick("RST"), pick("sl"), pick("pq")) for shop in some(shops)
            },
            "account:tenant,account_id,kind": {account: (pick("cd"),) for account in some(accounts)},
            "clerk:clerk_id,boss": {(clerk,): (pick(["", *"1234"[: int(clerk) - 1]]),) for clerk in "12345"},
            "person:person_id,seen_at,segment": {(p, stamp()): (pick("uv"),) for p in some("PQW")},
            "holding:tenant,account_id,person_id,share": {
                (*a, p): (pick([1, 2, 5]),) for a in some(accounts) for p in some("PQW")
            },
            "tagging:tenant,account_id,tag": {(*account, pick("fgh")): () for account in some(accounts)},
            "sale:tenant,id,sold_on,paid_on,shop_code,depot_code,account_id,clerk_id,amount,way": dict(
                sale(pick("xy"), self.random.randrange(60)) for _ in range(50)
            ),
            "budget:tenant,shop_code,starts_on,amount": {
                (*s, m): (amount(),) for s in some(shops) for m in some(months)
            },
            "balance:tenant,account_id,taken_on,amount": {
                (*a, d): (amount(),) for d in some(dates) for a in some(accounts)
            },
        }
        self.said["holding"] = {}
        files = {}
        for title, rows in tables.items():
            name, header = title.split(":")
            self.said[name] |= rows
            lines = [",".join(map(str, (*key, *values))) for key, values in rows.items()]
            files[f"{name}_2025-08-0{number}"] = "\n".join([header, *lines])
        return files

    def at(self, table, key, when):
        """The values at a time: the first ones before there were any, the latest for None."""
        history = sorted((said[-1], values) for said, values in self.said[table].items() if said[:-1] == key)
        known = [values for stamp, values in history if when is None or stamp <= when]
        return known[-1] if known else history[0][1] if history else None

    def shop(self, key, when):
        if not (values := self.at("shop", key, when)):
            return dict.fromkeys(SHOP, UNKNOWN)
        zone = self.at("region", values[:1], when) or [UNKNOWN]
        return {"zone": zone[0], "size": values[1], "brand": self.at("shop", key, None)[2]}

    def account(self, key, when):
        shares = {link[2]: share for link, (share,) in self.said["holding"].items() if link[:2] == key}
        segments = defaultdict(float)
        for person, share in shares.items():
            segments[(self.at("person", (person,), when) or [UNKNOWN])[0]] += share / sum(shares.values())
        return {
            "kind": self.said["account"].get(key, [UNKNOWN])[0],
            "segment": segments or UNKNOWN,
            "tag": {link[2]: 1 for link in self.said["tagging"] if link[:2] == key} or UNKNOWN,
        }

    def team(self, clerk):
        return {clerk: 1} | self.team(self.said["clerk"][clerk,][0]) if clerk else {}

    def rows(self, fact, as_is):
        """Each with its levels. One with several members gives them with their weights."""
        for key, values in self.said[fact].items():
            day = values[0] if fact == "sale" else key[2]
            when, fiscal = None if as_is else day, f"FY{day.year + (day.month > 3)}"
            row = {"day": day, "month": f"{day:%Y-%m}", "year": day.year, "fiscal_year": fiscal, "amount": values[0]}
            row["fiscal_quarter"] = f"{fiscal}-Q{(day.month - 4) % 12 // 3 + 1}"
            if fact != "sale":
                yield row | (self.shop if fact == "budget" else self.account)(key[:2], when)
                continue
            _, paid, shop, depot, account, clerk, amount, way = values
            row |= self.shop((key[0], shop), when) | self.account((key[0], account), when)
            yield row | {
                "shop": (key[0], shop),
                "depot_zone": self.shop((key[0], depot), when)["zone"],
                "paid_month": f"{paid:%Y-%m}" if paid else UNKNOWN,
                "team": self.team(clerk) or UNKNOWN,
                "amount": amount,
                "way": {"WWW": "web", "": UNKNOWN}.get(way, way),
                "band": "low" if amount < 50 else "high",
            }

    def answer(self, measure, by, kept, as_is):
        fact = "budget" if measure == "budget" else "balance" if measure in CUBES["balances"][0] else "sale"
        rows, cells = list(self.rows(fact, as_is)), defaultdict(list)
        for row in rows:
            choices = {}
            for level in {*by, *kept}:
                members = row[level] if isinstance(row[level], dict) else {row[level]: 1}
                choices[level] = {m: w for m, w in members.items() if m in kept.get(level, [m])}
            for keys in itertools.product(*(choices[level] for level in by)) if all(choices.values()) else ():
                segments = choices.get("segment", {None: 1})
                weight = segments[keys[by.index("segment")]] if "segment" in by else sum(segments.values())
                cells[keys].append((row, weight))
        answers = {}
        for keys, cell in cells.items():
            period = {**kept, **{level: [key] for level, key in zip(by, keys, strict=True)}}
            days = {row["day"] for row in rows if all(row[n] in period[n] for n in CALENDAR if n in period)}
            answers[keys] = aggregate(measure, cell, days)
        return {keys: value for keys, value in answers.items() if value}


def aggregate(measure, cell, days):
    def total(keep=lambda row: True):
        return round(sum(row["amount"] * weight for row, weight in cell if keep(row)), 9)

    web = sum(weight for row, weight in cell if row.get("way") == "web")
    return {
        "sales": lambda: sum(weight for _, weight in cell),
        "web_mean": lambda: web and total(lambda row: row["way"] == "web") / web,
        "biggest": lambda: max(row["amount"] for row, _ in cell),
        "shops": lambda: len({row["shop"] for row, _ in cell}),
        "closing": lambda: total(lambda row: row["day"] == max(days)),
        "opening": lambda: total(lambda row: row["day"] == min(days)),
        "typical": lambda: total() / len(days),
    }.get(measure, total)()


def cells_of(result, by, measure):
    names = [column.name for column in result.table.columns]
    rows = [dict(zip(names, row, strict=True)) for row in result.rows()]
    assert len({tuple(row[level] for level in by) for row in rows}) == len(rows)
    return {tuple(row[level] for level in by): float(row[measure]) for row in rows if abs(row[measure] or 0) > 1e-9}


def ask(built, world, queries):
    """Put random questions, and count those that a cuboid answered."""
    from_cuboids, chance = 0, world.random
    for _ in range(queries):
        cube = chance.choice(["sales", "sales", "plan", "balances"])
        measures, levels = CUBES[cube]
        by, as_is, kept = chance.sample(levels, chance.randrange(3)), chance.random() < 0.25, {}
        query = built.cube(cube).measures(*measures).by(*by).as_is(as_is)
        for level in chance.sample(levels, chance.randrange(2)):
            members = sorted({keys[0] for keys in world.answer(measures[-1], [level], {}, as_is)})
            kept[level] = chance.sample(members, min(2, max(1, len(members) - 1)))
            query = query.dice(**kept)
        results = [query, query.no_cuboids()]
        if cube != "plan" and not as_is and not {"segment", "tag", "team"} & {*by, *kept}:
            listed = ", ".join([*by, *(f"MEASURE({name}) AS {name}" for name in measures)])
            where = "".join(f" WHERE {level} IN ({repr(members)[1:-1]})" for level, members in kept.items())
            results.append(built.sql(f"SELECT {listed} FROM {cube}{where} GROUP BY ALL"))
        for measure in measures:
            expected = world.answer(measure, by, kept, as_is)
            for result in results:
                assert cells_of(result, by, measure) == pytest.approx(expected), (measure, by, kept, as_is, result)
        from_cuboids += "from cuboid." in query.explain()
    return from_cuboids


def test_random_questions_after_each_of_three_loads_and_a_rebuild(tmp_path, seed=1):
    (tmp_path / "mart.toml").write_text(MODEL)
    built, world = mart.open(tmp_path), World(seed)
    for night in (1, 2, 3):
        built.load(*write(tmp_path / "files", **world.night(night)))
        assert ask(built, world, 12) > 0
        assert built.check() == []
    (tmp_path / "mart.toml").write_text(MODEL.replace('{ kind = "category" }', '{ kind = "category", iban = "text" }'))
    ask(built, world, 10)
    assert built.check() == []


def test_forgetting_a_member_leaves_the_tenant_in_its_key(tmp_path):
    model = """
        dimensions.client = { key = ["tenant", "client_id"], columns = { job = "category" } }
        dimensions.item = { key = ["tenant", "sku"], columns = { kind = "category" } }
        facts.sale = { key = ["tenant", "id"], dimensions = ["client", "item"] }"""
    clients, sales = "tenant,client_id,job\nx,ann,nurse", "tenant,id,client_id,sku\nx,1,ann,k"
    built = build(tmp_path, model, clients=clients, items="tenant,sku,kind\nx,k,toy", sales=sales)
    built.forget("x", "ann", dimension="client")
    built.load(*write(tmp_path / "later", clients=f"{clients}\nx,bo,cook", sales=f"{sales}\nx,2,ann,k"))
    run("-C", tmp_path, "migrate", "--rebuild")
    assert built.cube().by("job", "kind").rows() == [("nurse", "toy", 2)]
    assert built.sql("select distinct tenant, client_id from sale").rows() == [("x", "forgotten-1")]
