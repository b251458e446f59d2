"""`mart init`."""

import click

from mart import api
from mart.cli.output import note
from mart.store import MODEL_FILE
from mart.templates import DEFAULT_TEMPLATE


@click.command()
@click.option("--template", metavar="NAME|FILE.toml", help=f"The model to start from. Default: {DEFAULT_TEMPLATE}.")
@click.pass_context
def init(ctx: click.Context, template: str | None) -> None:
    """Start an empty mart, with a model to edit."""
    mart = api.init(ctx.obj, template or DEFAULT_TEMPLATE)
    note(f"Wrote {mart.folder / MODEL_FILE}. Next: mart load FILE")
