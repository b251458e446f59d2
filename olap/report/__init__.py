"""From a request to the table that people read."""

from olap import engine
from olap.conditions import check_time_filter
from olap.report.facts import drill_through
from olap.report.headings import headings, in_order
from olap.report.layout import lay_out, overview
from olap.report.outputs import outputs_of
from olap.request import Request
from warehouse.snapshot import Snapshot
from warehouse.table import Column, Table

__all__ = ["answer", "drill_through", "explain", "overview"]


def _prepare(snapshot, request):
    layout = lay_out(snapshot, request)
    outputs = [o for text in request.measures or layout.cube.default_measures for o in outputs_of(layout.cube, text)]
    sets = tuple(layout.grouping(depth, True) for depth in layout.depths)
    return layout, outputs, layout.query(tuple(o.measure.name for o in outputs), sets)


def answer(snapshot: Snapshot, request: Request) -> Table:
    layout, outputs, query = _prepare(snapshot, request)
    notes = [n for fact in layout.cube.facts.values() for n in check_time_filter(snapshot, fact, layout.filter)]
    cells = {keys: values for found in engine.run(snapshot, query).values() for keys, values in found.items()}
    own = headings(layout, layout.rows + layout.pivot)
    shown = [pair for heading in own for pair in heading.columns(None)]
    flag = [Column("subtotal", role="subtotal")] if request.rollup else []
    columns = (*(c for c, _ in shown), *(Column(o.name, o.format, "measure") for o in outputs), *flag)
    rows = [
        (*(cell(keys) for _, cell in shown), *cells[keys], *[layout.is_subtotal(keys)] * len(flag))
        for keys in sorted(cells, key=in_order(own))
    ]
    return Table(columns, rows, tuple(notes))


def explain(snapshot: Snapshot, request: Request) -> str:
    return engine.explain(snapshot, _prepare(snapshot, request)[2])
