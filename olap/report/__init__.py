"""From a request to the table that people read."""

from olap import engine
from olap.report.facts import drill_through
from olap.report.layout import overview
from olap.report.outputs import OVER_TIME
from olap.report.table import Report
from olap.request import Request
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.table import Column, Table

__all__ = ["answer", "drill_through", "explain", "overview"]


def answer(snapshot: Snapshot, request: Request, for_chart: bool = False) -> Table:
    """`for_chart` leaves out subtotals and gives each hierarchy one column of names."""
    if not request.drill_through:
        return Report(snapshot, request).table(for_chart)
    if for_chart:
        raise QueryError("Fact rows cannot be charted. Group them by a level instead of drilling through.")
    sql, notes = drill_through(snapshot, request)
    result = snapshot.con.execute(sql)
    columns = tuple(Column(name, type=str(kind)) for name, kind, *_ in result.description)
    return Table(columns, result.fetchall(), notes)


def explain(snapshot: Snapshot, request: Request) -> str:
    """The tables chosen, why, and the SQL."""
    if request.drill_through:
        sql = snapshot.as_run(drill_through(snapshot, request)[0])
        return f"From the fact rows, as a drill-through lists them.\n\n{sql}"
    report = Report(snapshot, request)
    text = engine.explain(snapshot, report.figures.query)
    further = [output.name for output in report.outputs if output.function in (*OVER_TIME, "share", "parent_share")]
    further += ["the row of other members"] if request.top else []
    return f"{text}\n\nFurther queries, planned in the same way, give {', '.join(further)}." if further else text
