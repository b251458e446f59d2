"""The measures' values for a report, each grouping read once."""

from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any

from olap.engine import Cells, run
from olap.formulas import is_count, value_sql
from olap.given import rows_sql
from olap.plan import base_measures
from olap.query import Filter, Keys
from olap.report.layout import Grouping, Layout
from warehouse.database import fetch
from warehouse.model import Measure

_SQL_TYPES = {int: "HUGEINT", float: "DOUBLE", bool: "BOOLEAN", date: "DATE", datetime: "TIMESTAMP"}


class Figures:
    def __init__(self, layout: Layout, measures: Iterable[str], sets: Iterable[Grouping]) -> None:
        self.layout = layout
        self.query = layout.query(tuple(dict.fromkeys(measures)), tuple(dict.fromkeys(sets)))
        self.notes: list[str] = []
        self.contenders: Container[Keys] = ()
        """The rows that ranks are taken among."""
        self._cells: dict[Grouping, Cells] = {}
        self._refiltered: dict[tuple[Any, ...], Cells] = {}

    def cells(self, grouping: Grouping) -> Cells:
        """Under the request's own filter. The sets that were foreseen are read together."""
        if grouping not in self._cells:
            query = self.query if grouping in self.query.sets else self.layout.query(self.query.measures, (grouping,))
            self._cells |= run(self.layout.snapshot, query, to_be_sorted=True)
        return self._cells[grouping]

    def values(self, measure: Measure, grouping: Grouping, rows: Iterable[Keys]) -> list[Any]:
        cells, place = self.cells(grouping), self.query.measures.index(measure.name)
        empty = cache(partial(self.empty, measure))
        return [found[place] if found else empty() for found in map(cells.get, rows)]

    def under(self, filter: Filter, measure: Measure, grouping: Grouping) -> Cells:
        """A measure's values under another filter."""
        key = (filter, measure.name, grouping)
        if key not in self._refiltered:
            query = self.layout.query((measure.name,), (grouping,), filter)
            self._refiltered[key] = run(self.layout.snapshot, query)[grouping]
        return self._refiltered[key]

    def empty(self, measure: Measure) -> Any:
        """The value over no facts."""
        if measure.function != "formula":
            return 0 if is_count(measure) else None
        cube = self.layout.cube
        return self.layout.snapshot.cached(
            ("empty", cube.name, measure.name),
            lambda: self.evaluate(measure, {part.name: [None] for part in base_measures(cube, [measure.name])})[0],
        )

    def evaluate(self, formula: Measure, parts: Mapping[str, Sequence[Any]]) -> list[Any]:
        """A formula's value for each position in the lists of its parts."""
        rows = rows_sql(
            {name: _sql_type(values) for name, values in parts.items()}, list(zip(*parts.values(), strict=True))
        )
        sql = f"SELECT {value_sql(self.layout.cube, formula)} FROM ({rows})"
        return [value for (value,) in fetch(self.layout.snapshot.con, sql)]


def _sql_type(values: Sequence[Any]) -> str:
    """That of an aggregate, from its values."""
    value = max((value for value in values if value is not None), key=bool, default=0)  # a missing count is 0
    if isinstance(value, Decimal):
        return f"DECIMAL(38, {max(-int(value.as_tuple().exponent), 0)})"
    return _SQL_TYPES.get(type(value), "VARCHAR")
