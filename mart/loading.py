"""A load from start to publication: `etl` changes the star, then `olap` brings its cuboids up to date."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from importlib import import_module
from pathlib import Path
from zoneinfo import ZoneInfo

from mart.store import LOCK_WAIT_SECONDS, MODEL_FILE, Store
from mart.templates import DEFAULT_TEMPLATE, template_text
from warehouse.errors import DataError, suggest
from warehouse.model import Model, Source, parse_model
lazy from etl.expressions import explaining_failures
lazy from etl.load import Load
lazy from etl.matching import NoSource
lazy from etl.options import LoadOptions, LoadReport
lazy from etl.readers import ReadOptions
lazy from olap.cuboids import refresh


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
    pull: Sequence[str] = (),
    full: bool = False,
    wait: float = LOCK_WAIT_SECONDS,
    progress: Callable[[str], None] = lambda _: None,
    **reading: str | None,
) -> LoadReport:
    """`pull` names database sources, as may a path that does not exist. With neither, they are all read."""
    if append and replace:
        raise DataError("Choose one of append and replace.")
    is_first = not (store.folder / MODEL_FILE).exists() and store.generations.published() is None
    model = parse_model(template_text(DEFAULT_TEMPLATE)) if is_first else store.model()
    files, pulled = _files_and_databases(model, paths, source, pull)
    with store.change("load", model=model, wait=wait, meanwhile=_import_loader) as change:
        if unknown := sorted(reading.keys() - ReadOptions.__dataclass_fields__):
            known = [*ReadOptions.__dataclass_fields__, *(load.__kwdefaults__ or ())]
            raise DataError(f"A load has no option '{unknown[0]}'. {suggest(unknown[0], known)}")
        options = LoadOptions(
            now=datetime.now(ZoneInfo(model.timezone)).replace(tzinfo=None),
            as_of=None if as_of is None else _moment(as_of, model),
            first_year=first_year,
            snapshot=snapshot,
            repeat="append" if append else "replace" if replace else None,
            max_rejects=max_rejects,
            source=source,
            full=full,
            reading=ReadOptions(**reading),
            progress=progress,
        )
        job = Load(change.draft, model, options)
        try:
            with explaining_failures(model):
                job.run(files, pulled)
        except NoSource as error:
            if not is_first:
                raise
            raise DataError(
                f"{error}\nThis folder has no {MODEL_FILE} yet, so the {DEFAULT_TEMPLATE} template was tried. "
                "For other data, draft a model first: `mart init --from FILE`."
            ) from error
        change.draft.discard = not job.report.changed
        change.draft.summary = ", ".join(dict.fromkeys(f.path.name for f in job.report.files if f.status == "loaded"))
        if job.report.changed:
            change.draft.start_syncing()
            progress("Refreshing cuboids")
            refresh(change.con, model, job.changes)
            progress("Publishing")
        if is_first:
            # Written only now, so that a refused first file leaves the folder free for another model.
            (store.folder / MODEL_FILE).write_text(model.text, encoding="utf-8")
            job.report.notes.insert(0, f"Started {MODEL_FILE} from the {DEFAULT_TEMPLATE} template.")
    return job.report


def _import_loader() -> None:
    """This takes about as long as copying a mart of five million facts."""
    import_module("etl.load")
    import_module("olap.cuboids")


def _files_and_databases(
    model: Model, paths: Sequence[Path | str], source: str | None, pull: Sequence[str]
) -> tuple[list[Path | str], list[Source]]:
    databases = model.databases
    files = [path for path in paths if str(path) not in databases or Path(path).exists()]
    names = [*pull, *(str(path) for path in paths if path not in files)]
    if not (files or names):
        names = [source] if source else list(databases)
    if not (files or names):
        raise DataError(f"Name the files or folders to load: {MODEL_FILE} has no database source to pull.")
    if unknown := [name for name in names if name not in databases]:
        raise DataError(f"The model has no database source '{unknown[0]}'. {suggest(unknown[0], databases)}")
    return files, [databases[name] for name in dict.fromkeys(names)]


def _moment(given: date | str, model: Model) -> datetime:
    try:
        value = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise DataError(f"'{given}' is not a date. Write --as-of as 2025-03-04 or 2025-03-04T21:30.") from None
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value.astimezone(ZoneInfo(model.timezone)).replace(tzinfo=None) if value.tzinfo else value
