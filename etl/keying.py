"""Giving fact rows their surrogate keys, their derived columns and their profile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from etl.history.periods import timeline_sql
from warehouse import star
from warehouse.database import Connection
from warehouse.hashing import hash_sql
from warehouse.model import Fact, Field, Reference, names_in
from warehouse.schema import fact_layout
from warehouse.sql import ident, idents


def own_columns(fact: Fact) -> list[str]:
    """What a fact's rows hold that comes from their file, other than the dimensions' keys."""
    return [field.name for field in fact.kept_in("fact") if not field.reference and not field.column.sql]


def table_columns(fact: Fact) -> list[str]:
    return [name for name, _, _ in fact_layout(fact)]


def identity_columns(fact: Fact) -> list[str]:
    """The fact's key as it is stored, with a member's number in place of its natural key."""
    numbers = {name: reference.member_no for reference in fact.references for name in reference.key}
    own = own_columns(fact)
    return list(dict.fromkeys(name if name in own else numbers[name] for name in fact.key))


@dataclass(frozen=True)
class Keying:
    """`rows` hold the fact's own columns, date keys and file_id; and natural keys or, `by_number`, member numbers."""

    fact: Fact
    rows: str
    by_number: bool = False
    are_few: bool = False
    """Whether it pays to pick out their members before joining."""
    extra: tuple[str, ...] = ()
    """Columns of the rows to pass through."""
    frozen: Mapping[str, str] = field(default_factory=dict)
    """For a derived column, a column of the rows that stands for it where it is not NULL."""
    spell_profile: bool = False
    """Whether to give every attribute of the profile too."""

    def sql(self) -> str:
        """The fact table's columns, with `_profile`, a hash, in place of the profile key.

        A member that the dimension lacks gets no number.
        """
        fact = self.fact
        spelt = [field.name for field in fact.kept_in("profile") if self.spell_profile or field.column.sql]
        used = {*spelt, *(name for column in fact.derived for name in names_in(column.sql, fact.fields))}
        columns = [
            f"{fact.fields[name].column.filled(f'f.{ident(name)}')} AS {ident(name)}" for name in own_columns(fact)
        ]
        columns += [f"f.{ident(name)}" for name in (*fact.dates, "file_id", *self.extra, *self.frozen.values())]
        columns += [column for reference in fact.references for column in self._looked_up(reference, used)]
        joins = "".join(map(self._join, fact.references))
        formulas = [
            replace(column, sql=f"coalesce({ident(self.frozen[column.name])}, {column.sql})")
            if column.name in self.frozen
            else column
            for column in fact.derived
        ]
        derived = star.derive(f"(SELECT {', '.join(columns)} FROM {self.rows} AS f{joins})", formulas)
        kept = [*(name for name in table_columns(fact) if name != "profile_key"), *spelt, *self.extra]
        profile = _profile_hash(fact, [ident(f"{reference.role} hash") for reference in fact.references])
        return f"(SELECT {idents(kept)}, {profile} AS _profile FROM {derived})"

    def _looked_up(self, reference: Reference, used: set[str]) -> list[str]:
        dimension, alias = reference.dimension, ident(f"{reference.role} period")
        fields = [field for field in self.fact.fields.values() if field.reference is reference and not field.column.sql]
        copied = [field for field in fields if field.home == "fact" or field.name in used]
        unknown = _hash(self.fact, reference, lambda field: field.column.filled("NULL"))
        return [
            *(f"{field.column.filled(f'{alias}.{ident(field.source)}')} AS {ident(field.name)}" for field in copied),
            f"{alias}.{dimension.member_no} AS {reference.member_no}",
            f"{alias}.{dimension.version_key} AS {reference.version_key}",
            f"coalesce({alias}._hash, {unknown}) AS {ident(f'{reference.role} hash')}",
        ]

    def _join(self, reference: Reference) -> str:
        dimension, alias = reference.dimension, ident(f"{reference.role} period")
        ours = (reference.member_no,) if self.by_number else reference.key
        theirs = (dimension.member_no,) if self.by_number else dimension.key
        same = " AND ".join(f"f.{ident(a)} = {alias}.{ident(b)}" for a, b in zip(ours, theirs, strict=True))
        versions = f"(FROM {dimension.table} AS {alias} SEMI JOIN {self.rows} AS f ON {same})" if self.are_few else None
        # Hashed on the dimension's side, so that a fact row carries one number and not each attribute's text.
        profiled = _hash(self.fact, reference, lambda field: ident(field.source))
        periods = f"(SELECT *, {profiled} AS _hash FROM {timeline_sql(dimension, versions)})"
        return f" LEFT JOIN {periods} AS {alias} ON {same} AND {star.applies_sql(alias, star.moment_sql(self.fact))}"


def with_profile_keys(con: Connection, fact: Fact, keyed: str) -> str:
    """Add `profile_key` to rows from `Keying.sql`, after storing the profiles that are new."""
    profile = fact.kept_in("profile")
    if not profile:
        return keyed
    hashes = [_hash(fact, reference, lambda field: ident(field.name)) for reference in fact.references]
    known = f"(SELECT profile_key, {_profile_hash(fact, hashes)} AS _profile FROM {fact.profile_table})"
    banded = [field.name for field in _profiled(fact, None)]
    joins, values = "", {name: f"new.{ident(name)}" for name in banded}
    for reference in fact.references:
        alias, key = ident(f"{reference.role} member"), reference.dimension.version_key
        joins += f" LEFT JOIN {reference.dimension.table} AS {alias} ON {alias}.{key} = new.{reference.version_key}"
        values |= {f.name: f.column.filled(f"{alias}.{ident(f.source)}") for f in _profiled(fact, reference)}
    ordered = ", ".join(values[field.name] for field in profile)
    sampled = (*banded, *(reference.version_key for reference in fact.references))
    examples = ", ".join(f"any_value({ident(name)}) AS {ident(name)}" for name in sampled)
    con.execute(f"""
        INSERT INTO {fact.profile_table}
        SELECT (SELECT count(*) FROM {fact.profile_table}) + row_number() OVER (ORDER BY {ordered}), {ordered}
        FROM (SELECT _profile, {examples} FROM {keyed} ANTI JOIN {known} USING (_profile) GROUP BY _profile) AS new
        {joins}""")
    return f"(SELECT * FROM {keyed} JOIN {known} USING (_profile))"


def _profiled(fact: Fact, reference: Reference | None) -> list[Field]:
    """The profile's attributes of one dimension or, for None, those that the fact derives."""
    return [field for field in fact.kept_in("profile") if (None if field.column.sql else field.reference) is reference]


def _profile_hash(fact: Fact, dimension_hashes: list[str]) -> str:
    derived = [(ident(field.name), field.column.sql_type) for field in _profiled(fact, None)]
    return hash_sql([*((name, "UBIGINT") for name in dimension_hashes), *derived])


def _hash(fact: Fact, reference: Reference, value_of: Callable[[Field], str]) -> str:
    return hash_sql((value_of(field), field.column.sql_type) for field in _profiled(fact, reference))
