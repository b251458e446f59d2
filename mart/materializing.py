"""Choosing which cuboids a mart keeps."""

from collections.abc import Iterable
from functools import partial

from mart.engines import snapshot_for
from mart.store import Store
from olap.cuboids import set_policy, summarise
from olap.cuboids.lattice import levels_of
from olap.inventory import inventory
from warehouse.errors import QueryError, suggest
from warehouse.model import Model
from warehouse.model.cubes import snake_case
from warehouse.table import Table
lazy from mart.exporting import current_export, export
lazy from olap.spark.cuboids import build_on


def materialize(
    store: Store,
    *,
    full: bool = False,
    none: bool = False,
    cuboids: Iterable[str | Iterable[str]] = (),
    engine: str = "duckdb",
) -> Table:
    """Keep the full cube, no cuboids, the named ones ("month,job" or a list of levels), or else the mart's own choice.

    Later loads keep to it. Returns what is then materialised.
    """
    model = store.model()
    if cuboids and store.generations.published():
        model = store.snapshot().model  # with its saved segments
    named = [_read_cuboid(model, cuboid) for cuboid in ([cuboids] if isinstance(cuboids, str) else cuboids)]
    if full + none + bool(named) > 1:
        raise QueryError("Choose one of the full cube, no cuboids and named cuboids.")
    policy = "full" if full else "none" if none else "named" if named else "auto"
    if engine != "duckdb":
        _materialize_elsewhere(store, engine, policy, named)
    elif policy != "auto" or not _is_chosen_already(store):
        with store.change("materialize") as change:
            set_policy(change.con, change.model, policy, named)
            change.draft.summary = _summary(policy, named)
    return summarise(store.snapshot())


def _materialize_elsewhere(store: Store, engine: str, policy: str, named: list[list[str]]) -> None:
    """The cells come back into the mart, so that both engines, later loads and `mart check` have the same cuboids."""
    snapshot_for(store, engine)  # refuses a stale export before the mart is copied
    with store.change("materialize") as change:
        folder, *_ = current_export(store, store.snapshot())
        set_policy(change.con, change.model, policy, named, partial(build_on, snapshot_for(store, engine)))
        change.draft.summary = _summary(policy, named)
    export(store, folder.path)


def _summary(policy: str, named: list[list[str]]) -> str:
    return f"cuboids: {'; '.join(map(', '.join, named)) or policy}"


def _is_chosen_already(store: Store) -> bool:
    if store.generations.published() is None:
        return False
    snapshot = store.snapshot()
    wanted = "auto", snapshot.model.settings.cuboid_rows
    stocks = (inventory(snapshot, fact) for fact in snapshot.model.facts)
    return all((stock.policy, stock.budget_setting) == wanted for stock in stocks)


def _read_cuboid(model: Model, given: str | Iterable[str]) -> list[str]:
    names = [snake_case(name) for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
    if not names:
        raise QueryError("A cuboid needs at least one level, as in month,job.")
    known = {name: level for cube in model.cubes.values() for name, level in cube.levels.items()}
    for name in names:
        if name not in known:
            raise QueryError(f"The mart has no level '{name}'. {suggest(name, known)}")
        if known[name].field.home == "segment":
            raise QueryError(f"A cuboid cannot hold {name}, as saved segments change apart from loads. Leave it out.")
        if known[name].field.multiplies:
            raise QueryError(f"A cuboid cannot hold {name}, of which a fact has several. Leave it out.")
    if not any(set(names) <= set(levels_of(model, fact)) for fact in model.facts.values()):
        raise QueryError(f"No fact has all of {', '.join(names)}. Name levels of one cube.")
    return list(dict.fromkeys(names))
