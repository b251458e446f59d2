"""The options with which every `mart mine` command picks its rows and columns."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from mart.datasets import Source, load_dataset

Command = Callable[..., Any]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_SOURCE_OPTIONS = (
    click.option("--data", metavar="FILE", type=INPUT_FILE, help="Mine this table instead of the mart's extract."),
    click.option("--target", metavar="COLUMN", help="The column to predict."),
    click.option("--positive", metavar="VALUE", help="The class of interest. Default: yes or true, else the rarer."),
    click.option("--with-duration", is_flag=True, help="On a mart, keep the attributes unknown before the call."),
    click.option("--slice", "slices", metavar="LEVEL=MEMBER", multiple=True, help="Keep one member's rows."),
    click.option("--dice", "dices", metavar="FILTER", multiple=True, help="Keep LEVEL=A,B or LEVEL=A..B or LEVEL!=A."),
    click.option("--use", metavar="COLUMN,...", multiple=True, help="Use only these attributes."),
    click.option("--ignore", metavar="COLUMN,...", multiple=True, help="Leave these attributes out."),
    click.option("--nominal", metavar="COLUMN,...", multiple=True, help="Treat these numbers as categories."),
    click.option("--ordinal", metavar="COLUMN=LOW,...,HIGH", multiple=True, help="Give a column's categories an order."),
    click.option("--group", metavar="COLUMN", help="With --data: rows that share this value are never split."),
    click.option("--time", metavar="COLUMN", help="With --data: the column that puts the rows in time order."),
)


def source_options(command: Command) -> Command:
    """Add the options, and pass the command a `source` that it has yet to read."""

    @wraps(command)
    def with_source(*args: Any, **options: Any) -> Any:
        chosen = {field.name: options.pop(field.name) for field in fields(Source) if field.name != "folder"}
        return command(*args, source=Source(click.get_current_context().obj, **chosen), **options)

    for option in reversed(_SOURCE_OPTIONS):
        with_source = option(with_source)  # type: ignore[assignment]
    return with_source


def dataset_options(command: Command) -> Command:
    """Add the options, print the notes on what was read, and pass the command a `dataset` that has a target."""

    @wraps(command)
    def with_dataset(*args: Any, source: Source, **options: Any) -> Any:
        require_target(source)
        dataset = load_dataset(source)
        print_notes(*dataset.notes)
        return command(*args, dataset=dataset, **options)

    return source_options(with_dataset)


def require_target(source: Source) -> None:
    if source.data and not source.target:
        raise click.UsageError("--data needs --target COLUMN, the column to predict.")


def print_notes(*notes: str) -> None:
    for note in notes:
        click.echo(note, err=True)
