"""The HTML table that a notebook shows."""

from html import escape

from mart.output.display import shown_columns, subtotal_flags
from warehouse.table import Table


def html_table(table: Table) -> str:
    columns = shown_columns(table)
    aligns = ["right" if column.numeric else "left" for column in columns]

    def line(tag: str, cells: list[str], bold: bool = False) -> str:
        inner = "".join(
            f'<{tag} style="text-align:{align}">{escape(cell)}</{tag}>'
            for align, cell in zip(aligns, cells, strict=True)
        )
        return f'<tr style="font-weight:bold">{inner}</tr>' if bold else f"<tr>{inner}</tr>"

    head = line("th", [column.heading for column in columns])
    body = "".join(
        line("td", [column.cells[index] for column in columns], subtotal)
        for index, subtotal in enumerate(subtotal_flags(table))
    )
    notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in table.notes)
    grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    # The classes stop Jupyter from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{grid}{notes}</div>'
