"""Giving fact rows their surrogate keys, their derived columns and their profile."""

from collections.abc import Mapping
from dataclasses import replace

from etl.history.periods import timeline_sql
from warehouse import star
from warehouse.database import Connection
from warehouse.model import Fact, Field, Reference, names_in
from warehouse.schema import fact_layout
from warehouse.sql import ident, idents


def own_columns(fact: Fact) -> list[str]:
    """What a fact's rows hold that comes from their file, other than the dimensions' keys."""
    return [field.name for field in fact.kept_in("fact") if not field.reference and not field.column.sql]


def keyed_sql(
    fact: Fact,
    rows: str,
    by_number: bool = False,
    extra: tuple[str, ...] = (),
    frozen: Mapping[str, str] | None = None,
    spell_profile: bool = False,
) -> str:
    """The fact table's columns for `rows`, with `_profile`, a hash, in place of the profile key.

    The rows hold their own columns, date keys and file_id; and natural keys or, `by_number`, member numbers. A member
    that the dimension lacks gets no number. `frozen` names columns of the rows that, where not NULL, stand for derived ones.
    With `spell_profile`, every attribute of the profile is given too.
    """
    frozen = frozen or {}
    used = {name for column in fact.derived for name in names_in(column.sql, fact.fields)}
    spelt = [field.name for field in fact.kept_in("profile") if spell_profile or field.column.sql]
    used |= set(spelt)
    columns = [f"{fact.fields[n].column.filled(f'f.{ident(n)}')} AS {ident(n)}" for n in own_columns(fact)]
    columns += [f"f.{ident(name)}" for name in (*fact.dates, "file_id", *extra, *frozen.values())]
    joins, hashed = "", []
    for reference in fact.references:
        dimension, alias = reference.dimension, ident(reference.role + " period")
        own = [field for field in fact.fields.values() if field.reference is reference and not field.column.sql]
        copied = [field for field in own if field.home == "fact" or field.name in used]
        columns += [f"{f.column.filled(f'{alias}.{ident(f.source)}')} AS {ident(f.name)}" for f in copied]
        columns.append(f"{alias}.{dimension.member_no} AS {reference.member_no}")
        columns.append(f"{alias}.{dimension.version_key} AS {reference.version_key}")
        # Hashed on the dimension's side, so that a fact row carries one number and not each attribute's text.
        profiled = _profiled(fact, reference)
        periods = (
            f"(SELECT *, {_hash([ident(field.source) for field in profiled])} AS _hash FROM {timeline_sql(dimension)})"
        )
        hashed.append(ident(reference.role + " hash"))
        columns.append(f"coalesce({alias}._hash, {_hash([f.column.filled('NULL') for f in profiled])}) AS {hashed[-1]}")
        pairs = (
            [(reference.member_no, dimension.member_no)]
            if by_number
            else zip(reference.key, dimension.key, strict=True)
        )
        same = " AND ".join(f"f.{ident(ours)} = {alias}.{ident(theirs)}" for ours, theirs in pairs)
        joins += f" LEFT JOIN {periods} AS {alias} ON {same} AND {star.applies_sql(alias, star.moment_sql(fact))}"
    formulas = [
        replace(c, sql=f"coalesce({ident(frozen[c.name])}, {c.sql})") if c.name in frozen else c for c in fact.derived
    ]
    derived = star.derive(f"(SELECT {', '.join(columns)} FROM {rows} AS f{joins})", formulas)
    banded = [field.name for field in _profiled(fact, None)]
    kept = [name for name, _, _ in fact_layout(fact) if name != "profile_key"]
    return f"(SELECT {idents([*kept, *spelt, *extra])}, {_hash([*hashed, *map(ident, banded)])} AS _profile FROM {derived})"


def with_profile_keys(con: Connection, fact: Fact, keyed: str, extra: tuple[str, ...] = ()) -> str:
    """A relation laid out like the fact table, from a table of `keyed_sql`. Adds the profiles that are new."""
    layout = [*(name for name, _, _ in fact_layout(fact)), *extra]
    profile = fact.kept_in("profile")
    if not profile:
        return f"(SELECT {idents(layout)} FROM {keyed})"
    hashes = [_hash([ident(field.name) for field in _profiled(fact, reference)]) for reference in fact.references]
    banded = [field.name for field in _profiled(fact, None)]
    known = f"(SELECT profile_key, {_hash([*hashes, *map(ident, banded)])} AS _profile FROM {fact.profile_table})"
    joins, values = "", {name: f"new.{ident(name)}" for name in banded}
    for reference in fact.references:
        dimension, alias = reference.dimension, ident(reference.role + " member")
        joins += (
            f" LEFT JOIN {dimension.table} AS {alias} ON {alias}.{dimension.version_key} = new.{reference.version_key}"
        )
        values |= {f.name: f.column.filled(f"{alias}.{ident(f.source)}") for f in _profiled(fact, reference)}
    ordered = ", ".join(values[field.name] for field in profile)
    examples = ", ".join(
        f"any_value({ident(n)}) AS {ident(n)}" for n in (*banded, *(r.version_key for r in fact.references))
    )
    con.execute(f"""
        INSERT INTO {fact.profile_table}
        SELECT (SELECT count(*) FROM {fact.profile_table}) + row_number() OVER (ORDER BY {ordered}), {ordered}
        FROM (SELECT _profile, {examples} FROM {keyed} ANTI JOIN {known} USING (_profile) GROUP BY _profile) AS new{joins}""")
    return f"(SELECT {idents(layout)} FROM {keyed} JOIN {known} USING (_profile))"


def _profiled(fact: Fact, reference: Reference | None) -> list[Field]:
    """The profile's attributes of one dimension or, for None, those that the fact derives."""
    return [field for field in fact.kept_in("profile") if (None if field.column.sql else field.reference) is reference]


def _hash(values: list[str]) -> str:
    return f"hash({', '.join(values) or 0})"
