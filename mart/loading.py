"""A load from start to publication: `etl` changes the star, then `olap` brings its cuboids up to date."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

from etl.load import Load
from etl.options import LoadOptions, LoadReport
from etl.readers import ReadOptions
from mart.store import LOCK_WAIT_SECONDS, MODEL_FILE, Store
from mart.templates import DEFAULT_TEMPLATE, template_text
from olap.cuboids import refresh
from warehouse.errors import DataError
from warehouse.model import Model, parse_model


def load(
    store: Store,
    paths: Sequence[Path | str],
    *,
    as_of: date | str | None = None,
    first_year: int | None = None,
    snapshot: bool = False,
    append: bool = False,
    replace: bool = False,
    max_rejects: int = 0,
    source: str | None = None,
    wait: float = LOCK_WAIT_SECONDS,
    progress: Callable[[str], None] = lambda _: None,
    **reading: str | None,
) -> LoadReport:
    if append and replace:
        raise DataError("Choose one of append and replace.")
    is_first = not (store.folder / MODEL_FILE).exists() and store.generations.published() is None
    model = parse_model(template_text(DEFAULT_TEMPLATE)) if is_first else store.model()
    with store.change("load", model=model, wait=wait) as change:
        options = LoadOptions(
            now=datetime.now(ZoneInfo(model.timezone)).replace(tzinfo=None),
            as_of=None if as_of is None else _moment(as_of, model),
            first_year=first_year,
            snapshot=snapshot,
            repeat="append" if append else "replace" if replace else None,
            max_rejects=max_rejects,
            source=source,
            reading=ReadOptions(**reading),
            progress=progress,
        )
        job = Load(change.draft, model, options)
        job.run(paths)
        change.draft.discard = not job.report.changed
        change.draft.summary = ", ".join(dict.fromkeys(f.path.name for f in job.report.files if f.status == "loaded"))
        if job.report.changed:
            progress("Refreshing cuboids")
            refresh(change.con, model, job.changes)
            progress("Publishing")
        if is_first:
            # Written only now, so that a refused first file leaves the folder free for another model.
            (store.folder / MODEL_FILE).write_text(model.text, encoding="utf-8")
            job.report.notes.insert(0, f"Started {MODEL_FILE} from the {DEFAULT_TEMPLATE} template.")
    return job.report


def _moment(given: date | str, model: Model) -> datetime:
    try:
        value = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise DataError(f"'{given}' is not a date. Write --as-of as 2025-03-04 or 2025-03-04T21:30.") from None
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value.astimezone(ZoneInfo(model.timezone)).replace(tzinfo=None) if value.tzinfo else value
