"""From a member's moments to the periods in which nothing about it changed, under each attribute's scd type."""

from warehouse import star
from warehouse.model import Column, Dimension, Reference
from warehouse.schema import observed_columns
from warehouse.sql import ident, idents, literal

_IN_TIME = "PARTITION BY _no ORDER BY _at, _closed"
_ALL_ROWS = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
_WHOLE = f"({_IN_TIME} {_ALL_ROWS})"


def timeline_sql(dimension: Dimension, versions: str | None = None) -> str:
    """Each stored period (of these `versions`), with its member's natural key and every attribute as it was then."""
    # On one key DuckDB lays a join out as an array over the key's range: quick for all versions, wasteful for a few.
    keys = f"{dimension.version_key}, {dimension.member_no}" if versions else dimension.version_key
    versions = versions or dimension.table
    if not dimension.of_type(4):
        return versions
    own = idents(
        [*(column.name for column in dimension.of_type(4)), "valid_from", "valid_to", "applies_from", "applies_to"]
    )
    return (
        f"(SELECT versions.* EXCLUDE ({own}), periods.* EXCLUDE ({dimension.version_key}, {dimension.member_no}) "
        f"FROM {dimension.timeline} AS periods JOIN {versions} AS versions USING ({keys}))"
    )


def latest_name(column: Column) -> str:
    return ident(f"latest {column.name}")


def periods_sql(dimension: Dimension, members: str, observations: str, moments: str, lacking: set[str]) -> str:
    """A row for each period of the `members`, with `version`, `_opens` on a version's first period, and the periods'
    ends. Type 4 attributes are also given under their `latest_name`. `lacking` are columns that some file left out."""
    rows = f"(FROM {moments} JOIN {observations} USING (_id, _no) JOIN {members} USING (_no))"
    rows = _carry_forward(rows, lacking)
    rows = _overwrite(rows, [dimension.attributes[column.name] for column in observed_columns(dimension)])
    # A type 3 link brings the attributes of the member that it names now.
    links = [column for column in dimension.of_type(3) if any(column.name in own.key for own in dimension.includes)]
    rows = _keep_previous(rows, links)
    for include in dimension.includes:
        rows = _include(rows, include)
    rows = _derive(dimension, rows)
    rows = _overwrite(rows, [column for column in dimension.attributes.values() if column.sql])
    return _cut_periods(dimension, _keep_previous(rows, [c for c in dimension.of_type(3) if c not in links]))


def single_periods_sql(dimension: Dimension, rows: str) -> str:
    """As `periods_sql`, for members that have one observation each, dated `_at`, and nothing to merge it with."""
    previous = [f"NULL AS {ident(f'previous_{column.name}')}" for column in dimension.of_type(3)]
    latest = [f"{ident(column.name)} AS {latest_name(column)}" for column in dimension.of_type(4)]
    ends = "_at AS valid_from, NULL AS valid_to, NULL AS applies_from, NULL AS applies_to"
    version = "1 AS version, true AS _opens, NULL AS version_valid_to, NULL AS version_applies_to"
    return f"(SELECT {', '.join(['*', *previous, *latest, ends, version])} FROM {_derive(dimension, rows)})"


def _replace(rows: str, values: dict[str, str]) -> str:
    replaced = ", ".join(f"{value} AS {ident(name)}" for name, value in values.items())
    return f"(SELECT * REPLACE ({replaced}) FROM {rows})" if values else rows


def _carry_forward(rows: str, lacking: set[str]) -> str:
    """A file without a column says nothing about it, so the value from before stands."""
    said = {
        name: f"CASE WHEN NOT contains(_lacks, {literal(f',{name},')}) THEN [{ident(name)}] END" for name in lacking
    }
    return _replace(rows, {n: f"(last_value({v} IGNORE NULLS) OVER ({_IN_TIME}))[1]" for n, v in sorted(said.items())})


def _overwrite(rows: str, columns: list[Column]) -> str:
    pick = {0: "first_value", 1: "last_value"}
    return _replace(rows, {c.name: f"{pick[c.scd]}({ident(c.name)}) OVER {_WHOLE}" for c in columns if c.scd in pick})


def _include(rows: str, include: Reference) -> str:
    """Flatten a snowflake. A change in the included member is a moment for this one too."""
    other = include.dimension
    same = " AND ".join(f"own.{ident(a)} = other.{ident(b)}" for a, b in zip(include.key, other.key, strict=True))
    timeline = timeline_sql(other)
    if other.of_type(2, 4):
        spans = f"""(SELECT *, lead(_at) OVER ({_IN_TIME}) AS _until,
                            CASE WHEN row_number() OVER ({_IN_TIME}) > 1 THEN _at END AS _since FROM {rows})"""
        rows = f"""(
            WITH own AS MATERIALIZED {spans}
            SELECT * EXCLUDE (_since, _until) FROM own
            UNION ALL
            SELECT own.* EXCLUDE (_since, _until) REPLACE (other.valid_from AS _at)
            FROM own JOIN {timeline} AS other ON {same} AND other.valid_from <> own._at
                AND other.valid_from > coalesce(_since, '-infinity') AND other.valid_from < coalesce(_until, 'infinity')
            WHERE other.applies_from IS NOT NULL OR other.applies_to <= own._at)"""
    values = ["own.*", *(f"other.{ident(name)} AS {ident(include.prefix + name)}" for name in other.attributes)]
    applies = star.applies_sql("other", "own._at")
    return f"(SELECT {', '.join(values)} FROM {rows} AS own LEFT JOIN {timeline} AS other ON {same} AND {applies})"


def _derive(dimension: Dimension, rows: str) -> str:
    previous = {f"previous_{column.name}" for column in dimension.of_type(3)}
    given = [c for c in dimension.attributes.values() if not c.sql and c.unknown and c.name not in previous]
    rows = _replace(rows, {column.name: column.filled(ident(column.name)) for column in given})
    return star.derive(rows, [column for column in dimension.attributes.values() if column.sql])


def _keep_previous(rows: str, columns: list[Column]) -> str:
    for column in columns:
        name, previous = ident(column.name), ident(f"previous_{column.name}")
        before = f"lag([{name}]) OVER ({_IN_TIME})"
        rows = f"(SELECT *, CASE WHEN {before} IS DISTINCT FROM [{name}] THEN {before} END AS {previous} FROM {rows})"
        rows = f"""(SELECT * REPLACE (last_value({name}) OVER {_WHOLE} AS {name},
                           (last_value({previous} IGNORE NULLS) OVER {_WHOLE})[1] AS {previous}) FROM {rows})"""
    return rows


def _cut_periods(dimension: Dimension, rows: str) -> str:
    def differs(scd: int) -> str:
        names = [ident(column.name) for column in dimension.of_type(scd)]
        return " OR ".join(f"{name} IS DISTINCT FROM lag({name}) OVER w" for name in names) or "false"

    latest = [f"last_value({ident(c.name)}) OVER {_WHOLE} AS {latest_name(c)}" for c in dimension.of_type(4)]
    flagged = f"""(
        SELECT {", ".join(["*", *latest])},
               NOT _closed AND (lag(_closed) OVER w IS NOT false OR {differs(2)}) AS _opens
        FROM {rows} WINDOW w AS ({_IN_TIME})
        QUALIFY _opens OR CASE WHEN _closed THEN NOT lag(_closed) OVER w ELSE {differs(4)} END)"""

    def next_time(test: str) -> str:
        return f"lead(CASE WHEN {test} THEN _at END IGNORE NULLS) OVER w"

    return f"""(
        SELECT *, count_if(_opens) OVER w AS version, _at AS valid_from, lead(_at) OVER w AS valid_to,
               CASE WHEN row_number() OVER w > 1 THEN _at END AS applies_from, {next_time("NOT _closed")} AS applies_to,
               {next_time("_opens OR _closed")} AS version_valid_to, {next_time("_opens")} AS version_applies_to
        FROM {flagged} WINDOW w AS ({_IN_TIME} ROWS UNBOUNDED PRECEDING) QUALIFY NOT _closed)"""
