"""MDX on a mart, from Python."""

import json
import math
from functools import cached_property
from pathlib import Path
from typing import Any

from mart.output.files import file_format, replacing, save, text_pieces
from mart.output.numbers import format_number
from mart.output.values import is_number, json_text, raw_text
from mart.result import Result
from mart.store import Store
from olap.mdx.execute import CellSet, execute
from olap.mdx.schema import Member
from warehouse.table import Column, Table


class MdxResult(Result):
    """The answer to one statement. Its table is the grid: the first axis across, and the others down."""

    def __init__(self, store: Store, text: str) -> None:
        self._answer = execute(store.snapshot(), text, format_number)

    @cached_property
    def axes(self) -> list[list[list[str]]]:
        """For each axis, its tuples, as unique names. DRILLTHROUGH has none."""
        axes = self._answer.axes if isinstance(self._answer, CellSet) else []
        names = {member: member.unique_name for member in {m for axis in axes for members in axis for m in members}}
        return [[[names[member] for member in members] for members in axis] for axis in axes]

    @property
    def cells(self) -> list[Any]:
        """Raw values, None when empty, with the first axis varying fastest."""
        return list(self._answer.cells) if isinstance(self._answer, CellSet) else []

    @cached_property
    def table(self) -> Table:
        answer = self._answer
        return _grid(answer, answer.cells, self._formats) if isinstance(answer, CellSet) else answer

    def formatted(self) -> Table:
        """The grid as people read it, with each cell in its own format."""
        answer = self._answer
        if not isinstance(answer, CellSet):
            return answer
        texts = [_cell_text(value, format) for value, format in zip(answer.cells, self._formats, strict=True)]
        return _grid(answer, texts, [None] * len(texts))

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

    @cached_property
    def _formats(self) -> list[str | None]:
        return self._answer.formats() if isinstance(self._answer, CellSet) else []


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
    paths = {m: [m.name, *(above.name for above in list(m.lineage())[1:] if not above.is_all)] for m in members}
    labels: dict[Member, str] = {}
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        alike: dict[tuple[Any, ...], list[Member]] = {}
        for member in members.difference(labels):
            alike.setdefault((member.slot, *paths[member][:depth]), []).append(member)
        for same in alike.values():
            labels |= {m: " / ".join(paths[m][depth - 1 :: -1]) for m in same if not same[1:] or len(paths[m]) == depth}
    return labels


def _grid(answer: CellSet, cells: list[Any], formats: list[str | None]) -> Table:
    labels = _labels({member for axis in answer.axes for members in axis for member in members})
    across = answer.axes[0] if answer.axes else [answer.context.members[:1] if answer.context else ()]
    columns = [Column(h.name, role="level") for own in reversed(answer.hierarchies[1:]) for h in own]
    for n, members in enumerate(across):
        own = set(formats[n :: len(across)])
        heading = ", ".join(labels.get(member, member.name) for member in members) or "Value"
        columns.append(Column(heading, own.pop() if len(own) == 1 else None, "measure"))
    labelled = [map(labels.__getitem__, members) for members in zip(*answer.rows(), strict=True)]
    rows = zip(*labelled, *(cells[n :: len(across)] for n in range(len(across))), strict=True)
    return Table(tuple(columns), list(rows))
