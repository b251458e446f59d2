"""Passes that leave a query meaning the same to DuckDB, in forms that mean that to Spark too."""

from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope, walk_in_scope

from olap.rewrite.parse import call_name
from olap.spark.refusal import Untranslatable
from olap.spark.types import source_of

_REAL = "_real"


def reshape(tree: exp.Query) -> exp.Query:
    """The tree must be qualified."""
    holder = exp.Paren(this=tree)  # lets a pass replace the root
    for union in reversed(list(tree.find_all(exp.Union))):
        align_by_name(union)
    for query in list(holder.find_all(exp.Select, exp.SetOperation)):
        spell_out_all(query)
    for filter in reversed(list(holder.find_all(exp.Filter))):
        fold_filter(filter)
    drop_unused_columns(holder.this)
    for scope in traverse_scope(holder.this):
        if isinstance(scope.expression, exp.Select):
            keep_grand_total(scope.expression, scope)
    for select in reversed(list(holder.find_all(exp.Select))):
        split_grouping(select)
        lift_qualify(select)
    reshaped: exp.Query = holder.this.pop()
    return reshaped


def align_by_name(union: exp.Union) -> None:
    if not union.args.get("by_name"):
        return
    names = list(dict.fromkeys([*union.left.named_selects, *union.right.named_selects]))
    for key, side in (("this", union.left), ("expression", union.right)):
        if side.named_selects != names:
            values = {name: _column(name, "side") for name in side.named_selects}
            union.set(key, _select({name: values.get(name, exp.null()) for name in names}, side.unnest(), "side"))
    union.set("by_name", None)


def spell_out_all(query: exp.Query) -> None:
    """GROUP BY ALL, ORDER BY ALL, places in grouping sets, and the order of DISTINCT rows."""
    values = [item.unalias() for item in query.selects]
    if order := query.args.get("order"):
        first = order.expressions[0]
        if isinstance(first.this, exp.Var):
            places = range(1, len(query.selects) + 1)
            order.set("expressions", [exp.Ordered(**first.args | {"this": exp.Literal.number(n)}) for n in places])
        for key in (
            ordered.this for ordered in order.expressions if query.key == "select" and query.args.get("distinct")
        ):
            if key in values and not key.is_int:
                key.replace(exp.Literal.number(values.index(key) + 1))
    if group := query.args.get("group"):
        if group.args.get("all"):
            keys = [v.copy() for v in values if v.find(exp.Column) and not _finds(v, exp.AggFunc, exp.Window)]
            query.set("group", exp.Group(expressions=keys) if keys else None)
        for key in list(_keys(group)):
            if key.is_int:
                key.replace(values[key.to_py() - 1].copy())
        for key in list(_keys(query.args.get("group") or exp.Group())):
            if not key.find(exp.Column) and key.find_ancestor(exp.Rollup, exp.Cube, exp.GroupingSets):
                raise Untranslatable("A constant in ROLLUP, CUBE or GROUPING SETS")
            if key.is_int:  # not a place now, but a constant
                key.replace(exp.cast(key, "BIGINT"))


def fold_filter(filter: exp.Filter) -> None:
    """Spark takes no FILTER in a window."""
    _restrict(filter.this, filter.expression.this)
    filter.replace(filter.this)


def drop_unused_columns(tree: exp.Expr) -> None:
    """So that what is withheld or cannot be translated matters only where it is used."""
    used: dict[int, set[str]] = defaultdict(set)
    for scope in reversed(traverse_scope(tree)):
        select = scope.expression
        is_listing = not any(select.args.get(part) for part in ("distinct", "group", "having", "order", "qualify"))
        is_source = scope.is_derived_table or scope.is_cte
        if isinstance(select, exp.Select) and is_source and is_listing and not _finds(select, exp.AggFunc):
            needed = used[id(select)]
            kept = [i for i in select.selects if i.alias_or_name in needed or call_name(i.unalias()) == "unnest"]
            select.set("expressions", kept or [exp.alias_(exp.Literal.number(1), "_one")])
        for column in (node for node in walk_in_scope(select) if isinstance(node, exp.Column)):
            if isinstance(source := source_of(column, scope), Scope):
                used[id(source.expression.unnest())].add(column.name)


def keep_grand_total(select: exp.Select, scope: Scope) -> None:
    """Over no rows, Spark leaves out the empty grouping set. So it is given one more row, which nothing counts."""
    group = select.args.get("group")
    if not group or not all(map(_may_be_empty, group.expressions)):
        return
    keys = list(_keys(group))
    if not keys:
        if len(list(group.find_all(exp.Tuple))) > 1:
            raise Untranslatable("A repeated empty grouping set")
        select.set("group", None)
        return
    rows = exp.Select(**{part: select.args.pop(part, None) for part in ("from_", "joins", "where")})
    names: dict[tuple[str, str], str] = {}
    for column in list(select.find_all(exp.Column)):
        if column.table in scope.sources and _is_free_in(column, select):
            name = names.setdefault((column.table, column.name), f"{column.name} {len(names) + 1}")
            column.set("this", exp.to_identifier(name, quoted=True))
            column.set("table", exp.to_identifier("_rows", quoted=True))
    values = {alias: _column(name, table) for (table, name), alias in names.items()} | {_REAL: exp.true()}
    rows.set("expressions", _aliased(values))
    blank = exp.Select(expressions=_aliased({name: exp.null() for name in values}))
    select.set("from_", _from(exp.Union(this=rows, expression=blank, distinct=False), "_rows"))
    for call in list(filter(_is_aggregate, walk_in_scope(select))):
        _restrict(call, _column(_REAL, "_rows"))
    has_rows = exp.AnonymousAggFunc(this="count", expressions=[_column(_REAL, "_rows")]) > 0
    is_total = [exp.Anonymous(this="grouping", expressions=[key.copy()]).eq(1) for key in dict.fromkeys(keys)]
    select.having(exp.or_(has_rows, exp.and_(*is_total)), copy=False)


def split_grouping(select: exp.Select) -> None:
    """Group in an inner query. Spark loses track of keys that HAVING, ORDER BY or a window uses and SELECT does not."""
    group = select.args.get("group")
    if not group or not (select.args.get("having") or select.args.get("order") or _finds(select, exp.Window)):
        return
    keys = [key for key in _keys(group) if key.find(exp.Column)]
    inner = exp.Select(**{part: select.args.pop(part, None) for part in ("from_", "joins", "where", "group")})
    values: dict[exp.Expr, str] = {}

    def is_grouped(node: exp.Expr) -> bool:
        is_call = _is_aggregate(node) or call_name(node) in ("grouping", "grouping_id")
        if node.parent_select is select:
            return is_call or node in keys
        return isinstance(node, exp.Column) and node in keys and _is_free_in(node, select)

    for node in [node for node in select.walk(prune=is_grouped) if is_grouped(node)]:
        node.replace(_column(values.setdefault(node.copy(), f"_{len(values)}"), "_groups"))
    inner.set("expressions", _aliased({name: value for value, name in values.items()} or {"_one": exp.true()}))
    select.set("from_", _from(inner, "_groups"))
    if having := select.args.pop("having", None):
        select.set("where", exp.Where(this=having.this))


def lift_qualify(select: exp.Select) -> None:
    """QUALIFY becomes the WHERE of an outer query, which also takes the clauses that apply after it."""
    if not (qualify := select.args.pop("qualify", None)):
        return
    later = {part: select.args.pop(part, None) for part in ("distinct", "order", "limit", "offset")}
    shown = select.named_selects
    hidden = {"_kept": qualify.this}
    for place, ordered in enumerate(later["order"].expressions if later["order"] else ()):
        key = ordered.this
        if not (key.is_int or (isinstance(key, exp.Column) and not key.table)):
            hidden[f"_order_{place}"] = key
            ordered.set("this", _column(f"_order_{place}", "_ranked"))
    outer = select.replace(exp.Select(**later, where=exp.Where(this=_column("_kept", "_ranked"))))
    select.set("expressions", [*select.expressions, *_aliased(hidden)])
    outer.set("expressions", _aliased({name: _column(name, "_ranked") for name in shown}))
    outer.set("from_", _from(select, "_ranked"))


def _restrict(call: exp.Expr, condition: exp.Expr) -> None:
    """Make an aggregate skip the rows that fail. Each of them skips a row whose last column is NULL."""
    holder = next(iter(call.expressions), None)
    holder = holder if isinstance(holder, exp.Distinct) else call
    arguments = [exp.Literal.number(1) if value.is_star else value for value in holder.expressions]
    arguments = arguments or [exp.Literal.number(1)]
    place = 0 if call.name == "quantile_cont" else -1
    arguments[place] = exp.Case(ifs=[exp.If(this=condition, true=arguments[place])])
    holder.set("expressions", arguments)


def _is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) and not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _keys(node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
        for part in node.iter_expressions():
            yield from _keys(part)
    else:
        yield node


def _may_be_empty(element: exp.Expr) -> bool:
    if isinstance(element, exp.GroupingSets):
        return any(map(_may_be_empty, element.expressions))
    return isinstance(element, exp.Rollup | exp.Cube) or not any(_keys(element))


def _is_free_in(column: exp.Column, select: exp.Select) -> bool:
    """Whether no query between the two has a table of the column's."""
    node = column.parent
    while node and node is not select:
        tables = [node.args.get("from_"), *(node.args.get("joins") or ())]
        if isinstance(node, exp.With) or any(table and table.this.alias_or_name == column.table for table in tables):
            return False
        node = node.parent
    return True


def _finds(node: exp.Expr, *kinds: type) -> bool:
    return any(isinstance(inner, kinds) for inner in walk_in_scope(node))


def _column(name: str, table: str) -> exp.Expr:
    return exp.column(name, table, quoted=True)


def _aliased(values: dict[str, exp.Expr]) -> list[exp.Expr]:
    return [exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True)) for name, value in values.items()]


def _from(query: exp.Expr, alias: str) -> exp.From:
    return exp.From(this=exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(alias, quoted=True))))


def _select(values: dict[str, exp.Expr], query: exp.Expr, alias: str) -> exp.Select:
    return exp.Select(expressions=_aliased(values), from_=_from(query, alias))
