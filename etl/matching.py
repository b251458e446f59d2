"""Which of the model's sources a file is, and where in it each column is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from etl.options import LoadOptions
from etl.readers import RawTable, ReadOptions, normal_header, open_table
from warehouse.database import Connection
from warehouse.errors import DataError, suggest
from warehouse.model import Column, Model, Source

MONTH, DAY, WEEKDAY = "_month", "_day", "_weekday"


class NoSource(DataError):
    """The file is not one that the model describes."""


@dataclass(frozen=True)
class Match:
    source: Source
    table: RawTable
    reading: ReadOptions
    places: dict[str, int]
    """The position in the file of each column that it has."""
    columns: tuple[Column, ...]


def match_file(con: Connection, model: Model, path: Path, options: LoadOptions, scratch: Path) -> list[Match]:
    """Every source that claims the file by name; else the one whose headers fit it best."""
    sources = list(model.sources.values())
    if options.source and options.source not in model.sources:
        raise DataError(f"The model has no source '{options.source}'. {suggest(options.source, model.sources)}")
    name = path.name.lower()
    named = [s for s in sources if any(fnmatchcase(name, pattern.lower()) for pattern in s.files)]
    named = [model.sources[options.source]] if options.source else named
    candidates = named or [source for source in sources if not source.files]
    if not candidates:
        raise NoSource(f"{path} matches no source's `files` pattern. Rename it, or say which it is with --source.")

    known = frozenset(h for source in candidates for column in _wanted(source) for h in _headers(source, column.name))
    tables: dict[ReadOptions, RawTable | DataError] = {}
    matches = []
    for source in candidates:
        reading = _reading(source, options)
        if reading not in tables:
            try:
                tables[reading] = open_table(con, path, reading, scratch, known, options.max_rejects)
            except DataError as error:
                tables[reading] = error
        if isinstance(table := tables[reading], RawTable):
            matches.append(_match(source, table, reading))
        elif named:
            raise table
    fitting = [match for match in matches if not _missing(match)]
    if named and len(fitting) == len(named):
        return list(map(_without_repeats, fitting))
    if named or not fitting:
        unread = next((error for error in tables.values() if isinstance(error, DataError)), None)
        raise unread or _refusal([match for match in matches if _missing(match)], claimed=bool(named))
    best, *rivals = (match for match in fitting if _fit(match) == max(map(_fit, fitting)))
    if rivals:
        raise DataError(
            f"{path} has the columns of both {best.source.name} and {rivals[0].source.name}. Say which it is with "
            "--source, or give those sources `files` patterns in mart.toml."
        )
    return [_without_repeats(best)]


def match_table(source: Source, table: RawTable, options: LoadOptions) -> Match:
    """Rows whose source is known."""
    match = _match(source, table, _reading(source, options))
    if _missing(match):
        raise _refusal([match], claimed=True)
    return _without_repeats(match)


def _reading(source: Source, options: LoadOptions) -> ReadOptions:
    given = {key: value for key, value in vars(options.reading).items() if value is not None}
    return ReadOptions(**{**source.read_options, **given})


def _fit(match: Match) -> tuple[int, int, bool]:
    """Of two sources with as many columns, one that lists other headers than the file's is the worse fit."""
    source, headers = match.source, match.table.columns
    listed = [name for name in match.places if name in source.headers]
    strays = sum(normal_header(headers[match.places[name]]) not in _headers(source, name)[:-1] for name in listed)
    return len(match.places), -strays, source.database is None


def _date_parts(source: Source) -> dict[str, tuple[Column, str]]:
    if (calendar := source.calendar) is None:
        return {}
    parts = [
        (Column(MONTH, "month", required=True), calendar.month),
        (Column(DAY, "integer", required=True, min=1, max=31), calendar.day),
        (Column(WEEKDAY, "weekday", required=True), calendar.weekday),
    ]
    return {column.name: (column, header) for column, header in parts if header}


def _needed(source: Source) -> list[Column]:
    return [*source.columns, *(column for column, _ in _date_parts(source).values())]


def _wanted(source: Source) -> list[Column]:
    return [*_needed(source), *source.optional]


def _spellings(source: Source, name: str) -> tuple[str, ...]:
    part = _date_parts(source).get(name)
    return (part[1],) if part else (*source.headers.get(name, ()), name)


def _headers(source: Source, name: str) -> list[str]:
    return [normal_header(header) for header in _spellings(source, name)]


def _spelt_out(source: Source, table: RawTable) -> dict[str, int]:
    """Headers that differ only in punctuation, or not at all, go to the columns that spell them out, in turn."""
    places: dict[str, int] = {}
    for name, texts in source.headers.items():
        exact = [place for text in texts for place, header in enumerate(table.columns) if header == text]
        if free := [place for place in exact if place not in places.values()]:
            places[name] = free[0]
    return places


def _match(source: Source, table: RawTable, reading: ReadOptions) -> Match:
    headers = [normal_header(header) for header in table.columns]
    spelt_out = _spelt_out(source, table)
    places, columns = {}, []
    for column in _wanted(source):
        alike = (headers.index(header) for header in _headers(source, column.name) if header and header in headers)
        if (place := spelt_out.get(column.name, next(alike, None))) is not None:
            places[column.name] = place
            columns.append(replace(column, values={**column.values, **source.values.get(column.name, {})}))
    return Match(source, table, reading, places, tuple(columns))


def _missing(match: Match) -> list[str]:
    return [_spellings(match.source, c.name)[0] for c in _needed(match.source) if c.name not in match.places]


def _without_repeats(match: Match) -> Match:
    headers = [normal_header(header) for header in match.table.columns]
    unused = {header for place, header in enumerate(headers) if header and place not in match.places.values()}
    for place in match.places.values():
        if headers[place] in unused:
            raise DataError(f"{match.table.name} has two columns named '{match.table.columns[place]}'. Remove one.")
    return match


def _refusal(matches: Iterable[Match], claimed: bool) -> DataError:
    nearest = max(matches, key=lambda match: len(match.places) - len(_missing(match)) / 2 if match.places else -999)
    source, table = nearest.source, nearest.table
    unused = [header for place, header in enumerate(table.columns) if header and place not in nearest.places.values()]
    message = (
        f"{table.name} fits no source of the model. The nearest, {source.name}, needs these missing columns: "
        f"{', '.join(_missing(nearest))}."
        + (f" The file also has: {', '.join(unused[:30])}." if unused else "")
        + f" Add the columns, list their other names under sources.{source.name}.headers in mart.toml, or leave them"
        + " out of its `columns`."
    )
    # A file with most of a source's columns is a damaged delivery, which a folder load must not pass over.
    return DataError(message) if claimed or len(nearest.places) > len(_missing(nearest)) else NoSource(message)
