"""The aligned table that a terminal shows."""

lazy from wcwidth import wcswidth

from mart.output.display import Shown, shown_columns, subtotal_flags
from mart.output.values import for_each
from warehouse.table import Table

_GAP = "  "


def aligned_text(table: Table) -> str:
    """
    >>> print(aligned_text(Table.of(["job", "rate"], [("student", 0.287)], {"rate": "0.0%"})))
    job       rate
    -------  -----
    student  28.7%
    """
    columns = [_padded(column) for column in shown_columns(table)]
    if not columns:
        return ""
    heading, rule, *rows = (_GAP.join(cells).rstrip() for cells in zip(*columns, strict=True))
    lines = [heading, rule]
    subtotals = subtotal_flags(table)
    for index, row in enumerate(rows):
        if index and subtotals[index - 1] and not subtotals[index]:
            lines.append("")
        lines.append(row)
    return "\n".join(lines if rows else [*lines, "(no rows)"])


def _padded(column: Shown) -> list[str]:
    """The heading, the rule under it and the cells, all of one width."""
    widest = max(map(_width, {column.heading, *column.cells}))

    def padded(text: str) -> str:
        gap = " " * (widest - _width(text))
        return gap + text if column.numeric else text + gap

    return [padded(column.heading), "-" * widest, *for_each(padded, column.cells)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return wcswidth(text)
