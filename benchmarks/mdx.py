"""MDX on FoodMart, warm, and the largest cross join beside the same query in SQL.

python benchmarks/mdx.py FOLDER_OF_FOODMART_PARQUET_FILES
"""

import argparse
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ROOT, machine, markdown_table, time_call

import mart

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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples" / "foodmart.toml", Path(folder) / "mart.toml")
        foodmart = mart.open(folder)
        foodmart.load(data)

        def cells(text: str) -> list[object]:
            return foodmart.mdx(text).cells

        rows = [
            (name, f"{len(cells(text)):,}", f"{time_call(partial(cells, text), 15) * 1000:.0f}")
            for name, text in REPORTS.items()
        ]
        con = foodmart.store.snapshot().con
        in_sql = time_call(lambda: con.execute(CROSS_JOIN_SQL).fetchall())
        in_mdx = time_call(partial(cells, CROSS_JOIN))
        size = f"{len(cells(CROSS_JOIN)):,}"
    rows.append(("All customers × all products, NON EMPTY", size, f"{in_mdx * 1000:.0f} ({in_mdx / in_sql:.1f}× SQL)"))
    rows.append(("The same in SQL", size, f"{in_sql * 1000:.0f}"))
    print(f"{markdown_table(['Report', 'Cells', 'ms'], rows)}\n\n{machine()}")


if __name__ == "__main__":
    main()
