"""Putting a report together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from olap.engine import Shortlist, is_long, run_in_order, run_shortlist
from olap.formulas import is_count
from olap.query import Keys
from olap.report import selection
from olap.report.derived import column_values
from olap.report.figures import Figures
from olap.report.headings import Filled, Heading, headings, in_order, short_names
from olap.report.layout import Layout, conditions_of, lay_out
from olap.report.notes import notes_on
from olap.report.outputs import FUNCTIONS, OVER_TIME, Output, measures_read, output_named, outputs_of, parse_sort
from olap.report.selection import LevelOrder, Order, ValueColumn
from olap.request import Request
from warehouse.errors import QueryError, suggest
from warehouse.model import UNKNOWN
from warehouse.model.cubes import snake_case
from warehouse.snapshot import Snapshot
from warehouse.table import Column, Table

MOST_PIVOT_COLUMNS = 5_000
MOST_PIVOT_CELLS = 2_000_000
_TOTAL = "(total)"
_FEW_MEMBERS = ("category", "flag", "boolean")
_NUMERIC = ("count", "distinct", "sum", "variance", "stddev")  # an average or an extreme may be of dates


class Report:
    """A request checked against the model. Only `table` reads facts."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        for name, count, least in (("top", request.top, 1), ("limit", request.limit, 0)):
            if count is not None and (not isinstance(count, int) or count < least):
                raise QueryError(f"{name} must be a whole number of at least {least}, not {count!r}.")
        self.cube = cube = snapshot.model.cube(request.cube)
        named = (output for text in request.measures or cube.default_measures for output in outputs_of(cube, text))
        self.outputs = list({output.name: output for output in named}.values())
        self.thresholds = [selection.parse_threshold(text) for text in request.having]
        self.sorts = [parse_sort(text) for text in request.sort]
        names = [*(each.column for each in self.thresholds), *(name for name, _ in self.sorts)]
        tested = list(map(self._output, names))
        every_output = [*self.outputs, *filter(None, tested)]

        self.layout = layout = _with_period(lay_out(snapshot, request), every_output)
        totalled = not layout.pivot or request.rollup or request.top or tested
        pivots = [pivoted for pivoted, wanted in ((True, layout.pivot), (False, totalled)) if wanted]
        sets = [layout.grouping(depth, pivoted) for pivoted in pivots for depth in layout.depths]
        self.figures = Figures(layout, (name for each in every_output for name in measures_read(cube, each)), sets)
        self.figures.notes += notes_on(layout, self.figures.query.measures)

    def table(self, for_chart: bool = False) -> Table:
        layout, figures = self.layout, self.figures
        if not for_chart and self._is_plain() and (rows := self._plain_rows()) is not None:
            return self._plain_table(rows)
        members = self._pivoted_members()
        own = headings(layout, layout.rows)
        columns = self._value_columns(members)
        rows = self._rows(own, {column.name: value for column, value in columns})
        if len(rows) * len(columns) > MOST_PIVOT_CELLS and members:
            raise self._too_wide(f"{len(rows) * len(columns):,} cells", MOST_PIVOT_CELLS)
        if for_chart:
            rows = [keys for keys in rows if not layout.is_subtotal(keys)]
            filled = _chart_labels(own, rows)
        else:
            filled = [each for heading in own for each in heading.columns(rows, None if layout.request.rollup else "")]

        across = list(dict.fromkeys(value.member for _, value in columns))
        values = {
            output.name: dict(zip(across, column_values(figures, output, rows, across), strict=True))
            for output in self.outputs
        }
        filled += [_typed(column, value.output, values[value.output.name][value.member]) for column, value in columns]
        if layout.request.rollup:
            filled.append((Column("subtotal", role="subtotal", type="BOOLEAN"), list(map(layout.is_subtotal, rows))))
        cells = list(zip(*(cells for _, cells in filled), strict=True))
        return Table(tuple(column for column, _ in filled), cells, tuple(dict.fromkeys(figures.notes)))

    def _is_plain(self) -> bool:
        """Whether the report has just rows of the query, which DuckDB sorts many times faster than Python can."""
        layout, request = self.layout, self.layout.request
        shaped = request.pivot or request.rollup or request.top or layout.is_child
        special = (own.column.order or own.column.label or own.hierarchy.parent for own in layout.rows)
        if shaped or any(special) or any(output.function for output in self.outputs):
            return False
        return layout.depths == (len(layout.rows),)

    def _plain_rows(self) -> list[Keys] | None:
        """None where Python is to choose among them: if they are few, or by more than the values of measures."""
        snapshot, query, limit = self.layout.snapshot, self.figures.query, self.layout.request.limit
        if not (self.thresholds or self.sorts or limit is not None):
            return run_in_order(snapshot, query)
        tested, sorting = [each.column for each in self.thresholds], [name for name, _ in self.sorts]
        measures = {
            name: own.measure for name in (*tested, *sorting) if (own := self._output(name)) and not own.function
        }
        are_numbers = all(name in measures and measures[name].function in _NUMERIC for name in tested)
        if not (are_numbers and measures.keys() >= set(sorting) and is_long(snapshot, query)):
            return None
        shortlist = Shortlist(
            shown=[output.measure.name for output in self.outputs],
            tests=[(measures[name].name, sign, bound) for name, sign, bound in self.thresholds],
            orders=[(measures[name].name, bool(down)) for name, down in self.sorts],
            limit=limit,
        )
        rows, count = run_shortlist(snapshot, query, shortlist)
        self._note_cut(len(rows), count)
        return rows or None  # Python then finds out why there are none

    def _note_cut(self, kept: int, count: int) -> None:
        if kept < count:
            self.figures.notes.append(f"These are the first {kept:,} of {count:,} rows.")

    def _plain_table(self, rows: list[Keys]) -> Table:
        layout, notes = self.layout, self.figures.notes
        if not rows:
            notes.append(self._why_empty())
        columns = [heading.columns([], "")[0][0] for heading in headings(layout, layout.rows)]
        for place, level in enumerate(layout.rows):
            if not level.column.unknown and None in map(itemgetter(place), rows):
                rows = [(*row[:place], UNKNOWN, *row[place + 1 :]) if row[place] is None else row for row in rows]
        for place, (column, value) in enumerate(self._value_columns([]), len(layout.rows)):
            columns.append(_typed(column, value.output, [row[place] for row in rows[:1]])[0])
        return Table(tuple(columns), rows, tuple(dict.fromkeys(notes)))

    def _why_empty(self) -> str:
        return "No facts pass the filters." if conditions_of(self.layout.request) else "There are no facts."

    def _pivoted_members(self) -> list[Keys]:
        layout, figures = self.layout, self.figures
        if not layout.pivot:
            return []
        # A level that may be huge is counted before it is crossed with the rows.
        small = all(level.field.home == "date" or level.column.type in _FEW_MEMBERS for level in layout.pivot)
        depths = layout.depths if small else (0,)
        found = {keys[depth:] for depth in depths for keys in figures.cells(layout.grouping(depth, pivoted=True))}
        if len(found) * len(self.outputs) > MOST_PIVOT_COLUMNS:
            raise self._too_wide(f"{len(found) * len(self.outputs):,} columns", MOST_PIVOT_COLUMNS)
        return in_order(headings(layout, layout.pivot), found)

    def _too_wide(self, size: str, most: int) -> QueryError:
        level = self.layout.pivot[-1].name
        return QueryError(f"A pivot by {level} would have {size}, and the limit is {most:,}. Group by it, or filter.")

    def _value_columns(self, members: list[Keys]) -> list[tuple[Column, ValueColumn]]:
        if not members:
            return [(Column(output.name, output.format, "measure"), ValueColumn(output)) for output in self.outputs]
        names: list[str | None] = [*short_names(headings(self.layout, self.layout.pivot), members)]
        if self.layout.request.rollup:
            members, names = [*members, ()], [*names, None]
        columns = []
        for member, name in zip(members, names, strict=True):
            for output in self.outputs:
                heading = (name if member else _TOTAL, output.name)[: 1 + (len(self.outputs) > 1)]
                column = Column(" ".join(map(str, heading)), output.format, "measure", member=name)
                columns.append((column, ValueColumn(output, member)))
        return columns

    def _rows(self, own: list[Heading], columns: dict[str, ValueColumn]) -> list[Keys]:
        layout, figures, request = self.layout, self.figures, self.layout.request
        found = {  # not a set, which would shuffle them
            keys[:depth]: None
            for depth in layout.depths
            for keys in figures.cells(layout.grouping(depth, bool(layout.pivot)))
        }
        if 0 in layout.depths:
            found[()] = None
        if layout.rows and not any(found):
            figures.notes.append(self._why_empty())
        rows = every_row = in_order(own, layout.shown(found))
        if self.thresholds:
            tested = {each.column: self._value_column(each.column, columns, []) for each in self.thresholds}
            rows = selection.passing(figures, rows, self.thresholds, tested)
        figures.contenders = set(rows)
        orders = [order for name, down in self.sorts for order in self._orders(name, down, own, columns)]
        if request.top:
            by_value = next((order for order in orders if isinstance(order[0], ValueColumn)), None)
            by_value = by_value or self._orders(self.outputs[0].name, None, own, {})[0]
            rows = selection.top_rows(figures, rows, by_value, request.top, every_row)
            orders = orders if by_value in orders else [*orders, by_value]
        if orders:
            rows = selection.arranged(figures, rows, orders)
        kept = rows[: request.limit]
        self._note_cut(len(kept), len(rows))
        return kept

    def _orders(self, name: str, down: bool | None, own: list[Heading], columns: dict[str, ValueColumn]) -> list[Order]:
        for heading in own:
            level = heading.level
            if snake_case(name) in (level.name, level.column.label):
                nested = level.hierarchy.time or self.layout.request.rollup
                above = [each for each in own if nested and each.level.name in level.lineage[:-1]]
                steps = [*map(LevelOrder, above), LevelOrder(heading, by_label=snake_case(name) != level.name)]
                return [(step, bool(down)) for step in steps]
        column = self._value_column(name, columns, [heading.level.name for heading in own])
        largest_first = bool(self.layout.request.top) and column.output.function != "rank"
        return [(column, largest_first if down is None else down)]

    def _value_column(self, name: str, columns: dict[str, ValueColumn], levels: list[str]) -> ValueColumn:
        if output := self._output(name):
            return ValueColumn(output)
        if name in columns:
            return columns[name]
        choices = dict.fromkeys([*levels, *columns, *self.cube.measures])
        raise QueryError(f"There is no column '{name}' to sort or test by. {suggest(name, choices)}")

    def _output(self, name: str) -> Output | None:
        """A measure or derived column, shown or not, by its heading or as it is asked for."""
        wanted = snake_case(name)
        if shown := next((output for output in self.outputs if output.name == wanted), None):
            return shown
        if wanted in self.cube.measures or ("(" in name and snake_case(name.partition("(")[0]) in FUNCTIONS):
            return output_named(self.cube, name)
        for measure in self.cube.measures:
            suffix = wanted.removeprefix(f"{measure}_")
            function = "ci" if suffix in ("low", "high") else suffix
            if suffix != wanted and function in FUNCTIONS:
                return next((o for o in outputs_of(self.cube, f"{function}({measure})") if o.name == wanted), None)
        return None


def _with_period(layout: Layout, outputs: Sequence[Output]) -> Layout:
    """Comparing periods needs a time level. One that is sliced to a single member will do."""
    needing = next((output for output in outputs if output.function in OVER_TIME), None)
    if needing is None or any(level.hierarchy.time for level in layout.levels.values()):
        return layout
    request, cube = layout.request, layout.cube
    single = [each.level for each in request.conditions if len(each.members) == 1 and not (each.ranges or each.negated)]
    if sliced := [name for name in single if cube.level(name).hierarchy.time]:
        finest = max(sliced, key=lambda name: len(cube.level(name).lineage))
        return lay_out(layout.snapshot, replace(request, by=(finest, *request.by)))
    times = [name for name, level in cube.levels.items() if level.hierarchy.time]
    remedy = f"Group by one of: {', '.join(times)}." if times else f"The cube {cube.name} has none."
    raise QueryError(f"{needing.name} compares periods, so it needs a time level. {remedy}")


def _typed(column: Column, output: Output, values: list[Any]) -> Filled:
    counts = output.function == "rank" or (not output.function and is_count(output.measure))
    whole = counts and float not in set(map(type, values))  # a weighted bridge counts in fractions
    if counts and not whole and column.format == "#,##0":
        column = replace(column, format="#,##0.0")
    return Column(column.name, column.format, column.role, "BIGINT" if whole else None, column.member), values


def _chart_labels(own: list[Heading], rows: list[Keys]) -> list[Filled]:
    """One column of names for each hierarchy, since a chart gives each column an axis."""
    filled = []
    for hierarchy, group in groupby(own, key=lambda heading: heading.level.hierarchy):
        path = list(group)
        column = Column(path[-1].level.name, role="time" if hierarchy.time else "level")
        filled.append((column, list[Any](short_names(path, rows))))
    return filled
