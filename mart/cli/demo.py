"""`mart demo`."""

import shlex
import shutil
from pathlib import Path

import click
from click.core import ParameterSource

from etl.sample import write_sample
from mart.api import Mart
from mart.cli.output import note, show
from warehouse.errors import MartError

_CLIENTS, _CONTACTS, _NIGHTS = 20_000, 100_000, 2
_MARKER = ".generated"
_NEXT = (
    "cube --by job --slice year=2026 --sort conversion_rate:desc",
    "cube --drill-down year=2025",
    'sql "select month, count(*) from contacts group by month order by month"',
    "mine score --top 10",
    "describe",
    "serve",
)


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_context
def demo(ctx: click.Context, folder: Path | None) -> None:
    """Build a mart in DIR (default: that of -C, else mart-demo) from generated data, and show what it does."""
    is_named = ctx.find_root().get_parameter_source("folder") is ParameterSource.COMMANDLINE
    folder = folder or Path(ctx.obj if is_named else "mart-demo")
    mart = Mart(folder, note)
    if not (folder / _MARKER).exists() and folder.exists() and any(folder.iterdir()):
        raise MartError(f"{folder} is not empty. Give the demo a new folder.")
    click.echo(f"This data is generated, and describes nobody: {_CLIENTS:,} clients and {_CONTACTS:,} contacts.")
    if mart.store.generations.published() is None:
        feed = folder / "feed"
        shutil.rmtree(feed, ignore_errors=True)  # left by a demo that was interrupted
        feed.mkdir(parents=True)
        (folder / _MARKER).touch()
        write_sample(feed, _CLIENTS, _CONTACTS, _NIGHTS)
        _step(folder, f"load {shlex.quote(str(feed))}")
        show(mart.load(feed).table)

    contacts = mart.cube()
    _step(folder, "cube --rollup quarter")
    show(contacts.rollup("quarter").table)
    _step(folder, "cube -m conversion_rate --by age_band --pivot channel")
    show(contacts.measures("conversion_rate").by("age_band").pivot("channel").table)
    _step(folder, "mine train")
    click.echo("\n".join(mart.train().notes))
    click.echo("\nTry next:")
    for command in _NEXT:
        click.echo(f"  {_command(folder, command)}")


def _step(folder: Path, command: str) -> None:
    click.secho(f"\n$ {_command(folder, command)}", bold=True)


def _command(folder: Path, command: str) -> str:
    return f"mart -C {shlex.quote(str(folder))} {command}"
