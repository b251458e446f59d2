"""`mart sql`."""

import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import click

from mart.cli.context import open_mart
from mart.cli.engine import engine_option
from mart.cli.output import output_options, show
from mart.output.display import harmless
from mart.sql import SqlResult
lazy from mart.cli.prompt import converse


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A query that opens with a `--` comment is not an option."""
        return super().parse_args(ctx, [f" {arg}" if arg.startswith("--") and "\n" in arg else arg for arg in args])


@click.command(cls=_Command)
@click.argument("query", required=False)
@click.option("--no-cuboids", is_flag=True, help="Answer from the fact rows.")
@click.option("--explain", is_flag=True, help="Print the table chosen, why, and the SQL, instead of the rows.")
@click.option("--dialect", metavar="NAME", help="The engine that the SQL was written for, such as postgres or tsql.")
@engine_option
@output_options
@click.pass_context
def sql(
    ctx: click.Context,
    query: str | None,
    no_cuboids: bool,
    explain: bool,
    dialect: str | None,
    engine: str,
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
        result = SqlResult(store, text, dialect=dialect, use_cuboids=not no_cuboids, engine=engine)
        if explain:
            _echo_text(result.explain())
        else:
            _interruptibly(result, lambda: _show(result, format, output))

    if query and re.fullmatch(r"\S+\.sql", query):
        raise click.UsageError(f"To run a file, write `mart sql < {query}`.")
    if query not in (None, "-"):
        answer(str(query))
    elif query is None and sys.stdin.isatty():
        converse(store, answer)
    else:
        answer(sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape"))


def _show(result: SqlResult, format: str | None, output: Path | None) -> None:
    rows = result.relation()
    if rows.columns == ["explain_key", "explain_value"] and format in (None, "table") and not output:
        _echo_text("\n".join(drawing for _, drawing in rows.fetchall()))
    else:
        show(rows, format, output)


def _echo_text(text: str) -> None:
    click.echo("\n".join(map(harmless, text.expandtabs(4).splitlines())))


def _interruptibly(result: SqlResult, work: Callable[[], None]) -> None:
    """Left to itself, DuckDB may finish a long scan before it heeds Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        try:
            job.result()
        finally:
            while not job.done():
                result.interrupt()
                wait([job], timeout=0.05)
