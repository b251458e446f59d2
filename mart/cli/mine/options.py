"""The options with which the `mart mine` commands pick and prepare their rows and columns."""

import math
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from etl.readers import ReadOptions
from mart.cli.output import note
from mart.cli.reading import reading_options
from mart.datasets import MOST_CLIENTS, MOST_CONTACTS, Source, declared_steps, load_dataset
from mart.output.files import require_folder
from mart.store import Store
from mining.dataset import Dataset
from mining.evaluation.leaks import leak_warnings
from mining.preparation import STEPS, Step, parse_step
from warehouse.errors import MartError

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


class Number(click.FloatRange):
    """click lets nan into any range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def stacked(*decorators: Decorator) -> Decorator:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_source_options = stacked(
    click.option("--data", metavar="FILE", type=INPUT_FILE, help="Mine this table instead of the mart's extract."),
    click.option("--target", metavar="COLUMN", help="The column to predict."),
    click.option("--positive", metavar="VALUE", help="The class of interest. Default: yes or true, else the rarer."),
    click.option("--with-duration", is_flag=True, help="On a mart, keep the attributes unknown before the call."),
    click.option("--slice", "slices", metavar="LEVEL=MEMBER", multiple=True, help="Keep one member's rows."),
    click.option("--dice", "dices", metavar="FILTER", multiple=True, help="Keep LEVEL=A,B or LEVEL=A..B or LEVEL!=A."),
    click.option(
        "--max-rows",
        metavar="N",
        type=click.IntRange(1),
        help=f"On a mart, sample down to about N. Default, for work in memory: {MOST_CONTACTS:,} "
        f"contacts or {MOST_CLIENTS:,} clients.",
    ),
    click.option("--use", metavar="COLUMN,...", multiple=True, help="Use only these attributes."),
    click.option("--ignore", metavar="COLUMN,...", multiple=True, help="Leave these attributes out."),
    click.option("--nominal", metavar="COLUMN,...", multiple=True, help="Treat these numbers as categories."),
    click.option("--ordinal", metavar="COLUMN=LOW,...,HIGH", multiple=True, help="Put a column's categories in order."),
    click.option("--group", metavar="COLUMN", help="With --data: rows that share this value are never split."),
    click.option("--time", metavar="COLUMN", help="With --data: the column that orders the rows, or row-order."),
    reading_options,
)


def source_options(command: Command) -> Command:
    """Add the options, and pass the command a `source` that it has yet to read."""

    @wraps(command)
    def with_source(*args: Any, **options: Any) -> Any:
        reading = ReadOptions(**{part.name: options.pop(part.name) for part in fields(ReadOptions)})
        chosen = {part.name: options.pop(part.name) for part in fields(Source) if part.name in options}
        source = Source(click.get_current_context().obj, reading=reading, **chosen)
        if not source.data and (source.group or source.time):
            raise click.UsageError("--group and --time go with --data. A mart knows its clients and dates.")
        if source.data and source.max_rows:
            raise click.UsageError("--max-rows samples a mart. With --data, use --prepare sample=N.")
        return command(*args, source=source, **options)

    return _source_options(with_source)


def typed_option(names: Collection[str]) -> str | None:
    """The first option on the command line that fills one of these parameters."""
    ctx = click.get_current_context()
    typed = (p for p in ctx.command.params if ctx.get_parameter_source(p.name) is ParameterSource.COMMANDLINE)
    return next((param.opts[0] for param in typed if param.name in names), None)


def declared_store(source: Source, *allowed: str) -> Store:
    """A mart's model is what mart.toml declares, so that every night trains the same one."""
    if option := typed_option(vars(source).keys() - allowed):
        raise click.UsageError(
            f"On a mart, this command follows [mining] in mart.toml, so it takes no {option}. "
            "Edit that section, or experiment with `mart mine compare`."
        )
    return Store(source.folder, note)


def read_labelled(source: Source, numeric: bool = False) -> Dataset:
    """The rows that have a target. Prints what was left out, and any column that gives the target away."""
    if source.data and not source.target:
        raise click.UsageError("--data needs --target COLUMN, the column to predict.")
    dataset = load_dataset(source).labelled()
    if source.target:
        dataset = dataset.noting(*leak_warnings(dataset, numeric))
    return with_notes_shown(dataset)


def with_notes_shown(dataset: Dataset) -> Dataset:
    for text in dataset.notes:
        note(text)
    return dataset


def _steps(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> tuple[Step, ...]:
    try:
        return tuple(parse_step(text) for text in typed if text != "none")
    except MartError as error:
        raise click.BadParameter(str(error)) from error


def prepare_option(command: Command) -> Command:
    """Add `--prepare` and pass `steps`: those typed, else a mart's declared ones. Goes below `source_options`."""

    @wraps(command)
    def with_steps(*args: Any, source: Source, steps: tuple[Step, ...], **options: Any) -> Any:
        if not typed_option(["steps"]) and not source.data and (declared := declared_steps(source.folder)):
            note(f"Preparing as mart.toml declares: {', '.join(declared)}. To skip that, use --prepare none.")
            steps = tuple(declared.values())
        return command(*args, source=source, steps=steps, **options)

    help = f"Fitted on training rows, in order: NAME[=SETTING][:COLUMN,...], for {', '.join(STEPS)}."
    return click.option("--prepare", "steps", metavar="STEP", multiple=True, callback=_steps, help=help)(with_steps)


def _report_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is None:
        return None
    if path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("A report is a web page. End its name in .html.")
    try:
        require_folder(path)
    except MartError as error:
        raise click.BadParameter(str(error)) from error
    return path


report_option = click.option(
    "--report", metavar="FILE.html", type=OUTPUT_FILE, callback=_report_path, help="Also write a one-page report."
)
seed_option = click.option(
    "--seed", metavar="S", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same result."
)


def show_option(*views: str) -> Decorator:
    return click.option("--show", "view", type=click.Choice(views), default=views[0], help="Which table to print.")
