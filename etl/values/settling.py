"""Working out how a column is spelt, from its own values and then from its neighbours'."""

import re
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import duckdb

from etl.values import moments, numbers
from etl.values.parsing import as_text, native_kind
from etl.values.spelling import PLAIN, Spelling, folded, matches
from warehouse.database import Connection, connect, fetch
from warehouse.errors import DataError
from warehouse.sql import literal

if TYPE_CHECKING:
    from etl.readers import RawTable, ReadOptions

_NUMBER_KINDS = ("integer", "number", "decimal")
_MOST_SHAPES = 2000


@dataclass(frozen=True)
class _Question:
    """Something that a column may leave open, with patterns for the values that answer it and that ask it."""

    proofs: dict[str, str]
    open_to_both: str
    doubt: str
    remedy: str


def _day_and_month(first: str, second: str) -> str:
    # With dashes and a short year, 25-03-14 could also begin with its year, so it proves nothing.
    return rf"([a-z]+\.?,? )?({first})([-./ ]+({second})[-./ ]+\d{{4}}|[./]({second})[./]\d\d)(\D.*)?"


_LOW, _HIGH = "0?[1-9]|1[0-2]", r"1[3-9]|2\d|3[01]"
_UNEQUAL = "|".join(
    _day_and_month(f"0?{first}", "|".join(f"0?{second}" for second in range(1, 13) if second != first))
    for first in range(1, 13)
)
_DATE_ORDER = _Question(
    {"dmy": _day_and_month(_HIGH, _LOW), "mdy": _day_and_month(_LOW, _HIGH)},
    rf"{_UNEQUAL}|\d\d?[- ]\d\d?[- ]\d\d(\D.*)?",
    "could have the day or the month first",
    "--date-order dmy or --date-order mdy",
)
_DECIMAL_MARK = _Question(
    {".": f"[-+]?({numbers.SURELY_POINT})", ",": f"[-+]?({numbers.SURELY_COMMA})"},
    f"[-+]?({numbers.EITHER_POINT}|{numbers.EITHER_COMMA})",
    "could have a decimal mark or a thousands separator",
    "--decimal . or --decimal , to name the decimal mark",
)


def first_spelling(
    table: RawTable, index: int, kind: str, options: ReadOptions, con: Connection | None = None
) -> Spelling:
    """PLAIN, unless it might take 2.143 for a fraction where the file means thousands.

    That can take a look at the whole column, which needs `con` only if `table.sql` names a table there.
    """
    if kind not in _NUMBER_KINDS or table.types[index] != "VARCHAR" or index in table.stored_numbers:
        return PLAIN
    if options.decimal:
        return Spelling(decimal=",") if options.decimal == "," else PLAIN
    if kind == "integer":  # PLAIN leaves 2.143 unread.
        return PLAIN
    shown = _shown(table, _DECIMAL_MARK, index) or _shown(table, _DECIMAL_MARK)
    if shown == {"."} or (not shown and not _may_group_with_points(table)):
        return PLAIN
    with nullcontext(con) if con else connect() as reader:
        return settle(reader, table, index, kind, options)


def settle(con: Connection, table: RawTable, index: int, kind: str, options: ReadOptions) -> Spelling:
    """The spelling of a whole column. Values that fit no spelling are left for `parse` to turn into NULL."""
    column = _Column(con, table, index)
    native = native_kind(table.types[index])
    if kind in _NUMBER_KINDS and native == "text":
        return _number_spelling(column, kind, options)
    if kind in ("date", "timestamp") and native not in ("date", "timestamp"):
        return _date_spelling(column, options)
    return PLAIN


def _may_group_with_points(table: RawTable) -> bool:
    """Where the comma marks decimals, it does not separate fields."""
    return table.delimiter not in (",", None)


def _shown(table: RawTable, question: _Question, index: int | None = None) -> set[str]:
    """The answers that the first rows prove, in one column or in all."""
    cells = {
        cell.strip(" $€£").lower()
        for row in table.sample
        for position, cell in enumerate(row)
        if index in (None, position) and position not in table.stored_numbers and len(cell) < 50
    }
    return {answer for answer, proof in question.proofs.items() if any(map(re.compile(proof).fullmatch, cells))}


@dataclass(frozen=True)
class _Column:
    con: Connection
    table: RawTable
    index: int

    @property
    def text(self) -> str:
        return as_text(f"c{self.index}", self.table.types[self.index])

    def query(self, cleaned: str, selected: str, rest: str = "") -> list[tuple[Any, ...]]:
        """A query over the distinct values, as `value`, each with its number of `copies`."""
        distinct = f"SELECT {self.text} AS cell, count(*) AS copies FROM {self.table.sql} GROUP BY ALL"
        try:
            return fetch(self.con, f"SELECT {selected} FROM (SELECT {cleaned} AS value, * FROM ({distinct})) {rest}")
        except duckdb.Error as error:
            raise self.table.explain(error) from None

    def refuse(self, cell: str, fault: str) -> DataError:
        numbered = f"SELECT {self.text} AS cell, row_number() OVER () - 1 AS position FROM {self.table.sql}"
        [(position,)] = fetch(self.con, f"SELECT min(position) FROM ({numbered}) WHERE cell = {literal(cell)}")
        [line] = self.table.line_numbers([position])
        name = self.table.columns[self.index]
        return DataError(f"{self.table.name}, line {line:,}: {cell.strip()!r} in column '{name}' {fault}.")

    def answer(self, question: _Question, cleaned: str, usual: str | None = None) -> str:
        """What the column's values prove, else what its neighbours' do, else the `usual` answer if there is one."""
        counts = [f"coalesce(sum(copies) FILTER {_where(proof)}, 0)" for proof in question.proofs.values()]
        [(*votes, doubtful)] = self.query(
            cleaned, f"{', '.join(counts)}, min(cell) FILTER {_where(question.open_to_both)}"
        )
        support = dict(zip(question.proofs, votes, strict=True))
        if doubtful is None:
            return max(support, key=lambda answer: support[answer])
        proven = {answer for answer, count in support.items() if count} or _shown(self.table, question)
        if len(proven) == 1:
            return proven.pop()
        if usual and not proven:
            return usual
        evidence = "other values are written both ways" if proven else "no other value shows which"
        raise self.refuse(doubtful, f"{question.doubt}, and {evidence}. Give {question.remedy}")


def _where(pattern: str) -> str:
    return f"(WHERE {matches('value', pattern)})"


def _number_spelling(column: _Column, kind: str, options: ReadOptions) -> Spelling:
    currency = f"regexp_extract(lower(cell), {literal(numbers.CURRENCY)})"
    signs = column.query(
        currency,
        "min(cell)",
        f"WHERE value <> '' AND {numbers.looks_numeric('cell')} GROUP BY value ORDER BY sum(copies)",
    )
    if len(signs) > 1:
        raise column.refuse(
            signs[0][0], f"has another currency sign than {signs[-1][0]!r}. Use one currency throughout"
        )
    if column.index in column.table.stored_numbers:
        return Spelling(decimal=".")
    if options.decimal:
        return Spelling(decimal=options.decimal)
    usual = None
    if kind != "integer" and not _may_group_with_points(column.table):
        [(has_comma,)] = column.query("cell", "bool_or(contains(value, ','))")
        usual = None if has_comma else "."
    return Spelling(decimal=column.answer(_DECIMAL_MARK, numbers.signed("cell"), usual))


def _date_spelling(column: _Column, options: ReadOptions) -> Spelling:
    shape = f"translate({folded('cell')}, '012345678', '999999999')"
    shapes = column.query(
        shape,
        "value, sum(copies)",
        f"WHERE contains(value, '9') AND strlen(value) < 80 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MOST_SHAPES}",
    )
    order = options.date_order or column.answer(_DATE_ORDER, folded("cell"))
    found = [known for shape, _ in shapes if (known := moments.format_of(shape, order))]
    formats = tuple(dict.fromkeys(form for form, _ in found))
    serials = sum(copies for shape, copies in shapes if moments.SERIAL_SHAPE.fullmatch(shape))
    return Spelling(
        formats=formats,
        rewrites=tuple(dict.fromkeys(rewrite for _, rewrites in found for rewrite in rewrites)),
        last_year=datetime.now(UTC).year + 1 if any("%y" in form for form in formats) else None,
        # A stray number among dates is a mistake, not a date.
        serials=2 * serials > sum(copies for _, copies in shapes),
    )
