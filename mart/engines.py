"""The published generation as each engine reads it."""

from mart.store import Store
from warehouse.errors import QueryError, suggest
from warehouse.snapshot import Snapshot
lazy from mart.exporting import current_export, own_export
lazy from olap.export.settings import read_settings
lazy from olap.spark.snapshot import SparkSnapshot

ENGINES = ("duckdb", "spark")


def snapshot_for(store: Store, engine: str) -> Snapshot:
    if engine not in ENGINES:
        raise QueryError(f"There is no engine '{engine}'. {suggest(str(engine), ENGINES)}")
    snapshot = store.snapshot()
    return snapshot if engine == "duckdb" else _on_spark(store, snapshot)


def _on_spark(store: Store, snapshot: Snapshot) -> Snapshot:
    settings = read_settings(snapshot.model)
    folder, version, manifest = current_export(store, snapshot)
    place = f"file:{version}"
    if settings.seen_at and folder.path == own_export(store, snapshot.model).path:
        place = f"{settings.seen_at.rstrip('/')}/{version.relative_to(folder.path)}"
    key = "spark", place, *manifest.parts
    return snapshot.cached(key, lambda: SparkSnapshot(snapshot, manifest, place, settings))
