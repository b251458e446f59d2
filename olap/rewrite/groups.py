"""Reading GROUP BY as grouping sets of plain fields."""

from itertools import chain, combinations, product

from sqlglot import exp

from olap.rewrite.block import Block, field_of, fields_in
from olap.rewrite.parse import NoRoute, bare

Sets = list[tuple[str, ...]]

_MOST_SETS = 256


def grouping_sets(block: Block) -> Sets:
    group = block.select.args.get("group")
    if group is None:
        return [()]
    if group.args.get("all"):
        merged = {id(node) for aggregate in block.aggregates for node in _with_ancestors(aggregate.node)}
        keys = [item for item in block.select.expressions if id(item) not in merged and fields_in(item)]
        sets = [tuple(key_field(block, bare(key)) for key in keys)]
    else:
        sets = _crossed([_sets(block, part) for part in group.iter_expressions()])
    sets = [tuple(dict.fromkeys(keys)) for keys in sets]
    if len(set(map(frozenset, sets))) < len(sets):
        raise NoRoute("it repeats a grouping set")
    return sets


def key_field(block: Block, key: exp.Expr) -> str:
    """The field that a key names: itself, by an alias, or by its position."""
    items, key = block.select.expressions, bare(key)
    if isinstance(key, exp.Literal) and key.is_int and 1 <= int(key.name) <= len(items):
        key = items[int(key.name) - 1]
    elif isinstance(key, exp.Column) and not key.table and not field_of(key):
        named = [item for item in items if item.alias.lower() == key.name.lower()]
        key = named[0] if len(named) == 1 else key
    if name := field_of(key):
        return name
    raise NoRoute("it groups by something other than a level")


def _sets(block: Block, node: exp.Expr) -> Sets:
    if isinstance(node, exp.GroupingSets):
        return [keys for part in node.expressions for keys in _sets(block, part)]
    if isinstance(node, exp.Tuple):
        return [tuple(key_field(block, key) for key in node.expressions)]
    if not isinstance(node, exp.Rollup | exp.Cube):
        return [(key_field(block, node),)]
    steps = [_sets(block, part)[0] for part in node.expressions]
    if not steps or (isinstance(node, exp.Cube) and 2 ** len(steps) > _MOST_SETS):
        raise NoRoute("it has too many grouping sets")
    sizes = range(len(steps), -1, -1)
    if isinstance(node, exp.Rollup):
        return [tuple(chain(*steps[:size])) for size in sizes]
    return [tuple(chain(*chosen)) for size in sizes for chosen in combinations(steps, size)]


def _crossed(factors: list[Sets]) -> Sets:
    sets: Sets = [()]
    for factor in factors:
        sets = [left + right for left, right in product(sets, factor)]
        if len(sets) > _MOST_SETS:
            raise NoRoute("it has too many grouping sets")
    return sets


def _with_ancestors(node: exp.Expr) -> list[exp.Expr]:
    return [node, *_with_ancestors(node.parent)] if node.parent else [node]
