"""The one page that says whether this morning's list can be believed."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from mart.mining import tables
from mart.mining.state import SCORING
from mart.nightly.inbox import Intake
from mart.nightly.runs import Run
from mart.query import CubeQuery
from mart.reports import save_report
from mart.store import Store
from mining.report.charts import bars
from mining.report.page import Block, Section
from olap.request import Request
from warehouse import scores
from warehouse.table import Table

_LISTED = 10


def write_report(path: Path, store: Store, run: Run, intake: Intake, story: Sequence[str], today: date) -> None:
    verdict = [*run.failures, *(f"Warning: {warning}" for warning in run.warnings)] or ["Nothing needs attention."]
    sections = [Section("Attention", verdict)]
    if run.model and (summary := tables.champion_summary(store)):
        importance = bars("What moves the scores", dict(tables.importance_table(store).rows), "share")
        lift = {f"decile {row[0]}": row[2] for row in tables.lift_table(store).rows}
        charts = [bars("Lift on the test rows", lift, "times the average rate"), importance]
        sections.append(Section("The model", [f"The champion is {summary}.", *charts, tables.models_table(store)]))
    if run.listed is not None and SCORING in store.snapshot().state:
        sections.append(Section("Top of the list", [tables.call_list_table(store, _LISTED)]))
        sections.append(Section("Earlier lists, predicted against actual", _track_record(store)))
        sections.append(Section("Drift", ["A shift of 0.25 or more counts as drift.", tables.drift_table(store)]))
    sections.append(Section("What was done", [*(report.table for report in intake.loads), *story]))
    save_report(path, f"Nightly report, {today}", sections)


def _track_record(store: Store) -> list[Block]:
    if scores.scores_cube(store.snapshot().model) is None:
        return ["The facts are not dated by day, so they cannot be matched with lists."]
    by_decile, by_pick = (CubeQuery(store, Request(scores.CUBE)).by(level).table for level in ("decile", "pick"))
    if not by_decile.rows:
        return ["No contact has followed a list yet."]
    shown: list[Table] = [by_decile, by_pick] if len(by_pick.rows) > 1 else [by_decile]
    return list(shown)
