"""`mart init`."""

import shlex

import click

from mart import api
from mart.cli.output import note
from mart.cli.reading import reading_options
from mart.store import MODEL_FILE
from mart.templates import DEFAULT_TEMPLATE


@click.command()
@click.option("--template", metavar="NAME|FILE.toml", help=f"The model to start from. Default: {DEFAULT_TEMPLATE}.")
@click.option("--from", "from_file", metavar="DATAFILE", help="Draft the model from what a flat file holds.")
@reading_options
@click.pass_context
def init(ctx: click.Context, template: str | None, from_file: str | None, **reading: str | None) -> None:
    """Start an empty mart, with a model to edit."""
    if template and from_file:
        raise click.UsageError("Choose one of --template and --from.")
    if any(reading.values()) and not from_file:
        raise click.UsageError("The options for reading a file go with --from.")
    mart = api.init(ctx.obj, template or DEFAULT_TEMPLATE, from_file=from_file, **reading)
    command = shlex.join(["mart", *([] if str(ctx.obj) == "." else ["-C", str(ctx.obj)])])
    note(f"Wrote {mart.folder / MODEL_FILE}. Next: {command} load {shlex.quote(from_file) if from_file else 'FILE'}")
    note(f"Then: {command} cube")
