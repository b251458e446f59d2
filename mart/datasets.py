"""From a file or the mart to the Dataset that the miners take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from etl.readers import ReadOptions
from mart.file_rows import file_rows
from mart.mining import opened
from mart.store import Store
from mining.columns import (
    Schema,
    as_categories,
    holds_numbers,
    holds_times,
    identifies_rows,
    names_groups,
    stray_text,
    typed_features,
)
from mining.dataset import Dataset
from mining.preparation import Step, parse_step
from mining.propensity.datasets import Cut, Extract, contact_dataset, extract, member_dataset
from mining.propensity.setup import Setup
from mining.spelling import find_name, find_names
from warehouse.errors import DataError
from warehouse.snapshot import Snapshot

ROW_ORDER = "row-order"
MOST_CONTACTS = 100_000
MOST_CLIENTS = 1_000_000
"""Of a mart's rows, the miners hold no more than these in memory unless told to."""


@dataclass(frozen=True)
class Source:
    """Which rows and columns to mine, as the user typed it. With no `data`, they come from the mart in `folder`."""

    folder: Path
    data: Path | None = None
    target: str | None = None
    positive: str | None = None
    with_duration: bool = False
    slices: tuple[str, ...] = ()
    dices: tuple[str, ...] = ()
    max_rows: int | None = None
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    ordinal: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def cut(self, most: int | None) -> Cut:
        return Cut(self.slices, self.dices, self.max_rows or most)


def load_dataset(source: Source, *, clients: bool = False) -> Dataset:
    """A file's rows, or the mart's extract: its contacts or, with `clients`, a row for each current client."""
    if source.data:
        frame = read_rows(source.data, source.reading, source.slices, source.dices)
        dataset = _from_file(frame, source.data.name, source)
    else:
        dataset = _from_mart(source, clients)
    kept = chosen_columns(source, list(dataset.features.columns), dataset.target)
    ordinal = dict(_order(text, kept) for text in source.ordinal)
    features = typed_features(dataset.features[kept], find_names(source.nominal, kept), ordinal)
    return replace(dataset, features=features, positive=source.positive or dataset.positive)


def mart_extract(
    snapshot: Snapshot, setup: Setup, source: Source, most: int | None = None, ordered: bool = True
) -> Extract:
    """An attribute that is unknown beforehand can still be the target."""
    with_after = setup.after if source.with_duration else [(source.target or "").strip().lower()]
    return extract(snapshot, setup, source.cut(most), with_after, ordered)


def load_test_rows(source: Source, path: Path, training: Dataset) -> Dataset:
    """A file with the training rows' columns and target. A mart's filters name levels, so they do not apply to it."""
    frame = read_rows(path, source.reading, *((source.slices, source.dices) if source.data else ()))
    outcome = typed_features(training.outcome.to_frame(), (), {})
    target = Schema.of(outcome).conform(frame, path.name).iloc[:, 0]
    return Dataset(path.name, Schema.of(training.features).conform(frame, path.name), target).labelled()


def read_rows(path: Path, reading: ReadOptions, slices: Sequence[str] = (), dices: Sequence[str] = ()) -> pd.DataFrame:
    with file_rows(path, reading, slices, dices) as (_, rows):
        return rows.df(date_as_object=True)


def declared_steps(folder: Path) -> dict[str, Step]:
    """The model's preparation steps, by their text."""
    section = Store(folder).model().section("mining")
    try:
        return {text: parse_step(text) for text in section.names("prepare")}
    except DataError as error:
        raise section.error("prepare", f"has a mistake. {error}") from error


def chosen_columns(source: Source, names: list[str], target: pd.Series | None) -> list[str]:
    known = names if target is None else [*names, str(target.name)]
    used, ignored = find_names(source.use, known) or names, find_names(source.ignore, known)
    if not (kept := [name for name in names if name in used and name not in ignored]):
        raise DataError("No attribute is left to learn from. Give a table with more columns, or name some with --use.")
    return kept


def _from_mart(source: Source, clients: bool) -> Dataset:
    snapshot, setup = opened(Store(source.folder))
    if clients:
        dataset = _clients(snapshot, setup, source)
    else:
        dataset = contact_dataset(setup, mart_extract(snapshot, setup, source, MOST_CONTACTS))
    names = [*dataset.features.columns, *([] if dataset.target is None else [str(dataset.target.name)])]
    target = source.target and find_name(source.target, names)
    if target not in dataset.features:
        return dataset
    # The mart's own target does not become an attribute: it is unknown beforehand.
    features = dataset.features.drop(columns=target)
    return replace(dataset, features=features, target=dataset.features[target], positive=None, trials=None)


def _clients(snapshot: Snapshot, setup: Setup, source: Source) -> Dataset:
    names = [name for name in setup.features if setup.describes_member(name)]
    # The history includes the last outcome, which is the target, and the rest of it changes every night.
    asked = find_names([*source.use, *filter(None, [source.target])], [*names, setup.target])
    history = [name for name in setup.history.columns if name in names and name not in asked]
    dataset = member_dataset(snapshot, setup, source.cut(MOST_CLIENTS), [name for name in names if name not in history])
    note = f"Left out as contact history: {', '.join(history)}. To keep one, name it in --use."
    return dataset.noting(note) if history else dataset


def _from_file(frame: pd.DataFrame, name: str, source: Source) -> Dataset:
    """Ids and dates are set aside unless the user asks for them: a model would only memorise them."""
    columns = list(frame.columns)
    target, group = (typed and find_name(typed, columns) for typed in (source.target, source.group))
    time = source.time and source.time != ROW_ORDER and find_name(source.time, columns)
    asked = find_names((*source.use, *source.nominal), columns)
    ignored = find_names(source.ignore, columns)
    free = [column for column in columns if column not in (target, group, time, *asked)]
    dates = [column for column in free if holds_times(frame[column])]
    ids = [column for column in free if column not in dates and identifies_rows(frame[column])]
    repeating = [column for column in ids if names_groups(frame[column])]
    group = group or max(repeating, key=lambda column: frame[column].nunique(), default=None)
    time = time or (len(dates) == 1 and dates[0])
    aside = [column for column in (*ids, *dates) if column not in ignored and not source.use]
    notes = [f"Left out as ids or dates: {', '.join(aside)}. To keep one, name it in --use."] if aside else []
    features = frame[
        [c for c in columns if c != target and (c in (*asked, *ignored) or c not in (group, time, *aside))]
    ]
    notes += filter(None, (stray_text(frame[column]) for column in free if column not in ignored))
    times = frame[time] if time else pd.Series(frame.index, name="row") if source.time else None
    if times is not None and not (holds_times(times) or holds_numbers(times)):
        raise DataError(
            f"'{time}' holds neither dates nor numbers, so it cannot order the rows. Choose another --time."
        )
    outcome = None if not target else frame[target] if holds_numbers(frame[target]) else _labels(frame[target])
    return Dataset(name, features, outcome, frame[group] if group else None, times, tuple(notes), given=frame)


def _labels(values: pd.Series) -> pd.Series:
    """Classes that differ only by case are one class, spelt the commonest way."""
    commonest = {str(name).casefold(): name for name in reversed(values.value_counts().index)}
    return as_categories(values, like=[name for name in commonest.values() if isinstance(name, str)])


def _order(text: str, columns: list[str]) -> tuple[str, list[str]]:
    column, equals, values = text.partition("=")
    if not equals:
        raise DataError(f"Cannot read --ordinal '{text}'. Write it as COLUMN=LOW,MIDDLE,HIGH.")
    return find_name(column, columns), values.split(",")
