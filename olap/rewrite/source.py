"""Recognising a FROM clause that yields each row of a fact exactly once: a cube's view, or the star's own joins."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from olap.rewrite.parse import NoRoute, Span, bare, conjuncts, span
from warehouse.model import Cube, Fact
from warehouse.schema import dimension_layout, fact_layout, view_fields
from warehouse.snapshot import Snapshot

Columns = Mapping[str, str | None]
"""Each column of a table, and the name in `star.flat_rows` that always has the same value, if one does."""

_LEFT = (("LEFT", ""), ("LEFT", "OUTER"))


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
    narrowing: tuple[tuple["Source", exp.Expr], ...] = ()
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


@dataclass(frozen=True)
class _Arm:
    """A table that a key of the fact table always finds exactly one row in."""

    table: str
    key: str
    fact_key: str
    columns: Columns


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
    own, arms = snapshot.cached(("star", fact.name), lambda: (_fact_columns(fact), _arms(fact)))
    if names.count(fact.table) > 1 or not {fact.table, *(arm.table for arm in arms)}.issuperset(names):
        raise NoRoute(f"it joins {fact.table} to a table that may drop or repeat its rows")
    aliases = [_alias(table) for table in tables]
    if len(set(aliases)) < len(aliases):
        raise NoRoute("two tables have one name")
    centre = aliases[names.index(fact.table)]
    found: dict[str, Columns] = {centre: own}

    def link(left: tuple[str, str], right: tuple[str, str], among: list[str]) -> str | None:
        """The table that an equality of two (table, column) pairs newly joins to the fact table."""
        (_, fact_key), (alias, key) = (left, right) if left[0] == centre else (right, left)
        if centre in (left[0], right[0]) and centre in among and alias in among and alias not in found:
            for arm in arms:
                if (arm.table, arm.key, arm.fact_key) == (names[aliases.index(alias)], key, fact_key):
                    found[alias] = arm.columns
                    return alias
        return None

    def link_by(condition: exp.Expr, among: list[str]) -> str | None:
        sides = [bare(side) for side in condition.iter_expressions()] if isinstance(condition, exp.EQ) else []
        ends = [(s.table.lower(), s.name.lower()) for s in sides if isinstance(s, exp.Column) and not s.db]
        return link(ends[0], ends[1], among) if len(ends) == 2 else None

    joins = select.args.get("joins") or []
    scope = 0
    for n, join in enumerate(joins, 1):
        on, using = join.args.get("on"), join.args.get("using") or []
        is_inner = not join.side and join.kind in ("", "INNER", "CROSS")
        if join.method or join.args.get("pivots") or not (is_inner or (join.side, join.kind) in _LEFT):
            raise NoRoute("it has a join that is neither inner nor left")
        if not (on or using):
            scope = n  # a comma hides the tables before it from the next ON
            continue
        among = aliases[scope : n + 1]
        linked = [link_by(condition, among) for condition in conjuncts(on)]
        for name in (column.name.lower() for column in using):
            other = aliases[n] if aliases[n] != centre else among[0]
            # USING needs the name to be in just one of the earlier tables.
            earlier = [alias for alias in among[:-1] if name in found.get(alias, (name,))]
            linked.append(link((centre, name), (other, name), among) if len(earlier) == 1 else None)
        if not all(linked) or not (is_inner or linked == [aliases[n]]):
            raise NoRoute("a join is not on the star's own keys")
    joining = tuple(part for part in conjuncts(select.args.get("where")) if link_by(part, aliases))
    if len(found) < len(aliases):
        raise NoRoute("a join is not on the star's own keys")
    place = span(tables[0])[0], span(joins[-1] if joins else tables[0])[1]
    return Source(fact.table, cube, fact, centre, found, place, is_star=True, joining=joining)


def _fact_columns(fact: Fact) -> Columns:
    return {name: name for name, _, _ in fact_layout(fact)}


def _arms(fact: Fact) -> list[_Arm]:
    arms = []
    dates = [field for field in fact.fields.values() if field.home == "date"]
    for key in fact.dates:
        levels = {field.source: field.name for field in dates if field.date_key == key}
        unused = dict.fromkeys(("year", "quarter", "month", "day", "week", "weekday", "month_of_year"))
        arms.append(_Arm("dim_date", "date_key", key, {**unused, **levels, "date_key": key}))
    if profile := fact.kept_in("profile"):
        names = ["profile_key", *(field.name for field in profile)]
        arms.append(_Arm(fact.profile_table, "profile_key", "profile_key", {name: name for name in names}))
    for reference in fact.references:
        if not all(fact.columns[name].required for name in reference.key):
            continue  # a fact without the key finds no row
        dimension = reference.dimension
        columns: dict[str, str | None] = {name: None for name, _, _ in dimension_layout(dimension)}
        columns |= {dimension.version_key: reference.version_key, dimension.member_no: reference.member_no}
        # Reversed, so that of two names for a key the level's is kept.
        for field in reversed(list(fact.fields.values())):
            if field.reference == reference and field.home in ("dimension", "profile") and not field.column.sql:
                columns[field.source] = field.name
        arms.append(_Arm(dimension.table, dimension.version_key, reference.version_key, columns))
    return arms
