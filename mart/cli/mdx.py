"""`mart mdx`."""

import sys
from pathlib import Path

import click

from mart.cli.context import open_mart
from mart.cli.engine import engine_option
from mart.cli.output import output_options, show


@click.command()
@click.argument("query", default="-")
@engine_option
@output_options
@click.pass_context
def mdx(ctx: click.Context, query: str, engine: str, format: str | None, output: Path | None) -> None:
    """Run one MDX statement, and show its grid. With no QUERY, read standard input.

    \b
      mart mdx "SELECT [Measures].[Contacts] ON COLUMNS, [Job].Members ON ROWS FROM [Contacts]"
      mart mdx --format json < report.mdx
    """
    text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if query == "-" else query
    result = open_mart(ctx).mdx(text, engine=engine)
    if output:
        result.save(output, format)
    elif format == "json":
        click.echo(result.to_json().encode(errors="backslashreplace"), nl=False)
    else:
        show(result.table if format == "csv" else result.formatted(), format)
