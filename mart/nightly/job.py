"""One night: load, retrain, score and report. Each step works from the mart's state, so any may be repeated."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from mart.folders import INBOX, OUTBOX
from mart.loading import load
from mart.mining import opened
from mart.mining.segments import assign_new_members
from mart.nightly.inbox import Intake, load_inbox, private_folder
from mart.nightly.report import write_report
from mart.nightly.runs import Run, logged_run
from mart.output.files import replacing, save
from mart.store import MODEL_FILE, Change, Store
from mart.templates import DEFAULT_TEMPLATE, template_text
from mining.propensity.setup import bounded
from warehouse.database import interruptible, scalar
from warehouse.errors import MartError
from warehouse.generations import protect
from warehouse.model import Model, parse_model
from warehouse.segments import saved_in
lazy from mart.mining.champion import train
lazy from mart.mining.scores import score, score_draft
lazy from mining.propensity.registry import champion_ids
lazy from mining.propensity.training import TooLittleData

_LIST = "call_list.csv"
_WARNING = "Warning: "


@dataclass(frozen=True)
class Settings:
    stale_days: int
    quiet_seconds: float
    keep_lists: int


def read_settings(model: Model) -> Settings:
    section = model.section("nightly")
    settings = Settings(
        stale_days=bounded(section, "stale_days", int, 3, 1, 36_500),
        quiet_seconds=bounded(section, "quiet_seconds", float, 2, 0, 3600),
        keep_lists=bounded(section, "keep_lists", int, 14, 1, 36_500),
    )
    section.finish()
    return settings


def run_night(store: Store) -> Run:
    """Never raises for a step's failure: that is in the run's `failures`, and the later steps do what they can."""
    is_first = not (store.folder / MODEL_FILE).exists() and (store.folder / INBOX).is_dir()
    try:
        model = parse_model(template_text(DEFAULT_TEMPLATE)) if is_first else store.model()
        settings = read_settings(model)
    except MartError:
        _withdraw_list(store)
        raise
    with logged_run(store.folder, model.settings.group) as run:
        _withdraw_list(store)
        _Night(store, model, settings, run).work()
    return run


def _withdraw_list(store: Store) -> None:
    """However a night ends, yesterday's list must not pass for today's: people may have opted out since."""
    (store.folder / OUTBOX / _LIST).unlink(missing_ok=True)


@dataclass
class _Night:
    store: Store
    model: Model
    settings: Settings
    run: Run
    intake: Intake = field(default_factory=Intake)
    story: list[str] = field(default_factory=list)
    unpulled_lists: list[str] = field(default_factory=list)

    def work(self) -> None:
        with self._step("Loading"):
            try:
                load_inbox(self.store, self.intake, self.settings.quiet_seconds, self._group, self._today)
            finally:
                self._pull_databases()
                self._tell_of_files()
        if self.store.generations.published() is None:
            self._tell(f"{_WARNING}the mart has no data yet. Put files in {self.store.folder / INBOX}.")
            return
        with self._step("Checking for new data"):
            self._warn_if_stale()
        if self.model.section("mining").keys:
            with self._step("Assigning segments"):
                self._assign_segments()
            with self._step("Training"):
                self._train()
            with self._step("Scoring"):
                self._list()
        with self._step("Reporting"):
            with self._in_outbox("report.html") as draft:
                write_report(draft, self.store, self.run, self.intake, self.story, self._today)
            self._tell(f"Wrote {OUTBOX}/report.html.")

    @property
    def _group(self) -> str | None:
        return self.model.settings.group

    @property
    def _today(self) -> date:
        return datetime.now(ZoneInfo(self.model.timezone)).date()

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            with interruptible():
                yield
        except Exception as error:  # whatever went wrong, the morning still needs its list and its report
            self._fail(name, error)

    def _fail(self, step: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, MartError) else f"{type(error).__name__}: {error}"
        self.run.failures.append(f"{step} failed: {cause}".splitlines()[0])
        self._tell(f"{step} failed: {cause}")

    def _tell(self, *lines: str) -> None:
        for line in lines:
            self.store.notify(line)
            self.story.append(line)
            if line.startswith(_WARNING):
                self.run.warnings.append(line.removeprefix(_WARNING))

    def _pull_databases(self) -> None:
        """Each database is a load of its own, so that one that is down holds up no other."""
        names: dict[str, list[str]] = {}
        for name, source in self.model.sources.items():
            if source.database:
                names.setdefault(source.database.url_env, []).append(name)
        for sources in names.values():
            failures = len(self.run.failures)
            with self._step(f"Pulling {', '.join(sources)}"):
                self.intake.loads.append(load(self.store, [], pull=sources))
            if len(self.run.failures) > failures:
                self.unpulled_lists += [name for name in sources if self.model.sources[name].feeds_list]

    def _tell_of_files(self) -> None:
        for report in self.intake.loads:
            for file in report.files:
                is_new = file.status == "loaded"
                self.run.files += is_new
                self.run.rows += file.loaded if is_new else 0
                self._tell(
                    f"{file.path.name}: {f'{file.loaded:,} of {file.read:,} rows were new' if is_new else file.status}."
                )
            self._tell(*report.notes)
        for path, reason in self.intake.rejected.items():
            self.run.failures.append(f"Set aside {path.name}.")
            self._tell(f"Set aside as {path.relative_to(self.store.folder)}: {reason}")
        for path, error in self.intake.failed.items():
            self._fail(f"Loading {path.name}", error)
        self._tell(*(f"{_WARNING}left {path.name} in the inbox: {why}." for path, why in self.intake.left.items()))

    def _warn_if_stale(self) -> None:
        """Data has stopped when the facts are old and tonight brought none; or, undated, when the last load is old."""
        snapshot, allowed = self.store.snapshot(), timedelta(self.settings.stale_days)
        sources = self.model.sources
        if any(file.loaded and sources[file.source].fact for load in self.intake.loads for file in load.files):
            return
        loaded = scalar(snapshot.con, "SELECT last_load_at_utc FROM mart_info")
        if snapshot.latest and self._today - snapshot.latest.date() > allowed:
            age = f"the newest fact is from {snapshot.latest:%Y-%m-%d}"
        elif loaded and datetime.now(UTC) - loaded.replace(tzinfo=UTC) > allowed:
            age = f"the last load was on {loaded:%Y-%m-%d}"
        else:
            return
        self._tell(f"{_WARNING}data has stopped arriving: {age}. Check what fills the inbox.")

    def _assign_segments(self) -> None:
        for name, saved in saved_in(self.store.snapshot().state).items():
            with self._step(f"Assigning {name}"):
                if count := assign_new_members(self.store, name):
                    self._tell(f"Gave {count:,} new {saved.role}{'s' * (count != 1)} a segment of {name}.")

    def _train(self) -> None:
        def score_too(change: Change) -> None:
            """It saves a copy of the file. If scoring is refused, the next step says why."""
            with suppress(MartError):
                score_draft(self.store, change)

        try:
            training = train(self.store, score_too)
        except TooLittleData as reason:
            self._tell(f"{_WARNING}there is no model yet. {reason}")
        else:
            self._tell(*training.notes)

    def _list(self) -> None:
        snapshot, setup = opened(self.store)
        self.run.model = next(reversed(champion_ids(snapshot)), None)
        if self.run.model is None or setup.member is None:
            return
        if self.unpulled_lists:
            raise MartError(f"{self.unpulled_lists[0]} was not pulled, so a list could name people who have opted out.")
        outbox = self.store.folder / OUTBOX
        rows, listed = score(self.store)
        dated = outbox / f"call_list_{listed.day}.csv"
        with self._in_outbox(dated.name) as draft:
            save(rows, draft)
        with self._in_outbox(_LIST) as draft:
            shutil.copyfile(dated, draft)
        self.run.listed = listed.size
        self._tell(*listed.notes, f"Wrote {OUTBOX}/{_LIST}.")
        others = set(outbox.glob("call_list_????-??-??.csv")) - {dated}
        for old in sorted(others, reverse=True)[self.settings.keep_lists - 1 :]:
            old.unlink()

    @contextmanager
    def _in_outbox(self, name: str) -> Iterator[Path]:
        outbox = private_folder(self.store.folder / OUTBOX, self._group)
        for leftover in outbox.glob(".mart-*"):  # of a run that was killed
            shutil.rmtree(leftover)
        with replacing(outbox / name) as draft:
            yield draft
            protect(draft, self._group)
