"""Reports on what the bank's model lacks: trees, ragged levels, bridges, balances and several facts."""

import pytest

from tests.support import build
from warehouse.errors import QueryError

MODEL = """
fiscal_year_starts = 4

[dimensions.seller]
key = "seller_id"
columns = { seller_id = { type = "integer", label = "seller_name" }, seller_name = "text", boss_id = "integer" }
hierarchies.team = { parent = "boss_id" }

[dimensions.shop]
key = "shop_id"
columns = { country = "text", state = "text", city = "text" }
hierarchies.place = { levels = ["country", "state", "city"], ragged = true }

[dimensions.book]
key = "book_id"
columns = { title = "text" }

[dimensions.author]
key = "author_id"
columns = { author_name = { level = true } }

[dimensions.genre]
key = "genre_id"
columns = { genre_name = { level = true } }

[dimensions.credit]
key = ["book_id", "author_id"]
columns = { part = "number" }

[dimensions.shelf]
key = ["book_id", "genre_id"]

[facts.sale]
time = "sold_at"
columns = { amount = "decimal" }
measures = { revenue = { sum = "amount" }, sales = { count = "*" } }

[facts.sale.dimensions]
seller = {}
shop = {}
book = {}
author = { through = "credit", weight = "part" }
genre = { through = "shelf" }

[facts.stock]
time = "counted_at"
dimensions = ["shop"]
columns = { units = "integer" }
measures = { closing = { sum = "units", over_time = "last" }, typical = { sum = "units", over_time = "average" } }

[facts.budget]
time = "planned_for"
grain = "month"
dimensions = ["shop"]
columns = { plan = "decimal" }
measures = { target = { sum = "plan" } }

[cubes.trade]
facts = ["sale", "stock", "budget"]
measures = { attainment = { formula = "revenue / target" } }
"""
FILES = {
    "seller": "seller_id,seller_name,boss_id\n1,Ada,\n3,Cy,1\n2,Bo,1\n4,Di,2\n5,Ed,2",
    "shop": "shop_id,country,state,city\nh,IL,,Haifa\nt,IL,,Tel Aviv\nl,US,CA,LA\ns,US,CA,SF\nw,US,,Washington",
    "book": "book_id,title\nx,Ex\ny,Why",
    "author": "author_id,author_name\np,Pat\nq,Quin",
    "genre": "genre_id,genre_name\nc,crime\nr,romance",
    "credit": "book_id,author_id,part\nx,p,3\nx,q,1\ny,q,1",
    "shelf": "book_id,genre_id\nx,c\nx,r\ny,r",
    "sale": """sold_at,seller_id,shop_id,book_id,amount
        2020-01-05,1,h,x,4
        2020-01-06,2,t,x,8
        2020-01-07,3,l,y,16
        2020-02-05,4,s,y,32
        2020-04-05,5,w,x,64""",
    "stock": "counted_at,shop_id,units\n2020-01-10,h,5\n2020-01-31,h,7\n2020-01-31,l,2\n2020-02-29,l,3",
    "budget": "planned_for,shop_id,plan\n2020-01-01,h,56\n2020-03-01,l,10",
}


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return build(tmp_path_factory.mktemp("trade"), MODEL, **FILES).cube()


def rows(query):
    assert query.rows() == query.no_cuboids().rows()
    return query.rows()


def test_a_tree_rolls_up_in_its_own_order(cube):
    query = cube.measures("revenue").rollup("team")
    assert query.columns == ["team", "seller_name", "team_depth", "revenue", "subtotal"]
    assert [row[1:4] for row in rows(query)] == [
        *[("Ada", 1, 124), ("Bo", 2, 104), ("Di", 3, 32), ("Ed", 3, 64), ("Cy", 2, 16)],
        (None, None, 124),
    ]


def test_a_tree_drills_down_to_children(cube):
    query = cube.measures("revenue", "parent_share(revenue)").drill_down(team="Bo")
    assert rows(query) == [(4, "Di", 3, 32, 32 / 104), (5, "Ed", 3, 64, 64 / 104)]
    assert [row[1:4] for row in rows(query.top(1))] == [("Ed", 3, 64), ("(other)", None, 32)]
    with pytest.raises(QueryError, match="include one another"):
        cube.measures("revenue").by("team").top(2).rows()


def test_a_filter_on_a_tree_takes_whole_branches(cube):
    revenue = cube.measures("revenue")
    assert rows(revenue.dice(team=["Bo", "Di"])) == [(104,)]
    assert rows(revenue.exclude(team="Bo")) == [(20,)]
    assert [row[1] for row in rows(revenue.by("team").slice(team=2))] == ["Bo", "Di", "Ed"]
    assert len(revenue.slice(team="Bo").drill_through()) == 3


def test_a_skipped_level_has_no_subtotal(cube):
    assert [row[:4] for row in rows(cube.measures("revenue").rollup("city"))] == [
        ("IL", "unknown", "Haifa", 4),
        ("IL", "unknown", "Tel Aviv", 8),
        ("IL", None, None, 12),
        ("US", "CA", "LA", 16),
        ("US", "CA", "SF", 32),
        ("US", "CA", None, 48),
        ("US", "unknown", "Washington", 64),
        ("US", None, None, 112),
        (None, None, None, 124),
    ]


def test_a_drill_down_steps_over_skipped_levels(cube):
    revenue = cube.measures("revenue")
    assert [row[2:] for row in rows(revenue.drill_down(country="IL"))] == [("Haifa", 4), ("Tel Aviv", 8)]
    children = [("US", "CA", "", 48), ("US", "unknown", "Washington", 64)]
    assert rows(revenue.drill_down(country="US")) == children
    assert rows(revenue.drill_down(country="US").sort("revenue:desc")) == children[::-1]
    assert rows(revenue.drill_down(country="US").top(1)) == [children[1], ("(other)", "(other)", "(other)", 48)]


def test_a_bridge_counts_each_fact_once_in_a_total(cube):
    query = cube.measures("revenue", "sales")
    genres = query.rollup("genre_name")
    assert rows(genres) == [("crime", 76, 3, False), ("romance", 124, 5, False), (None, 124, 5, True)]
    assert "once in a total" in genres.notes[0]
    assert rows(query.rollup("author_name")) == [
        ("Pat", 57, 2.25, False),
        ("Quin", 67, 2.75, False),
        (None, 124, 5, True),
    ]
    assert rows(query.rollup("year").pivot("genre_name"))[0] == (2020, 76, 3, 124, 5, 124, 5, False)
    assert len(query.dice(genre_name=["crime", "romance"]).drill_through()) == 5


def test_a_balance_does_not_add_up_over_time(cube):
    query = cube.measures("closing", "typical", "ytd(closing)", "change(closing)").rollup("month")
    assert [row[2:7] for row in rows(query)][:3] == [
        ("2020-01", 9, 7, 9, None),
        ("2020-02", 3, 3, 3, -6),
        (None, 3, pytest.approx(17 / 3), 3, None),
    ]


def test_drilling_across_repeats_no_fact(cube):
    query = cube.measures("revenue", "sales", "target", "attainment", "ytd(attainment)").by("month")
    assert rows(query) == [
        ("2020-01", 28, 3, 56, 0.5, 0.5),
        ("2020-02", 32, 1, None, None, 60 / 56),
        ("2020-03", None, 0, 10, None, 60 / 66),
        ("2020-04", 64, 1, None, None, 124 / 66),
    ]
    with pytest.raises(QueryError, match="no values by day"):
        query.by("day").rows()


def test_a_fiscal_year_to_date_starts_again_in_april(cube):
    query = cube.measures("ytd(revenue)", "previous(revenue)").by("fiscal_month")
    assert rows(query) == [("FY2020-M10", 28, None), ("FY2020-M11", 60, 28), ("FY2021-M01", 64, 0)]
