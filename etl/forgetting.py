"""Erasing who a member is, while its facts go on counting."""

import secrets
from collections.abc import Iterator, Sequence

from etl.history.trees import rebuild_trees
from etl.keying import own_columns
from etl.ledger import Delivery
from etl.staging import Staged
from warehouse import catalogue
from warehouse.constants import constants_of
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import MartError
from warehouse.model import Column, Dimension, Fact, MemberList, Model, Stored, names_in
from warehouse.sql import ident, idents, literal, literals

_UNNUMBERED = 1_000_000_000
"""The pseudonyms of members that a generation does not hold count from here, clear of every member's number."""


def pseudonym_sql(dimension: Dimension, column: str, number: str) -> str:
    return f"'forgotten-' || {number}" if dimension.columns[column].sql_type == "VARCHAR" else f"-1000000000 - {number}"


def key_columns(model: Model, table: Stored) -> list[tuple[Dimension, tuple[str, ...]]]:
    """Each dimension whose natural key the table's rows hold, and the columns that hold it."""
    held = (pair for dimension, columns in _named(model, table) for pair in _keys_within(dimension, columns))
    return list({(dimension.name, columns): (dimension, columns) for dimension, columns in held}.values())


def _keys_within(dimension: Dimension, columns: tuple[str, ...]) -> Iterator[tuple[Dimension, tuple[str, ...]]]:
    """A key may hold that of an included member, as an account's may hold its owner's."""
    yield dimension, columns
    column_of = dict(zip(dimension.key, columns, strict=True))
    for include in dimension.includes:
        if column_of.keys() >= set(include.key):
            yield from _keys_within(include.dimension, tuple(column_of[name] for name in include.key))


def _named(model: Model, table: Stored) -> list[tuple[Dimension, tuple[str, ...]]]:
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
        if isinstance(table, MemberList) and table.dimension == dimension.name:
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


def erase(con: Connection, model: Model, dimension: Dimension, key: Sequence[str], salt: str) -> dict[str, set[str]]:
    """Put a pseudonym in place of the member's key, and blank its private attributes.

    Returns, for each dimension, the columns that may have changed.
    """
    if any(dimension.columns[name].type in ("date", "timestamp", "boolean") for name in dimension.key):
        raise MartError(f"The members of {dimension.name} have no id that could be replaced by a pseudonym.")
    for rows in _mentions(model, dimension, key):
        con.execute(f"DELETE FROM {rows}")
    own = _holding(dimension, key, dimension.key)
    number = scalar(con, f"SELECT {dimension.member_no} FROM {dimension.table} WHERE {own} LIMIT 1")
    altered: dict[str, set[str]] = {}
    if number is not None:
        traces = _traces(model, dimension)
        for table, columns, private in traces:
            _blank(con, model, table, private, _holding(dimension, key, columns))

        def rename(stored: str, columns: tuple[str, ...]) -> None:
            renamed = ", ".join(
                f"{ident(c)} = {pseudonym_sql(dimension, name, str(number))}"
                for c, name in _renamed(model, dimension, columns)
            )
            con.execute(f"UPDATE {stored} SET {renamed} WHERE {_holding(dimension, key, columns)}")

        for holder, columns in _holders(model, dimension):
            if isinstance(holder, MemberList):  # of other members, whose opt-outs must stand
                rename(ident(holder.table), columns)
        for table, columns, private in traces:
            is_observed = set(columns) <= table.columns.keys() and not set(columns) <= set(table.key)
            for stored in (table.table, *([table.observations] if is_observed else [])):
                rename(stored, columns)
            altered.setdefault(table.name, set()).update(columns, private)
        observed = ["_raw_hash", *(column.name for column in dimension.loaded if column.name in _private(dimension))]
        blanks = ", ".join(f"{ident(name)} = NULL" for name in observed)
        con.execute(f"UPDATE {dimension.observations} SET {blanks} WHERE _no = {number}")
        for name in altered:
            rebuild_trees(con, model.dimensions[name])
    catalogue.put(con, catalogue.FORGETTING_SALT, salt)
    if number is not None or not is_forgotten(con, dimension, key):
        row = f"{literal(dimension.name)}, {_fingerprint(salt, _typed(dimension, key))}"
        con.execute(f"INSERT INTO meta.forgotten SELECT {row}, {number or _last_unnumbered(con) + 1}")
    return altered


def _private(dimension: Dimension) -> set[str]:
    return {name for name, column in dimension.attributes.items() if column.private}


def _traces(model: Model, dimension: Dimension) -> list[tuple[Dimension, tuple[str, ...], set[str]]]:
    """Each dimension and columns that hold a member's key, with the attributes there that are private to it."""
    traces: list[tuple[Dimension, tuple[str, ...], set[str]]] = []
    for table in model.dimensions.values():  # each comes after those that it includes
        found: dict[tuple[str, ...], set[str]] = {
            columns: set() for target, columns in key_columns(model, table) if target.name == dimension.name
        }
        if table.name == dimension.name:
            found[table.key] = _private(table)
        for include in table.includes:
            ours = dict(zip(include.dimension.key, include.key, strict=True))
            for holder, columns, private in traces:
                if holder.name == include.dimension.name:
                    copied = tuple(ours.get(name, include.prefix + name) for name in columns)
                    found.setdefault(copied, set()).update(include.prefix + name for name in private)
        for columns in list(found):
            if (earlier := tuple(f"previous_{name}" for name in columns))[0] in table.attributes.keys() - table.columns:
                found.setdefault(earlier, set())
        for columns, private in found.items():
            for name, column in table.attributes.items():
                if names_in(column.sql, private) or name in {f"previous_{source}" for source in private}:
                    private.add(name)
            traces.append((table, columns, private))
    return traces


def _blank(con: Connection, model: Model, dimension: Dimension, names: set[str], where: str) -> None:
    """Blank these attributes in some versions, and wherever they have been copied."""
    versions = f"(SELECT {dimension.version_key} FROM {dimension.table} WHERE {where})"
    private = [column for name, column in dimension.attributes.items() if name in names]
    places = [
        (dimension.table, dimension.version_key, private),
        (dimension.timeline, dimension.version_key, [column for column in private if column.scd == 4]),
    ]
    for fact in model.facts.values():
        for reference in fact.references:
            if reference.dimension.name == dimension.name:
                copies = [f for f in fact.fields.values() if f.reference is reference and f.source in names]
                places.append((fact.table, reference.version_key, [f.column for f in copies if f.home == "fact"]))
                if profiled := [f.column for f in copies if f.home == "profile"]:
                    _blank_profiles(con, fact, profiled, f"{reference.version_key} IN {versions}")
    for table, version_key, columns in places:
        if stored := [column for column in columns if column.name not in constants_of(con, table)]:
            blanks = ", ".join(f"{ident(column.name)} = {column.filled('NULL')}" for column in stored)
            con.execute(f"UPDATE {table} SET {blanks} WHERE {version_key} IN {versions}")


def _blank_profiles(con: Connection, fact: Fact, columns: list[Column], where: str) -> None:
    """Others share a profile, so these facts move to one that lacks the values."""
    table, names = fact.profile_table, [field.name for field in fact.kept_in("profile")]
    blanks = ", ".join(f"CAST({c.filled('NULL')} AS {c.sql_type}) AS {ident(c.name)}" for c in columns)
    same = " AND ".join(f"blanked.{name} IS NOT DISTINCT FROM profile.{name}" for name in map(ident, names))
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE blanked AS SELECT * REPLACE ({blanks}) FROM {table}
        WHERE profile_key IN (SELECT profile_key FROM {fact.table} WHERE {where});
        INSERT INTO {table} SELECT (SELECT count(*) FROM {table}) + row_number() OVER (), *
        FROM (SELECT {idents(names)} FROM blanked EXCEPT SELECT {idents(names)} FROM {table});
        UPDATE {fact.table} SET profile_key = moved._new FROM (
            SELECT blanked.profile_key AS _old, profile.profile_key AS _new
            FROM blanked JOIN {table} AS profile ON {same}
        ) AS moved WHERE profile_key = moved._old AND {where}""")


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
