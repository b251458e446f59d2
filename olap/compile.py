"""From a plan to one SQL statement.

Its columns are the query's levels, then GROUPING, then the measures.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from olap.dates import is_own_date
from olap.estimates import counts_values, highest_if_dense
from olap.filters import filtered_rows, level_sql, where_sql
from olap.formulas import value_sql
from olap.inventory import inventory
from olap.plan import Plan, Scan
from olap.query import PART, Filter, Keys, Query, restricted
from olap.states import State, columns_used, from_rows, from_states, states_of, with_filter
from warehouse.model import Measure
from warehouse.snapshot import Snapshot
from warehouse.sql import ident, literal, literals
lazy from olap.bitmaps import counts_sql

GROUPING = "_grouping"
"""As SQL's GROUPING(levels...): a bit for each level that the row sums over, the first level's being the highest."""


def grouping_of(levels: Sequence[str], grouped: Iterable[str]) -> int:
    grouped = set(grouped)
    return sum(1 << bit for bit, level in enumerate(reversed(levels)) if level not in grouped)


def distinct_sets(query: Query) -> dict[int, tuple[str, ...]]:
    levels = query.levels
    return {grouping_of(levels, grouped): grouped for grouped in query.sets}


def compile_plan(snapshot: Snapshot, plan: Plan) -> str:
    query = plan.query
    selects = [select for scan in plan.scans for select in _Selects(snapshot, query, scan).write()]
    rows = selects[0]
    keys = [*map(ident, query.levels), GROUPING]
    if len(selects) > 1:
        # Each measure comes from one scan, so merging on the keys drills across facts without repeating any.
        merged = [f"max({ident(m.name)}) AS {ident(m.name)}" for scan in plan.scans for m in scan.measures]
        union = "\nUNION ALL BY NAME\n".join(f"({select})" for select in selects)
        rows = f"SELECT {', '.join([*keys, *merged])}\nFROM ({union})\nGROUP BY {', '.join(keys)}"
    # DuckDB takes longer to plan a query on a cuboid than to run it, so nothing needless is written.
    filled = len(selects) == 1 and plan.scans[0].cuboid is not None and all(query.sets)
    if filled and query.measures == tuple(measure.name for measure in plan.scans[0].measures):
        return rows
    measures = map(plan.cube.measure, query.measures)
    values = [f"{value_sql(plan.cube, measure, filled=filled)} AS {ident(measure.name)}" for measure in measures]
    return f"SELECT {', '.join([*keys, *values])}\nFROM ({rows})"


@dataclass(frozen=True)
class _Selects:
    """The SELECTs that one scan needs."""

    snapshot: Snapshot
    query: Query
    scan: Scan

    def write(self) -> list[str]:
        sets, fact = list(distinct_sets(self.query).values()), self.scan.fact
        if self.scan.bitmaps:
            return [counts_sql(self.snapshot, fact, self.scan.measures[0], self.query)]
        if self.scan.measures[0].over_time:
            return [self._semi_additive(grouped) for grouped in sets]
        percentiles = (measure for measure in self.scan.measures if measure.function == "percentile")
        counted = [measure for measure in percentiles if counts_values(self.snapshot, fact, measure, self.query)]
        selects = [self._percentile(measure, grouped) for measure in counted for grouped in sets]
        rest = [measure for measure in self.scan.measures if measure not in counted]
        # A total is not the sum of rows that share facts, so each grouping set then reads the facts for itself.
        apart = any(level == PART or fact.fields[level].multiplies for level in self.query.levels)
        passes = [[grouped] for grouped in sets] if apart else [sets]
        return selects + [self._aggregate(rest, together) for together in passes if rest]

    def _aggregate(self, measures: list[Measure], sets: list[tuple[str, ...]]) -> str:
        grouped = [level for level in self.query.levels if any(level in levels for levels in sets)]
        rows, weight = self._rows(grouped, self.query.filter)
        values = [self._value(measure, weight) for measure in measures]
        if PART in grouped:
            if all(measure.function == "avg" for measure in measures):
                rows, values = self._averages_by_member(measures, grouped, rows, weight)
            rows = self._in_parts(rows)
        values = [f"{value} AS {ident(measure.name)}" for value, measure in zip(values, measures, strict=True)]
        if len(sets) == 1:
            return self._select(sets[0], values, rows)
        keys = [f"{self._level(level)} AS {ident(level)}" for level in grouped]
        grouping = f"grouping({self._levels(grouped)}) AS {GROUPING}"
        listed = ", ".join(f"({self._levels(levels)})" for levels in sets)
        return f"SELECT {', '.join([*keys, grouping, *values])}\nFROM {rows}\nGROUP BY GROUPING SETS ({listed})"

    def _averages_by_member(
        self, averages: list[Measure], grouped: list[str], rows: str, weight: str | None
    ) -> tuple[str, list[str]]:
        """Totals to repeat for each part in place of the rows, and the averages over those."""
        names = {state: f"_state_{n}" for n, state in enumerate(s for each in averages for s in states_of(each))}
        keys = self._levels(self._stored(grouped))
        totals = [f"{self._total(state, weight)} AS {name}" for state, name in names.items()]
        values = [from_states(average, lambda state: f"sum({names[state]})") for average in averages]
        return f"(SELECT {keys}, {', '.join(totals)} FROM {rows} GROUP BY {keys})", values

    def _percentile(self, measure: Measure, grouped: tuple[str, ...]) -> str:
        """As quantile_cont, from how many times each value occurs."""

        def counted(levels: Sequence[str], times: str, rows: str) -> str:
            keys = ", ".join([*map(self._level, levels), "_value"])
            return f"(SELECT {keys}, {times} AS _times FROM {rows} GROUP BY {keys})"

        value = f"CASE WHEN {measure.where} THEN ({measure.of}) END" if measure.where else f"({measure.of})"
        rows = f"(SELECT *, {value} AS _value FROM {self._rows(grouped, self.query.filter)[0]})"
        rows = counted(self._stored(grouped), "count(_value)", rows)
        if PART in grouped:
            rows = counted(grouped, "sum(_times)", self._in_parts(rows))
        group = f"PARTITION BY {self._levels(grouped)}" if grouped else ""
        reach = f"sum(_times) OVER ({group} ORDER BY _value ROWS UNBOUNDED PRECEDING) AS _reach"
        place = f"(sum(_times) OVER ({group}) - 1) * {literal(float(measure.fraction))} AS _place"
        low, high = (f"CAST(min(_value) FILTER (_reach > {end}(_place)) AS DOUBLE)" for end in ("floor", "ceil"))
        between = f"{low} + ({high} - {low}) * max(_place - floor(_place)) AS {ident(measure.name)}"
        return self._select(grouped, [between], f"(SELECT *, {reach}, {place} FROM {rows})")

    def _semi_additive(self, grouped: tuple[str, ...]) -> str:
        """Every member of a period is read on the same dates, so that members still add up to their total."""
        fact, moment = self.scan.fact, ident(self.scan.fact.grain)
        is_time = partial(is_own_date, fact)
        period = [level for level in grouped if is_time(level)]
        when = restricted(self.query.filter, is_time)
        ends = f"min({moment}) AS _first, max({moment}) AS _last, count(DISTINCT {moment}) AS _dates"
        keys = [f"{ident(level)} AS _period_{n}" for n, level in enumerate(period)]
        periods = f"SELECT {', '.join([*keys, ends])} FROM {self._rows([*period, fact.grain], when)[0]} GROUP BY ALL"
        same = [f"{ident(level)} IS NOT DISTINCT FROM _period_{n}" for n, level in enumerate(period)]
        rows, weight = self._rows([*grouped, fact.grain], self.query.filter)
        values = []
        for measure in self.scan.measures:
            state = State("sum", measure.of, measure.where)
            if self.scan.cuboid:
                state = State("sum", self._kept(state))
            if measure.over_time == "average":
                value = f"{state.over_rows(weight)} / max(_dates)"
            else:
                where = f"{moment} = _{measure.over_time} AND ({state.where or 'TRUE'})"
                value = with_filter(state._replace(where=None).over_rows(weight), where)
            values.append(f"{value} AS {ident(measure.name)}")
        return self._select(grouped, values, f"(FROM {rows}) JOIN ({periods}) ON {' AND '.join(same) or 'TRUE'}")

    def _select(self, grouped: Sequence[str], values: list[str], rows: str) -> str:
        levels = self.query.levels
        sources = {ident(level): self._level(level) if level in grouped else "NULL" for level in levels}
        keys = [name if source == name else f"{source} AS {name}" for name, source in sources.items()]
        grouping = f"{grouping_of(levels, grouped)} AS {GROUPING}"
        group_by = f"\nGROUP BY {self._levels(grouped)}" if grouped else ""
        return f"SELECT {', '.join([*keys, grouping, *values])}\nFROM {rows}{group_by}"

    def _rows(self, levels: Sequence[str], filter: Filter) -> tuple[str, str | None]:
        fact, as_is = self.scan.fact, self.query.as_is
        if self.scan.cuboid:
            return self.scan.cuboid.table + where_sql(fact, filter, as_is), None
        columns = columns_used(fact, self.scan.measures)
        return filtered_rows(self.snapshot, fact, self._stored(levels), columns, filter, as_is)

    def _stored(self, levels: Sequence[str]) -> list[str]:
        """With the levels that the parts are made of in place of PART."""
        made_of = (self.query.parts[0].levels if level == PART else (level,) for level in levels)
        return list(dict.fromkeys(level for own in made_of for level in own))

    def _in_parts(self, rows: str) -> str:
        """Each row once for every part that has it."""
        by = self.query.parts[0].levels
        numbers: dict[Keys, list[str]] = {}
        for number, part in enumerate(self.query.parts):
            for keys in part.members:
                numbers.setdefault(keys, []).append(str(number))
        # A member's parts are one text, which DuckDB parses far faster than a row for each.
        listed = ", ".join(f"({literals((*keys, ','.join(own)))})" for keys, own in numbers.items())
        names = [f"_key_{n}" for n in range(len(by))]
        parts = f"""SELECT {", ".join(names)}, unnest(string_split(_parts, ',')) AS _number
            FROM (VALUES {listed}) AS _listed ({", ".join(names)}, _parts)"""
        same = [f"{self._level(level)} IS NOT DISTINCT FROM {name}" for level, name in zip(by, names, strict=True)]
        numbered = f"SELECT *, CAST(_number AS INTEGER) AS {PART} FROM ({parts})"
        return f"(SELECT * FROM {rows}) JOIN ({numbered}) ON {' AND '.join(same)}"

    def _value(self, measure: Measure, weight: str | None) -> str:
        if measure.function == "distinct" and (
            highest := highest_if_dense(self.snapshot, self.scan.fact, measure.of, self.query)
        ):
            seen = with_filter(f"bitstring_agg({ident(measure.of)}, 0, {highest})", measure.where)
            return f"CAST(bit_count({seen}) AS BIGINT)"
        field = self.scan.fact.fields.get(measure.of)
        if measure.function == "percentile" and field and field.column.type == "integer":
            # A cast, which a decimal needs in order not to be rounded, would take a tenth longer.
            return with_filter(f"quantile_cont({ident(field.name)}, {measure.fraction})", measure.where)
        if not self.scan.cuboid:
            return from_rows(measure, weight)
        value = from_states(measure, self._total)
        return f"CAST({value} AS BIGINT)" if measure.function == "count" else value

    def _total(self, state: State, weight: str | None = None) -> str:
        return f"{state.combine}({self._kept(state)})" if self.scan.cuboid else state.over_rows(weight)

    def _kept(self, state: State) -> str:
        return ident(str(inventory(self.snapshot, self.scan.fact.name).column(state)))

    def _level(self, level: str) -> str:
        return level_sql(self.scan.fact, level, self.query.as_is and level != PART)

    def _levels(self, levels: Iterable[str]) -> str:
        return ", ".join(map(self._level, levels))
