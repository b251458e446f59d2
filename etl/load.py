"""One load: any number of files into a draft of the mart."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from etl import forgetting, keyless, ledger
from etl.dates import summarise_facts
from etl.facts import FactWriter
from etl.history.observations import Observer
from etl.history.trees import rebuild_trees
from etl.history.versions import derive_versions
from etl.ledger import Delivery
from etl.matching import NoSource, match_file
from etl.options import LoadOptions, LoadReport
from etl.readers import list_files
from etl.staging import Staged, Stager
from warehouse.changes import Changes
from warehouse.database import is_utf8, scalar
from warehouse.errors import DataError
from warehouse.generations import Draft
from warehouse.model import Dimension, MemberList, Model, Source
from warehouse.sql import ident, idents
lazy from etl.pulling import Pull

_DIGESTS_AT_ONCE = 4


class Load:
    def __init__(self, draft: Draft, model: Model, options: LoadOptions) -> None:
        self._draft, self._con, self._model, self._options = draft, draft.con, model, options
        self._observers: dict[str, Observer] = {}
        self.report = LoadReport()
        self._writers = {name: FactWriter(draft.con, fact, self.report.notes) for name, fact in model.facts.items()}
        self._ahead: tuple[Delivery, Stager] | None = None
        self.changes = Changes()

    def run(self, paths: Iterable[Path | str], pulled: Iterable[Source] = ()) -> None:
        files = [Path(path) for path in paths]
        deliveries = [*(self._deliveries(files) if files else ()), *map(self._pull, pulled)]
        deliveries.sort(key=lambda delivery: (delivery.as_of, delivery.stem))
        self.report.files = [delivery.report for delivery in deliveries]
        facts = [delivery for delivery in deliveries if _only_facts(delivery)]
        first = next((delivery for delivery in facts if not ledger.is_loaded(self._con, delivery)), None)
        with ExitStack() as background:
            if first and len(facts) < len(deliveries):
                self._ahead = first, self._stager(first)
                background.enter_context(self._ahead[1].parsing_ahead())
            self._load(deliveries)

    def _load(self, deliveries: list[Delivery]) -> None:
        """Members first, so that facts are keyed once, against the history as all these files leave it."""
        waiting: list[tuple[Delivery, Staged | None]] = []
        for delivery in deliveries:
            if not ledger.is_loaded(self._con, delivery):
                ledger.enter(self._con, delivery, self._draft.generation)
            elif ledger.reopen(self._con, delivery):
                self._make_way(delivery)
            else:
                self._pass_over(delivery)
                continue
            waiting.append((delivery, None if _only_facts(delivery) else self._describe(delivery)))
        if not waiting:
            return
        self._derive_history()
        for delivery, staged in waiting:
            if fact := delivery.match.source.fact:
                self._add_facts(self._writers[fact.name], delivery, staged or self._stage(delivery))
            ledger.record_counts(self._con, delivery)
        self._finish()

    def _deliveries(self, paths: list[Path]) -> list[Delivery]:
        files, self.report.skipped = list_files(paths)
        deliveries = []
        pool = ThreadPoolExecutor(_DIGESTS_AT_ONCE)
        digests = {path: pool.submit(ledger.digest_of, path) for path in files}
        pool.shutdown(wait=False)
        for path in files:
            if not is_utf8(path):
                raise DataError(f"The name of {path} or of its folder is not UTF-8. Rename it.")
            try:
                matches = match_file(self._con, self._model, path, self._options, self._draft.scratch)
            except NoSource:
                if path in paths:
                    raise
                self.report.skipped.append((path, "it fits no source of the model"))
                continue
            digest, dated = digests[path].result, self._options.as_of or ledger.date_in_name(path.name)
            deliveries += [Delivery(match, digest, dated, self._options) for match in matches]
        if not deliveries:
            reasons = "".join(f"\n  {path}: {reason}" for path, reason in self.report.skipped[:20])
            raise DataError(f"There is nothing to load in {', '.join(map(str, paths))}.{reasons}")
        return deliveries

    def _pull(self, source: Source) -> Delivery:
        return Pull(self._con, source, self._options, self._model.timezone, self._draft.scratch).fetch()

    def _make_way(self, delivery: Delivery) -> None:
        self.report.notes.append(f"{delivery.path.name} was read again, for the columns that the model has gained.")
        for dimension in delivery.match.source.dimensions:
            self._observer(dimension).touch_everyone()
        if fact := delivery.match.source.fact:
            self._writers[fact.name].delete(f"file_id = {delivery.file_id}")

    def _pass_over(self, delivery: Delivery) -> None:
        if delivery.is_pulled:
            return
        delivery.report.status = "already loaded"
        if self._options.first_year and delivery.match.source.calendar:
            self.report.notes.append(f"To date {delivery.path.name} afresh, load it with --replace.")

    def _stager(self, delivery: Delivery) -> Stager:
        return Stager(self._con, delivery, self._model.timezone, self.report.notes)

    def _stage(self, delivery: Delivery) -> Staged:
        self._options.progress(f"Reading {delivery.path.name}")
        allowance = self._options.max_rejects - sum(file.set_aside for file in self.report.files)
        if delivery.match.source.feeds_list:
            allowance = 0  # an opt-out that was set aside would not be honoured
        stager = self._ahead[1] if self._ahead and self._ahead[0] is delivery else self._stager(delivery)
        staged = stager.stage(allowance)
        if count := delivery.report.set_aside:
            self.report.notes.append(
                f"{count:,} bad row{'s' * (count != 1)} of {delivery.path.name} {'was' if count == 1 else 'were'} "
                'set aside. See: mart sql "from rejected_rows"'
            )
        return forgetting.screen(self._con, self._model, delivery, staged, self.report.notes)

    def _describe(self, delivery: Delivery) -> Staged:
        """Record what the file says about members."""
        staged = self._stage(delivery)
        for table in delivery.match.source.into:
            if isinstance(table, Dimension):
                described = forgetting.without_forgotten(self._con, table, staged)
                delivery.report.loaded = self._observer(table).observe(delivery, described)
            elif isinstance(table, MemberList):
                listed = forgetting.without_forgotten(self._con, self._model.dimensions[table.dimension], staged)
                rows = f"SELECT {idents(column.name for column in table.loaded)} FROM {listed.rows}"
                name = ident(table.table)
                delivery.report.loaded = scalar(self._con, f"INSERT INTO {name} {rows} EXCEPT FROM {name}")
        if not delivery.match.source.fact:
            self._con.execute(f"DROP TABLE {staged.table}; DROP TABLE IF EXISTS {staged.table}_seen")
        return staged

    def _observer(self, dimension: Dimension) -> Observer:
        if dimension.name not in self._observers:
            self._observers[dimension.name] = Observer(self._con, dimension)
        return self._observers[dimension.name]

    def _derive_history(self) -> None:
        for dimension in self._model.dimensions.values():
            for include in dimension.includes:
                if included := self._observers.get(include.dimension.name):
                    self._observer(dimension).touch_those_including(include.key, included)
            if dimension.name not in self._observers:
                continue
            self._options.progress(f"Updating the history of {dimension.name}")
            revision = derive_versions(self._model, self._observers[dimension.name])
            self.changes.altered[dimension.name] = revision.altered
            for writer in self._writers.values():
                for reference in writer.fact.references:
                    if revision.affected and reference.dimension.name == dimension.name:
                        writer.rekey(reference, revision.affected)

    def _add_facts(self, writer: FactWriter, delivery: Delivery, staged: Staged) -> None:
        self._options.progress(f"Adding the rows of {delivery.path.name}")
        keyed = writer.key(delivery, staged)
        if delivery.is_keyless and not delivery.is_reread:
            keyless.admit(self._model, writer, delivery, keyed.rows, self._draft.generation, self.report.notes)
        writer.merge(delivery, keyed)

    def _finish(self) -> None:
        grown = {name for writer in self._writers.values() for name in writer.gained_placeholders}
        for name in grown | self._observers.keys():
            rebuild_trees(self._con, self._model.dimensions[name])
        self.changes.facts = {name: writer.changes for name, writer in self._writers.items() if writer.is_changed}
        summarise_facts(self._con, self._model)


def _only_facts(delivery: Delivery) -> bool:
    source = delivery.match.source
    return source.into == (source.fact,)
