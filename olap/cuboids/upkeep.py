"""Bringing cuboids and bitmaps in line with the facts, inside the generation that changed them."""

from collections.abc import Callable, Sequence

import duckdb

from olap.cuboids import deltas, lattice
from olap.cuboids.build import build
from olap.cuboids.choose import choose
from olap.cuboids.workload import Workload
from olap.inventory import STATE_KEY, Cuboid, Inventory, inventories
from olap.states import columns_used
from warehouse import catalogue
from warehouse.changes import Changes, FactChanges
from warehouse.database import Connection
from warehouse.errors import QueryError
from warehouse.model import Fact, Model

_FACTS_PER_CUBOID_ROW = 4
_LEAST_BUDGET = 100_000
_MOST_BITMAP_MEMBERS = 500
_MOST_BITMAP_LEVELS = 24
_OVERFLOWS = (duckdb.ConversionException, duckdb.OutOfRangeException)

Builder = Callable[[Connection, Fact, Inventory, Sequence[Cuboid], bool], None]


def budget(model: Model, fact_rows: int) -> int:
    """The rows that a fact's cuboids may have in all."""
    setting = model.settings.cuboid_rows
    return max(fact_rows // _FACTS_PER_CUBOID_ROW, _LEAST_BUDGET) if setting is None else setting


def refresh(con: Connection, model: Model, changes: Changes) -> None:
    """Follow the changes, or choose afresh for a fact that was rewritten or is now twice or half the size."""
    state = catalogue.read_state(con)
    stocks = inventories(state)
    # The policy is the whole mart's, so a fact that the model has gained takes it too.
    policy = next((stock.policy for stock in stocks.values()), "auto")
    for name in stocks.keys() - model.facts.keys():
        _drop(con, stocks.pop(name))
    for fact in model.facts.values():
        stock = stocks.get(fact.name, Inventory(policy))
        rows, change = state.get("fact_rows", {}).get(fact.name, 0), changes.facts.get(fact.name, FactChanges())
        outgrown = not stock.chosen_at / 2 <= rows <= stock.chosen_at * 2
        if not (change.rewritten or outgrown or stock.budget_setting != model.settings.cuboid_rows):
            try:
                _update(con, fact, stock, change, _altered_fields(fact, changes))
                stocks[fact.name] = stock
                continue
            except _OVERFLOWS:
                pass  # a total has outgrown its column
        stocks[fact.name] = _start_afresh(con, model, fact, stock, rows)
    _record(con, stocks)


def set_policy(
    con: Connection, model: Model, policy: str, named: Sequence[Sequence[str]] = (), builder: Builder = build
) -> None:
    """Rebuild under a policy that later loads keep to: auto, none, full, or the `named` cuboids."""
    state = catalogue.read_state(con)
    stocks = inventories(state)
    for fact in model.facts.values():
        stock = stocks.get(fact.name, Inventory())
        stock.policy, stock.named = policy, [list(levels) for levels in named if fact.fields.keys() >= set(levels)]
        rows = state.get("fact_rows", {}).get(fact.name, 0)
        stocks[fact.name] = _start_afresh(con, model, fact, stock, rows, insist=True, builder=builder)
    _record(con, stocks)


def _record(con: Connection, stocks: dict[str, Inventory]) -> None:
    catalogue.put(con, STATE_KEY, {name: stock.to_json() for name, stock in stocks.items()})


def _drop(con: Connection, stock: Inventory) -> None:
    for table in (*(cuboid.table for cuboid in stock.cuboids), *stock.bitmap_tables):
        con.execute(f"DROP TABLE IF EXISTS {table}")


def _altered_fields(fact: Fact, changes: Changes) -> set[str]:
    """The fields whose values have changed for fact rows that themselves have not."""
    return {
        field.name
        for field in fact.kept_in("dimension")
        if field.reference and field.source in changes.altered.get(field.reference.dimension.name, ())
    }


def _update(con: Connection, fact: Fact, stock: Inventory, change: FactChanges, altered: set[str]) -> None:
    stale = [cuboid for cuboid in stock.cuboids if altered.intersection(cuboid.levels)]
    stale_bitmaps = bool(altered.intersection(stock.bitmap_levels))
    if altered.intersection(columns_used(fact, stock.states.values())):
        stale = stock.cuboids
    change = deltas.without_empty(con, change)
    if change.removed and not deltas.is_described(con, fact, stock, change.removed):
        stale, stale_bitmaps = stock.cuboids, True
    if change.removed and not deltas.can_subtract(stock):
        stale = stock.cuboids
    deltas.apply(
        con, fact, stock, [cuboid for cuboid in stock.cuboids if cuboid not in stale], not stale_bitmaps, change
    )
    build(con, fact, stock, stale, with_bitmaps=stale_bitmaps)


def _start_afresh(
    con: Connection, model: Model, fact: Fact, old: Inventory, rows: int, insist: bool = False, builder: Builder = build
) -> Inventory:
    """With `insist`, a full cube that is over budget is refused; a load goes on without it."""
    _drop(con, old)
    levels = lattice.levels_of(model, fact)
    named = [kept for cuboid in old.named if (kept := [name for name in cuboid if name in levels])]
    stock = Inventory(old.policy, named, rows, model.settings.cuboid_rows)
    fixed = [cuboid for cuboid in (*named, *lattice.pinned(model, fact)) if set(cuboid) <= set(levels)]
    wanted = list(dict.fromkeys(lattice.closure(fact, cuboid) for cuboid in fixed))
    allowed = 0 if stock.policy == "none" else budget(model, rows)
    if not (rows and levels and (wanted or allowed or (insist and stock.policy == "full"))):
        return stock

    workload = Workload(con, fact, levels, rows)
    if stock.policy == "full":
        size = lattice.count_cells(con, fact, levels) if rows > allowed else rows
        if size <= allowed:
            wanted = list(dict.fromkeys([*wanted, frozenset(levels)]))
        elif insist:
            raise QueryError(
                f"The full cube of {fact.name} has {size:,} rows at its finest, and the budget is {allowed:,}. "
                "Raise `cuboid_rows` under [settings] in mart.toml, or name the cuboids that you need with --cuboid."
            )
    stock.constant_levels = [name for name in levels if workload.members[name] <= 1]
    required = len(wanted)
    if stock.policy in ("auto", "full"):
        wanted += [cuboid for cuboid in choose(workload, allowed, wanted) if cuboid not in wanted]
    if allowed:
        _plan_bitmaps(fact, stock, workload.members)
    sizes = [round(workload.size(cuboid)) for cuboid in wanted]
    stock.cuboids = [
        Cuboid(f"cuboid.{fact.name}_{number}", lattice.in_order(fact, cuboid), size, size)
        for number, (cuboid, size) in enumerate(zip(wanted, sizes, strict=True), 1)
    ]
    _build_with_states(con, fact, stock, builder)
    # The sizes had been estimates.
    while len(stock.cuboids) > required and sum(cuboid.rows for cuboid in stock.cuboids) > allowed:
        spare = _least_useful(workload, stock.cuboids, stock.cuboids[required:])
        stock.cuboids.remove(spare)
        con.execute(f"DROP TABLE {spare.table}")
    stock.gain = workload.gain((cuboid.levels, cuboid.rows) for cuboid in stock.cuboids)
    return stock


def _least_useful(workload: Workload, cuboids: list[Cuboid], optional: list[Cuboid]) -> Cuboid:
    """The one whose loss slows queries least, for the rows that it frees."""

    def cost(without: Cuboid | None) -> float:
        return float(workload.weights @ workload.costs((c.levels, c.rows) for c in cuboids if c is not without))

    with_all = cost(None)
    return min(optional, key=lambda cuboid: (cost(cuboid) - with_all) / max(cuboid.rows, 1))


def _build_with_states(con: Connection, fact: Fact, stock: Inventory, builder: Builder) -> None:
    """If the numbers are huge, totals take 128 bits, and variances, whose squares would need more, use the facts."""
    states, wide_types = lattice.kept_states(con, fact)
    con.execute("CREATE SCHEMA IF NOT EXISTS cuboid")
    try:
        stock.states = states
        stock.state_types = {name: lattice.narrowed(state, wide_types[name]) for name, state in states.items()}
        builder(con, fact, stock, stock.cuboids, True)
    except _OVERFLOWS:
        stock.states = {name: state for name, state in states.items() if not state.is_scaled}
        stock.state_types = {name: wide_types[name] for name in stock.states}
        builder(con, fact, stock, stock.cuboids, True)


def _plan_bitmaps(fact: Fact, stock: Inventory, members: dict[str, float]) -> None:
    counted = {measure.of for measure in fact.measures.values() if measure.function == "distinct" and not measure.where}
    stock.bitmap_counts = [reference.member_no for reference in fact.references if reference.member_no in counted]
    if stock.bitmap_counts:
        attributes = [name for name in members if fact.fields[name].date_key != "date_key"]
        fewest = sorted(attributes, key=members.__getitem__)[:_MOST_BITMAP_LEVELS]
        stock.bitmap_levels = [name for name in fewest if members[name] <= _MOST_BITMAP_MEMBERS]
