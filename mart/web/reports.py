"""The explorer's pages of loads and of models."""

from dataclasses import replace

from mart.mining import tables
from mart.nightly import recent_runs
from mart.web.answers import Answer, written
from mart.web.grids import PAGE_ROWS, Json, grid, page_body, paged
from mart.web.guard import Scope
from mining.propensity.setup import read_setup
from olap import report
from olap.request import Request
from warehouse.database import scalar
from warehouse.segments import saved_in
from warehouse.snapshot import Snapshot
from warehouse.table import Column, Table
lazy from mart.datasets import Source, load_dataset
lazy from mining.clustering import Settings, segment
lazy from mining.clustering.descriptions import segment_table

_RECENT = 200
_SEGMENTED = 20_000
_COMPARED = 1_000


def loads(scope: Scope, file: int | None, offset: int) -> bytes:
    files = scope.read(f"""
        SELECT file_id, strftime("at", '%Y-%m-%d %H:%M') AS loaded_at_utc, parse_filename(path) AS file, source,
               CASE WHEN is_replaced THEN 'replaced' ELSE 'loaded' END AS status,
               rows_read AS read, rows_loaded AS loaded, rows_unchanged AS unchanged, rows_set_aside AS rejected
        FROM loaded_files LEFT JOIN meta.log USING (generation) ORDER BY file_id DESC LIMIT {_RECENT}""")
    changes = scope.read(f"""
        SELECT generation, strftime("at", '%Y-%m-%d %H:%M') AS published_at_utc, action, summary
        FROM meta.log ORDER BY generation DESC LIMIT {_RECENT}""")
    counts = tuple(Column(column.name, "#,##0" if column.type == "BIGINT" else None) for column in files.columns)
    content = {
        "files": grid(Table(counts, files.rows)),
        "changes": grid(changes),
        "rejected": _rejected(scope, file, offset),
    }
    runs = recent_runs(scope.folder, _RECENT)
    return page_body(scope.snapshot, content | {"runs": grid(replace(runs, rows=runs.rows[::-1]))})


def _rejected(scope: Scope, file: int | None, offset: int) -> Json:
    rows = "rejected_rows" if file is None else f"rejected_rows WHERE file_id = {file}"
    total = scalar(scope.snapshot.con, f"SELECT count(*) FROM {rows}")
    sql = f"""
        SELECT parse_filename(file) AS file, line, "column", value, reason
        FROM {rows} ORDER BY file_id DESC, line, "column" LIMIT {PAGE_ROWS}"""
    return paged(total, offset, lambda first: scope.read(f"{sql} OFFSET {first}"))


def models(scope: Scope) -> bytes:
    store = scope.store
    configured = "target" in scope.snapshot.model.section("mining")
    content = {
        "champion": tables.champion_summary(store),
        "configured": configured,
        "quality": grid(tables.models_table(store)),
        "lift": grid(tables.lift_table(store)),
        "importance": grid(tables.importance_table(store)),
        "drift": grid(tables.drift_table(store)),
        "saved": [_saved_segments(scope.snapshot, name) for name in saved_in(scope.snapshot.state) if configured],
        "calls": grid(tables.call_list_table(store)) if configured else None,
    }
    return page_body(scope.snapshot, content)


def _saved_segments(snapshot: Snapshot, name: str) -> Json:
    cube = read_setup(snapshot.model).cube
    sizes = [measure.name for measure in cube.measures.values() if measure.function == "distinct"][:1]
    table = report.answer(snapshot, Request(cube.name, (*sizes, *cube.default_measures), by=(name,)))
    return {"cube": cube.name, "level": name, "grid": grid(table)}


def call_list(scope: Scope, top: int | None, format: str) -> Answer:
    """With names and phone numbers, which the page leaves out."""
    table = scope.bounded(tables.call_list_table(scope.store, top or scope.settings.rows + 1, private=True))
    return written(table, format), table.notes


def segments(scope: Scope) -> bytes:
    """What `mart mine cluster` finds, on a sample if the members are many."""
    dataset = load_dataset(Source(scope.folder, max_rows=_SEGMENTED), clients=True)
    table = segment_table(segment(dataset, settings=Settings(sample=_COMPARED)))
    return page_body(scope.snapshot, {"segments": grid(replace(table, notes=(*dataset.notes, *table.notes)))})
