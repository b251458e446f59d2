"""MDX's names, functions and refusals, on a mart small enough to work out by hand."""

import json
import math
import re

import pytest

from olap.mdx.functions import FUNCTIONS, GROUPS
from tests.support import ROOT, build, run
from warehouse.errors import QueryError

MODEL = """
[dimensions.shop]
key = "shop_id"
hierarchies.place = { levels = ["country", "state", "city"], ragged = true }
columns = { shop_id = "integer", country = "text", state = "text", city = { properties = ["area"] }, area = "integer" }

[dimensions.period]
key = "period_id"
columns = { period_id = "integer", year = "integer", quarter = "text", month = "integer" }
hierarchies.time = { levels = ["year", "quarter", "month"], time = true, all = false }

[facts.sales]
dimensions = ["shop", "period"]
columns = { colour = "category", units = "integer", buyer = "text" }
measures.units = { sum = "units", format = "0.0" }
measures.buyers = { distinct = "buyer" }
measures.each = { formula = "units / buyers" }
"""
SHOPS = "shop_id,country,state,city,area\n1,US,CA,LA,10\n2,US,CA,SF,20\n3,US,OR,Salem,\n4,IL,,Haifa,40\n"
PERIODS = "period_id,year,quarter,month\n" + "".join(
    f"{n + 1},{2020 + n // 12},Q{n % 12 // 3 + 1},{n % 12 + 1}\n" for n in range(24)
)
SALES = "shop_id,period_id,colour,units,buyer\n1,1,red,1,a\n2,2,red,2,a\n3,4,blue,4,b\n1,5,blue,8,c\n2,13,red,16,a\n"


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mdx"), MODEL, shop=SHOPS, period=PERIODS, sales=SALES)


def cases(text):
    return [tuple(part.strip() for part in line.split("=>")) for line in text.strip().splitlines()]


SETS = """
Place.Members => All Places, IL, Haifa, US, CA, LA, SF, OR, Salem
[place].[STATE].members => CA, OR
[City] => Haifa, LA, SF, Salem
Place.IL.Children => Haifa
[Place].[All Places].[US].&[CA].&SF => SF
Place.City.&[LA]&[CA] => LA
{[US].CA, Place.Salem, /* a note */ Place.City.Haifa.Parent} => CA, Salem, IL
Measures.Members => Units, Buyers
Measures.AllMembers => Units, Buyers, Each
AddCalculatedMembers({Measures.Buyers}) => Buyers, Each
StripCalculatedMembers(Measures.AllMembers) => Units, Buyers
{Time.DefaultMember, Time, Time.[2020].Parent, Time.Time.[2021].NextMember} => 2020, 2020
{Place.US.FirstChild, Place.US.LastChild, Place.LA.FirstChild} => CA, OR
{Place.SF.FirstSibling, Place.LA.LastSibling, Place.CA.Siblings} => LA, SF, CA, OR
{Place.SF.NextMember, Place.LA.PrevMember, Place.Salem.Lag(2), Place.Salem.Lead(-1)} => Salem, Haifa, LA, SF
Time.[2021].Q1 : Time.[2020].Q3 => Q3, Q4, Q1
Time.[2020].Q1.Lag(1) : Time.[2020].Q3 =>
{Ancestor(Place.LA, Place.Country), Ancestor(Place.LA, 1), Ancestor(Place.Haifa, Place.State)} => US, CA
Ancestors(Place.LA, 2) => CA, US
Ascendants(Place.LA) => LA, CA, US, All Places
Cousin(Time.[2020].Q2.[5], Time.[2021].Q4) => 11
Descendants(Place.US) => US, CA, LA, SF, OR, Salem
Descendants(Place.US, 2) => LA, SF, Salem
Descendants(Place.US, Place.State, AFTER) => LA, SF, Salem
Descendants(Place.US, Place.State, BEFORE) => US
Descendants(Place.US, Place.State, before_and_after) => US, LA, SF, Salem
Descendants(Place.US, 1, SELF_AND_BEFORE) => US, CA, OR
Descendants(Place.US, 1, SELF_AND_AFTER) => CA, LA, SF, OR, Salem
Descendants(Place.CA, Place.Country) =>
Descendants(Place, , LEAVES) => Haifa, LA, SF, Salem
Descendants(Place, 2, LEAVES) => Haifa
Place.Levels(2).Members + Place.Levels("Country").Members => CA, OR, IL, US
Place.LA.Level.Members - {Place.SF} => Haifa, LA, Salem
Colour.Children * Place.CA => blue CA, red CA
Colour.red * Place.CA => red CA
(Colour.Children, {Place.CA}) => blue CA, red CA
NonEmptyCrossJoin(Colour.Children, [State].Members) => blue CA, blue OR, red CA
NonEmpty([City].Members, {Colour.red}) => LA, SF
Filter([City].Members, Units < 5) => SF, Salem
Filter([City].Members, Place.CurrentMember.Name MATCHES "(?i)s.*" AND Place.CurrentMember NOT IN {Place.SF}) => Salem
Filter([City].Members AS c, c.CurrentOrdinal = 1 OR c.Current IS Place.Salem) => LA, Salem
NON EMPTY [City].Members HAVING CoalesceEmpty(Units, 0) < 5 => SF, Salem
Order([City].Members, Units) => Haifa, Salem, SF, LA
Order(Place.Members, Units, DESC) => All Places, US, CA, LA, SF, OR, Salem, IL, Haifa
Order([City].Members, Units, BASC) => Haifa, SF, Salem, LA
Order([City].Members, Buyers, BDESC, Place.CurrentMember.Name, BASC) => LA, Salem, SF, Haifa
TopCount([City].Members, 2, Units) => LA, Salem
BottomCount([City].Members, 2, Units) => Haifa, SF
{TopCount([City].Members, 1), BottomCount([City].Members, 1)} => Haifa, Salem
TopSum([City].Members, 10, Units) => LA, Salem
BottomPercent([City].Members, 20, Units) => Haifa, SF, Salem
{Head([City].Members), Tail([City].Members, 2), Head([City].Members, -1), Tail([City].Members, 0)} => Haifa, SF, Salem
Subset([City].Members, 1, 2) => LA, SF
Union({Place.SF, Place.SF}, {Place.LA}) => SF, LA
Union({Place.SF}, {Place.SF}, ALL) => SF, SF
Intersect({Place.SF, Place.LA, Place.SF}, [City].Members) => SF, LA
Except(Place.CA.Children, {Place.LA}) => SF
Distinct({Place.SF, Place.SF}) => SF
Exists([City].Members, {Place.CA}) => LA, SF
Exists(Colour.Children * [State].Members, {(Place.LA, Time.[2020].Q1), (Place.OR, Time.[2021])}) => blue CA, red CA
Generate({Place.OR}, EXISTING [City].Members) => Salem
Extract(Colour.Children * [State].Members, Place) => CA, OR
Generate([State].Members, {Place.Parent}, ALL) => US, US
Generate([City].Members, Place.Parent) => IL, CA, OR
Hierarchize({Place.SF, Place.IL, Place.US, Place.CA}) => IL, US, CA, SF
Hierarchize({Place.SF, Place.IL, Place.US, Place.CA}, POST) => IL, SF, CA, US
DrilldownLevel({Place.IL, Place.US, Place.OR}) => IL, US, OR, Salem
DrilldownLevel({Place.IL, Place.US, Place.OR}, Place.Country) => IL, Haifa, US, OR
DrilldownLevel({(Colour.red, Place.OR)}, , 1) => red OR, red Salem
DrilldownLevelTop({Place.CA}, 1, , Units) => CA, LA
DrilldownLevelBottom({Place.CA}, 1) => CA, SF
DrilldownMember({Place.US}, {Place.US, Place.OR}) => US, CA, OR
DrilldownMember({Place.US}, {Place.US, Place.OR}, RECURSIVE) => US, CA, OR, Salem
DrilldownMemberTop([State].Members, {Place.CA}, 1, Units) => CA, LA, OR
DrillupLevel({Place.US, Place.CA, Place.LA}) => US, CA
DrillupMember({Place.US, Place.CA, Place.LA, Place.Salem}, {Place.CA}) => US, CA, Salem
{StrToMember("Place." || "LA"), StrToSet("Place.OR.Children", Place)} => LA, Salem
StrToTuple("(Colour.red, Place.LA)", Colour, Place) => red LA
{[City].Members.Item(1), Head({}).Item(9), [City].Members.Item("SF"), (Colour.red, Place.OR).Item(1)} => LA, SF, OR
IIf(Units > 1, Place.CA.Children, {}) => LA, SF
Ytd(Time.[2021].Q2) => Q1, Q2
Qtd(Time.[2021].Q2.[5]) => 4, 5
{Mtd(Time.[2021].Q2.[5]), Mtd(), Qtd()} => 5
PeriodsToDate(Time.Year, Time.[2021].Q1.[2]) => 1, 2
{LastPeriods(3, Time.[2020].Q2), LastPeriods(-2, Time.[2020].Q4)} => Q1, Q2, Q4, Q1
{ParallelPeriod(Time.Quarter, 2, Time.[2021].Q1.[2]), ParallelPeriod(Time.Year, -1)} => 8, 2021
{OpeningPeriod(), ClosingPeriod(Time.Month), OpeningPeriod(Time.Month, Time.[2020].Q3)} => Q1, 12, 7
"""


@pytest.mark.parametrize(("expression", "expected"), cases(SETS))
def test_sets(shops, expression, expected):
    [axis] = shops.mdx(f"select {expression} on 0 from sales -- the end").axes
    assert ", ".join(" ".join(name.rpartition(".[")[2][:-1] for name in members) for members in axis) == expected


VALUES = """
1 + 2 * -3 - 4 / 8 => -5.5
2 * 3 ^ 2 => 18
Sum([State].Members, CInt(1e308)) => 1e999
(Units, Place.IL) + 1 => 1
(Units, Place.IL) - 1 => -1
(Units, Place.IL) + NULL => null
(Units, Place.IL) * 2 => null
(Units, Place.IL) / 2 => null
2 / (Units, Place.IL) => 1e999
-2 / 0 => -1e999
(Buyers, Place.IL) => null
(Units, Time.PrevMember) => null
Place.IL = 0 OR Place.IL <> 0 => false
IsEmpty(Place.IL) AND Place.IL IS EMPTY AND NOT Place.US IS NULL AND Time.Parent IS NULL => true
Place.LA.Level IS Place.City XOR 1 > 2 => true
CoalesceEmpty(Place.IL, NULL, Place.OR) => 4
CASE WHEN Units > 20 THEN "high" WHEN Units > 10 THEN "middle" END => "middle"
CASE Buyers WHEN 1 THEN 10 ELSE 20 END => 20
Measures.Each => 5
Count([City].Members) * 10 + Count([City].Members, EXCLUDEEMPTY) + [City].Members.Count / 10 => 43.4
Sum({}) => null
Avg([City].Members) => 5
Percentile([City].Members, Units, 75) => 6.5
Aggregate({Place.LA, Place.SF}, Buyers) => 2
Aggregate({Place.LA, Place.SF}, Measures.Each) => 5.5
Aggregate({Place.LA, Place.SF}, Units * 2) => 22
Aggregate({Place.LA, Place.SF}, (Buyers, Place.NextMember, Colour.blue)) => 1
Parameter("n", NUMERIC, 4, "a number") * ParamRef("n") + Place.LA.[Area] => 26
Rank(Place.SF, [City].Members) * 10 + Rank(Place.US, [City].Members) => 30
Rank(Place.Haifa, [City].Members, Buyers) * 10 + Rank(Place.Salem, [City].Members, Buyers) => 42
Place.LA.UniqueName || Place.City.UniqueName || Place.Name => "[Place].[US].[CA].[LA][Place].[City]Place"
Place.LA.Level.Ordinal + Place.SF.Properties("area") + Place.SF.Properties("LEVEL_NUMBER") => 26
Generate([State].Members, Place.CurrentMember.Caption, "; ") => "CA; OR"
SetToStr({(Colour.red, Place.IL)}) => "{([Colour].[red], [Place].[IL])}"
Dimensions(0).Name || Place.LA.Dimension.Name || Levels("[Time].[Year]").Name => "MeasuresPlaceYear"
UCase(Left("abc", 2)) || Right("abc", 1) || Mid("abcd", 2, 2) || Replace(Trim(" a "), "a", 'it''s') => "ABcbcit's"
InStr("banana", "an") + InStr(3, "banana", "an") * 10 + Len("abc") * 100 => 342
Round(2.5) + Round(1.256, 2) + Int(-1.5) + Abs(-3) + Power(2, 3) + Mod(-7, 3) + Sqr(16) => 19.26
Format(Units / 100, "0.0%") || Cast(Cast("7.9" AS INTEGER) AS STRING) => "15.0%7"
"""


@pytest.mark.parametrize(("expression", "expected"), cases(VALUES))
def test_values(shops, expression, expected):
    result = shops.mdx(f"WITH MEMBER Measures.X AS ({expression}) SELECT Measures.X ON COLUMNS FROM Sales")
    assert json.loads(result.to_json())["cells"] == pytest.approx([json.loads(expected)])


def test_a_named_set_is_evaluated_once_under_the_slicer(shops):
    result = shops.mdx("""WITH SET Best AS 'TopCount([City].Members, 1, Units)' MEMBER X AS Best.Item(0).Name
                          SELECT X ON 0, Time.[2020].Children ON 1 FROM Sales WHERE Colour.red""")
    assert result.cells == ["SF"] * 4


def test_calculated_members_keep_their_place_and_name(shops):
    result = shops.mdx("""WITH MEMBER Time.[2020].[H]]1] AS Time.[2020].Q1 + Time.[2020].Q2
                          SELECT NON EMPTY Time.Quarter.AllMembers ON 0 FROM Sales""")
    names = ["[2020].[Q1]", "[2020].[Q2]", "[2020].[H]]1]", "[2021].[Q1]"]
    assert (result.axes, result.cells) == ([[[f"[Time].{name}"] for name in names]], [3, 12, 15, 16])


def test_a_slicer_adds_up_calculated_members(shops):
    text = "WITH MEMBER Place.Bay AS Place.SF * 10 SELECT {} ON 0 FROM Sales WHERE {{Place.Bay, Place.OR}}"
    assert shops.mdx(text.format("Colour.Children")).cells == [4, 20]
    with pytest.raises(QueryError, match="not supported"):
        shops.mdx(text.format("Buyers"))


def test_no_axes_and_empty_slicers(shops):
    assert shops.mdx("SELECT FROM Sales;").rows() == [(15,)]
    assert shops.mdx("SELECT Colour.Children ON 0 FROM Sales WHERE Time.[2020].Parent").cells == [None, None]


REFUSALS = """
SELECT {Place.US ON 0 FROM Sales => line 1, column 18
WITH MEMBER X AS '1 + + ) ' SELECT FROM Sales => column 25
SELECT [Place ON 0 FROM Sales => never closed
SELECT Place.US.[Cal] ON 0 FROM Sales => Did you mean 'CA'
SELECT Place.US.Childern ON 0 FROM Sales => Did you mean 'Children'
SELECT TopCont(Place.Members, 1) ON 0 FROM Sales => Did you mean 'TopCount'
SELECT Measures.Unit ON 0 FROM Sales => Did you mean 'Units'
SELECT FROM Sale => Did you mean 'sales'
SELECT Time.Q1 ON 0 FROM Sales => Write its whole path
SELECT Head(1) ON 0 FROM Sales => Write Head(set, [integer])
SELECT {Place.US, Colour.red} ON 0 FROM Sales => cannot mix
SELECT Place.US * Place.IL ON 0 FROM Sales => two members of [Place]
SELECT Place.US ON 0 FROM Sales WHERE Place.IL => more than one axis
SELECT Place.US ON ROWS FROM Sales => no gaps
SELECT Place.US : Place.LA ON 0 FROM Sales => same level
SELECT FROM Sales WHERE {Units, Buyers} => WHERE takes one measure
SELECT FROM (SELECT Place.US ON 0 FROM Sales) => subselect
CREATE MEMBER X AS 1 => CREATE statements are not supported
WITH MEMBER X AS Place.Members SELECT X ON 0 FROM Sales => not a set
WITH MEMBER X AS Y + 1 MEMBER Y AS X SELECT X ON 0 FROM Sales => refers to itself without end
WITH SET A AS B SET B AS A SELECT A ON 0 FROM Sales => defined by itself
WITH MEMBER X AS Place.CurrentMember.Name SELECT X ON 0 FROM Sales WHERE [State].Members => no single current member
WITH MEMBER X AS Units + "a" SELECT X ON 0 FROM Sales => Expected a number
"""
MANY = "Generate(Time.Members, Generate(Time.Members, {}.Members, ALL), ALL)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *cases(REFUSALS),
        (f"SELECT {'{' * 5000}{'}' * 5000} ON 0 FROM Sales", "nests too deeply"),
        (f"SELECT {MANY.format('Time')} * {MANY.format('Place')} ON 0 FROM Sales", "tuples in one set; the limit"),
        (f"SELECT {MANY.format('Time')} ON 0, {MANY.format('Place')} ON 1 FROM Sales", "cells; the limit"),
    ],
    ids=lambda text: text[:40],
)
def test_refusals(shops, text, message):
    with pytest.raises(QueryError, match=re.escape(message)):
        shops.mdx(text)


def test_the_command_shows_each_cell_in_its_format(shops, tmp_path):
    text = """WITH MEMBER Share AS Units / (Units, Colour.DefaultMember), FORMAT_STRING = "0%" MEMBER Twice AS Units * 2
              SELECT Colour.Children ON 0, {Share, Twice} ON 1 FROM Sales"""
    command = ("-C", shops.folder, "mdx")
    assert run(*command, text).stdout.split()[6:] == ["Share", "80%", "20%", "Twice", "24.0", "6.0"]
    assert run(*command, "--format", "csv", stdin=text).stdout.split()[:2] == ["Measures,blue,red", "Share,0.8,0.2"]
    expected = {
        "axes": [[["[Colour].[blue]"], ["[Colour].[red]"]], [["[Measures].[Share]"], ["[Measures].[Twice]"]]],
        "cells": [0.8, 0.2, 24, 6],
    }
    assert json.loads(run(*command, text, "--format", "json").stdout) == expected
    run(*command, text, "-o", tmp_path / "grid.json")
    assert json.loads((tmp_path / "grid.json").read_text()) == expected
    assert "^" in run(*command, "SELECT ON", code=1).stderr


def test_the_grid_tells_members_of_one_name_apart(shops):
    result = shops.mdx("WITH MEMBER X AS Units / 0 SELECT X ON 0, NON EMPTY Time.Quarter.Members ON 1 FROM Sales")
    assert result.rows() == [("2020 / Q1", math.inf), ("Q2", math.inf), ("2021 / Q1", math.inf)]


def function_list():
    lines = []
    for heading, module in GROUPS.items():
        own = [f.signature for overloads in FUNCTIONS.values() for f in overloads if f.module == module.__name__]
        lines.append(f"- **{heading}:** {', '.join(f'`{text}`' for text in sorted(own, key=_by_name))}\n")
    return "".join(lines)


def _by_name(signature):
    return re.sub(r"^\w+\.", "", signature).lower()


def test_the_manual_lists_every_function():
    assert function_list() in (ROOT / "docs" / "mdx.md").read_text(), f"Put this in docs/mdx.md:\n{function_list()}"
