"""`mart forget`: erasing a member from every generation, and finding the files that still name it."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from etl.forgetting import erase, holds_member, is_forgotten, salt_of
from etl.readers import ReadOptions, list_files, open_table
from etl.values.parsing import as_text
from mart.store import Store
from olap.cuboids import refresh
from warehouse import catalogue
from warehouse.changes import Changes, FactChanges
from warehouse.database import Connection, connect, fetch, scalar
from warehouse.errors import DataError, MartError, suggest
from warehouse.model import Dimension, Model, parse_model
from warehouse.snapshot import Snapshot
from warehouse.sql import literal

_OWN_FOLDERS = ("archive", "inbox", "outbox", "rejected")


def forget(store: Store, key: Sequence[str], dimension_name: str | None) -> list[Path]:
    model, generations = store.model(), store.generations
    dimension = _dimension(model, dimension_name)
    if len(key) != len(dimension.key):
        raise MartError(f"A {dimension.name} is identified by {' and '.join(dimension.key)}. Give a value for each.")
    store.snapshot()
    with store.locked():
        current = store.open_published(model)
        found, paths = False, set()
        for older in (None, *map(generations.path, generations.kept())):
            held = Snapshot.open(older) if older else current
            paths |= {path for (path,) in fetch(held.con, "SELECT DISTINCT path FROM loaded_files")}
            if own := held.model.dimensions.get(dimension.name):
                found |= holds_member(held.con, held.model, own, key)
        if found:
            _erase_everywhere(store, current, dimension.name, key)
        elif not is_forgotten(current.con, dimension, key):
            raise MartError(f"The mart has no {dimension.name} '{', '.join(key)}'. Nothing was erased.")
    folders = [store.folder / name for name in _OWN_FOLDERS if (store.folder / name).is_dir()]
    files, skipped = list_files([*folders, *(path for path in sorted(paths) if Path(path).is_file())])
    return [path for path in (*files, *(path for path, _ in skipped if path.is_file())) if _holds(store, path, key)]


def _dimension(model: Model, name: str | None) -> Dimension:
    people = [d for d in model.dimensions.values() if any(column.private for column in d.loaded)]
    candidates = people or list(model.dimensions.values())
    if name is None and len(candidates) == 1:
        return candidates[0]
    if name is None or name not in model.dimensions:
        raise MartError(f"Say which dimension with --dimension. {suggest(name or '', model.dimensions)}")
    return model.dimensions[name]


def _erase_everywhere(store: Store, current: Snapshot, name: str, key: Sequence[str]) -> None:
    generations, settings, salt = store.generations, current.model.settings, salt_of(current.con)
    # The older generations go first: if this is interrupted, the member is still there to be forgotten again.
    for generation in generations.kept():
        if generation < current.generation:
            with generations.rewrite(generation, settings) as con:
                _erase(con, name, key, salt)
    with generations.draft("forget", settings, generations.published(), compact=True) as draft:
        _erase(draft.con, name, key, salt)
        draft.summary = f"one {name}"
    if current.generation in generations.kept():
        with generations.rewrite(current.generation, settings) as con:
            _erase(con, name, key, salt)


def _erase(con: Connection, name: str, key: Sequence[str], salt: str) -> None:
    """Each generation is changed under the model that it was built with."""
    model = parse_model(catalogue.read_state(con)["model"])
    if name not in model.dimensions:
        return
    altered = erase(con, model, model.dimensions[name], key, salt)
    shown = [
        fact.name
        for fact in model.facts.values()
        for field in fact.fields.values()
        if field.reference and field.source in altered.get(field.reference.dimension.name, ())
        if field.column.level or field.home == "fact"
    ]
    refresh(con, model, Changes({fact: FactChanges(rewritten=True) for fact in shown}, altered))


def _holds(store: Store, path: Path, key: Sequence[str]) -> bool:
    """Whether a row of the file has the id in its cells; in a file that is no table, whether its bytes have it."""
    with connect() as con, tempfile.TemporaryDirectory(dir=store.generations.home) as scratch:
        try:
            table = open_table(con, path, ReadOptions(), Path(scratch))
            cells = ", ".join(f"trim({as_text(f'c{n}', kind)})" for n, kind in enumerate(table.types))
            tests = " AND ".join(f"{literal(part)} IN ({cells})" for part in key)
            return bool(scalar(con, f"SELECT 1 FROM {table.sql} WHERE {tests} LIMIT 1"))
        except DataError, duckdb.Error:
            return any(all(_word(part).search(content) for part in key) for content in _unpacked(path))


def _word(text: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?<![A-Za-z0-9])%b(?![A-Za-z0-9])" % re.escape(text.encode()))


def _unpacked(path: Path) -> Iterator[bytes]:
    """The bytes of a file, and of what it packs as far as that is undamaged. A workbook is a zip file too."""
    yield path.read_bytes()
    with suppress(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())
        else:
            yield zlib.decompressobj(wbits=31).decompress(path.read_bytes())  # gzip, even if cut off
