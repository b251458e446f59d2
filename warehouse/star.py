"""A fact's rows as one flat relation, joining only the tables that the wanted fields are kept in."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from warehouse import calendar
from warehouse.model import Column, Fact, Field, Reference, names_in
from warehouse.sql import ident, literal

ROW_ID = "_row"
LINK_ID = "_link"
WEIGHT = "_weight"


def as_is_name(name: str) -> str:
    return f"{name} now"


def flat_rows(
    fact: Fact,
    names: Iterable[str],
    *,
    table: str | None = None,
    as_is: Iterable[str] = (),
    today: datetime | None = None,
) -> str:
    """A SELECT of the named fields and columns of the fact table, or of a `table` laid out like it.

    The `as_is` fields take their members' latest values, computed at `today`, under `as_is_name`. Where a field
    multiplies the rows, ROW_ID tells which are one fact, LINK_ID which are one link of a weighted bridge, and
    WEIGHT gives that link's share of the fact.
    """
    joins: dict[str, str] = {}
    columns = []
    wanted = [(name, False) for name in dict.fromkeys(names)] + [(name, True) for name in dict.fromkeys(as_is)]
    for name, now in wanted:
        field = fact.fields.get(name)
        value = _locate(fact, field, now, today, joins) if field else f"f.{ident(name)}"
        columns.append(f"{value} AS {ident(as_is_name(name) if now else name)}")
    fields = [fact.fields[name] for name, _ in wanted if name in fact.fields]
    if any(field.multiplies for field in fields):
        links = sorted({ident(f"{reference.role} link") for reference in weighted_roles(fields)})
        shares = " * ".join(f"coalesce({link}.share, 1)" for link in links) or "1"
        link_ids = ", ".join(f"{link}.link_no" for link in links)
        columns += [f"f.rowid AS {ROW_ID}", f"[{link_ids}] AS {LINK_ID}", f"{shares} AS {WEIGHT}"]
    return f"SELECT {', '.join(columns) or 1} FROM {table or fact.table} AS f{''.join(joins.values())}"


def weighted_roles(fields: Iterable[Field]) -> list[Reference]:
    references = [field.reference for field in fields if field.reference]
    return [reference for reference in references if reference.bridge and reference.bridge.weight]


def moment_sql(fact: Fact, table: str = "f") -> str:
    """The moment whose version of a member a fact points at. A fact with no date takes the latest."""
    known = [f"{table}.{ident(fact.time)}", calendar.start_sql(f"{table}.date_key")] if fact.time else []
    return f"coalesce({', '.join([*known, literal(datetime(9999, 1, 1))])})"


def applies_sql(table: str, moment: str) -> str:
    start, end = f"coalesce({table}.applies_from, '-infinity')", f"coalesce({table}.applies_to, 'infinity')"
    return f"{moment} >= {start} AND {moment} < {end}"


def segments_sql(name: str) -> str:
    return f"SELECT member_no, segment FROM mining.segments WHERE name = {literal(name)}"


def derive(rows: str, columns: Iterable[Column]) -> str:
    """Add derived columns to a relation, each seeing those before it."""
    for column in columns:
        rows = f"(SELECT *, {formula_sql(column)} AS {ident(column.name)} FROM {rows})"
    return rows


def formula_sql(column: Column) -> str:
    return column.filled(f"CAST(({column.sql}) AS {column.sql_type})")


def _locate(fact: Fact, field: Field, now: bool, today: datetime | None, joins: dict[str, str]) -> str:
    def joined(name: str, table: str, on: str, kind: str = "JOIN") -> str:
        alias = ident(name)
        joins.setdefault(name, f" {kind} {table} AS {alias} ON {on.replace('@', alias)}")
        return alias

    if field.home == "date":
        alias = joined(str(field.date_key).removesuffix("_key"), "dim_date", f"@.date_key = f.{field.date_key}")
        return f"{alias}.{field.source}"
    if field.home == "segment":
        on = f"@.member_no = f.{field.source}"
        alias = joined(f"{field.name} segment", f"({segments_sql(field.name)})", on, "LEFT JOIN")
        return field.column.filled(f"{alias}.segment")
    if field.home == "fact" and not now:
        return f"f.{ident(field.name)}"
    if field.home == "profile" and not now:
        return f"{joined('profile', fact.profile_table, '@.profile_key = f.profile_key')}.{ident(field.name)}"

    reference = field.reference
    assert reference is not None
    dimension, role = reference.dimension, reference.role
    same_member = f"@.{dimension.member_no} = f.{reference.member_no}"
    optional = bool(reference.bridge) or not all(fact.columns[name].required for name in reference.key)
    kind, source = "LEFT JOIN" if optional else "JOIN", field.source
    if field.home == "tree":
        alias = joined(f"{field.name} tree", dimension.tree_table(source), same_member, kind)
        source = "ancestor"
    elif reference.bridge:
        start = reference.bridge.start
        on = f"@.start_no = f.{start.member_no}"
        link = joined(f"{role} link", _links_sql(reference), on, "LEFT JOIN")
        keys = zip(dimension.key, reference.key, strict=True)
        matches = [f"@.{ident(far)} = {link}.{ident(near)}" for far, near in keys]
        when = "@.applies_to IS NULL" if now else applies_sql("@", moment_sql(fact))
        alias = joined(
            as_is_name(role) if now else f"{role} member", dimension.table, " AND ".join([*matches, when]), kind
        )
    elif now:
        alias, source = joined(as_is_name(role), _latest_sql(fact, reference, today), same_member, kind), field.name
    else:
        alias = joined(
            f"{role} member", dimension.table, f"@.{dimension.version_key} = f.{reference.version_key}", kind
        )
    value = f"{alias}.{ident(source)}"
    return field.column.filled(value) if optional else value


def _latest_sql(fact: Fact, reference: Reference, today: datetime | None) -> str:
    """Each member's latest attributes, and the fact's columns that are derived from them."""
    fields: Mapping[str, Field] = {
        name: field for name, field in fact.fields.items() if field.reference is reference and not field.multiplies
    }
    derived = [field.column for field in fields.values() if field.column.sql]
    columns = [f"{ident(field.source)} AS {ident(name)}" for name, field in fields.items() if not field.column.sql]
    if fact.time and any(names_in(column.sql, [fact.time]) for column in derived):
        columns.append(f"CAST({literal(today)} AS {fact.columns[fact.time].sql_type}) AS {ident(fact.time)}")
    dimension = reference.dimension
    rows = f"(SELECT {dimension.member_no}, {', '.join(columns)} FROM {dimension.table} WHERE applies_to IS NULL)"
    return derive(rows, derived)


def _links_sql(reference: Reference) -> str:
    """A bridge's current links. Weights are scaled to add up to 1, so that the shares of a fact add up to it."""
    assert reference.bridge is not None
    bridge, start = reference.bridge, reference.bridge.start.dimension
    weight = f"CAST(link.{ident(bridge.weight)} AS DOUBLE)" if bridge.weight else "1"
    siblings = f"OVER (PARTITION BY start.{start.member_no})"
    share = f"CASE WHEN sum({weight}) {siblings} > 0 THEN coalesce({weight}, 0) / sum({weight}) {siblings} "
    share += f"ELSE 1 / count(*) {siblings} END"
    on = " AND ".join(f"start.{ident(name)} = link.{ident(name)}" for name in start.key)
    far_key = ", ".join(f"link.{ident(name)}" for name in reference.key)
    return (
        f"(SELECT start.{start.member_no} AS start_no, link.{bridge.links.member_no} AS link_no, {far_key}, "
        f"{share} AS share FROM {bridge.links.table} AS link "
        f"JOIN {start.table} AS start ON {on} AND start.version = 1 WHERE link.is_current)"
    )
