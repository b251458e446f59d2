"""A mistake in mart.toml is reported with its key and the valid choices, and every key is documented."""

import re

import pytest

import mart
from tests.support import ROOT, build

BASE = """
dimensions.shop.key = "shop_id"
dimensions.shop.columns.city = "category"
facts.sale.time = "sold_on"
facts.sale.dimensions.shop = {}
facts.sale.columns.amount = "decimal"
"""
BRIDGE = 'dimensions.tag.key = "tag"; dimensions.link.key = ["shop_id", "tag"]; '


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("fact.x = 1", "fact is not a valid key. Did you mean 'facts'?"),
        ("facts.sale.key = ", "not valid TOML"),
        ("timezone = 'Europe/Olso'", "timezone cannot be 'Europe/Olso'. Did you mean 'Europe/Oslo'?"),
        ("fiscal_year_starts = 'april'", "fiscal_year_starts cannot be 'april'. Choose from: 1, 2"),
        ("settings.memory = 'lots'", "settings.memory cannot be 'lots'"),
        ("settings.threads = -1", "settings.threads must be at least 1"),
        ("dimensions.Shop2.key = 'x'", "dimensions.Shop2 has the name 'Shop2'. Use lower-case"),
        ("dimensions.other.columns.a = 'text'", "dimensions.other needs `key`"),
        ("dimensions.sale.key = 'x'", "are named sale"),
        ("dimensions.shop.scd = true", "dimensions.shop.scd cannot be True. Choose from: 0, 1, 2, 3, 4."),
        ("dimensions.shop.scd = '2'", "dimensions.shop.scd cannot be '2'. Write it without quotes."),
        ("dimensions.shop.time = seen_at", "Text goes in double quotes"),
        ("dimensions.shop.time = 'shop_id'", "dimensions.shop.time cannot be part of the key"),
        ("dimensions.shop.includes = ['shop']", "dimensions.shop.includes cannot be 'shop'"),
        ("dimensions.shop.columns.version = 'text'", "cannot have version, which the mart adds"),
        ("dimensions.shop.columns.x = { label = 'cty' }", "columns.x refers to cty, which is not a column here. Did"),
        ("dimensions.shop.columns.x = { sql = 'cty' }", "dimensions.shop.columns.x uses 'cty'"),
        ("dimensions.shop.hierarchies.h = ['cty']", "hierarchies.h.levels cannot be 'cty'. Did you mean 'city'?"),
        ("dimensions.shop.hierarchies.h = { parent = 'x' }", "hierarchies.h.parent cannot be 'x'. Choose from"),
        ("dimensions.shop.hierarchies.time = ['city']", "two hierarchies or levels named time"),
        ("facts.sale.columns.n = { type = 'integer', members = ['2', '1'] }", "n.members orders text"),
        ("facts.sale.grain = 'week'", "grain cannot be 'week'. Choose from: year, quarter, month, day."),
        ("facts.other.grain = 'month'", "facts.other.grain needs `time`"),
        ("facts.other = {}", "facts.other needs `columns`"),
        ("facts.sale.dates.paid = { column = 'p', grain = 'month' }", "dates.paid.grain is not a valid key"),
        ("facts.sale.dimensions.shp = {}", "facts.sale.dimensions.shp needs `dimension`. Did you mean 'shop'?"),
        ("facts.sale.dimensions.to = { dimension = [] }", "dimensions.to.dimension cannot be []"),
        ("facts.sale.dimensions.to = { dimension = 'shop', key = ['a', 'b'] }", "to.key must have a column for each"),
        ("facts.sale.columns.x = 'string'", "columns.x.type cannot be 'string'. Choose from: text, category"),
        ("facts.sale.columns.x = { tpye = 'text' }", "columns.x.tpye is not a valid key. Did you mean 'type'?"),
        ("facts.sale.columns.month = 'text'", "two columns named month. The calendar has that level"),
        ("facts.sale.columns.city = 'text'", "two columns named city. Give its dimension a `prefix`"),
        ("facts.sale.columns.x = { type = 'integer', allowed = ['a'] }", "x.allowed cannot have 'a'"),
        ("facts.sale.columns.x = { type = 'date', min = 5 }", "x.min cannot be 5"),
        ("facts.sale.columns.x = { values = { a = ['b', 'c'] } }", "x.values gives one value for each spelling"),
        ("facts.sale.columns.x = { sql = 'amount', bands = [5, 1] }", "x.bands takes rising numbers"),
        ("facts.sale.columns.x = { sql = 'amount', bands = [1], members = ['a'] }", "must name each of the 2 bands"),
        ("facts.sale.columns.x = { sql = 'amount +' }", "facts.sale.columns.x is not valid SQL"),
        ("facts.sale.columns.x = { sql = 'x' }", "facts.sale.columns.x uses 'x'"),
        ("facts.sale.columns.x = { sql = 'sum(amount)' }", "facts.sale.columns.x"),
        ("facts.sale.columns.x = { sql = 'amount / sum(amount) over ()' }", "facts.sale.columns.x"),
        ("facts.sale.measures.m = 'amount'", 'measures.m needs exactly one function, as in { sum = "amount" }'),
        ("facts.sale.measures.m = { average = 'amount' }", "measures.m needs exactly one function"),
        ("facts.sale.measures.m = { sum = 'city' }", "facts.sale.measures.m is not valid SQL"),
        ("facts.sale.measures.m = { sum = 'amount', where = 'cty = 1' }", "Did you mean 'city'?"),
        ("facts.sale.measures.m = { sum = 'amount', over_time = 'end' }", "Choose from: last, first, average."),
        ("facts.sale.measures.m = { formula = 'm + 1' }", "depends on itself"),
        ("facts.sale.measures = { a.formula = 'b', b.formula = 'c', c.formula = 'a' }", "itself: a > b > c > a."),
        ("facts.sale.measures.city = { count = '*' }", "two result columns named city"),
        (BRIDGE + "facts.sale.dimensions.tag.through = 'shop'", "dimensions.tag.through needs the key of shop"),
        (BRIDGE + "facts.sale.dimensions.tag = { through = 'link', weight = 'w' }", "tag.weight cannot be 'w'"),
        (
            BRIDGE + "dimensions.tag.columns.tag = 'integer'; facts.sale.dimensions.tag.through = 'link'",
            '"integer" too',
        ),
        ("cubes.c = {}", "cubes.c needs `facts`. Choose from: sale."),
        ("cubes.loaded_files.facts = 'sale'", "cubes.loaded_files has the name of another table"),
        ("cubes.sale.default = ['cont']", "cubes.sale.default cannot be 'cont'. Did you mean 'count'?"),
        ("cubes.sale.cuboids = [['mnth']]", "cubes.sale.cuboids cannot be 'mnth'. Did you mean 'month'?"),
        ("lists.stop.dimension = 'sop'", "lists.stop.dimension cannot be 'sop'. Did you mean 'shop'?"),
        ("sources.s.into = []", "sources.s.into must name at least one of: shop, sale."),
        ("sources.sale.headers.amont = 'A'", "sources.sale.headers.amont is not a valid key. Did you mean 'amount'?"),
        ("sources.sale.columns = ['amount']", "sources.sale.columns must include sold_on"),
        ("facts.sale.columns.x = { sql = 'month' }", "facts.sale.columns.x uses 'month'"),
        ("sources.sale.encoding = 'klingon'", "sources.sale.encoding"),
        ("sources.sale.max_closed = 50", "max_closed is a share"),
    ],
)
def test_a_mistake_is_named(tmp_path, lines, message):
    (tmp_path / "model.toml").write_text(BASE + lines.replace("; ", "\n"))
    with pytest.raises(mart.ModelError) as refusal:
        mart.init(tmp_path / "mart", tmp_path / "model.toml")
    assert message in str(refusal.value)
    assert not (tmp_path / "mart" / "mart.toml").exists()


def test_members_may_be_typed_with_capitals_and_all_may_be_true(tmp_path):
    model = """[facts.sale]
        columns.size = { type = "category", members = ["Small", "Large"] }
        hierarchies.range = { levels = ["size"], all = true }"""
    built = build(tmp_path, model, sales="size,note\nLarge,a\nSmall,b\nLARGE,c")
    assert built.cube().by("size").rows() == [("small", 1), ("large", 2)]
    assert built.describe("size").rows() == [("small",), ("large",)]
    assert built.mdx("select [Range].DefaultMember on 0 from sale").axes == [[["[Range].[All Ranges]"]]]


def test_every_key_and_choice_is_in_the_reference(monkeypatch):
    from warehouse.model import Section, parse_model
    from warehouse.model.tables import SQL_TYPES

    asked, finish = set(SQL_TYPES), Section.finish

    def noting(section):
        asked.update(section._asked)
        finish(section)

    monkeypatch.setattr(Section, "finish", noting)
    models = [*ROOT.glob("examples/**/*.toml"), *ROOT.glob("warehouse/templates/*.toml")]
    for text in (
        *(path.read_text() for path in models),
        BASE + "facts.sale.measures.m = { percentile = 9, of = 'amount' }",
    ):
        parse_model(text)
    documented = set(re.findall(r"`\[?(\w+)", (ROOT / "docs" / "model.md").read_text()))
    assert {"over_time", "watermark", "through", "grows", "of"} <= asked
    assert asked - documented == set()
