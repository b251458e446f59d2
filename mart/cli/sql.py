"""`mart sql`."""

import sys
from pathlib import Path

import click

from mart.cli.context import open_mart
from mart.cli.output import output_options, show
from mart.sql import SqlResult


@click.command()
@click.argument("query", required=False)
@click.option("--no-cuboids", is_flag=True, help="Answer from the fact rows.")
@click.option("--explain", is_flag=True, help="Print the table chosen, why, and the SQL, instead of the rows.")
@click.option("--dialect", metavar="NAME", help="The engine that the SQL was written for, such as postgres or tsql.")
@output_options
@click.pass_context
def sql(
    ctx: click.Context,
    query: str | None,
    no_cuboids: bool,
    explain: bool,
    dialect: str | None,
    format: str | None,
    output: Path | None,
) -> None:
    """Run one read-only SQL statement, from a cuboid wherever that gives the same answer.

    With no QUERY, read standard input or, at a terminal, open a prompt.

    \b
      mart sql "select job, count(*) from contacts group by job"
      mart sql "select month, measure(conversion_rate) from contacts group by all order by all"
    """
    store = open_mart(ctx).store

    def answer(text: str) -> None:
        result = SqlResult(store, text, dialect=dialect, use_cuboids=not no_cuboids)
        if explain:
            click.echo(result.explain())
        else:
            show(result.relation(), format, output)

    if query not in (None, "-"):
        answer(str(query))
    elif query is None and sys.stdin.isatty():
        from mart.cli.prompt import converse

        converse(store, answer)
    else:
        answer(sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape"))
