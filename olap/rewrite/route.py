"""Choosing, for each SELECT of a statement, the table that answers it."""

from dataclasses import dataclass, field

from sqlglot import exp

from olap.plan import Plan
from olap.rewrite.block import Block, field_of, read_block
from olap.rewrite.names import keep_names
from olap.rewrite.parse import NoRoute, Splice, call_name, parse, span
from olap.rewrite.planned import gains_by_planner, needs_planner, route_to_planner
from olap.rewrite.rows import choose_rows
from olap.rewrite.source import find_source, is_listing
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.sql import ident


@dataclass
class Routing:
    text: Splice
    reasons: list[str] = field(default_factory=list)
    has_measure: bool = False
    reusable: bool = True
    rows_read: int | None = None
    gaps: dict[str, Plan] = field(default_factory=dict)
    """These three are as in `Rewritten`."""


def route(snapshot: Snapshot, query: str, use_cuboids: bool) -> Routing:
    tree = parse(query)
    if tree is None:
        raise NoRoute("sqlglot cannot parse it")
    routing = Routing(Splice(query))
    nodes = list(tree.bfs())
    selects = [node for node in reversed(nodes) if isinstance(node, exp.Select)]
    measured = {id(node.find_ancestor(exp.Select)) for node in nodes if call_name(node) == "measure"}
    routing.has_measure = bool(measured)
    for select in selects:
        has_measure = id(select) in measured
        try:
            _route_select(snapshot, select, routing, use_cuboids, has_measure)
        except NoRoute as reason:
            if has_measure:
                raise QueryError(
                    f"MEASURE() cannot be used here, as {reason}. Select it from a cube alone "
                    f"({', '.join(snapshot.model.cubes)}), grouped and filtered by levels, and do the rest in an "
                    "outer query."
                ) from None
            routing.reasons.append(f"Run as written, as {reason}.")
        if routing.text.edits:
            keep_names(select, routing.text)
    if len(selects) != 1 or selects[0] is not tree:
        routing.rows_read = None
    return routing


def _route_select(
    snapshot: Snapshot, select: exp.Select, routing: Routing, use_cuboids: bool, has_measure: bool
) -> None:
    source = find_source(snapshot, select)
    if source is None:
        if has_measure:
            raise NoRoute("its FROM clause names no cube")
        return
    block = read_block(select, source)
    if not has_measure:
        if source.fact is None:
            raise QueryError(
                f"The cube {source.name} has several facts, so it has no rows of its own. Select its levels and "
                f"MEASURE(name), or query {' or '.join(fact.table for fact in source.cube.facts.values())}."
            )
        if is_listing(select):
            return
        if not use_cuboids or block.obstacle or not block.is_summary:
            raise NoRoute(block.obstacle or ("it lists fact rows" if use_cuboids else "cuboids are turned off"))

    text = _with_one_table(block, routing.text)
    if needs_planner(block) or gains_by_planner(block, use_cuboids):
        try:
            draft = text.copy()
            planned = route_to_planner(snapshot, block, draft, use_cuboids)
            routing.text, routing.rows_read = draft, planned.rows_read
            routing.reasons += planned.reasons
            routing.gaps |= planned.gaps
            routing.reusable &= planned.reusable
            return
        except NoRoute:
            if needs_planner(block):
                raise
    rows = choose_rows(snapshot, block, block.aggregates, text, use_cuboids)
    for aggregate, value in zip(block.aggregates, rows.values, strict=True):
        text.replace(span(aggregate.node), value)
    text.replace(source.place, f"({rows.sql}) AS {ident(source.alias)}")
    routing.text, routing.rows_read = text, rows.cells
    routing.reasons.append(f"{source.name}: {rows.why}.")


def _with_one_table(block: Block, text: Splice) -> Splice:
    """The text with every column taken from one relation, which has the source's alias."""
    text, source = text.copy(), block.source
    for condition in source.joining:
        text.replace(span(condition), "TRUE")
    for column in block.columns if source.is_star else ():
        name = str(field_of(column))
        if column.table or name != column.name.lower():
            spelt = column.name if name == column.name.lower() else name
            text.replace(span(column), f"{ident(source.alias)}.{ident(spelt)}")
    for column in (column for _, condition in source.narrowing for column in condition.find_all(exp.Column)):
        text.replace(span(column), ident(column.name))
    return text
