import re
from xml.etree import ElementTree

import pytest

from mart.output.chart import chart_spec, save_chart
from mart.result import Result
from warehouse.errors import QueryError
from warehouse.table import Column, Table

YEAR, MONTH = Column("year", role="time"), Column("month", role="time")
JOB, BAND = Column("job", role="level"), Column("band", role="level")
RATE = Column("rate", "0.0%", "measure")


def drawn(table):
    """The first panel's kind of mark, its encoding and its points."""
    spec = chart_spec(table)
    panel = spec["concat"][0]
    layer = panel.get("layer", [panel])[0]
    return layer["mark"]["type"], layer["encoding"], spec["datasets"]["panel_0"]


def test_time_is_a_line_that_breaks_at_an_empty_month_and_leaves_out_totals():
    rows = [
        (2008, "2008-11", 0.1, False),
        (2008, "2008-12", 0.2, False),
        (2008, None, 0.9, True),
        (2009, "2009-02", 0.3, False),
        ("unknown", "unknown", 0.8, False),
    ]
    table = Table((YEAR, MONTH, RATE, Column("subtotal", role="subtotal")), rows)
    mark, encoding, points = drawn(table)
    assert mark == "line"
    assert encoding["x"]["scale"]["domain"] == ["2008-11", "2008-12", "2009-01", "2009-02"]
    assert [(p["value"], p["series"], p["run"]) for p in points] == [(0.1, "", 0), (0.2, "", 0), (0.3, "", 1)]
    assert "unknown" in chart_spec(table)["title"]["text"][0]


def test_one_level_is_bars_in_the_order_of_the_rows():
    mark, encoding, points = drawn(Table((JOB, RATE), [("student", 0.287), ("admin.", 0.1)]))
    assert (mark, encoding["y"]["scale"]["domain"], points[0]["shown"]) == ("bar", ["student", "admin."], "28.7%")


def test_two_levels_are_a_heat_map_with_bands_in_order_though_the_first_job_lacks_one():
    rows = [("a", "<0", 1), ("a", "100+", 1), ("b", "<0", 1), ("b", "0-99", 1), ("b", "100+", 1)]
    mark, encoding, _ = drawn(Table((JOB, BAND, RATE), rows))
    assert (mark, encoding["x"]["scale"]["domain"]) == ("rect", ["<0", "0-99", "100+"])


def test_pivoted_columns_are_series_without_their_total():
    pivoted = [Column(member, role="measure", member=member) for member in ("yes", "no")]
    table = Table((YEAR, *pivoted, Column("total", role="measure")), [(2008, 1, 2, 3), (2009, 4, None, 4)])
    mark, _, points = drawn(table)
    assert (mark, [(p["series"], p["value"]) for p in points]) == ("line", [("yes", 1), ("no", 2), ("yes", 4)])


@pytest.mark.parametrize("naming", ["{member} {measure}", "{measure}_{member}"])
def test_a_pivot_of_two_measures_has_a_panel_for_each(naming):
    pivoted = [
        Column(naming.format(member=member, measure=measure), role="measure", member=member)
        for member in ("a", "b")
        for measure in ("calls", "rate")
    ]
    spec = chart_spec(Table((YEAR, *pivoted), [(2008, 1, 2, 3, 4), (2009, 5, 6, 7, 8)]))
    assert [panel["title"] for panel in spec["concat"]] == ["calls", "rate"]


@pytest.mark.parametrize(
    ("rows", "mark"), [([(2008, 5), (2009, 6)], "line"), ([("a", 5), (None, 6)], "bar"), ([(1, 2)], "bar")]
)
def test_plain_sql_rows_are_understood(rows, mark):
    assert drawn(Table.of(["x", "n"], rows))[0] == mark


def test_every_format_is_drawn_and_members_stay_text(tmp_path):
    members = ["</script><b>", 'o\'clock "x" \\', "constructor"]
    result = Result(Table((Column('a."b\\', role="level"), RATE), [(member, 0.5) for member in members]))
    for suffix in ("png", "svg", "html"):
        result.chart(tmp_path / f"chart.{suffix}")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert set(members) <= set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    page = (tmp_path / "chart.html").read_text()
    assert members[0] not in page
    assert not re.search("<script[^>]* src=", page)


@pytest.mark.parametrize(
    ("rows", "name", "cause"),
    [
        ([("a", 1)], "chart.gif", ".png"),
        ([("a", None)], "chart.png", "nothing to chart"),
        ([("a", 1), ("a", 2)], "chart.png", "repeat"),
        ([(str(n), n) for n in range(201)], "chart.png", "up to 200"),
    ],
)
def test_a_chart_that_cannot_be_read_is_refused(tmp_path, rows, name, cause):
    with pytest.raises(QueryError, match=cause):
        save_chart(Table((JOB, RATE), rows), tmp_path / name)
    assert not list(tmp_path.iterdir())
