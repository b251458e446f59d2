"""Proving that joins are the star's own, which neither drop nor repeat a fact."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from olap.rewrite.parse import NoRoute, bare, conjuncts
from warehouse.calendar import LEVEL_GRAINS
from warehouse.model import Fact
from warehouse.schema import dimension_layout, fact_layout
from warehouse.snapshot import Snapshot

Columns = Mapping[str, str | None]
"""Each column of a table, and the name in `star.flat_rows` that always has the same value, if one does."""

_LEFT = (("LEFT", ""), ("LEFT", "OUTER"))
_OFF_KEY = "a join is not on the star's own keys"


@dataclass(frozen=True)
class _Arm:
    """A table that a key of the fact table always finds exactly one row in."""

    table: str
    key: str
    fact_key: str
    columns: Columns


class Joined:
    """The tables of one FROM clause, by alias, as each is found to hang from the fact table."""

    def __init__(self, snapshot: Snapshot, fact: Fact, aliases: list[str], tables: list[str]) -> None:
        own, self._arms = snapshot.cached(("star", fact.name), lambda: (_fact_columns(fact), _arms(fact)))
        known = {arm.table: arm.columns for arm in self._arms} | {fact.table: own}
        if tables.count(fact.table) > 1 or not known.keys() >= set(tables):
            raise NoRoute(f"it joins {fact.table} to a table that may drop or repeat its rows")
        if len(set(aliases)) < len(aliases):
            raise NoRoute("two tables have one name")
        self._tables = dict(zip(aliases, tables, strict=True))
        self._names = {alias: known[table].keys() for alias, table in self._tables.items()}
        self.centre = aliases[tables.index(fact.table)]
        self.found: dict[str, Columns] = {self.centre: own}

    def follow(self, joins: list[exp.Join], where: exp.Where | None) -> tuple[exp.Expr, ...]:
        """Account for every table, and return the conditions in WHERE that this took."""
        aliases, start = list(self._tables), 0
        for n, join in enumerate(joins, 1):
            on, using = join.args.get("on"), join.args.get("using") or []
            is_inner = not join.side and join.kind in ("", "INNER", "CROSS")
            if join.method or join.args.get("pivots") or not (is_inner or (join.side, join.kind) in _LEFT):
                raise NoRoute("it has a join that is neither a plain inner nor a left one")
            if not (on or using):
                start = n  # a comma hides the tables before it from the next ON
                continue
            among = aliases[start : n + 1]
            linked = [self._link_on(condition, among) for condition in conjuncts(on)]
            for name in (column.name.lower() for column in using):
                linked.append(self._link({self._owner(name, among[:-1]): name, aliases[n]: name}, among))
            if not all(linked) or not (is_inner or linked == [aliases[n]]):
                raise NoRoute(_OFF_KEY)
        joining = tuple(condition for condition in conjuncts(where) if self._link_on(condition, aliases))
        if len(self.found) < len(aliases):
            raise NoRoute(_OFF_KEY)
        return joining

    def _link_on(self, condition: exp.Expr, among: list[str]) -> str | None:
        sides = [bare(side) for side in condition.iter_expressions()] if isinstance(condition, exp.EQ) else []
        columns = [(s.table.lower(), s.name.lower()) for s in sides if isinstance(s, exp.Column) and not s.db]
        return self._link({table or self._owner(name, among): name for table, name in columns}, among)

    def _link(self, keys: dict[str, str], among: list[str]) -> str | None:
        """The table that is newly joined to the fact table when a column of each of two tables is equal."""
        if len(keys) != 2 or self.centre not in keys or not keys.keys() <= set(among):
            return None
        [alias] = keys.keys() - {self.centre}
        wanted = self._tables[alias], keys[alias], keys[self.centre]
        for arm in self._arms:
            if (arm.table, arm.key, arm.fact_key) == wanted and alias not in self.found:
                self.found[alias] = arm.columns
                return alias
        return None

    def _owner(self, column: str, among: list[str]) -> str:
        owners = [alias for alias in among if column in self._names[alias]]
        return owners[0] if len(owners) == 1 else ""


def _fact_columns(fact: Fact) -> Columns:
    return {name: name for name, _, _ in fact_layout(fact)}


def _arms(fact: Fact) -> list[_Arm]:
    arms = []
    dates = [field for field in fact.fields.values() if field.home == "date"]
    for key in fact.dates:
        levels = {field.source: field.name for field in dates if field.date_key == key}
        arms.append(_Arm("dim_date", "date_key", key, {**dict.fromkeys(LEVEL_GRAINS), **levels, "date_key": key}))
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
