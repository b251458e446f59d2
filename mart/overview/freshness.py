"""`mart status`: what the mart holds, and what happened last."""

from collections.abc import Iterator

from mart.mining.tables import champion_summary
from mart.nightly import recent_runs
from mart.store import Store
from olap.inventory import inventory
from warehouse import catalogue
from warehouse.database import fetch, scalar
from warehouse.snapshot import Snapshot
from warehouse.sql import ident
from warehouse.table import Row, Table

_CHANGES_SHOWN = 5
_LONGEST_SUMMARY = 90


def status(store: Store) -> Table:
    snapshot = store.snapshot()
    log = catalogue.read_log(snapshot.con)
    size = store.generations.link.stat().st_size / 1e6
    rows = [
        ("generation", f"{snapshot.generation}, published {log[-1].at:%Y-%m-%d %H:%M} UTC"),
        ("file", f"{store.generations.link} ({size:,.1f} MB, format {snapshot.state['format_version']})"),
        *_contents(snapshot),
        ("champion", champion_summary(store) or "none yet"),
        ("kept generations", ", ".join(map(str, store.generations.kept()))),
    ]
    for entry in reversed(log[-_CHANGES_SHOWN:]):
        change = f"{entry.at:%Y-%m-%d %H:%M} {entry.action}: {entry.summary}"
        rows.append((f"generation {entry.generation}", _shortened(change)))
    runs = recent_runs(store.folder)
    for run in (dict(zip(runs.names, row, strict=True)) for row in reversed(runs.rows)):
        outcome = f"{run['status']}: {run['files']} files, {run['rows']:,} rows. {run['remark'] or ''}"
        rows.append((f"nightly {run['started_at_utc']}", _shortened(outcome.strip())))
    return Table.of(["item", "value"], rows)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_SUMMARY else f"{text[:_LONGEST_SUMMARY]}…"


def _contents(snapshot: Snapshot) -> Iterator[Row]:
    con, model = snapshot.con, snapshot.model
    for name, fact in model.facts.items():
        count, span = snapshot.fact_rows(name), ""
        if fact.time and count:
            period = "coalesce(CAST(day AS VARCHAR), month)"
            dated = f"dim_date WHERE year IS NOT NULL AND date_key IN (SELECT date_key FROM {fact.table})"
            [(first, last)] = fetch(con, f"SELECT min({period}), max({period}) FROM {dated}")
            undated = scalar(con, f"SELECT count(*) FROM {fact.table} WHERE date_key < 10000")
            span = (f", {first} to {last}" if first else "") + (f", {undated:,} undated" if undated else "")
        cuboids = inventory(snapshot, name).cuboids
        yield fact.table, f"{count:,} rows{span}"
        yield f"cuboids of {name}", f"{len(cuboids)}, with {sum(cuboid.rows for cuboid in cuboids):,} rows"
    for dimension in model.dimensions.values():
        counts = (
            "count_if(version = 1), count(*), count_if(applies_to IS NULL AND NOT is_current), count_if(is_placeholder)"
        )
        [numbers] = fetch(con, f"SELECT {counts} FROM {dimension.table}")
        parts = [
            f"{n:,} {what}"
            for n, what in zip(numbers, ("members", "versions", "closed", "placeholders"), strict=True)
            if n
        ]
        yield dimension.table, ", ".join(parts) or "empty"
    for name in model.lists:
        yield name, f"{scalar(con, f'SELECT count(*) FROM {ident(name)}'):,} rows"
    [(files, aside)] = fetch(
        con, "SELECT count(*), coalesce(sum(rows_set_aside), 0) FROM loaded_files WHERE NOT is_replaced"
    )
    yield "loaded_files", f"{files:,}" + (f", with {aside:,} rows set aside" if aside else "")
