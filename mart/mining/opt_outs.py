"""Noticing opt-outs that have arrived but are not in the mart."""

import tempfile
from datetime import datetime
from pathlib import Path

from etl.ledger import digest_of
from etl.matching import match_file
from etl.options import LoadOptions
from etl.readers import list_files, normal_header
from mart.folders import INBOX, REASON, REJECTED
from mart.store import Store
from warehouse.database import connect, scalar
from warehouse.errors import DataError, MartError
from warehouse.sql import literal


def refuse_while_lists_wait(store: Store) -> None:
    """No call list may be made while a file for a list, such as the opt-outs, is set aside or still in the inbox."""
    model = store.snapshot().model

    def is_named_as_list(path: Path) -> bool:
        return any(normal_header(name) in normal_header(path.name) for name in model.lists)

    def is_list(path: Path) -> bool:
        with (
            tempfile.TemporaryDirectory(dir=store.generations.home) as scratch,
            connect(temp_directory=scratch, **model.settings.engine) as con,
        ):
            try:
                matches = match_file(con, model, path, LoadOptions(datetime.now()), Path(scratch))
            except DataError:
                return is_named_as_list(path)
        return any(match.source.feeds_list for match in matches)

    def is_loaded(path: Path) -> bool:
        sql = f"SELECT 1 FROM loaded_files WHERE starts_with(digest, {literal(digest_of(path))})"
        return bool(scalar(store.snapshot().con, sql))

    folders = [folder for name in (INBOX, REJECTED) if model.lists and (folder := store.folder / name).is_dir()]
    files, skipped = list_files(folders)
    unfinished = [path for path, _ in skipped if path.is_file() and path.name[0].isalnum() and is_named_as_list(path)]
    for path in (*files, *unfinished):
        if not path.name.endswith(REASON) and is_list(path) and not is_loaded(path):
            raise MartError(
                f"{path} has not been loaded, so a list could name people who have opted out. "
                "Mend it if need be, and load it or move it to the inbox; or delete it."
            )
