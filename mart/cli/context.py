"""What the commands share."""

import click

from mart.api import Mart
from mart.cli.output import note


def open_mart(ctx: click.Context) -> Mart:
    """The mart that -C picked, with its remarks going to standard error."""
    return Mart(ctx.find_root().obj, note)
