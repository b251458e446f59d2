"""Whole MDX reports, each beside SQL over the source files that gives the same rows in the same order."""

# ruff: noqa: E501
import duckdb
import pytest

from olap import engine
from tests.support import DATA, needs_data

pytestmark = needs_data

US, SS, CC = "[Measures].[Unit Sales]", "[Measures].[Store Sales]", "[Measures].[Customer Count]"


@pytest.fixture(scope="module")
def sql():
    con = duckdb.connect()
    for path in (DATA / "foodmart").glob("*.parquet"):
        con.execute(f"CREATE VIEW \"{path.stem}\" AS FROM '{path}'")
    con.execute(f"""
        CREATE TABLE s AS SELECT * FROM sales_fact_1997 JOIN time_by_day USING (time_id) JOIN store USING (store_id)
            JOIN product USING (product_id) JOIN product_class USING (product_class_id)
            JOIN customer USING (customer_id) JOIN promotion USING (promotion_id);
        CREATE TABLE w AS SELECT * FROM inventory_fact_1997 JOIN time_by_day USING (time_id) JOIN store USING (store_id)
            JOIN product USING (product_id) JOIN product_class USING (product_class_id)
            JOIN warehouse USING (warehouse_id) WHERE the_year = 1997;
        CREATE TABLE hr AS SELECT * FROM salary JOIN employee USING (employee_id) JOIN "position" USING (position_id)
            JOIN time_by_day ON the_date = pay_date WHERE the_year = 1997;
        CREATE TABLE bank AS FROM '{DATA}/bank/bank-full.csv'""")
    return lambda text: con.execute(text).fetchall()


def report(columns, rows, where="", define="", cube="Sales"):
    return f"{define and 'WITH ' + define} SELECT {{{columns}}} ON 0, {rows} ON 1 FROM [{cube}] {where and 'WHERE ' + where}"


def calculated(formula, rows, where="", define="", cube="Sales"):
    return report("[Measures].[X]", rows, where, f"{define} MEMBER [Measures].[X] AS '{formula}'", cube)


MONTHS, STATES = "[Time].[1997].[Q1].[1]:[Time].[1997].[Q4].[12]", "[Store].[USA].Children"
FAMILIES = "[Product].Children"
PAIRS = "[Customers].[Name].Members * [Product].[Product Name].Members"
FOODMART = [
    (
        report("[Measures].Members, [Measures].[Profit]", "[Time].[1997].Children"),
        """SELECT quarter, sum(unit_sales), sum(store_cost), sum(store_sales), count(*), count(DISTINCT customer_id),
           sum(if(promotion_id = 0, 0, store_sales)), sum(store_sales - store_cost) FROM s GROUP BY 1 ORDER BY 1""",
    ),
    (
        report(US, "[Store].[Store State].Members"),
        """SELECT store_state, (SELECT sum(unit_sales) FROM s WHERE s.store_state = t.store_state) FROM store t
           GROUP BY store_country, store_state ORDER BY store_country, 1""",
    ),
    (
        report("Gender.F, gender.m", "NON EMPTY [Promotion Media].Children * [Marital Status].Children", "Time.[1997].Q2"),
        """SELECT media_type, marital_status, sum(unit_sales) FILTER (gender = 'F'), sum(unit_sales) FILTER (gender = 'M')
           FROM s WHERE quarter = 'Q2' GROUP BY ALL ORDER BY 1, 2""",
    ),
    (
        report(f"{US}, {CC}, [Measures].[Profit]", STATES, "{[Product].[Drink], [Product].[Food].[Dairy]} * {[Time].[1997].[Q1], [Time].[1997].[Q3].[7]}"),
        """SELECT store_state, sum(unit_sales), count(DISTINCT customer_id), sum(store_sales - store_cost) FROM s
           WHERE (product_family = 'Drink' OR product_department = 'Dairy') AND (quarter = 'Q1' OR month_of_year = 7)
           GROUP BY 1 ORDER BY 1""",
    ),
    (
        report(f"{US}, {CC}", STATES, "{([Gender].[F], [Product].[Drink]), ([Gender].[M], [Product].[Food])}"),
        """SELECT store_state, sum(unit_sales), count(DISTINCT customer_id) FROM s
           WHERE (gender, product_family) IN (('F', 'Drink'), ('M', 'Food')) GROUP BY 1 ORDER BY 1""",
    ),
    (
        calculated(f"({US}, [Gender].[F])", STATES, "{([Gender].[F], [Product].[Drink]), ([Gender].[M], [Product].[Food])}"),
        """SELECT store_state, sum(unit_sales) FROM s WHERE gender = 'F' AND product_family IN ('Drink', 'Food')
           GROUP BY 1 ORDER BY 1""",
    ),
    (
        report(US, "[Gender].Children", "{[Store].[USA].[CA], [Store].[USA].[CA].[Los Angeles]}"),
        "SELECT gender, sum(unit_sales) FROM s WHERE store_state = 'CA' GROUP BY 1 ORDER BY 1",
    ),
    (
        report(f"{US}, {CC}, [Measures].[Profit]", FAMILIES, "[Store].[West]", "MEMBER [Store].[West] AS Aggregate({[Store].[USA].[CA], [Store].[USA].[OR]})"),
        """SELECT product_family, sum(unit_sales), count(DISTINCT customer_id), sum(store_sales - store_cost) FROM s
           WHERE store_state IN ('CA', 'OR') GROUP BY 1 ORDER BY 1""",
    ),
    (
        report(CC, "{[Time].[H1]} * {[Product].[Edible]}", define="""MEMBER [Time].[H1] AS Aggregate([Time].[1997].[Q1]:[Time].[1997].[Q2])
            MEMBER [Product].[Edible] AS Aggregate({[Product].[Drink], [Product].[Food]})"""),
        """SELECT 'H1', 'Edible', count(DISTINCT customer_id) FROM s
           WHERE quarter <= 'Q2' AND product_family <> 'Non-Consumable'""",
    ),
    (
        calculated(f"Aggregate(Ytd(), {CC})", MONTHS),
        """SELECT m, (SELECT count(DISTINCT customer_id) FROM s WHERE month_of_year <= m) FROM range(1, 13) t(m) ORDER BY m""",
    ),
    (
        calculated(f"Sum(Qtd(), {SS})", MONTHS),
        """SELECT month_of_year, sum(sum(store_sales)) OVER (PARTITION BY quarter ORDER BY month_of_year) FROM s
           GROUP BY 1, quarter ORDER BY 1""",
    ),
    (
        calculated(f"Avg(LastPeriods(3), {US})", MONTHS),
        """SELECT month_of_year, avg(sum(unit_sales)) OVER (ORDER BY month_of_year ROWS 2 PRECEDING) FROM s
           GROUP BY 1 ORDER BY 1""",
    ),
    (
        calculated(f"{US} - ({US}, ParallelPeriod([Time].[Quarter]))", MONTHS),
        """SELECT month_of_year, sum(unit_sales) - lag(sum(unit_sales), 3, 0) OVER (ORDER BY month_of_year) FROM s
           GROUP BY 1 ORDER BY 1""",
    ),
    (
        calculated(f"{US} + ([Measures].[X], [Time].[Weekly].PrevMember)", "Tail(Descendants([Time.Weekly].[1997], 2), 1)"),
        "SELECT max((week_of_year, day_of_month))[2], sum(unit_sales) FROM s",
    ),
    (
        calculated(f"{SS} / ({SS}, [Product].CurrentMember.Parent)", "[Product].[Product Department].Members"),
        """SELECT product_department, sum(store_sales) / sum(sum(store_sales)) OVER (PARTITION BY product_family) FROM s
           GROUP BY product_family, 1 ORDER BY product_family, 1""",
    ),
    (
        calculated(f"Rank([Customers].CurrentMember, Order([Customers].[City].Members, {SS}, BDESC))", "[Customers].[USA].[OR].Children"),
        """SELECT city, rank() OVER (ORDER BY sum(store_sales) DESC) FROM s GROUP BY city, state_province
           QUALIFY state_province = 'OR' ORDER BY 1""",
    ),
    (
        calculated(f"Rank([Product].CurrentMember, [Product].CurrentMember.Siblings, {CC})", "[Product].[Product Department].Members"),
        """SELECT product_department, rank() OVER (PARTITION BY product_family ORDER BY count(DISTINCT customer_id) DESC)
           FROM s GROUP BY product_family, 1 ORDER BY product_family, 1""",
    ),
    (
        calculated(f"Count(Filter([Customers].[Name].Members, {SS} > 200))", "[Time].[1997].Children"),
        """SELECT quarter, count(*) FROM (SELECT quarter FROM s GROUP BY quarter, customer_id HAVING sum(store_sales) > 200)
           GROUP BY 1 ORDER BY 1""",
    ),
    *(
        (
            calculated(f"{function}([Store].[Store Name].Members, {US})", FAMILIES),
            f"""SELECT product_family, {aggregate}(u) FROM (SELECT product_family, sum(unit_sales)::DOUBLE u FROM s
                GROUP BY 1, store_id) GROUP BY 1 ORDER BY 1""",
        )
        for function, aggregate in {
            "Avg": "avg", "Min": "min", "Max": "max", "Median": "median", "Stdev": "stddev_samp",
            "StdevP": "stddev_pop", "Var": "var_samp", "VarP": "var_pop",
        }.items()
    ),
    *(
        (
            calculated(f"{function}({MONTHS}, {US}, {SS})", FAMILIES),
            f"""SELECT product_family, {aggregate}(u, v) FROM (SELECT product_family, sum(unit_sales) u, sum(store_sales) v
                FROM s GROUP BY 1, month_of_year) GROUP BY 1 ORDER BY 1""",
        )
        for function, aggregate in {
            "Correlation": "corr", "Covariance": "covar_pop", "CovarianceN": "covar_samp",
            "LinRegSlope": "regr_slope", "LinRegIntercept": "regr_intercept",
        }.items()
    ),
    (
        report(SS, f"TopCount([Customers].[Name].Members, 5, {SS})", "[Time].[1997].[Q3]"),
        "SELECT fullname, sum(store_sales) FROM s WHERE quarter = 'Q3' GROUP BY customer_id, 1 ORDER BY 2 DESC LIMIT 5",
    ),
    (
        report(SS, f"Generate({STATES}, {{[Store].CurrentMember}} * TopCount([Product].[Brand Name].Members, 2, {SS}))"),
        """SELECT store_state, brand_name, sum(store_sales) v FROM s GROUP BY 1, 2, product_class_id
           QUALIFY rank() OVER (PARTITION BY store_state ORDER BY v DESC) <= 2 ORDER BY 1, 3 DESC""",
    ),
    (
        report(US, f"TopPercent([Store].[Store City].Members, 60, {US})"),
        """SELECT store_city, sum(unit_sales) v FROM s GROUP BY 1
           QUALIFY sum(v) OVER (ORDER BY v DESC) - v < 0.6 * sum(v) OVER () ORDER BY 2 DESC""",
    ),
    (
        report(US, f"NON EMPTY BottomSum([Store].[Store City].Members, 20000, {US})"),
        "SELECT store_city, sum(unit_sales) v FROM s GROUP BY 1 QUALIFY sum(v) OVER (ORDER BY v) - v < 20000 ORDER BY 2",
    ),
    (
        report(US, f"NON EMPTY Order([Store].[Store City].Members, {US}, DESC)"),
        """SELECT store_city, sum(unit_sales) v FROM s GROUP BY store_state, 1
           ORDER BY sum(v) OVER (PARTITION BY store_state) DESC, 2 DESC""",
    ),
    (
        report(US, f"Order({FAMILIES} * [Education Level].Children, {US}, ASC)"),
        """SELECT product_family, education, sum(unit_sales) v FROM s GROUP BY 1, 2
           ORDER BY sum(v) OVER (PARTITION BY product_family), 3""",
    ),
    (
        report(US, f'NON EMPTY Order([Store].[Store Name].Members, [Store].Properties("Store Type"), BDESC, {US}, BASC)'),
        "SELECT store_name, sum(unit_sales) FROM s GROUP BY 1, store_type ORDER BY store_type DESC, 2",
    ),
    (
        report(US, "NON EMPTY [Store Size in SQFT].Children"),
        "SELECT coalesce(store_sqft::TEXT, '#null'), sum(unit_sales) FROM s GROUP BY store_sqft ORDER BY store_sqft NULLS FIRST",
    ),
    (
        report(US, "NON EMPTY [Time].[Weekly].[Week].Members", "[Time].[1997].[Q2]"),
        "SELECT week_of_year, sum(unit_sales) FROM s WHERE quarter = 'Q2' GROUP BY 1 ORDER BY 1",
    ),
    *(
        (
            report(US, rows, "([Time].[1997].[Q1].[2], [Store].[USA].[WA].[Bellingham])"),
            """SELECT fullname, product_name, sum(unit_sales) FROM s WHERE month_of_year = 2 AND store_city = 'Bellingham'
               GROUP BY 1, 2, city, product_family, product_department, product_category, product_subcategory, brand_name
               ORDER BY city, 1, product_family, product_department, product_category, product_subcategory, brand_name, 2""",
        )
        for rows in (
            f"NON EMPTY {PAIRS}",
            "NonEmptyCrossJoin([Customers].[Name].Members, [Product].[Product Name].Members)",
            "NON EMPTY Hierarchize({CrossJoin([Customers].[Name].Members, [Product].[Product Name].Members)})",
        )
    ),
    (
        calculated(f"({US}, [Time].PrevMember) * 2", f"NON EMPTY {PAIRS}", "([Time].[1997].[Q1].[3], [Store].[USA].[WA].[Bellingham])"),
        """SELECT fullname, product_name, 2 * sum(unit_sales) FROM s WHERE month_of_year = 2 AND store_city = 'Bellingham'
           GROUP BY 1, 2, city, product_family, product_department, product_category, product_subcategory, brand_name
           ORDER BY city, 1, product_family, product_department, product_category, product_subcategory, brand_name, 2""",
    ),
    (
        calculated(f"Count({PAIRS}, EXCLUDEEMPTY) * 1000 + Count(Filter({PAIRS}, {US} > 1 AND {SS} < 3))", "[Gender].Children", "[Store].[USA].[WA].[Bellingham]"),
        """SELECT gender, count(*) * 1000 + count_if(u > 1 AND v < 3) FROM (SELECT gender, sum(unit_sales) u, sum(store_sales) v
           FROM s WHERE store_city = 'Bellingham' GROUP BY 1, customer_id, product_id) GROUP BY 1 ORDER BY 1""",
    ),
    (
        report(SS, f"TopCount({PAIRS}, 1, {SS})", "[Time].[1997].[Q1].[1]"),
        """SELECT fullname, product_name, sum(store_sales) FROM s WHERE month_of_year = 1
           GROUP BY 1, 2, customer_id ORDER BY 3 DESC LIMIT 1""",
    ),
    (
        report(f"{US}, {CC}", 'VisualTotals({[Store].[USA], [Store].[USA].[CA], [Store].[USA].[OR]}, "* (shown)")'),
        """SELECT coalesce(store_state, 'USA (shown)'), sum(unit_sales), count(DISTINCT customer_id) FROM s
           WHERE store_state <> 'WA' GROUP BY ROLLUP (store_state) ORDER BY store_state NULLS FIRST""",
    ),
    *(
        (
            report("[Measures].[Ratio]", "{[Gender].[Gap]}", define=f"""
                MEMBER [Measures].[Ratio] AS '{SS} / {US}', SOLVE_ORDER = {order}
                MEMBER [Gender].[Gap] AS '[Gender].[M] - [Gender].[F]', SOLVE_ORDER = 1"""),
            f"""SELECT 'Gap', {value} FROM (SELECT sum(store_sales) a, sum(unit_sales) b FROM s WHERE gender = 'M') m,
                (SELECT sum(store_sales) a, sum(unit_sales) b FROM s WHERE gender = 'F') f""",
        )
        for order, value in ((0, "m.a / m.b - f.a / f.b"), (1, "(m.a - f.a) / (m.b - f.b)"), (2, "(m.a - f.a) / (m.b - f.b)"))
    ),
    (
        report("[Measures].[Warehouse Sales], [Measures].[Warehouse Profit]", "NON EMPTY [Warehouse].[City].Members", cube="Warehouse"),
        """SELECT warehouse_city, sum(warehouse_sales), sum(warehouse_sales - warehouse_cost) FROM w
           GROUP BY 1, warehouse_state_province ORDER BY warehouse_state_province, 1""",
    ),
    (
        report(f"{SS}, [Measures].[Units Shipped], [Measures].[V]", "[Gender].Members", define="MEMBER [Measures].[V] AS ValidMeasure([Measures].[Units Shipped])", cube="Warehouse and Sales"),
        """SELECT coalesce(gender, 'All Gender'), sum(store_sales), if(gender IS NULL, any_value(u), NULL), any_value(u)
           FROM s, (SELECT sum(units_shipped) u FROM w) GROUP BY ROLLUP (gender) ORDER BY 1""",
    ),
    (
        report("[Measures].[Org Salary], [Measures].[Number of Employees], [Measures].[Avg Salary]", "[Pay Type].Children", cube="HR"),
        """SELECT pay_type, sum(salary_paid), count(DISTINCT employee_id), sum(salary_paid) / count(DISTINCT employee_id)
           FROM hr GROUP BY 1 ORDER BY 1""",
    ),
    (
        report("[Measures].[Org Salary], [Measures].[Own]", "NON EMPTY [Employees].[Sheri Nowmer].Children", define="MEMBER [Measures].[Own] AS ([Measures].[Org Salary], [Employees].CurrentMember.DataMember)", cube="HR"),
        """WITH RECURSIVE under(boss, name, id) AS (
               SELECT employee_id, full_name, employee_id FROM employee WHERE supervisor_id = 1
               UNION ALL SELECT boss, name, employee_id FROM under JOIN employee ON supervisor_id = id)
           SELECT name, sum(salary_paid), sum(salary_paid) FILTER (id = boss) FROM under JOIN hr ON employee_id = id
           GROUP BY boss, name ORDER BY boss""",
    ),
]  # fmt: skip

BANK = [
    (
        report("[Measures].Members.Item(0), [Measures].[subscriptions], Measures.conversion_rate", "NON EMPTY [Job].Children", cube="contacts"),
        """SELECT job, count(*), count_if(y = 'yes'), avg((y = 'yes')::INT) FROM bank GROUP BY 1 ORDER BY job = 'unknown', 1""",
    ),
    (
        report("[Measures].[Median Duration], [Measures].[Avg Balance]", "NON EMPTY Marital.Children", "{[Month Of Year].[may]:[Month Of Year].[jul]}", cube="Contacts"),
        "SELECT marital, median(duration), avg(balance) FROM bank WHERE month IN ('may', 'jun', 'jul') GROUP BY 1 ORDER BY 1",
    ),
    (
        report("[Measures].[Conversion Rate]", "{[Job].[Idle]}", define="MEMBER [Job].[Idle] AS Sum({[Job].[retired], [Job].[unemployed]})", cube="Contacts"),
        "SELECT 'Idle', avg((y = 'yes')::INT) FROM bank WHERE job IN ('retired', 'unemployed')",
    ),
    (
        calculated("Sum(Ytd(), [Measures].[Contacts])", "{[Time].[2008].[2008-Q2].[2008-06], [Time].[2008-07]}", cube="Contacts"),
        "VALUES ('2008-06', 7957 + 4486), ('2008-07', 7957 + 4486 + 6380)",
    ),
]  # fmt: skip


def assert_same(result, expected):
    width, rows = len(result.axes[0]), result.axes[1]
    labels = [[name.rpartition(".[")[2][:-1] for name in members] for members in rows]
    assert labels == [[str(label) for label in row[:-width]] for row in expected]
    cells = [None if value is None else float(value) for row in expected for value in row[-width:]]
    assert cells
    assert result.cells == pytest.approx(cells)


@pytest.mark.parametrize(("mdx", "reference"), FOODMART, ids=range(len(FOODMART)))
def test_foodmart_reports(foodmart, sql, mdx, reference):
    assert_same(foodmart.mdx(mdx), sql(reference))


@pytest.mark.parametrize(("mdx", "reference"), BANK, ids=range(len(BANK)))
def test_bank_reports(bank_mart, sql, mdx, reference):
    assert_same(bank_mart.mdx(mdx), sql(reference))


def test_the_first_of_three_axes_varies_fastest(foodmart, sql):
    result = foodmart.mdx(
        f"SELECT {FAMILIES} ON PAGES, Gender.Children ON COLUMNS, NON EMPTY {STATES} ON AXIS(1) FROM Sales"
    )
    expected = sql("SELECT product_family, store_state, gender, sum(unit_sales) FROM s GROUP BY ALL ORDER BY ALL")
    assert result.cells == [row[3] for row in expected]
    assert result.rows()[1] == ("Drink", "OR", expected[2][3], expected[3][3])


def test_two_large_axes_shrink_before_the_grid_is_filled(foodmart, sql):
    result = foodmart.mdx("""SELECT NON EMPTY Customers.[Name].Members ON 0, NON EMPTY [Product Name].Members ON 1
                             FROM Sales WHERE ([Time].[1997].[Q1].[1], [Store].[USA].[WA].[Bellingham])""")
    assert [(*map(len, result.axes), sum(filter(None, result.cells)))] == sql("""
        SELECT count(DISTINCT customer_id), count(DISTINCT product_id), sum(unit_sales) FROM s
        WHERE month_of_year = 1 AND store_city = 'Bellingham'""")


def test_drillthrough_gives_the_rows_of_the_first_cell(foodmart, sql):
    select = f"SELECT {SS} ON 0, {FAMILIES} ON 1 FROM Sales WHERE {{Time.[1997].Q1.[1], Time.[1997].Q4}} * Store.USA.WA.Yakima"
    expected = sql("""SELECT fullname, store_sales FROM s WHERE product_family = 'Drink' AND store_city = 'Yakima'
                      AND (month_of_year = 1 OR quarter = 'Q4') ORDER BY ALL""")
    assert foodmart.mdx(f"DRILLTHROUGH {select} RETURN [Customers].[Name], {SS}").rows() == expected
    assert len(foodmart.mdx(f"DRILLTHROUGH {select}")) == len(expected)
    assert len(foodmart.mdx(f"DRILLTHROUGH MAXROWS 7 {select}")) == 7


def test_cells_come_in_a_few_batches(foodmart, monkeypatch):
    queries, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *args: queries.append(args) or run(*args))
    result = foodmart.mdx(calculated(f"Sum(Ytd(), {US}) / ({US}, [Store].Parent)", "[Store].Members * [Time].Members"))
    assert len(result.cells) > 2000
    assert len(queries) == 1
    back = f"IIf({US} > 0, ([Measures].[X], [Time].PrevMember) + 1, NULL)"
    assert foodmart.mdx(calculated(back, "[Time].[1997].[Q4].[12]")).cells == [12]
    assert len(queries) <= 5


@pytest.mark.parametrize(
    "formula",
    [
        US,
        f"{US} + 1",
        f"({US}, [Promotions].[All Promotions])",
        f"IIf({US} > 50, {SS}, NULL)",
        f"Sum([Time].[1997].Children, {US})",
        f"({US}, [Store].Parent) - {SS}",
        "[Measures].[Profit] / 2",
    ],
)
@pytest.mark.parametrize("first", ["", "[Store].[Both],"])
def test_non_empty_drops_exactly_the_empty_rows(foodmart, formula, first):
    both = "MEMBER [Store].[Both] AS [Store].[USA].[OR] + [Store].[USA].[WA].[Yakima]"
    rows = f"{{{first} [Store].[USA], [Store].[Store City].Members}} * [Promotions].Members"
    whole, kept = (
        foodmart.mdx(calculated(formula, f"{lead} {rows}", "Time.[1997].Q2", both)) for lead in ("", "NON EMPTY")
    )
    expected = [
        (members, value) for members, value in zip(whole.axes[1], whole.cells, strict=True) if value is not None
    ]
    assert list(zip(kept.axes[1], kept.cells, strict=True)) == expected != []
