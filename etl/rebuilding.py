"""Building the star for a model: empty, or from what was stored under an earlier one."""

from collections.abc import Iterator

from etl.dates import summarise_facts
from etl.facts import FactWriter
from etl.history.observations import Observer
from etl.history.trees import rebuild_trees
from etl.history.versions import add_placeholders, derive_versions
from etl.keying import Keying, own_columns
from warehouse import calendar, schema, star
from warehouse.database import Connection, scalar
from warehouse.errors import ModelError
from warehouse.model import Column, Dimension, Fact, MemberList, Model, Stored
from warehouse.sql import ident, idents, literal

_LOSSLESS = {
    *(("integer", wider) for wider in ("decimal", "number", "text")),
    *((words, "text") for words in ("category", "flag")),
    ("flag", "category"),
    ("date", "timestamp"),
}


def rebuild_star(con: Connection, old: Model | None, new: Model, discard_data: bool, always: bool) -> None:
    """Member numbers, observations and the facts' own columns carry over; everything else is derived again."""
    for cube in old.cubes.values() if old else ():
        con.execute(f"DROP VIEW IF EXISTS {ident(cube.name)}")
    if old and _storage(old) == _storage(new) and not always:
        return
    if old:
        _refuse_losses(con, old, new, discard_data)
        _set_aside(con, old)
    schema.create_star(con, new)
    _validate_derived(con, new)
    for dimension in new.dimensions.values():
        if old and dimension.name in old.dimensions and _same_key(old.dimensions[dimension.name], dimension):
            _refill_dimension(con, new, old.dimensions[dimension.name], dimension)
    for members in new.lists.values():
        if old and members.name in old.lists:
            kept = _carried(old.lists[members.name].loaded, members.loaded)
            con.execute(f"INSERT INTO {ident(members.table)} SELECT DISTINCT {kept} FROM {_old(members.table)}")
    for fact in new.facts.values():
        if old and fact.name in old.facts:
            _refill_fact(con, old.facts[fact.name], fact)
    for dimension in new.dimensions.values():
        rebuild_trees(con, dimension)
    con.execute("DROP SCHEMA IF EXISTS old CASCADE")
    summarise_facts(con, new)


def _storage(model: Model) -> str:
    facts = {name: {k: v for k, v in fact.items() if k != "measures"} for name, fact in model.content["facts"].items()}
    return repr((facts, *(model.content.get(key) for key in ("dimensions", "lists", "timezone", "fiscal_year_starts"))))


def _old(table: str) -> str:
    return f"old.{ident(table)}"


def _same_key(old: Dimension, new: Dimension) -> bool:
    return old.key == new.key and all(_converts(old.columns[name], new.columns[name]) for name in old.key)


def _converts(old: Column, new: Column) -> bool:
    return old.type == new.type or (old.type, new.type) in _LOSSLESS


def _refuse_losses(con: Connection, old: Model, new: Model, discard_data: bool) -> None:
    losses, impossible = list(_losses(con, old, new)), list(_obstacles(con, old, new))
    if impossible:
        raise ModelError(
            f"mart.toml cannot be applied to the stored data: {'; '.join(impossible)}. Undo that edit, or load the "
            "files into a new mart. Nothing was changed."
        )
    if losses and not discard_data:
        raise ModelError(
            f"The edit to mart.toml would lose stored data: {'; '.join(losses)}. Undo the edit, or accept the loss "
            "with `mart migrate --discard`. Nothing was changed."
        )


def _tables(model: Model) -> dict[str, Stored]:
    return {**model.dimensions, **model.lists, **model.facts}


def _rows_of(table: Stored) -> str:
    if isinstance(table, Fact):
        return f"({star.flat_rows(table, [column.name for column in table.loaded])})"
    if isinstance(table, Dimension):
        keys = f"(SELECT {table.member_no} AS _no, {idents(table.key)} FROM {table.table} WHERE version = 1)"
        stamp = f", _stamp AS {ident(table.time)}" if table.time else ""
        return f"(SELECT *{stamp} FROM {table.observations} JOIN {keys} USING (_no))"
    assert isinstance(table, MemberList)
    return ident(table.table)


def _losses(con: Connection, old: Model, new: Model) -> Iterator[str]:
    kept = _tables(new)
    for name, table in _tables(old).items():
        rows = _rows_of(table)
        if type(kept.get(name)) is not type(table):
            if count := scalar(con, f"SELECT count(*) FROM {rows}"):
                yield f"all {count:,} rows of {name}"
            continue
        now = {column.name: column for column in kept[name].loaded}
        for column in table.loaded:
            if column.name not in now or not _converts(column, now[column.name]):
                known = f"{ident(column.name)} IS DISTINCT FROM {literal(column.unknown)}"
                if count := scalar(con, f"SELECT count({ident(column.name)}) FROM {rows} WHERE {known}"):
                    change = f" (as {column.type})" if column.name in now else ""
                    yield f"{count:,} values of {name}.{column.name}{change}"


def _obstacles(con: Connection, old: Model, new: Model) -> Iterator[str]:
    """Edits that change what stored rows mean."""
    kept = _tables(new)
    for name, table in _tables(old).items():
        if type(after := kept.get(name)) is not type(table) or not after:
            continue
        if not scalar(con, f"SELECT 1 FROM {_rows_of(table)} LIMIT 1"):
            continue
        if table.key != after.key or not all(_converts(table.columns[n], after.columns[n]) for n in table.key):
            yield f"it changes the key of {name}"
        if table.time and table.time != after.time:
            yield f"it changes the time of {name}"
        if table.time and old.timezone != new.timezone:
            yield f"the times of {name} are stored in {old.timezone}"
        if isinstance(table, Fact) and isinstance(after, Fact):
            had = {column.name for column in table.loaded}
            for column in (c for r in after.references for c in r.key if c not in had and after.columns[c].required):
                yield f"the stored rows of {name} have no {column}, so declare that column with required = false"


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
        stored = [field.name for field in fact.kept_in("fact") if field.column.sql]
        columns = [idents([*own_columns(fact), *stored, *fact.dates, "file_id"], "f")]
        joins = ""
        # By member number, and with outer joins, so that a damaged version key costs no row.
        for n, reference in enumerate(fact.references):
            keys = zip(reference.key, reference.dimension.key, strict=True)
            columns += [f"f.{reference.member_no}", *(f"m{n}.{ident(theirs)} AS {ident(ours)}" for ours, theirs in keys)]
            joins += f" LEFT JOIN {_old(reference.dimension.table)} AS m{n} ON m{n}._no = f.{reference.member_no}"
        kept[fact.table] = f"SELECT {', '.join(columns)} FROM {fact.table} AS f{joins}"
        dropped += [fact.table, fact.profile_table]
    con.execute("CREATE SCHEMA old")
    for table, rows in kept.items():
        con.execute(f"CREATE TABLE {_old(table)} AS {rows}")
    for table in dropped:
        con.execute(f"DROP TABLE IF EXISTS {table}")


def _carried(old: list[Column], new: list[Column]) -> str:
    """Each new column's value: the old one, if that converts."""
    before = {column.name: column for column in old}

    def value(column: Column) -> str:
        was = before.get(column.name)
        if not was or not _converts(was, column):
            return "NULL"
        return (
            f"nullif({ident(was.name)}, {literal(was.unknown)})"
            if was.unknown and not column.unknown
            else ident(was.name)
        )

    return ", ".join(f"CAST({value(column)} AS {column.sql_type}) AS {ident(column.name)}" for column in new)


def _refill_dimension(con: Connection, model: Model, old: Dimension, new: Dimension) -> None:
    before, after = schema.observed_columns(old), schema.observed_columns(new)
    added = "".join(f",{column.name}," for column in after if column.name not in {c.name for c in before})
    values = ", ".join(filter(None, ["_id, _no, _stamp, NULL", f"_lacks || {literal(added)}", _carried(before, after)]))
    con.execute(f"""
        INSERT INTO {new.observations} SELECT {values} FROM {_old(old.observations)};
        INSERT INTO {new.sightings} FROM {_old(old.sightings)}""")
    # Every member starts as a placeholder under its old number, and those with observations are then filled in.
    keys = _carried([old.columns[name] for name in old.key], [new.columns[name] for name in new.key])
    add_placeholders(con, new, f"(SELECT _no, {keys} FROM {_old(old.table)})", numbered=True)
    observer = Observer(con, new)
    observer.touch_everyone()
    derive_versions(model, observer)


def _refill_fact(con: Connection, old: Fact, new: Fact) -> None:
    date_keys = [
        "date_key"
        if name == "date_key" and name in old.dates and old.grain == new.grain
        else f"{calendar.key_sql(ident(time), new.grain if name == 'date_key' else 'day')} AS {name}"
        for name, time in new.dates.items()
    ]
    stored = [
        f.name for f in old.kept_in("fact") if f.column.sql and new.columns.get(f.name, Column("")).sql == f.column.sql
    ]
    forgotten = [
        f"{reference.member_no} IN (SELECT member_no FROM meta.forgotten WHERE dimension = {literal(reference.dimension.name)})"
        for reference in old.references
    ]
    kept = [_carried(old.loaded, new.loaded), "file_id", *(["date_key"] if "date_key" in date_keys else [])]
    frozen = {name: f"{name} frozen" for name in stored if forgotten}
    # What was derived from a forgotten member's private attributes cannot be derived again.
    kept += [
        f"CASE WHEN {' OR '.join(forgotten)} THEN {ident(name)} END AS {ident(as_)}" for name, as_ in frozen.items()
    ]
    computed = [key for key in date_keys if key != "date_key"]
    rows = f"(SELECT {', '.join(['*', *computed])} FROM (SELECT {', '.join(kept)} FROM {_old(old.table)}))"
    writer = FactWriter(con, new, [])
    keyed = writer.key_rows(Keying(new, rows, frozen=frozen), "", {})
    writer.add(keyed)


def _validate_derived(con: Connection, model: Model) -> None:
    for dimension in model.dimensions.values():
        names = [*dimension.key, *(name for name, column in dimension.attributes.items() if not column.sql)]
        _validate(con, f"dimensions.{dimension.name}", dimension, names, f"FROM {dimension.table}")
    for fact in model.facts.values():
        names = [name for name, f in fact.fields.items() if not (f.column.sql or f.multiplies or f.home == "date")]
        _validate(con, f"facts.{fact.name}", fact, names, star.flat_rows(fact, names))


def _validate(con: Connection, key: str, table: Stored, names: list[str], rows: str) -> None:
    rows = f"(SELECT {idents(names) or 1} FROM ({rows}))"
    for column in table.derived:
        rows = star.derive(rows, [column])
        schema.require_valid(con, f"{key}.columns.{column.name}", f"FROM {rows}", names)
        names.append(column.name)
