"""Saying what is wrong with bad rows: to refuse the load, or to set them aside."""

from etl.ledger import Delivery
from etl.staging.rules import Reading, blank_row_sql, parsed_sql
from etl.values.parsing import as_text
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import literal

_OFFENDERS_SHOWN = 8
_LONGEST_VALUE_SHOWN = 60


def start(con: Connection) -> None:
    con.execute("""
        CREATE OR REPLACE TEMP TABLE problems (
            _row BIGINT, header VARCHAR, value VARCHAR, reason VARCHAR, unreadable VARCHAR, other_row BIGINT)""")


def describe_bad_values(con: Connection, readings: list[Reading], bad_rows: str) -> None:
    """Add a problem for each broken rule, and `unreadable` where another spelling might mend it."""
    table = readings[0].match.table
    _keep_raw_rows(con, table.sql, bad_rows)
    found = [
        f"SELECT _row, {literal(table.columns[reading.place])}, {reading.text}, {literal(rule.reason)}, "
        f"{literal(reading.column.name if rule.by_spelling else None)}, NULL FROM parsed WHERE {rule.broken}"
        for reading in readings
        for rule in reading.rules()
    ]
    parsed = f"SELECT * FROM {parsed_sql(readings, 'raw_rows')} WHERE ({blank_row_sql(readings)}) IS NOT TRUE"
    con.execute(f"INSERT INTO problems WITH parsed AS MATERIALIZED ({parsed}) {' UNION ALL '.join(found)}")


def settle_problems(con: Connection, delivery: Delivery, allowance: int) -> int:
    """Set the rows with problems aside and count them, or refuse the load if they are too many."""
    table = delivery.match.table
    count: int = scalar(con, "SELECT count(DISTINCT _row) FROM problems") + len(table.ragged)
    if count > allowance:
        raise DataError(_refusal(con, delivery, count))
    if table.ragged:  # Their cells are not kept: `forget` could not tell whose they are.
        lines, faults = (literal(list(column)) for column in zip(*table.ragged, strict=True))
        con.execute(f"""
            INSERT INTO rejected_rows (file_id, file, line, reason)
            SELECT {delivery.file_id}, {literal(delivery.path.name)}, unnest({lines}), unnest({faults})""")
    if count > len(table.ragged):
        _keep_raw_rows(con, table.sql, "problems")
        rows = [row for (row,) in fetch(con, "SELECT DISTINCT _row FROM problems ORDER BY _row")]
        lines = f"(SELECT unnest({rows}) AS _row, unnest({table.line_numbers(rows)}) AS line)"
        places = delivery.match.places
        cells = [as_text(f"c{place}", table.types[place]) for place in places.values()]
        con.execute(f"""
            INSERT INTO rejected_rows
            SELECT {delivery.file_id}, {literal(delivery.path.name)}, line, header, value, reason,
                   map({literal([name.lstrip("_") for name in places])}, [{", ".join(cells)}])
            FROM problems JOIN raw_rows USING (_row) JOIN {lines} USING (_row) ORDER BY line""")
    return count


def _keep_raw_rows(con: Connection, raw: str, wanted: str) -> None:
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE raw_rows AS
        SELECT * FROM (SELECT row_number() OVER () - 1 AS _row, * FROM {raw}) SEMI JOIN {wanted} USING (_row)""")


def _refusal(con: Connection, delivery: Delivery, count: int) -> str:
    table = delivery.match.table
    first = fetch(
        con, f"SELECT _row, header, value, reason, other_row FROM problems ORDER BY ALL LIMIT {_OFFENDERS_SHOWN}"
    )
    rows = sorted({row for problem in first for row in (problem[0], problem[4]) if row is not None})
    lines = dict(zip(rows, table.line_numbers(rows), strict=True))
    text = [f"{table.name} has {count:,} bad row{'s' * (count != 1)}, so nothing was loaded."]
    text += [f"  line {line}: the row {fault}" for line, fault in table.ragged[:_OFFENDERS_SHOWN]]
    for row, header, value, reason, other in first:
        shown = repr(value[:_LONGEST_VALUE_SHOWN]) if value else "an empty cell"
        problem = "a value is required" if reason == "is required" and not value else f"{shown} {reason}"
        problem = f"{shown} is no value, and one is required" if reason == "is required" and value else problem
        text.append(
            f"  line {lines[row]}, column {header}: {problem}"
            + (f" (line {lines[other]})" if other is not None else "")
        )
    if scalar(con, "SELECT count(*) FROM problems") > len(first):
        kinds = fetch(con, "SELECT count(*), header, reason FROM problems GROUP BY ALL ORDER BY 1 DESC, 2, 3 LIMIT 5")
        text.append("In all: " + "; ".join(f"{n:,} where {header} {reason}" for n, header, reason in kinds) + ".")
    limit = delivery.options.max_rejects
    over = f" (more than the {limit:,} allowed)" if limit else ""
    is_list = delivery.match.source.feeds_list
    remedy = (
        ": no row of a list is ever set aside" if is_list else f", or set bad rows aside with --max-rejects N{over}"
    )
    text.append(f"Mend the file{remedy}.")
    return "\n".join(text)
