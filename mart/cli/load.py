"""`mart load`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from mart.cli.context import open_mart
from mart.cli.output import prints_table
from mart.cli.reading import reading_options
from mart.output.display import harmless
from mart.store import MODEL_FILE
from warehouse.table import Table


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--as-of", metavar="DATE", help="The files' date. Default: a date in each name, else now.")
@click.option("--first-year", type=int, metavar="YEAR", help="The first row's year, in a file that has only months.")
@click.option("--snapshot", is_flag=True, help="The file lists every member: close those that it leaves out.")
@click.option("--append", is_flag=True, help="Rows without ids are new ones: add them.")
@click.option("--replace", is_flag=True, help="Rows without ids take the place of all earlier rows without ids.")
@click.option("--max-rejects", type=click.IntRange(0), default=0, metavar="N", help="Set aside up to N bad rows.")
@click.option(
    "--source", metavar="NAME", help="The source in mart.toml that the files are. Default: by name or header."
)
@click.option("--full", is_flag=True, help="Read database sources from their start, not from their watermarks.")
@reading_options
@prints_table
@click.pass_context
def load(ctx: click.Context, paths: tuple[Path, ...], **options: Any) -> Table:
    """Load files, or folders of them: all or nothing. With no mart.toml, starts one from the bank template.

    With no path, pulls the model's database sources; with their names, only those.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin, and take a core from the copy
    mart = open_mart(ctx)
    if not paths and not ((mart.folder / MODEL_FILE).exists() and mart.store.model().databases):
        raise click.UsageError(f"Name the files or folders to load: {MODEL_FILE} has no database source to pull.")
    if options["append"] and options["replace"]:
        raise click.UsageError("Choose one of --append and --replace.")
    with _progress() as progress:
        return mart.load(*paths, progress=progress, **options).table


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that says what the load is doing."""
    started = time.monotonic()

    def show(line: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)

    try:
        yield lambda step: show(f"[{time.monotonic() - started:4.0f} s] {harmless(step)[:70]}")
    finally:
        show("")
