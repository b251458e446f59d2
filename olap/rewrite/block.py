"""What one SELECT over a cube asks of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from olap.rewrite.functions import AGGREGATES, IDEMPOTENT, SCALARS
from olap.rewrite.parse import NoRoute, bare, call_name
from olap.rewrite.source import Source
from warehouse.errors import QueryError

_OPAQUE = (
    exp.Star,
    exp.Columns,
    exp.PositionalColumn,
    exp.Dot,
    exp.Lambda,
    exp.Comprehension,
    exp.Placeholder,
    exp.TableSample,
    exp.Lateral,
    exp.Pivot,
    exp.Unnest,
    exp.Explode,
)
_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_QUERIES = (exp.Select, exp.SetOperation)


@dataclass
class Aggregate:
    node: exp.Expr
    """The call with its FILTER."""
    call: exp.Anonymous
    fields: list[str] = field(default_factory=list)
    has_subquery: bool = False

    @property
    def name(self) -> str:
        return self.call.name.lower()

    @property
    def filter(self) -> exp.Expr | None:
        return self.node.expression.this if isinstance(self.node, exp.Filter) else None

    @property
    def distinct_of(self) -> list[exp.Expr] | None:
        first = next(iter(self.call.expressions), None)
        return first.expressions if isinstance(first, exp.Distinct) else None


@dataclass
class Block:
    select: exp.Select
    source: Source
    aggregates: list[Aggregate] = field(default_factory=list)
    groupings: list[exp.Anonymous] = field(default_factory=list)
    columns: list[exp.Column] = field(default_factory=list)
    """Those that the source supplies. Each has its field's name in `meta`."""
    loose: dict[str, list[str]] = field(default_factory=dict)
    """The fields used outside aggregates, by clause."""
    aliases: set[str] = field(default_factory=set)
    has_window: bool = False
    obstacle: str | None = None
    """Why only the fact rows, with all their columns, will do."""

    @property
    def loose_fields(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.loose.values() for name in names))

    @property
    def has_measure(self) -> bool:
        return any(aggregate.name == "measure" for aggregate in self.aggregates)

    @property
    def is_summary(self) -> bool:
        """Whether rows that agree on the loose fields are merged."""
        group, distinct = self.select.args.get("group"), self.select.args.get("distinct")
        if self.aggregates or (group and not group.args.get("all")):
            return True
        merges = (group and self.loose.get("expressions")) or (distinct and not distinct.args.get("on"))
        return bool(merges) and not self.has_window


def field_of(node: exp.Expr) -> str | None:
    """The field that a node of a block is, if it is just that."""
    name: str | None = bare(node).meta.get("field")
    return name


def fields_in(node: exp.Expr) -> set[str]:
    return {name for column in node.find_all(exp.Column) if (name := column.meta.get("field"))}


def is_self_contained(condition: exp.Expr) -> bool:
    """Whether it can be tested on the fields alone, wherever it is put."""
    return not condition.find(exp.Query, exp.Window) and all(map(field_of, condition.find_all(exp.Column)))


def measure_name(call: exp.Expr) -> str:
    names = call.expressions
    if len(names) != 1 or not isinstance(names[0], exp.Column | exp.Literal):
        raise QueryError("MEASURE() takes the name of one measure. `mart describe` lists them.")
    return str(names[0].name)


def read_block(select: exp.Select, source: Source) -> Block:
    """Inner SELECTs must be read first, so that their columns are known to be their own."""
    _require_plain_outer_order(select)
    block = Block(select, source)
    for item in select.expressions:
        if isinstance(item, exp.Alias):
            block.aliases.add(item.alias.lower())
        elif call_name(item) == "measure":
            block.aliases.add(source.cube.measure(measure_name(item)).name)
    for node in select.iter_expressions():
        if node.arg_key not in ("with_", "from_", "joins"):
            _Reader(block, str(node.arg_key)).visit(node, None)
    for inner, condition in source.narrowing:
        _read_narrowing(block, Block(select, inner), condition)
    return block


def _read_narrowing(block: Block, inner: Block, condition: exp.Expr) -> None:
    _Reader(inner, "where").visit(condition, None)
    if inner.obstacle or inner.aggregates or inner.has_window or not is_self_contained(condition):
        raise NoRoute(inner.obstacle or "the rows that it reads are filtered by more than their own columns")
    hidden = {name for name in inner.loose_fields if not block.source.has(name)}
    if any(column.name.lower() in hidden for column in _own_columns(block.select)):
        raise NoRoute("it uses the name of a column that its subquery leaves out")
    block.loose.setdefault("where", []).extend(inner.loose_fields)


def _own_columns(select: exp.Select) -> Iterator[exp.Column]:
    for node in select.iter_expressions():
        if node.arg_key not in ("with_", "from_"):
            yield from node.find_all(exp.Column)


def _require_plain_outer_order(query: exp.Expr) -> None:
    """An ORDER BY after parentheses or a UNION can reach into the SELECT."""
    while isinstance(query.parent, exp.Subquery | exp.SetOperation) and query.arg_key in ("this", "expression"):
        query = query.parent
        for ordered in order.expressions if (order := query.args.get("order")) else ():
            if not isinstance(ordered.this, exp.Literal | exp.Var | exp.Column) or ordered.this.args.get("table"):
                raise NoRoute("an ORDER BY outside it is neither by name nor by position")


@dataclass
class _Reader:
    block: Block
    clause: str

    def visit(self, node: exp.Expr, within: Aggregate | None) -> None:
        if isinstance(node, exp.Column):
            self._column(node, within)
        elif isinstance(node, _QUERIES):
            self._subquery(node, within)
        elif not (self.clause == "where" and any(node is condition for condition in self.block.source.joining)):
            within = self._aggregate(node) or within
            for child in self._parts(node):
                self.visit(child, within)

    def _aggregate(self, node: exp.Expr) -> Aggregate | None:
        call = _unwrapped(node)
        if not isinstance(call, exp.Anonymous) or call_name(call) not in AGGREGATES:
            return None
        self.block.aggregates.append(Aggregate(node, call))
        return self.block.aggregates[-1]

    def _parts(self, node: exp.Expr) -> Iterator[exp.Expr]:
        """The expressions inside a node. Notes on the way what the node itself means for the block."""
        is_window = isinstance(node, exp.Window)
        self.block.has_window |= is_window
        while isinstance(node, (exp.Window, *_WRAPPERS)):
            yield from (child for child in node.iter_expressions() if child is not node.this)
            node = node.this
        name = call_name(node)
        if name == "measure":
            if is_window:
                raise QueryError("MEASURE() takes no OVER. Put it inside a window function: sum(MEASURE(x)) OVER ().")
            return
        if name in ("grouping", "grouping_id") and isinstance(node, exp.Anonymous):
            self.block.groupings.append(node)
        if name and not (is_window or name in SCALARS or name in AGGREGATES):
            self._bar(f"{name}() may depend on each row, or on their order")
        if isinstance(node, _OPAQUE):
            self._bar(f"it uses {'*' if isinstance(node, exp.Star) else node.key.upper()}")
        yield from (part for part in node.iter_expressions() if not (name == "count" and isinstance(part, exp.Star)))

    def _column(self, column: exp.Column, within: Aggregate | None) -> None:
        block, name = self.block, column.name.lower()
        is_alias = not column.table and name in block.aliases and within is None
        if is_alias and self._means_alias(column):
            return
        found = block.source.field(column)
        if found is None:
            # A qualified column of an outer query is a constant here, unless it makes an aggregate the outer query's.
            is_outer = column.table and within is None and not column.is_star
            is_row = name in block.source.tables and self.clause not in ("having", "order")
            if not (is_outer or (is_alias and not is_row)):
                self._bar(f"{column.sql()} is not one of the cube's columns")
            return
        if found != name and (found in block.aliases or is_alias):
            raise NoRoute(f"{name} is also the name of a result column")
        column.meta["field"] = found
        block.columns.append(column)
        (within.fields if within else block.loose.setdefault(self.clause, [])).append(found)

    def _means_alias(self, column: exp.Column) -> bool:
        """DuckDB prefers an alias to a column as a whole ORDER BY key, and in HAVING to one that is not grouped."""
        if self.clause == "order":
            return isinstance(column.parent, exp.Ordered) and column.parent.parent is self.block.select.args["order"]
        if self.clause != "having":
            return False
        group = self.block.select.args.get("group")
        keys = [item for item in self.block.select.expressions if not _has_aggregate(item)] + ([group] if group else [])
        return all(other.name.lower() != column.name.lower() for key in keys for other in key.find_all(exp.Column))

    def _subquery(self, query: exp.Expr, within: Aggregate | None) -> None:
        """Any column that the subquery is not known to supply itself may be this block's."""
        source = self.block.source
        if within:
            within.has_subquery = True
        self.block.loose.setdefault(f"{self.clause} subquery", [])
        for node in query.walk():
            name = call_name(node)
            if name and (isinstance(node.parent, exp.Dot) or not (name in SCALARS or name in AGGREGATES)):
                self._bar(f"a subquery calls {name}()")
            if not isinstance(node, exp.Column) or field_of(node) or call_name(node.parent or node) == "measure":
                continue
            if not node.table and node.name.lower() in source.tables:
                self._bar(f"a subquery may use {node.name} as a row")
            if found := source.field(node):
                if source.is_star:
                    raise NoRoute(f"a subquery may use its {found}")
                if _is_counted(node, query):
                    self._bar(f"a subquery may aggregate its {found}")
                (within.fields if within else self.block.loose[f"{self.clause} subquery"]).append(found)

    def _bar(self, reason: str) -> None:
        self.block.obstacle = self.block.obstacle or reason


def _unwrapped(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS):
        node = node.this
    return node


def _has_aggregate(node: exp.Expr) -> bool:
    return any(call_name(part) in AGGREGATES for part in node.walk(prune=lambda part: isinstance(part, _QUERIES)))


def _is_counted(node: exp.Expr, top: exp.Expr) -> bool:
    """Whether it is inside an aggregate that would notice a repeated row."""
    while node is not top and node.parent:
        node = node.parent
        call = _unwrapped(node)
        if call_name(call) in AGGREGATES and not (call_name(call) in IDEMPOTENT and len(call.expressions) == 1):
            return True
    return False
