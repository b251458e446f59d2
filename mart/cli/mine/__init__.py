"""The `mart mine` commands."""

import click

from mart.cli.lazy import LazyGroup

COMMANDS: dict[str, tuple[str, str]] = {}


@click.group(cls=LazyGroup, lazy=COMMANDS)
def mine() -> None:
    """Mine the mart's extract, or any table given as --data FILE --target COLUMN."""
