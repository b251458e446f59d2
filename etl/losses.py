"""What an edit to the model does to stored values, and whether any would be lost."""

from collections.abc import Iterator
from typing import Any

from etl.staging.rules import read_as
from etl.values.parsing import as_text
from warehouse import star
from warehouse.database import Connection, scalar
from warehouse.errors import ModelError
from warehouse.model import UNKNOWN, Column, Dimension, Fact, MemberList, Model, Stored
from warehouse.sql import ident, idents, literal

_WIDER_KEYS = {("integer", "text"), ("category", "text"), ("flag", "text"), ("flag", "category"), ("date", "timestamp")}


def refuse_losses(con: Connection, old: Model, new: Model, discard_data: bool) -> None:
    if impossible := list(_obstacles(con, old, new)):
        raise ModelError(
            f"mart.toml cannot be applied to the stored data: {'; '.join(impossible)}. Undo that edit, or load the "
            "files into a new mart. Nothing was changed."
        )
    if not discard_data and (losses := list(_losses(con, old, new))):
        raise ModelError(
            f"The edit to mart.toml would lose stored data: {'; '.join(losses)}. Undo the edit, or accept the loss "
            "with `mart migrate --discard`. Nothing was changed."
        )


def successor(table: Stored, model: Model) -> Any:
    """The table of the same name and kind in another model, if it has one."""
    found = model.tables.get(table.name)
    return found if type(found) is type(table) else None


def same_key(old: Stored, new: Stored) -> bool:
    return old.key == new.key and lasting_keys(old, new).issuperset(old.key)


def lasting_keys(old: Stored, new: Stored) -> set[str]:
    """The columns that go on identifying the same things, whose stored values no mapping may change."""
    types = {name: (old.columns[name].type, new.columns[name].type) for name in _keys(old) & _keys(new)}
    return {name for name, (was, now) in types.items() if was == now or (was, now) in _WIDER_KEYS}


def carried(was: Column, now: Column, is_key: bool = False) -> str:
    """SQL for a stored value as the column now has it: NULL where it cannot be read as the new type."""
    value = ident(was.name)
    if is_key:
        return f"CAST({value} AS {now.sql_type})"
    value = _known(was) if was.unknown != now.unknown else value
    mapped = {old: new for old, new in _mappings(now).items() if old not in _mappings(was)}
    if not mapped:
        return value if was.type == now.type else read_as(now, value, was.sql_type)
    text = as_text(value, was.sql_type)
    cases = " ".join(
        f"WHEN {literal(old)} THEN {read_as(now, f'CAST({literal(new)} AS VARCHAR)', 'VARCHAR')}"
        for old, new in mapped.items()
    )
    return f"CASE lower({text}) {cases} ELSE {read_as(now, value, was.sql_type)} END"


def _known(column: Column) -> str:
    return f"nullif({ident(column.name)}, {literal(UNKNOWN)})" if column.unknown else ident(column.name)


def _mappings(column: Column) -> dict[str, str]:
    given = {**dict.fromkeys(column.missing, ""), **column.values}
    return {str(old).strip().lower(): str(new) for old, new in given.items()}


def _keys(table: Stored) -> set[str]:
    references = table.references if isinstance(table, Fact) else table.includes if isinstance(table, Dimension) else ()
    return {*table.key, *(name for reference in references for name in reference.key)}


def _rows_of(table: Stored) -> str:
    if isinstance(table, Fact):
        return f"({star.flat_rows(table, [column.name for column in table.loaded])})"
    if isinstance(table, Dimension):
        keys = f"(SELECT {table.member_no} AS _no, {idents(table.key)} FROM {table.table} WHERE version = 1)"
        stamp = f", CAST(_stamp AS {table.columns[table.time].sql_type}) AS {ident(table.time)}" if table.time else ""
        return f"(SELECT *{stamp} FROM {table.observations} JOIN {keys} USING (_no))"
    assert isinstance(table, MemberList)
    return ident(table.table)


def _losses(con: Connection, old: Model, new: Model) -> Iterator[str]:
    for name, table in old.tables.items():
        rows, after = _rows_of(table), successor(table, new)
        if after is None:
            if count := scalar(con, f"SELECT count(*) FROM {rows}"):
                yield f"all {count:,} rows of {name}"
            continue
        kept = {column.name: column for column in after.loaded}
        keys = lasting_keys(table, after)
        for was in (column for column in table.loaded if column.name not in keys):
            now = kept.get(was.name)
            if now is None:
                if count := scalar(con, f"SELECT count({_known(was)}) FROM {rows}"):
                    yield f"{count:,} values of {name}.{was.name}"
            elif (was.type, _mappings(was)) != (now.type, _mappings(now)) and (count := _changed(con, rows, was, now)):
                how = (
                    f"that {now.type} cannot hold as they are" if was.type != now.type else "that are merged or blanked"
                )
                yield f"{count:,} values of {name}.{was.name} {how}"


def _changed(con: Connection, rows: str, was: Column, now: Column) -> int:
    """The values that could not be had back: blanked, merged with others, or, as ids and numbers, altered."""
    name = ident(was.name)
    distinct = f"(SELECT {name}, count(*) AS _copies FROM {rows} WHERE {_known(was)} IS NOT NULL GROUP BY 1)"
    is_reworded = now.sql_type in ("VARCHAR", "BOOLEAN") or _mappings(was) != _mappings(now)
    back = "true" if is_reworded else f"{read_as(was, '_new', now.sql_type)} IS NOT DISTINCT FROM {name}"
    if was.sql_type == "VARCHAR" and not is_reworded:
        back = f"NOT regexp_matches({name}, '^[+0][0-9]')"
    count: int = scalar(
        con,
        f"""SELECT coalesce(sum(_copies), 0) FROM (
                SELECT _copies FROM (SELECT *, {carried(was, now)} AS _new FROM {distinct})
                QUALIFY _new IS NULL OR count(*) OVER (PARTITION BY _new) > 1 OR NOT {back})""",
    )
    return count


def _obstacles(con: Connection, old: Model, new: Model) -> Iterator[str]:
    """Edits that change what stored rows mean."""
    for name, table in old.tables.items():
        after = successor(table, new)
        stored = table.table if isinstance(table, Dimension) else _rows_of(table)  # placeholders have keys too
        if after is None or not scalar(con, f"SELECT 1 FROM {stored} LIMIT 1"):
            continue
        if not same_key(table, after):
            yield f"it changes the key of {name}"
        if table.time and table.time != after.time:
            yield f"it changes the time of {name}"
        if table.time and old.timezone != new.timezone:
            yield f"the times of {name} are stored in {old.timezone}"
        if isinstance(table, Fact):
            yield from _fact_obstacles(con, table, after)


def _fact_obstacles(con: Connection, old: Fact, new: Fact) -> Iterator[str]:
    had = {column.name: column for column in old.loaded}
    for now in (new.columns[name] for reference in new.references for name in reference.key):
        was = had.get(now.name)
        if now.required and not (was and was.required and was.type == now.type):
            value = carried(was, now) if was else "NULL"
            if count := scalar(con, f"SELECT count(*) FROM {_rows_of(old)} WHERE {value} IS NULL"):
                yield f"{count:,} rows of {old.name} have no {now.name}, so declare that column with required = false"
    partly_dated = f"SELECT 1 FROM {old.table} WHERE {ident(str(old.time))} IS NULL AND date_key <> 0 LIMIT 1"
    if old.time and old.grain != new.grain and scalar(con, partly_dated):
        yield f"it changes the grain of {old.name}, some of whose rows have only parts of a date"
