"""MDX on FoodMart, warm, and the largest cross join beside the same query in SQL."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ROOT, duration, markdown_table, part_parser, record, time_call

import mart

REPORT_SECONDS, CROSS_JOIN_RATIO = 0.050, 10
REPORTS = {
    "Measures by quarter": "SELECT Measures.Members ON 0, [Time].[1997].Children ON 1 FROM Sales",
    "Departments by state and gender": """
        SELECT NON EMPTY [Store].[Store State].Members * Gender.Members ON 0,
               [Product].[Product Department].Members ON 1 FROM Sales""",
    "Year to date and growth, by month": """
        WITH MEMBER Measures.Running AS Sum(Ytd(), [Store Sales])
             MEMBER Measures.Growth AS [Store Sales] / ([Store Sales], [Time].PrevMember) - 1
        SELECT {Measures.Running, Measures.Growth} ON 0, Descendants([Time].[1997], [Time].[Month]) ON 1 FROM Sales""",
    "Distinct customers under a set": """
        SELECT [Customer Count] ON 0, [Product].Children ON 1 FROM Sales
        WHERE {[Time].[1997].[Q1], [Time].[1997].[Q3].[7]}""",
    "Distinct customers, year to date by month": """
        WITH MEMBER Measures.Reached AS Aggregate(Ytd(), [Customer Count])
        SELECT Measures.Reached ON 0, Descendants([Time].[1997], [Time].[Month]) ON 1 FROM Sales""",
    "Top five brands in each state": """
        SELECT [Store Sales] ON 0, Generate([Store].[USA].Children,
               {[Store].CurrentMember} * TopCount([Product].[Brand Name].Members, 5, [Store Sales])) ON 1 FROM Sales""",
    "Top ten of 10,281 customers": """
        SELECT {[Store Sales], [Profit]} ON 0, TopCount([Customers].[Name].Members, 10, [Store Sales]) ON 1
        FROM Sales""",
}
CROSS_JOIN = """
    SELECT [Unit Sales] ON 0, NON EMPTY [Customers].[Name].Members * [Product].[Product Name].Members ON 1 FROM Sales"""
CROSS_JOIN_SQL = """
    SELECT customer_id, name, product_name, sum(unit_sales) FROM sales WHERE year = 1997
    GROUP BY customer_id, name, product_name ORDER BY name, product_name"""


def main() -> None:
    options = part_parser(__doc__).parse_args()
    repeats = 15 if options.size == "large" else 3
    with TemporaryDirectory(dir=options.folder) as folder:
        shutil.copy(ROOT / "examples" / "foodmart.toml", Path(folder) / "mart.toml")
        foodmart = mart.open(folder)
        foodmart.load(options.data / "foodmart")

        def cells(text: str) -> list[object]:
            return foodmart.mdx(text).cells

        rows = []
        for name, text in REPORTS.items():
            seconds = time_call(partial(cells, text), repeats)
            record(f"MDX: {name}", seconds, "target", REPORT_SECONDS, at_most=1)
            rows.append((name, f"{len(cells(text)):,}", duration(seconds), duration(REPORT_SECONDS)))
        con = foodmart.store.snapshot().con
        in_sql = time_call(lambda: con.execute(CROSS_JOIN_SQL).fetchall(), repeats // 3)
        in_mdx = time_call(partial(cells, CROSS_JOIN), repeats // 3)
        size = f"{len(cells(CROSS_JOIN)):,}"
    name = "All customers × all products, NON EMPTY"
    ratio = record(f"MDX: {name}", in_mdx, "SQL", in_sql, at_most=CROSS_JOIN_RATIO)
    rows.append((name, size, f"{duration(in_mdx)} ({ratio:.1f}× SQL)", f"{CROSS_JOIN_RATIO}× SQL"))
    rows.append(("The same in SQL", size, duration(in_sql), ""))
    print("On FoodMart, from Python: medians, with members read beforehand and no cell kept between queries.\n")
    print(markdown_table(["Report", "Cells", "Time", "Target"], rows))


if __name__ == "__main__":
    main()
