"""MDX on a mart, from Python."""

import json
import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from mart.engines import snapshot_for
from mart.output.files import file_format, replacing, save, text_pieces
from mart.output.numbers import format_number
from mart.output.values import is_number, json_text, raw_text
from mart.result import Result
from mart.store import Store
from olap.mdx.execute import CellSet, execute
from olap.mdx.limits import MOST_TUPLES
from olap.mdx.schema import Member
from warehouse.table import Column, Table

_ALL = slice(None)


class MdxResult(Result):
    """The answer to one statement. Its table is the grid: the first axis across, and the others down."""

    def __init__(self, store: Store, text: str, engine: str = "duckdb", most_facts: int = MOST_TUPLES) -> None:
        self._answer = execute(snapshot_for(store, engine), text, format_number, most_facts)

    def __len__(self) -> int:
        return len(self._answer.rows)

    @cached_property
    def axes(self) -> list[list[list[str]]]:
        """For each axis, its tuples, as unique names. DRILLTHROUGH has none."""
        axes = self._answer.axes if isinstance(self._answer, CellSet) else []
        return [[[member.unique_name for member in members] for members in axis] for axis in axes]

    @property
    def cells(self) -> list[Any]:
        """Raw values, None when empty, with the first axis varying fastest."""
        return list(self._answer.cells) if isinstance(self._answer, CellSet) else []

    @cached_property
    def table(self) -> Table:
        answer = self._answer
        return _grid(answer, _ALL, is_formatted=False) if isinstance(answer, CellSet) else answer

    def formatted(self, rows: slice = _ALL) -> Table:
        """The grid as people read it, with each cell in its own format."""
        answer = self._answer
        if isinstance(answer, CellSet):
            return _grid(answer, rows, is_formatted=True)
        return replace(answer, rows=answer.rows[rows])

    def to_json(self) -> str:
        """`{"axes": ..., "cells": ...}`, or for DRILLTHROUGH a list of rows."""
        if not isinstance(self._answer, CellSet):
            return "".join(text_pieces(self._answer, "json"))
        cells = ", ".join(map(_cell_json, self._answer.cells))
        return f'{{"axes": {json.dumps(self.axes)}, "cells": [{cells}]}}\n'

    def save(self, path: Path | str, format: str | None = None) -> None:
        format = file_format(Path(path), format)
        if format == "json":
            with replacing(Path(path)) as draft:
                draft.write_text(self.to_json(), encoding="utf-8")
        else:
            save(self.formatted() if format == "table" else self.table, path, format)

    def __str__(self) -> str:
        return str(Result(self.formatted()))

    def __repr__(self) -> str:
        return repr(Result(self.formatted()))

    def _repr_html_(self) -> str:
        return Result(self.formatted())._repr_html_()


def _cell_json(value: Any) -> str:
    # JSON has no word for infinity, but its readers take a number this large for it.
    return ("1e999" if value > 0 else "-1e999") if value in (math.inf, -math.inf) else json_text(value)


def _cell_text(value: Any, format: str | None) -> str:
    if value is not None and not is_number(value):
        return raw_text(value)
    if value is not None and not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{'-' * (value < 0)}Infinity"
    return format_number(value, format or "#,##0.###")


def _labels(members: set[Member]) -> dict[Member, str]:
    """Names, with as many ancestors as it takes to tell those of one hierarchy apart."""
    labels = {member: member.name for member in members}
    reached = {member: member.plain for member in members}  # the ancestor that begins each label, while it may grow
    while reached:
        counts = Counter((member.slot, labels[member]) for member in reached)
        above = ((member, at.parent) for member, at in reached.items() if counts[member.slot, labels[member]] > 1)
        reached = {member: parent for member, parent in above if parent and not parent.is_all}
        labels |= {member: f"{parent.name} / {labels[member]}" for member, parent in reached.items()}
    return labels


def _grid(answer: CellSet, rows: slice, is_formatted: bool) -> Table:
    labels = _labels(set(chain.from_iterable(chain.from_iterable(answer.axes))))
    across = answer.axes[0] if answer.axes else [answer.context.members[:1] if answer.context else ()]
    width, formats = len(across), answer.formats(rows)
    start, stop, _ = rows.indices(len(answer.rows))
    cells = answer.cells[start * width : stop * width]
    if is_formatted:
        cells, formats = list(map(_cell_text, cells, formats, strict=True)), []
    columns = [Column(h.name, role="level") for own in reversed(answer.hierarchies[1:]) for h in own]
    for n, members in enumerate(across):
        own = set(formats[n::width])
        heading = ", ".join(labels.get(member, member.name) for member in members) or "Value"
        columns.append(Column(heading, own.pop() if len(own) == 1 else None, "measure"))
    labelled = [map(labels.__getitem__, members) for members in zip(*answer.rows[rows], strict=True)]
    return Table(tuple(columns), list(zip(*labelled, *(cells[n::width] for n in range(width)), strict=True)))
