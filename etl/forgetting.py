"""Erasing who a member is, while its facts go on counting."""

import secrets
from collections.abc import Iterator, Sequence

from etl.keying import own_columns
from etl.ledger import Delivery
from etl.staging import Staged
from warehouse import catalogue
from warehouse.constants import constants_of
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import MartError
from warehouse.model import Dimension, MemberList, Model, Stored
from warehouse.sql import ident, idents, literal, literals

_UNNUMBERED = 1_000_000_000
"""The pseudonyms of members that a generation does not hold count from here, clear of every member's number."""


def pseudonym_sql(dimension: Dimension, column: str, number: str) -> str:
    return f"'forgotten-' || {number}" if dimension.columns[column].sql_type == "VARCHAR" else f"-1000000000 - {number}"


def key_columns(model: Model, table: Stored) -> list[tuple[Dimension, tuple[str, ...]]]:
    """Each dimension whose natural key the table's rows hold, and the columns that hold it."""
    if isinstance(table, Dimension):
        bridged = [
            (dimension, key)
            for fact in model.facts.values()
            for reference in {
                field.reference.role: field.reference for field in fact.kept_in("bridge") if field.reference
            }.values()
            if reference.bridge and reference.bridge.links.name == table.name
            for dimension, key in (
                (reference.dimension, reference.key),
                (reference.bridge.start.dimension, reference.bridge.start.dimension.key),
            )
        ]
        parents = [(table, (hierarchy.parent,)) for hierarchy in table.hierarchies if hierarchy.parent]
        return [(table, table.key), *parents, *((i.dimension, i.key) for i in table.includes), *bridged]
    if table.name in model.facts:
        return [(reference.dimension, reference.key) for reference in model.facts[table.name].references]
    return [(model.dimensions[model.lists[table.name].dimension], table.key)]


def _renamed(model: Model, dimension: Dimension, columns: Sequence[str]) -> list[tuple[str, str]]:
    """Each of the columns that takes a pseudonym, with its part of the key. A part such as a tenant names nobody."""
    shared = {
        part
        for fact in model.facts.values()
        for reference in fact.references
        for column, part in zip(reference.key, reference.dimension.key, strict=True)
        if reference.dimension.name == dimension.name and column in own_columns(fact)
    }
    pairs = list(zip(columns, dimension.key, strict=True))
    return [(column, part) for column, part in pairs if part not in shared] or pairs


def _fingerprint(salt: str, values: Sequence[str]) -> str:
    return f"sha256(concat_ws(chr(31), {literal(salt)}, {', '.join(f'CAST({value} AS VARCHAR)' for value in values)}))"


def _typed(dimension: Dimension, key: Sequence[str]) -> list[str]:
    pairs = zip(dimension.key, key, strict=True)
    return [f"TRY_CAST({literal(part)} AS {dimension.columns[name].sql_type})" for name, part in pairs]


def _holding(dimension: Dimension, key: Sequence[str], columns: Sequence[str]) -> str:
    pairs = zip(columns, _typed(dimension, key), strict=True)
    return " AND ".join(f"CAST({ident(column)} AS VARCHAR) = CAST({value} AS VARCHAR)" for column, value in pairs)


def _holders(model: Model, dimension: Dimension) -> Iterator[tuple[Stored, tuple[str, ...]]]:
    for table in model.tables.values():
        yield from ((table, columns) for target, columns in key_columns(model, table) if target.name == dimension.name)


def _mentions(model: Model, dimension: Dimension, key: Sequence[str]) -> Iterator[str]:
    """The rows that go when the member is forgotten, each as a table and its WHERE clause."""
    for table, columns in _holders(model, dimension):
        if isinstance(table, MemberList):
            yield f"{ident(table.table)} WHERE {_holding(dimension, key, columns)}"
        cells = (f'trim("row"[{literal(c)}]) = {literal(part)}' for c, part in zip(columns, key, strict=True))
        yield f"rejected_rows WHERE {' AND '.join(cells)}"


def holds_member(con: Connection, model: Model, dimension: Dimension, key: Sequence[str]) -> bool:
    places = [f"{dimension.table} WHERE {_holding(dimension, key, dimension.key)}", *_mentions(model, dimension, key)]
    return any(scalar(con, f"SELECT 1 FROM {rows} LIMIT 1") for rows in places)


def is_forgotten(con: Connection, dimension: Dimension, key: Sequence[str]) -> bool:
    same = (
        f"dimension = {literal(dimension.name)} AND fingerprint = {_fingerprint(salt_of(con), _typed(dimension, key))}"
    )
    return bool(scalar(con, f"SELECT 1 FROM meta.forgotten WHERE {same}"))


def _last_unnumbered(con: Connection) -> int:
    return int(scalar(con, f"SELECT greatest(max(member_no), {_UNNUMBERED}) FROM meta.forgotten"))


def carry_over(con: Connection, database: str) -> None:
    """Take on whom another generation has forgotten. Its member numbers may be other people's here."""
    con.execute(f"""
        INSERT INTO meta.forgotten
        SELECT dimension, fingerprint, {_last_unnumbered(con)} + row_number() OVER (ORDER BY fingerprint) FROM (
            SELECT dimension, fingerprint FROM {database}.meta.forgotten
            EXCEPT SELECT dimension, fingerprint FROM meta.forgotten)""")


def erase(con: Connection, model: Model, dimension: Dimension, key: Sequence[str], salt: str) -> None:
    """Put a pseudonym in place of the member's key, and blank its private attributes."""
    if any(dimension.columns[name].type in ("date", "timestamp", "boolean") for name in dimension.key):
        raise MartError(f"The members of {dimension.name} have no id that could be replaced by a pseudonym.")
    for rows in _mentions(model, dimension, key):
        con.execute(f"DELETE FROM {rows}")
    own = _holding(dimension, key, dimension.key)
    number = scalar(con, f"SELECT {dimension.member_no} FROM {dimension.table} WHERE {own} LIMIT 1")
    if number is not None:
        for table, columns in _holders(model, dimension):
            if isinstance(table, Dimension):
                renamed = ", ".join(
                    f"{ident(c)} = {pseudonym_sql(dimension, name, str(number))}"
                    for c, name in _renamed(model, dimension, columns)
                )
                for stored in (table.table, *([] if set(columns) <= set(table.key) else [table.observations])):
                    con.execute(f"UPDATE {stored} SET {renamed} WHERE {_holding(dimension, key, columns)}")
        _blank_private(con, model, dimension, number)
    catalogue.put(con, catalogue.FORGETTING_SALT, salt)
    if number is not None or not is_forgotten(con, dimension, key):
        row = f"{literal(dimension.name)}, {_fingerprint(salt, _typed(dimension, key))}"
        con.execute(f"INSERT INTO meta.forgotten SELECT {row}, {number or _last_unnumbered(con) + 1}")


def _blank_private(con: Connection, model: Model, dimension: Dimension, number: int) -> None:
    private = [column for column in dimension.attributes.values() if column.private]
    places = [
        (dimension.table, dimension.member_no, private),
        (dimension.timeline, dimension.member_no, [column for column in private if column.scd == 4]),
        *(
            (
                fact.table,
                reference.member_no,
                [f.column for f in fact.kept_in("fact") if f.reference is reference and f.column.private],
            )
            for fact in model.facts.values()
            for reference in fact.references
            if reference.dimension.name == dimension.name
        ),
    ]
    for table, member_no, columns in places:
        if stored := [column for column in columns if column.name not in constants_of(con, table)]:
            blanks = ", ".join(f"{ident(column.name)} = {column.filled('NULL')}" for column in stored)
            con.execute(f"UPDATE {table} SET {blanks} WHERE {member_no} = {number}")
    observed = ["_raw_hash", *(column.name for column in private if column in dimension.loaded)]
    con.execute(
        f"UPDATE {dimension.observations} SET {', '.join(f'{ident(n)} = NULL' for n in observed)} WHERE _no = {number}"
    )


def salt_of(con: Connection) -> str:
    return str(catalogue.read_state(con).get(catalogue.FORGETTING_SALT) or secrets.token_hex(16))


def screen(con: Connection, model: Model, delivery: Delivery, staged: Staged, notes: list[str]) -> Staged:
    """Keep forgotten members from coming back: rows about them are dropped, and their facts take their pseudonyms."""
    forgotten = {name for (name,) in fetch(con, "SELECT DISTINCT dimension FROM meta.forgotten")}
    rows, source = staged.rows, delivery.match.source
    holders = {
        (d.name, columns): d for table in source.into for d, columns in key_columns(model, table) if d.name in forgotten
    }
    for (name, columns), dimension in holders.items():
        known = f"""(SELECT fingerprint AS _fingerprint, coalesce(max(member_no), 0) AS _forgotten FROM meta.forgotten
                     WHERE dimension = {literal(name)} GROUP BY 1)"""
        fingerprint = _fingerprint(salt_of(con), [ident(column) for column in columns])
        con.execute(f"""
            CREATE OR REPLACE TABLE {(found := f"{staged.table}_{name}_{columns[0]}")} AS
            SELECT {idents(columns)}, _forgotten FROM (SELECT DISTINCT {idents(columns)} FROM {rows})
            JOIN {known} ON _fingerprint = {fingerprint}""")
        rejected = _fingerprint(salt_of(con), [f'trim("row"[{literal(column)}])' for column in columns])
        con.execute(f"DELETE FROM rejected_rows WHERE {rejected} IN (SELECT _fingerprint FROM {known})")
        if not scalar(con, f"SELECT count(*) FROM {found}"):
            continue
        renamed = ", ".join(
            f"coalesce({pseudonym_sql(dimension, key, '_forgotten')}, {ident(column)}) AS {ident(column)}"
            for column, key in _renamed(model, dimension, columns)
        )
        marked = f"{rows} LEFT JOIN {found} USING ({idents(columns)})"
        rows = f"(SELECT * EXCLUDE (_forgotten) REPLACE ({renamed}) FROM {marked})"
        notes.append(f"{delivery.path.name} names a forgotten {name}, whose identity was left out.")
    return Staged(staged.table, rows, staged.known)


def without_forgotten(con: Connection, dimension: Dimension, staged: Staged) -> Staged:
    """The screened rows that describe members who may still be described."""
    numbers = fetch(con, catalogue.forgotten_sql(dimension.name))
    if not numbers:
        return staged
    each = f"unnest([{literals(n for (n,) in numbers)}])"
    named = " AND ".join(f"{ident(n)} NOT IN (SELECT {pseudonym_sql(dimension, n, each)})" for n in dimension.key)
    return Staged(staged.table, f"(FROM {staged.rows} WHERE {named})", staged.known)
