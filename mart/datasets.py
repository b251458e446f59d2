"""From a file or the mart to the Dataset that the miners take."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from etl.readers import ReadOptions, typed_table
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
from mining.preparation import Step
from mining.profile import Profile, profile_table
from mining.spelling import find_name, find_names
from warehouse.database import Connection, connect, fetch, scalar
from warehouse.errors import DataError, QueryError
from warehouse.sql import ident, idents, literal

ROW_ORDER = "row-order"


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
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    ordinal: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)


def load_dataset(source: Source, *, clients: bool = False) -> Dataset:
    """A file's rows, or the mart's extract: its contacts or, with `clients`, a row for each current client."""
    if source.data:
        with open_rows(source) as (con, rows):
            dataset = _from_file(_frame(con, rows), source.data.name, source)
    else:
        dataset = _from_mart(source, clients)
    kept = chosen_columns(source, list(dataset.features.columns), dataset.target)
    features = dataset.features[kept]
    ordinal = dict(_order(text, kept) for text in source.ordinal)
    features = typed_features(features, find_names(source.nominal, kept), ordinal)
    return replace(dataset, features=features, positive=source.positive or dataset.positive)


def load_test_rows(source: Source, path: Path, training: Dataset) -> Dataset:
    """A file with the training rows' columns and target."""
    # A mart's filters name levels, which a file need not have.
    filtered = source if source.data else replace(source, slices=(), dices=())
    with open_rows(replace(filtered, data=path)) as (con, rows):
        frame = _frame(con, rows)
    name, outcome = str(training.outcome.name), training.outcome
    target = Schema.of(typed_features(outcome.to_frame(), (), {})).conform(frame, path.name)[name]
    return Dataset(path.name, Schema.of(training.features).conform(frame, path.name), target).labelled()


def read_rows(path: Path, reading: ReadOptions) -> pd.DataFrame:
    """A file as it is, with its own column names."""
    with open_rows(Source(Path(), path, reading=reading)) as (con, rows):
        return _frame(con, rows)


@contextmanager
def open_rows(source: Source) -> Iterator[tuple[Connection, str]]:
    """The source's rows inside DuckDB: a connection, and the name of a table or view on it."""
    with TemporaryDirectory(prefix="mart-") as scratch, connect(temp_directory=scratch) as con:
        if source.data is None:
            raise NotImplementedError
        rows = typed_table(con, source.data, source.reading, Path(scratch))
        if not scalar(con, f"SELECT count(*) FROM {rows}"):
            raise DataError(f"{source.data.name} has no rows.")
        if source.slices or source.dices:
            types = {name: kind for name, kind, *_ in fetch(con, f"DESCRIBE {rows}")}
            conditions = [_condition(con, text, types, whole=True) for text in source.slices]
            conditions += [_condition(con, text, types, whole=False) for text in source.dices]
            con.execute(f"DELETE FROM {rows} WHERE ({' AND '.join(conditions)}) IS NOT TRUE")
            if not scalar(con, f"SELECT count(*) FROM {rows}"):
                raise DataError(f"No row of {source.data.name} has {' and '.join(source.slices + source.dices)}.")
        yield con, rows


def profile_source(source: Source) -> Profile:
    with open_rows(source) as (con, rows):
        names = [name for name, *_ in fetch(con, f"DESCRIBE {rows}")]
        target = source.target and find_name(source.target, names)
        kept = chosen_columns(source, names, None)
        con.execute(f"CREATE TEMP VIEW chosen AS SELECT {idents(n for n in names if n in (*kept, target))} FROM {rows}")
        return profile_table(con, "chosen", target, source.positive, find_names(source.nominal, names))


def declared_steps(folder: Path) -> dict[str, Step]:
    return {}


def chosen_columns(source: Source, names: list[str], target: pd.Series | None) -> list[str]:
    known = names if target is None else [*names, str(target.name)]
    used, ignored = find_names(source.use, known) or names, find_names(source.ignore, known)
    if not (kept := [name for name in names if name in used and name not in ignored]):
        raise DataError("No attribute is left to learn from. Give a table with more columns, or name some with --use.")
    return kept


def _frame(con: Connection, rows: str) -> pd.DataFrame:
    return con.execute(f"FROM {rows}").df(date_as_object=True)


def _from_mart(source: Source, clients: bool) -> Dataset:
    raise NotImplementedError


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


def _condition(con: Connection, text: str, types: dict[str, str], whole: bool) -> str:
    """A slice or a dice of a file's column. `whole` takes the value as it stands, commas and all."""
    typed, equals, members = text.partition("=")
    if not equals:
        raise QueryError(f"Cannot read '{text}'. Write COLUMN=A, COLUMN=A,B, COLUMN=A..B or COLUMN!=A.")
    name = find_name(typed.removesuffix("!"), types)
    kind = "DOUBLE" if types[name].endswith(("INT", "INTEGER")) else types[name]
    column = f"lower({ident(name)})" if kind == "VARCHAR" else ident(name)

    def value(member: str) -> str:
        cast = f"TRY_CAST(lower({literal(member.strip())}) AS {kind})"
        if scalar(con, f"SELECT {cast} IS NULL"):
            raise QueryError(f"'{member}' is not a value that '{name}' could hold. Correct '{text}'.")
        return cast

    tests = []
    for member in [members] if whole else members.split(","):
        low, dots, high = member.partition("..")
        if dots and not whole:
            ends = [f"{column} {side} {value(end)}" for side, end in ((">=", low), ("<=", high)) if end.strip()]
            tests.append(" AND ".join(ends) or "TRUE")
        else:
            tests.append(f"{column} = {value(member)}")
    return f"({' OR '.join(tests)}) IS {'NOT ' * typed.endswith('!')}TRUE"
