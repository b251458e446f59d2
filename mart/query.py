"""Cube queries from Python."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any
from weakref import ref

from mart.engines import snapshot_for
from mart.output.relations import Tabular, batches
from mart.result import Result
from mart.store import Store
from olap import report
from olap.members import key_text
from olap.request import Condition, Request, parse_dice, parse_slice
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.table import Row, Table
lazy from mart.output.files import save

_FACTS_SHOWN = 100


class CubeQuery(Result):
    """Each method returns a new query. Nothing runs until the rows are used, and they are always the latest data's."""

    def __init__(self, store: Store, request: Request, engine: str = "duckdb") -> None:
        self._store = store
        self._engine = engine
        self._request = request
        self._answered: tuple[ref[Snapshot], Table] | None = None

    @property
    def request(self) -> Request:
        return self._request

    def measures(self, *names: str) -> CubeQuery:
        """Add measures, or derived columns such as `change(contacts)`."""
        return self._with(measures=(*self._request.measures, *_texts(names)))

    def by(self, *levels: str) -> CubeQuery:
        return self._with(by=(*self._request.by, *_texts(levels)))

    def rollup(self, *levels: str) -> CubeQuery:
        """Group by a level, with a subtotal for each level above it and a grand total."""
        return self._with(rollup=(*self._request.rollup, *_texts(levels)))

    def drill_down(self, /, *text: str, **member: Any) -> CubeQuery:
        """The children of one member: `drill_down(year=2009)`. Drill again to go further down."""
        given = _conditions(text, member, dice=False)
        if len(given) != 1:
            raise QueryError("A drill-down takes one member, as in drill_down(year=2009).")
        earlier = [self._request.drill_down] if self._request.drill_down else []
        return self._with(drill_down=given[0], conditions=(*self._request.conditions, *earlier))

    def slice(self, /, *texts: str, **members: Any) -> CubeQuery:
        """Keep a member of each level: `slice(year=2009, job="student")`. Text is always one member's name."""
        return self._where(_conditions(texts, members, dice=False))

    def dice(self, /, *texts: str, **members: Any) -> CubeQuery:
        """Keep several: `dice(job=["student", "retired"], year=range(2008, 2010), month="2009-01..2009-06")`."""
        return self._where(_conditions(texts, members, dice=True))

    def exclude(self, /, **members: Any) -> CubeQuery:
        """Leave out what `dice` would keep of each level. Unknown members stay."""
        return self._where([replace(each, negated=True) for each in _conditions((), members, dice=True)])

    def pivot(self, level: str) -> CubeQuery:
        return self._with(pivot=level)

    def as_is(self, on: bool = True) -> CubeQuery:
        """Group and filter by today's attributes, not those at the time of each fact."""
        return self._with(as_is=on)

    def no_cuboids(self) -> CubeQuery:
        return self._with(use_cuboids=False)

    def having(self, *thresholds: str) -> CubeQuery:
        """Keep the rows that pass, as in `having("contacts >= 100")`."""
        return self._with(having=(*self._request.having, *_texts(thresholds)))

    def sort(self, *columns: str) -> CubeQuery:
        """Order the rows, as in `sort("contacts:desc", "job")`."""
        return self._with(sort=_texts(columns))

    def top(self, count: int) -> CubeQuery:
        """The largest members by the first sorted or listed measure, and one row for all the others."""
        return self._with(top=count)

    def limit(self, count: int) -> CubeQuery:
        return self._with(limit=count)

    def drill_through(self) -> CubeQuery:
        """The fact rows that pass the filters. Iterating over them or saving them takes little memory."""
        return self._with(drill_through=True)

    def explain(self) -> str:
        """The table chosen, why, and the SQL."""
        return report.explain(self._snapshot(), self._request)

    @property
    def table(self) -> Table:
        snapshot = self._snapshot()
        answered = self._answered
        if answered is None or answered[0]() is not snapshot:
            answered = self._answered = ref(snapshot), report.answer(snapshot, self._request)
        return answered[1]

    @property
    def columns(self) -> list[str]:
        return self._head().columns

    @property
    def notes(self) -> tuple[str, ...]:
        if self._request.drill_through:
            return report.drill_through(self._snapshot(), self._request)[1]
        return self.table.notes

    def rows(self) -> list[Row]:
        """Run the query."""
        self._answered = None
        return super().rows()

    def save(self, path: Path | str) -> None:
        save(self._streamed(), path)

    def chart(self, path: Path | str) -> None:
        Result(report.answer(self._snapshot(), self._request, for_chart=True)).chart(path)

    def __iter__(self) -> Iterator[Row]:
        result = self._streamed()
        return iter(result.rows) if isinstance(result, Table) else (row for rows in batches(result) for row in rows)

    def __len__(self) -> int:
        result = self._streamed()
        return len(result.rows) if isinstance(result, Table) else int(result.count("*").fetchall()[0][0])

    def __repr__(self) -> str:
        return repr(self._head())

    def _repr_html_(self) -> str:
        return self._head()._repr_html_()

    def _head(self) -> Result:
        """Enough for a look, without fetching millions of fact rows."""
        if not self._request.drill_through or (count := len(self)) <= _FACTS_SHOWN:
            return Result(self.table)
        first = self.limit(_FACTS_SHOWN).table
        return Result(replace(first, notes=(*first.notes, f"The first {_FACTS_SHOWN} of {count:,} rows.")))

    def _streamed(self) -> Tabular:
        if not self._request.drill_through:
            return self.table
        snapshot = self._snapshot()
        return snapshot.cursor().sql(report.drill_through(snapshot, self._request)[0])

    def _snapshot(self) -> Snapshot:
        return snapshot_for(self._store, self._engine)

    def _with(self, **changes: Any) -> CubeQuery:
        return CubeQuery(self._store, replace(self._request, **changes), self._engine)

    def _where(self, conditions: list[Condition]) -> CubeQuery:
        return self._with(conditions=(*self._request.conditions, *conditions))


def _texts(given: Iterable[str | Iterable[str]]) -> tuple[str, ...]:
    """Names given one by one, or as a list."""
    return tuple(str(name) for item in given for name in (item if _is_several(item) else [item]))


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _conditions(texts: Iterable[str], members: dict[str, Any], dice: bool) -> list[Condition]:
    parse = parse_dice if dice else parse_slice
    return [
        *(parse(str(text)) for text in texts),
        *(
            parse(f"{level}={value}") if isinstance(value, str) else _condition(level, value)
            for level, value in members.items()
        ),
    ]


def _condition(level: str, value: Any) -> Condition:
    if isinstance(value, range) and value and value.step == 1:
        value = slice(value[0], value[-1])
    if isinstance(value, slice):
        low, high = ("" if end is None else _name(end) for end in (value.start, value.stop))
        return Condition(level, ranges=((low, high),))
    if isinstance(value, tuple) and len(value) == 2 and not all(isinstance(item, str) for item in value):
        raise QueryError(f"A pair for {level} could be two members or a range. Write [A, B] or slice(A, B).")
    return Condition(level, tuple(map(_name, value if _is_several(value) else [value])))


def _name(value: Any) -> str:
    return key_text(value.date() if isinstance(value, datetime) and value.time() == time() else value)
