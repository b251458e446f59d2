"""How a command prints its result: `--format`, `-o`, and notes on standard error."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from mart.output.display import harmless
from mart.output.files import TEXT_FORMATS, file_format, require_folder, save, text_pieces
from mart.output.relations import Tabular, to_table
from warehouse.errors import MartError
from warehouse.table import Table

_MOST_ALIGNED_ROWS = 10_000


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--format` and `-o`, for a command that takes `format` and `output` and calls `show` itself."""
    format = click.option(
        "--format",
        type=click.Choice(TEXT_FORMATS, case_sensitive=False),
        is_eager=True,
        help="How to print the result. Default: table.",
    )
    output = click.option(
        "-o",
        "--output",
        metavar="FILE",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        callback=_checked_output,
        help="Write the result to a .csv, .json, .parquet, .xlsx or .txt file.",
    )
    return format(output(command))


def prints_table(command: Callable[..., Tabular | None]) -> Callable[..., None]:
    """Add `--format` and `-o`, and show what the command returns. A relation's connection must still be open."""

    @wraps(command)
    def printing(*args: Any, format: str | None, output: Path | None, **kwargs: Any) -> None:
        result = command(*args, **kwargs)
        if result is not None:
            show(result, format, output)

    return output_options(printing)


def show(table: Tabular, format: str | None = None, output: Path | None = None) -> None:
    """Print a Table or a DuckDB relation, or write it to `output`. Its notes follow on standard error."""
    if output:
        save(table, output, format)
    else:
        format = format or "table"
        if format == "table" and not isinstance(table, Table):
            table = _first_rows(table)
        for piece in text_pieces(table, format):
            # As bytes, so that neither the locale nor click's stripping of escape codes alters the data.
            click.echo(piece.encode(errors="backslashreplace"), nl=False)
    if isinstance(table, Table):
        for text in table.notes:
            note(text)


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    click.echo("\n".join(map(harmless, text.split("\n"))), err=True)


def _first_rows(result: Tabular) -> Table:
    table = to_table(result, limit=_MOST_ALIGNED_ROWS + 1)
    if len(table.rows) <= _MOST_ALIGNED_ROWS:
        return table
    cut = f"These are the first {_MOST_ALIGNED_ROWS:,} rows. For all of them, use --format csv or -o FILE."
    return replace(table, rows=table.rows[:_MOST_ALIGNED_ROWS], notes=(cut,))


def _checked_output(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Refuse a file that cannot be written before the command spends time on its result."""
    if path is None or str(path) == "-":
        return None
    format = ctx.params.get("format")
    try:
        file_format(path, format if format in TEXT_FORMATS else None)
        require_folder(path)
    except MartError as error:
        raise click.BadParameter(str(error)) from error
    return path
