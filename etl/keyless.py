"""Facts that come without ids, where only the user or their dates can tell whether a file repeats another."""

from etl.facts import FactWriter
from etl.ledger import Delivery, files_sql, made_up_sql
from warehouse import calendar
from warehouse.database import Connection, fetch, scalar
from warehouse.errors import DataError
from warehouse.model import Dimension, Fact, Model
from warehouse.sql import literal, literals


def admit(model: Model, writer: FactWriter, delivery: Delivery, keyed: str, generation: int, notes: list[str]) -> None:
    """Apply the policy for files without ids: refuse a possible repeat, append it, or replace what came before."""
    con, fact, source = writer.con, writer.fact, delivery.match.source
    policy = delivery.options.repeat or source.repeat
    if delivery.is_pulled:
        # Without ids there is no watermark, so these rows are the whole table again.
        pulls = f"SELECT file_id FROM loaded_files WHERE path = {literal(delivery.origin)} AND NOT is_replaced"
        if replaced := [file_id for (file_id,) in fetch(con, pulls) if file_id != delivery.file_id]:
            notes.append(_remove(model, writer, replaced))
    if policy == "append":
        return
    earlier = fetch(
        con,
        f"SELECT file_id, path, generation FROM {files_sql(fact.name)} "
        f"WHERE is_keyless AND NOT is_replaced AND rows_loaded > 0 AND file_id <> {delivery.file_id}",
    )
    if policy == "replace":
        # Files given together with --replace are together the replacement.
        replaced = [
            file_id for file_id, _, loaded_in in earlier if loaded_in != generation or not delivery.options.repeat
        ]
        earlier = [file for file in earlier if file[0] not in replaced]
        if replaced and not scalar(con, f"SELECT 1 FROM {keyed} LIMIT 1"):
            raise DataError(
                f"{delivery.path.name} has no rows to load, and would replace all rows without ids. Check the export."
            )
        if replaced:
            notes.append(_remove(model, writer, replaced))
    for file_id, path, _ in earlier:
        if _may_overlap(con, fact, keyed, f"(FROM {fact.table} WHERE file_id = {file_id})"):
            raise DataError(
                f"{delivery.path.name} has no ids, so its rows could repeat those of {path}, and be counted "
                "twice. Use --append if they are other rows, or --replace to put them in place of all rows without "
                f'ids; or set repeat = "append" or "replace" under sources.{source.name} in mart.toml.'
            )


def _may_overlap(con: Connection, fact: Fact, new: str, old: str) -> bool:
    if not scalar(con, f"SELECT 1 FROM {new} LIMIT 1"):
        return False
    if fact.time:
        # A row with only a month could be on any of its days, and one with no year on any day at all.
        dated = calendar.has_day_sql("date_key")
        first = f"min(CASE WHEN date_key < 10000 THEN 0 WHEN {dated} THEN date_key ELSE date_key // 100 * 100 END)"
        month_end = "date_key // 100 * 100 + 99"
        last = f"max(CASE WHEN date_key < 10000 THEN 99999999 WHEN {dated} THEN date_key ELSE {month_end} END)"
        (new_first, new_last), (old_first, old_last) = (
            fetch(con, f"SELECT {first}, {last} FROM {rows}")[0] for rows in (new, old)
        )
        return bool(new_first <= old_last and old_first <= new_last)
    calendars = [r.member_no for r in fact.references if any(hierarchy.time for hierarchy in r.dimension.hierarchies)]
    shared = (
        f"SELECT 1 FROM {new} AS new SEMI JOIN {old} AS old ON new.{no} IS NOT DISTINCT FROM old.{no} LIMIT 1"
        for no in calendars
    )
    return all(scalar(con, sql) for sql in shared)


def _remove(model: Model, writer: FactWriter, file_ids: list[int]) -> str:
    con, listed = writer.con, f"file_id IN ({literals(file_ids)})"
    counts = [f"{writer.delete(listed):,} {writer.fact.name} rows that had no ids"]
    for dimension in {reference.dimension.name: reference.dimension for reference in writer.fact.references}.values():
        if inferred := _remove_inferred(con, model, dimension, file_ids):
            counts.append(f"{inferred:,} inferred {dimension.name} members")
    con.execute(f"UPDATE loaded_files SET is_replaced = true WHERE {listed}; DELETE FROM rejected_rows WHERE {listed}")
    return f"Removed {' and '.join(counts)}."


def _remove_inferred(con: Connection, model: Model, dimension: Dimension, file_ids: list[int]) -> int:
    no, made_up = dimension.member_no, made_up_sql(dimension.key[0], file_ids)
    in_use = [
        f" EXCEPT SELECT {reference.member_no} FROM {fact.table}"
        for fact in model.facts.values()
        for reference in fact.references
        if reference.dimension.name == dimension.name
    ]
    unused = f"SELECT DISTINCT {no} FROM {dimension.table} WHERE {made_up}{''.join(in_use)}"
    count: int = scalar(con, f"CREATE OR REPLACE TEMP TABLE unused AS {unused}")
    for table, column in {dimension.table: no, dimension.timeline: no, dimension.observations: "_no"}.items():
        con.execute(f"DELETE FROM {table} WHERE {column} IN (FROM unused)")
    return count
