"""The `mart mine` commands."""

import click

from mart.cli.lazy import LazyGroup

COMMANDS: dict[str, tuple[str, str]] = {
    "rules": ("mine.rules:rules", "Print a decision tree as IF-THEN rules or SQL."),
}


@click.group(cls=LazyGroup, lazy=COMMANDS)
def mine() -> None:
    """Mine the mart's extract, or any table given as --data FILE --target COLUMN."""
