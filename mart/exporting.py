"""`mart export`, and keeping track of the exports that a mart has written."""

import json
import shlex
from pathlib import Path

from mart.output.files import replacing
from mart.store import Store
from olap.export.folder import ExportFolder, Published
from olap.export.manifest import Manifest, Part, identity_of
from olap.export.settings import read_settings
from olap.export.tables import withheld
from warehouse.errors import MartError
from warehouse.generations import protect
from warehouse.model import Model
from warehouse.snapshot import Snapshot
from warehouse.table import Table

_RECORD = "exports.json"


def export(store: Store, folder: Path | str | None = None) -> Table:
    """Bring the export in `folder`, or else the model's, up to date. Returns what it holds, and what was written."""
    store.snapshot()  # applies an edit to the model, which takes the lock
    with store.locked():
        snapshot = store.snapshot()
        private = read_settings(snapshot.model).private
        target = ExportFolder(Path(folder).expanduser().resolve()) if folder else own_export(store, snapshot.model)
        target.claim(store.folder.resolve())
        _remember(store, target)
        published = target.publish(snapshot, private)
    return _summary(target, published, withheld(snapshot, ()))


def own_export(store: Store, model: Model) -> ExportFolder:
    """The one that the model names."""
    return ExportFolder((store.folder / Path(read_settings(model).export).expanduser()).resolve())


def known_exports(store: Store) -> list[ExportFolder]:
    """Wherever the mart has written one."""
    return [ExportFolder((store.folder / path).resolve()) for path in _remembered(store)]


def current_export(store: Store, snapshot: Snapshot) -> tuple[ExportFolder, Path, Manifest]:
    """The model's export, or else another, if it is of this very generation; with its version's folder."""
    own = own_export(store, snapshot.model)
    identity = snapshot.cached("identity", lambda: identity_of(snapshot))
    stale = []
    for folder in (own, *known_exports(store)):
        if (version := folder.current()) and (manifest := Manifest.read(version)):
            if manifest.identity == identity:
                return folder, version, manifest
            stale.append(folder)
    if not stale:
        raise MartError(f"Spark reads an export, and there is none in {own.path}. Write it with `mart export`.")
    command = "mart export" if stale[0] is own else shlex.join(["mart", "export", str(stale[0].path)])
    raise MartError(f"The mart has changed since it was exported to {stale[0].path}. Run `{command}` first.")


def purge_exports(store: Store) -> list[Path]:
    """After an erasure, write every export again without its earlier version. Returns those that could not be."""
    left = []
    for folder in known_exports(store):
        if not folder.is_export():
            store.notify(f"The export in {folder.path} is gone. If it was only moved, it still holds the id.")
            continue
        try:
            export(store, folder.path)
            with store.locked():
                folder.drop_earlier()
            store.notify(f"Rewrote the export in {folder.path}. Any copy of it is yours to replace.")
        except (MartError, OSError) as error:
            store.notify(f"The export in {folder.path} could not be rewritten. {error}")
            left.append(folder.path)
    return left


def _remembered(store: Store) -> list[str]:
    record = store.generations.home / _RECORD
    return json.loads(record.read_bytes()) if record.exists() else []


def _remember(store: Store, folder: ExportFolder) -> None:
    home = store.folder.resolve()
    path = str(folder.path.relative_to(home) if folder.path.is_relative_to(home) else folder.path)
    if path not in (paths := _remembered(store)):
        with replacing(store.generations.home / _RECORD) as draft:
            draft.write_text(json.dumps([*paths, path]))
        protect(store.generations.home / _RECORD, store.model().settings.group)


def _summary(folder: ExportFolder, published: Published, private: dict[str, set[str]]) -> Table:
    tables = published.manifest.tables
    groups: dict[str, list[Part]] = {}
    for name, table in tables.items():
        if any(part.rows for part in table.parts):
            groups.setdefault("cuboid.*" if name.startswith("cuboid.") else name, []).extend(table.parts)
    rows = []
    for name, parts in groups.items():
        written = [part for part in parts if part.path in published.written]
        sizes = [sum(part.bytes for part in some) for some in (parts, written)]
        rows.append((name, sum(part.rows for part in parts), len(parts), sizes[0], len(written), sizes[1]))
    notes = [f"{folder.link} holds generation {published.manifest.generation}."]
    if left_out := dict.fromkeys(name for table in tables.values() for name in table.withheld):
        notes.append(f"Private columns left out: {', '.join(left_out)}.")
    included = {
        name for key, t in tables.items() for name in private.get(key, set()) & t.columns.keys() - {*t.withheld}
    }
    if included:
        notes.append(f"Private columns included: {', '.join(sorted(included))}. `private` under [spark] sets them.")
    names = ["table", "rows", "files", "bytes", "files_written", "bytes_written"]
    return Table.of(names, rows, dict.fromkeys(names[1:], "#,##0"), notes)
