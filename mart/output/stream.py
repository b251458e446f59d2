"""CSV and JSON, a piece at a time. DuckDB spells a relation's lines itself, exactly as Python would."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mart.output.relations import Relation, Tabular, batches, names_of, text_batches
from mart.output.values import FORMULA, HARMLESS, NEEDS_QUOTES, csv_field, distinct_names, for_each, json_text
from warehouse.sql import literal
from warehouse.table import Row, Table

_WIDTHS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_BARE = {"boolean", "decimal", *_WIDTHS, *(f"u{width}" for width in _WIDTHS)}
_FLOATS = {"float", "double"}
_TEXTS = {"varchar", "enum"}
_SPELT_IN_SQL = _BARE | _FLOATS | _TEXTS | {"date", "timestamp", "time", "uuid"}


def csv_pieces(result: Tabular, guard: bool = False) -> Iterator[str]:
    """`guard` keeps text that begins like a formula from being evaluated by a spreadsheet."""

    def lines(rows: Sequence[Row]) -> list[str]:
        columns = (for_each(partial(csv_field, guard=guard), column) for column in zip(*rows, strict=True))
        # Readers skip an empty line, so a lone empty cell is quoted.
        return [",".join(cells) or '""' for cells in zip(*columns, strict=True)]

    def line_sql(kinds: list[str]) -> str:
        fields = ", ',', ".join(_csv_sql(f"#{n}", kind, guard) for n, kind in enumerate(kinds, 1))
        return f"concat({fields})" if len(kinds) > 1 else f"""coalesce(nullif({fields}, ''), '""')"""

    body = _lines(result, lines, line_sql)
    first = next(body, [])  # a query that fails at once prints no header
    yield "\n".join([*lines([tuple(names_of(result))]), *first]) + "\n"
    for batch in body:
        yield "\n".join(batch) + "\n"


def json_pieces(result: Tabular) -> Iterator[str]:
    keys = [f"{', ' if n else ''}{json_text(name)}: " for n, name in enumerate(distinct_names(names_of(result)))]

    template = "{" + "".join(f"{key.replace('%', '%%')}%s" for key in keys) + "}"

    def lines(rows: Sequence[Row]) -> list[str]:
        columns = (for_each(json_text, column) for column in zip(*rows, strict=True))
        return [template % cells for cells in zip(*columns, strict=True)]

    def line_sql(kinds: list[str]) -> str:
        pairs = (f"{literal(keys[n])}, coalesce({_json_sql(f'#{n + 1}', k)}, 'null')" for n, k in enumerate(kinds))
        return f"concat('{{', {', '.join(pairs)}, '}}')"

    started = False
    for batch in _lines(result, lines, line_sql):
        yield (",\n  " if started else "[\n  ") + ",\n  ".join(batch)
        started = True
    yield "\n]\n" if started else "[]\n"


def _lines(
    result: Tabular, lines: Callable[[Sequence[Row]], list[str]], line_sql: Callable[[list[str]], str]
) -> Iterator[list[str]]:
    if isinstance(result, Table):
        if result.rows:
            yield lines(result.rows)
    elif _SPELT_IN_SQL.issuperset(_kinds(result)):
        yield from text_batches(result.project(f"{line_sql(_kinds(result))} AS line"))
    else:
        yield from map(lines, batches(result))


def _kinds(relation: Relation) -> list[str]:
    return [kind.id for kind in relation.types]


def _csv_sql(column: str, kind: str, guard: bool) -> str:
    if kind in _FLOATS:
        return f"CASE WHEN NOT isnan({column}) THEN {column}::DOUBLE::VARCHAR END"
    text = _text_sql(column, kind)
    if kind not in _TEXTS:
        return text
    if guard:
        risky = f"regexp_matches({text}, '^(?:{FORMULA})') AND NOT regexp_full_match({text}, '{HARMLESS}')"
        text = f"CASE WHEN {risky} THEN '''' || {text} ELSE {text} END"
    quoted = f"""'"' || replace({text}, '"', '""') || '"'"""
    return f"CASE WHEN regexp_matches({column}::VARCHAR, '{NEEDS_QUOTES}') THEN {quoted} ELSE {text} END"


def _json_sql(column: str, kind: str) -> str:
    if kind in _FLOATS:
        return f"CASE WHEN isfinite({column}) THEN {column}::DOUBLE::VARCHAR END"
    return _text_sql(column, kind) if kind in _BARE else f"to_json({column}::VARCHAR)::VARCHAR"


def _text_sql(column: str, kind: str) -> str:
    text = f"{column}::VARCHAR"
    # A decimal with no room for whole digits is spelt `.5`, which JSON forbids.
    return rf"regexp_replace({text}, '^(-?)\.', '\10.')" if kind == "decimal" else text
