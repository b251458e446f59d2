"""Building the star for a model: empty, or from what was stored under an earlier one."""

from etl import ledger
from etl.dates import summarise_facts
from etl.expressions import validate_derived
from etl.facts import FactWriter, Keyed
from etl.history.observations import Observer
from etl.history.trees import rebuild_trees
from etl.history.versions import add_placeholders, derive_versions
from etl.keying import Keying, own_columns
from etl.losses import carried, lasting_keys, refuse_losses, same_key, successor
from warehouse import calendar, schema
from warehouse.catalogue import forgotten_sql
from warehouse.database import Connection
from warehouse.model import Column, Dimension, Fact, Field, MemberList, Model, Stored
from warehouse.sql import ident, idents, literal


def rebuild_star(con: Connection, old: Model | None, new: Model, discard_data: bool, always: bool) -> None:
    """Member numbers, observations and the facts' own columns carry over; everything else is derived again."""
    for cube in old.cubes.values() if old else ():
        con.execute(f"DROP VIEW IF EXISTS {ident(cube.name)}")
    if old and _storage(old) == _storage(new) and not always:
        return
    if old:
        refuse_losses(con, old, new, discard_data)
        _set_aside(con, old)
        _amend_ledger(con, old, new)
    schema.create_star(con, new)
    validate_derived(con, new)
    for table in new.tables.values():
        before = successor(table, old) if old else None
        if isinstance(table, Dimension) and before and same_key(before, table):
            _refill_dimension(con, new, before, table)
        elif isinstance(table, MemberList) and before:
            kept = _carried(before, table, table.loaded)
            con.execute(f"INSERT INTO {ident(table.table)} SELECT DISTINCT {kept} FROM {_old(table.table)}")
        elif isinstance(table, Fact) and before:
            _refill_fact(con, before, table)
    for dimension in new.dimensions.values():
        rebuild_trees(con, dimension)
    con.execute("DROP SCHEMA IF EXISTS old CASCADE")
    summarise_facts(con, new)


def _storage(model: Model) -> str:
    facts = {name: {k: v for k, v in fact.items() if k != "measures"} for name, fact in model.content["facts"].items()}
    return repr((facts, *(model.content.get(key) for key in ("dimensions", "lists", "timezone", "fiscal_year_starts"))))


def _old(table: str) -> str:
    return f"old.{ident(table)}"


def _amend_ledger(con: Connection, old: Model, new: Model) -> None:
    """A file must not pass for loaded once its rows are gone, or while it has columns that were not read."""
    for table in old.tables.values():
        after = successor(table, new)
        if after is None:
            ledger.forget_table(con, table.name)
            con.execute(f"UPDATE meta.forgotten SET member_no = NULL WHERE dimension = {literal(table.name)}")
        elif not isinstance(table, MemberList):
            had = {column.name for column in table.loaded}
            ledger.note_unread(con, table.name, [column.name for column in after.loaded if column.name not in had])


def _derived_fields(fact: Fact) -> list[Field]:
    return [field for field in fact.fields.values() if field.column.sql]


def _set_aside(con: Connection, model: Model) -> None:
    """Move what cannot be derived again into the schema `old`, and drop the rest."""
    kept: dict[str, str] = {members.table: f"FROM {ident(members.table)}" for members in model.lists.values()}
    dropped = [ident(members.table) for members in model.lists.values()]
    for dimension in model.dimensions.values():
        kept[dimension.table] = (
            f"SELECT {dimension.member_no} AS _no, {idents(dimension.key)} FROM {dimension.table} WHERE version = 1"
        )
        kept |= {table: f"FROM {table}" for table in (dimension.observations, dimension.sightings)}
        trees = [dimension.tree_table(hierarchy.name) for hierarchy in dimension.hierarchies if hierarchy.parent]
        dropped += [dimension.table, dimension.timeline, dimension.observations, dimension.sightings, *trees]
    for fact in model.facts.values():
        kept[fact.table] = _stored_rows(fact)
        dropped += [fact.table, fact.profile_table]
    con.execute("CREATE SCHEMA old")
    for table, rows in kept.items():
        con.execute(f"CREATE TABLE {_old(table)} AS {rows}")
    for table in dropped:
        con.execute(f"DROP TABLE IF EXISTS {table}")


def _stored_rows(fact: Fact) -> str:
    """By member number, and with outer joins, so that a damaged key costs no row."""
    tables = dict.fromkeys([*own_columns(fact), *fact.dates, "file_id"], "f")
    tables |= {field.name: "p" if field.home == "profile" else "f" for field in _derived_fields(fact)}
    values = {name: f"{table}.{ident(name)}" for name, table in tables.items()}
    joins = f" LEFT JOIN {fact.profile_table} AS p USING (profile_key)" if "p" in tables.values() else ""
    for n, reference in enumerate(fact.references):
        values[reference.member_no] = f"f.{reference.member_no}"
        for ours, theirs in zip(reference.key, reference.dimension.key, strict=True):
            values.setdefault(ours, f"m{n}.{ident(theirs)}")
        joins += f" LEFT JOIN {_old(reference.dimension.table)} AS m{n} ON m{n}._no = f.{reference.member_no}"
    columns = ", ".join(f"{value} AS {ident(name)}" for name, value in values.items())
    return f"SELECT {columns} FROM {fact.table} AS f{joins}"


def _value(old: Stored, new: Stored, column: Column) -> str:
    was = next((was for was in old.loaded if was.name == column.name), None)
    return carried(was, column, column.name in lasting_keys(old, new)) if was else "NULL"


def _carried(old: Stored, new: Stored, columns: list[Column]) -> str:
    return ", ".join(f"CAST({_value(old, new, c)} AS {c.sql_type}) AS {ident(c.name)}" for c in columns)


def _refill_dimension(con: Connection, model: Model, old: Dimension, new: Dimension) -> None:
    observed = schema.observed_columns(new)
    had = {column.name for column in old.loaded}
    added = "".join(f",{column.name}," for column in observed if column.name not in had)
    stamp = _value(old, new, new.columns[new.time]) if new.time and not old.time else "_stamp"
    values = [f"_id, _no, {stamp}, NULL, _lacks || {literal(added)}", _carried(old, new, observed)]
    con.execute(f"""
        INSERT INTO {new.observations} SELECT {", ".join(filter(None, values))} FROM {_old(old.observations)};
        INSERT INTO {new.sightings} FROM {_old(old.sightings)}""")
    # Every member starts as a placeholder under its old number, and those with observations are then filled in.
    keys = _carried(old, new, [new.columns[name] for name in new.key])
    add_placeholders(con, new, f"(SELECT _no, {keys} FROM {_old(old.table)})", numbered=True)
    observer = Observer(con, new)
    observer.touch_everyone()
    derive_versions(model, observer)


def _refill_fact(con: Connection, old: Fact, new: Fact) -> None:
    # A stored date key may know a month where the time knows nothing.
    kept_keys = ["date_key"] if old.time and new.time and old.grain == new.grain else []
    new_keys = [
        f"{calendar.key_sql(ident(time), new.grain if name == 'date_key' else 'day')} AS {name}"
        for name, time in new.dates.items()
        if name not in kept_keys
    ]
    # What was derived from a forgotten member's private attributes cannot be derived again.
    forgotten = " OR ".join(f"{r.member_no} IN ({forgotten_sql(r.dimension.name)})" for r in old.references)
    formulas = {(column.name, column.sql, column.type) for column in new.derived if forgotten}
    same = [f.column for f in _derived_fields(old) if (f.name, f.column.sql, f.column.type) in formulas]
    frozen = {column.name: f"{column.name} frozen" for column in same}
    kept = [_carried(old, new, new.loaded), "file_id", *kept_keys]
    kept += [f"CASE WHEN {forgotten} THEN {ident(name)} END AS {ident(alias)}" for name, alias in frozen.items()]
    rows = f"(SELECT {', '.join(['*', *new_keys])} FROM (SELECT {', '.join(kept)} FROM {_old(old.table)}))"
    writer = FactWriter(con, new, [])
    writer.add(writer.key_rows(Keying(new, rows, frozen=frozen), "", Keyed()))
