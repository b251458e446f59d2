"""Recognising a FROM clause that yields each row of a fact exactly once: a cube's view, or the star's own joins."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from olap.rewrite.joins import Columns, Joined
from olap.rewrite.parse import NoRoute, Span, span
from warehouse.model import Cube, Fact
from warehouse.schema import view_fields
from warehouse.snapshot import Snapshot


@dataclass(frozen=True)
class Source:
    name: str
    cube: Cube
    fact: Fact | None
    """None for a cube over several facts, which has no view and answers only MEASURE()."""
    alias: str
    tables: Mapping[str, Columns]
    place: Span
    is_star: bool = False
    joining: tuple[exp.Expr, ...] = ()
    """The conditions in WHERE that join the tables."""
    narrowing: tuple[tuple[Source, exp.Expr], ...] = ()
    """The conditions of the listings that the view is read through, each with the source of its columns."""

    def field(self, column: exp.Column) -> str | None:
        """What a column stands for, or None if it is not from these tables."""
        name, qualifier = column.name.lower(), column.table.lower()
        if column.args.get("db") or (qualifier not in self.tables and self.has(qualifier)):
            raise NoRoute(f"{column.sql()} is not a plain column")
        owners = [self.tables[qualifier]] if qualifier in self.tables else [] if qualifier else self.tables.values()
        found = [columns[name] for columns in owners if name in columns]
        if not found and qualifier not in self.tables:
            return None
        if len(found) != 1 or found[0] is None:
            raise NoRoute(f"{column.sql()} is not one of the cube's columns")
        return found[0]

    def has(self, name: str) -> bool:
        return any(name in columns for columns in self.tables.values())


def find_source(snapshot: Snapshot, select: exp.Select) -> Source | None:
    """None if the SELECT reads neither a cube nor a fact table."""
    start = select.args.get("from_")
    if start is None:
        return None
    joins = select.args.get("joins") or []
    tables = [start.this, *(join.this for join in joins)]
    names = [_stored_name(table) for table in tables]
    model = snapshot.model
    for table, name in zip(tables, names, strict=True):
        if cube := model.cubes.get(name):
            if joins:
                raise NoRoute(f"it joins {name} to another table")
            fact = next(iter(cube.facts.values())) if len(cube.facts) == 1 else None
            columns = snapshot.cached(("view columns", name), partial(_view_columns, cube))
            return Source(name, cube, fact, _alias(table), {_alias(table): columns}, span(table))
    for cube in sorted(model.cubes.values(), key=lambda cube: len(cube.facts)):
        for fact in cube.facts.values():
            if fact.table in names:
                return _star(snapshot, select, cube, fact, tables, names)
    return None if joins else _through_listing(snapshot, start.this)


def find_cte(node: exp.Expr, name: str) -> exp.CTE | None:
    """The WITH clause's query that the name means at this node, if any does."""
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.args.get("recursive") else parent.expressions[: node.index]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        if cte := next((cte for cte in visible if cte.alias.lower() == name), None):
            return cte
        node = parent
    return None


def is_listing(select: exp.Expr) -> bool:
    """Whether a query only picks columns and rows of one table."""
    return (
        isinstance(select, exp.Select)
        and _has_only(select, "expressions", "from_", "where")
        and all(isinstance(item, exp.Column | exp.Star) for item in select.expressions)
    )


def _through_listing(snapshot: Snapshot, table: exp.Expr) -> Source | None:
    """A subquery or a CTE such as `SELECT * FROM view WHERE ...` is the view, with that condition."""
    is_name = isinstance(table, exp.Table) and not table.db
    query = find_cte(table, table.name.lower()) if is_name else table
    if not isinstance(query, exp.CTE | exp.Subquery) or query.alias_column_names or not is_listing(query.this):
        return None
    if isinstance(query.parent, exp.With) and query.parent.args.get("recursive"):
        return None
    inner = find_source(snapshot, query.this)
    if inner is None or inner.is_star or inner.fact is None:
        return None
    columns: dict[str, str | None] = {}
    for item in query.this.expressions:
        if isinstance(item, exp.Star) and _has_only(item):
            columns |= inner.tables[inner.alias]
        elif isinstance(item, exp.Column) and (name := inner.field(item)):
            columns[name] = name
        else:
            return None
    alias, where = _alias(table) or "unnamed_subquery", query.this.args.get("where")
    narrowing = (*inner.narrowing, (inner, where.this)) if where else inner.narrowing
    return replace(inner, alias=alias, tables={alias: columns}, place=span(table), narrowing=narrowing)


def _has_only(node: exp.Expr, *parts: str) -> bool:
    return all(key in parts for key, value in node.args.items() if value)


def _stored_name(table: exp.Expr) -> str:
    if not isinstance(table, exp.Table) or not isinstance(table.this, exp.Identifier):
        return ""
    name, path = table.name.lower(), [part.name.lower() for part in table.parts[:-1]]
    is_stored = path in (["main"], ["mart"], ["mart", "main"]) if path else not find_cte(table, name)
    return name if is_stored else ""


def _alias(table: exp.Expr) -> str:
    if not _has_only(table, "this", "db", "catalog", "alias") or table.alias_column_names:
        raise NoRoute("it samples or pivots a table, or renames its columns")
    return (table.alias_or_name if isinstance(table, exp.Table) else table.alias).lower()


def _view_columns(cube: Cube) -> Columns:
    return {name: name for name in (view_fields(cube) if len(cube.facts) == 1 else cube.levels)}


def _star(
    snapshot: Snapshot, select: exp.Select, cube: Cube, fact: Fact, tables: list[exp.Table], names: list[str]
) -> Source:
    joined = Joined(snapshot, fact, list(map(_alias, tables)), names)
    joins = select.args.get("joins") or []
    joining = joined.follow(joins, select.args.get("where"))
    place = span(tables[0])[0], span(joins[-1] if joins else tables[0])[1]
    return Source(fact.table, cube, fact, joined.centre, joined.found, place, is_star=True, joining=joining)
