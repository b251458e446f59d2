"""The options that settle what a file leaves open. Each is a field of `etl.readers.ReadOptions`."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = (
    click.option("--encoding", metavar="NAME", help="For text that is not Unicode, such as cp1252."),
    click.option("--delimiter", metavar="CHAR", help="What separates fields: one character, or tab."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--member", metavar="NAME", help="The file inside an archive."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2025."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
