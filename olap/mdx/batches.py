"""From the blocks of cells that are wanted to a few of the planner's queries, and from their rows back to cells."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress, repeat
from typing import Any

from olap import engine
from olap.mdx.filters import LARGE_LEVEL, Block, Shape, grain_of, group_filters, member_filters, one_of, records
from olap.mdx.schema import Group, Level, Member, Space, Tuple
from olap.query import PART, And, In, Or, Query, conjuncts, filtered_levels
from warehouse.model import Fact, Measure

_PART_ROWS = 100_000
"""A larger set is quicker in a query of its own, where bitmaps may serve."""
_JOINED_ROWS = 2_000_000
_FEWEST_PARTS, _MOST_PARTS = 4, 250


@dataclass
class Batch:
    """What one query fetches."""

    fact: Fact
    measures: set[Member]
    blocks: dict[Shape, Block]
    parts: dict[Group, In] = field(default_factory=dict)
    """If there are any, each shape has one of these groups. Its other groups are those of every shape."""

    def absorb(self, other: Batch) -> None:
        self.measures |= other.measures
        for shape, block in other.blocks.items():
            for own, members in zip(self.blocks.setdefault(shape, [set() for _ in block]), block, strict=True):
                own |= members

    def fetch(self, space: Space) -> Iterator[tuple[Shape, list[Tuple], dict[Member, list[Any]]]]:
        """For each shape, the places that have facts, and each measure's values there."""
        declared = {m: m.measure for m in sorted(self.measures, key=lambda measure: measure.index) if m.measure}
        fields = {
            shape: tuple(dict.fromkeys(name for grain in shape if isinstance(grain, Level) for name in grain.fields))
            for shape in self.blocks
        }
        filters = [*group_filters(self.fact, next(iter(self.blocks)), but=self.parts), *member_filters(self.blocks)]
        names, sets = tuple(measure.name for measure in declared.values()), tuple(dict.fromkeys(fields.values()))
        query = Query(space.cube.name, names, sets, And(tuple(filters)))
        answers = self._answers(space, query)
        for shape, block in self.blocks.items():
            answer = answers[next((grain for grain in shape if grain in self.parts), None)]
            places, rows = _placed(shape, block, fields[shape], answer[fields[shape]])
            columns = [_plain_values(measure, [row[n] for row in rows]) for n, measure in enumerate(declared.values())]
            yield shape, places, dict(zip(declared, columns, strict=True))

    def _answers(self, space: Space, query: Query) -> dict[Any, dict[tuple[str, ...], engine.Cells]]:
        """The cells of each part, or else those of None."""
        doubles = tuple(name for name in query.measures if _is_decimal(space, self.fact, name))
        if not self.parts:
            answer = engine.run(space.snapshot, query, doubles)
            if 0 in answer.get((), {}).get((), ()) and not _has_facts(space, self.fact, query):
                answer[()] = {}
            return {None: answer}
        groups, parts = list(self.parts), tuple(self.parts.values())
        any_part = In(parts[0].levels, tuple(dict.fromkeys(keys for part in parts for keys in part.members)))
        sets = tuple((PART, *levels) for levels in query.sets)
        whole = replace(query, sets=sets, filter=And((query.filter, any_part)), parts=parts)
        answers: dict[Any, dict[tuple[str, ...], engine.Cells]] = {group: defaultdict(dict) for group in groups}
        for levels, cells in engine.run(space.snapshot, whole, doubles).items():
            for keys, values in cells.items():
                answers[groups[keys[0]]][levels[1:]][keys[1:]] = values
        return answers


def merged(space: Space, wanted: Iterable[Batch]) -> Iterator[Batch]:
    """Shapes share a query unless that would lose a filter that matters, or change what a fact counts for."""
    batches: dict[Any, Batch] = {}
    for batch in wanted:
        [shape] = batch.blocks
        apart = tuple(grain if _keeps_apart(batch.fact, grain) else None for grain in shape)
        batches.setdefault((batch.fact.name, apart), Batch(batch.fact, set(), {})).absorb(batch)
    uses = Counter(grain for _, apart in batches for grain in apart)
    # Batches that differ only in one group, whose members are of the same levels.
    families: dict[Any, list[tuple[Batch, Group, In, float]]] = defaultdict(list)
    for (name, apart), batch in batches.items():
        group = min((grain for grain in apart if isinstance(grain, Group)), key=uses.__getitem__, default=None)
        if group and (levels := _part_levels(batch.fact, group, apart)):
            rows = space.snapshot.fact_rows(name) * len(group.tuples) / math.prod(len(x.by_keys) for x in levels)
            if rows <= _PART_ROWS:
                key = name, levels, tuple(None if grain is group else grain for grain in apart)
                families[key].append((batch, group, one_of(levels, dict.fromkeys(group.tuples)), rows))
                continue
        yield batch
    for family in families.values():
        if len(family) < _FEWEST_PARTS:
            yield from (batch for batch, *_ in family)
            continue
        size = min(_MOST_PARTS, int(_JOINED_ROWS / (1 + max(rows for *_, rows in family))))
        for start in range(0, len(family), size):
            joint = Batch(family[0][0].fact, set(), {})
            for batch, group, part, _ in family[start : start + size]:
                joint.absorb(batch)
                joint.parts[group] = part
            yield joint


def _keeps_apart(fact: Fact, grain: Level | Group) -> bool:
    return isinstance(grain, Group) or len(grain.by_keys) > LARGE_LEVEL or _multiplies(fact, grain)


def _multiplies(fact: Fact, level: Level) -> bool:
    return any(fact.fields[name].multiplies for name in level.fields)


def _part_levels(fact: Fact, group: Group, apart: tuple[Level | Group | None, ...]) -> tuple[Level, ...]:
    """The levels of a group that the planner can take as a part, or else none."""
    [grains, *others] = {tuple(map(grain_of, members)) for members in group.tuples}
    levels = tuple(grain for grain in grains if isinstance(grain, Level) and grain.fields and records(fact, grain))
    is_simple = not others and len(levels) == len(grains) == apart.count(group)
    is_additive = not any(measure.over_time for measure in fact.measures.values())
    return levels if is_simple and is_additive and not any(_multiplies(fact, level) for level in levels) else ()


def _is_decimal(space: Space, fact: Fact, name: str) -> bool:
    """Whether a measure is the sum of a decimal column, or arithmetic on such sums."""
    measure = space.cube.measures[name]
    if measure.function == "formula":
        words = re.findall(r"[^-+*/().\s\d]\w*", measure.of)
        return bool(words) and all(word in space.cube.measures and _is_decimal(space, fact, word) for word in words)
    return measure.function == "sum" and measure.of in fact.fields and fact.fields[measure.of].column.type == "decimal"


def _has_facts(space: Space, fact: Fact, query: Query) -> bool:
    """The planner gives a grand total even without any, so its zeros could stand for empty cells."""
    level = filtered_levels(query.filter)[:1]
    if not level:
        return Or(()) not in conjuncts(query.filter) and space.snapshot.fact_rows(fact.name) > 0
    return bool(engine.run(space.snapshot, replace(query, sets=(level,)))[level])


def _placed(shape: Shape, block: Block, fields: tuple[str, ...], cells: engine.Cells) -> tuple[list[Tuple], list[Any]]:
    """The rows that lie in a block, and their places. Others may have been cut short by the filter."""
    if not cells:
        return [], []
    keys = dict(zip(fields, zip(*cells, strict=True), strict=True))
    columns: list[Iterable[Any]] = []
    for grain, members in zip(shape, block, strict=True):
        if isinstance(grain, Level) and grain.fields:
            is_whole = len(members) == len(grain.by_keys)
            by_keys = grain.by_keys if is_whole else {grain.keys_of(member): member for member in members}
            columns.append(map(by_keys.get, zip(*(keys[name] for name in grain.fields), strict=True)))
        else:
            columns.append(repeat(next(iter(members)), len(cells)))
    places = list(zip(*columns, strict=True)) or [()]
    inside = list(map(all, places))
    return list(compress(places, inside)), list(compress(cells.values(), inside))


def _plain_values(measure: Measure, values: list[Any]) -> list[Any]:
    if measure.function in ("count", "distinct") and not measure.where:
        return [value or None for value in values]
    return [float(value) if type(value) is Decimal else value for value in values]
