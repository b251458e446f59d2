"""The measures' values for a report, each grouping read once."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from olap.compile import value_sql
from olap.engine import Cells, run
from olap.plan import base_measures
from olap.query import Filter, Keys
from olap.report.layout import Grouping, Layout
from warehouse.database import fetch
from warehouse.model import Measure
from warehouse.sql import ident, literal

Values = dict[Keys, Any]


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
            self._cells |= run(self.layout.snapshot, query)
        return self._cells[grouping]

    def values(self, measure: Measure, grouping: Grouping, rows: Iterable[Keys]) -> list[Any]:
        cells, place = self.cells(grouping), self.query.measures.index(measure.name)
        return [found[place] if found else self.empty(measure) for found in map(cells.get, rows)]

    def under(self, filter: Filter, measure: Measure, grouping: Grouping) -> Values:
        """A measure's values under another filter."""
        key = (filter, measure.name, grouping)
        if key not in self._refiltered:
            query = self.layout.query((measure.name,), (grouping,), filter)
            self._refiltered[key] = run(self.layout.snapshot, query)[grouping]
        return {keys: value for keys, (value,) in self._refiltered[key].items()}

    def empty(self, measure: Measure) -> Any:
        """The value over no facts."""
        if measure.function != "formula":
            return 0 if measure.function in ("count", "distinct") else None
        cube = self.layout.cube
        return self.layout.snapshot.cached(
            ("empty", cube.name, measure.name),
            lambda: self.evaluate(measure, {part.name: [None] for part in base_measures(cube, [measure.name])})[0],
        )

    def evaluate(self, formula: Measure, parts: Mapping[str, Sequence[Any]]) -> list[Any]:
        """A formula's value for each position in the lists of its parts."""
        lists = ", ".join(
            f"unnest({literal(values)}{'' if any(v is not None for v in values) else '::BIGINT[]'}) AS {ident(name)}"
            for name, values in parts.items()
        )
        sql = f"SELECT {value_sql(self.layout.cube, formula)} FROM (SELECT {lists})"
        return [value for (value,) in fetch(self.layout.snapshot.con, sql)]
