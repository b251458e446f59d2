"""What must hold in a sound star. The load enforces no foreign keys, as they made it 13 times slower."""

from collections.abc import Iterator

from etl.keying import Keying, identity_columns
from warehouse import calendar
from warehouse.catalogue import forgotten_sql
from warehouse.database import Connection, scalar
from warehouse.model import Dimension, Fact, Model
from warehouse.sql import ident, idents, literal

Check = tuple[str, str]
"""What is wrong, and a query for the rows that it is wrong with."""


def find_problems(con: Connection, model: Model) -> dict[str, list[str]]:
    checks = {f"history of {name}": _dimension_checks(d) for name, d in model.dimensions.items()}
    checks |= {f"keys of {name}": _fact_checks(fact) for name, fact in model.facts.items()}
    return {
        name: [
            f"{name}: {n:,} {problem}" for problem, rows in own if (n := scalar(con, f"SELECT count(*) FROM ({rows})"))
        ]
        for name, own in checks.items()
    }


def _repeated(table: str, columns: str) -> str:
    return f"SELECT 1 FROM {table} GROUP BY {columns} HAVING count(*) > 1"


def _dimension_checks(dimension: Dimension) -> Iterator[Check]:
    table, no, key = dimension.table, dimension.member_no, idents(dimension.key)
    yield "version keys are repeated", _repeated(table, dimension.version_key)
    yield "natural keys belong to several members", _repeated(f"(SELECT DISTINCT {no}, {key} FROM {table})", key)
    yield "versions have a wrong is_current", f"FROM {table} WHERE is_current IS DISTINCT FROM (valid_to IS NULL)"
    yield "observations have no member", f"FROM {dimension.observations} ANTI JOIN {table} ON {no} = _no"
    closures = f"SELECT as_of FROM loaded_files WHERE is_snapshot AND list_contains(tables, {literal(dimension.name)})"
    for periods in dict.fromkeys([table, dimension.timeline]):
        linked = f"""(
            SELECT *, lead(valid_from) OVER w AS next_from, row_number() OVER w = 1 AS is_first FROM {periods}
            WINDOW w AS (PARTITION BY {no} ORDER BY valid_from NULLS FIRST, valid_to NULLS LAST))"""
        overlaps = "valid_to < valid_from OR next_from < coalesce(valid_to, 'infinity')"
        yield f"periods overlap in {periods}", f"FROM {linked} WHERE {overlaps}"
        gaps = f"valid_to < coalesce(next_from, 'infinity') AND valid_to NOT IN ({closures})"
        yield f"gaps in {periods} are explained by no snapshot", f"FROM {linked} WHERE {gaps}"
        applies = (
            "applies_to IS DISTINCT FROM next_from OR applies_from IS DISTINCT FROM if(is_first, NULL, valid_from)"
        )
        yield f"periods in {periods} apply to the wrong facts", f"FROM {linked} WHERE {applies}"


def _fact_checks(fact: Fact) -> Iterator[Check]:
    table = fact.table
    if fact.key:
        with_ids = f"{table} WHERE file_id NOT IN (SELECT file_id FROM loaded_files WHERE is_keyless)"
        yield "ids are repeated", _repeated(with_ids, idents(identity_columns(fact)))
    for date_key, time in fact.dates.items():
        yield (
            f"rows have a {date_key} that dim_date lacks",
            f"FROM {table} AS f ANTI JOIN dim_date AS d ON d.date_key = f.{date_key}",
        )
        expected = calendar.key_sql(ident(time), fact.grain if date_key == "date_key" else "day")
        yield (
            f"rows have a wrong {date_key}",
            f"FROM {table} WHERE {ident(time)} IS NOT NULL AND {date_key} <> {expected}",
        )
    yield "rows come from no loaded file", f"FROM {table} ANTI JOIN loaded_files USING (file_id)"

    # Key the rows afresh, beside what they hold.
    stored = [name for reference in fact.references for name in (reference.member_no, reference.version_key)]
    stored += [field.name for field in fact.kept_in("fact") if field.reference or field.column.sql]
    profile = fact.kept_in("profile")
    held = [f"f.{ident(name)} AS {ident('held ' + name)}" for name in stored]
    held += [f"p.{ident(field.name)} AS {ident('held ' + field.name)}" for field in profile]
    joined = f" LEFT JOIN {fact.profile_table} AS p USING (profile_key)" if profile else ""
    names = [*stored, *(field.name for field in profile)]
    if not names:
        return
    rows = f"(SELECT f.*, {', '.join(held)} FROM {table} AS f{joined})"
    fresh = Keying(fact, rows, by_number=True, extra=tuple(f"held {name}" for name in names), spell_profile=True).sql()
    wrong = " OR ".join(f"{ident(name)} IS DISTINCT FROM {ident('held ' + name)}" for name in names)
    known = [
        f" AND coalesce({reference.member_no}, -1) NOT IN ({forgotten_sql(reference.dimension.name)})"
        for reference in fact.references
    ]
    yield "rows point at a wrong or missing version or profile", f"FROM {fresh} WHERE ({wrong}){''.join(known)}"
    for reference in fact.references:
        if all(fact.columns[name].required for name in reference.key):
            yield f"rows have no {reference.role}", f"FROM {table} WHERE {reference.member_no} IS NULL"
