"""`mart cube`: roll-up, drill-down, slice, dice, pivot and drill-through."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mart.cli.context import open_mart
from mart.cli.engine import engine_option
from mart.cli.output import note, output_options, show
from mart.engines import snapshot_for
from mart.query import CubeQuery
from mart.store import Store
from olap import report
from olap.report.outputs import FUNCTIONS
from olap.request import Request
from warehouse.errors import MartError, QueryError
from warehouse.model import Cube, Model

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completing(names: Callable[[Model, Cube], Iterable[str]]) -> Completer:
    """Completion reads only mart.toml, so it is quick and never waits for a load."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        try:
            model = Store(Path(ctx.find_root().params.get("folder") or ".")).model()
            named = ctx.params.get("name") or next(iter(ctx.args), None)
            cube = model.cube(named if named in model.cubes else None)
        except MartError, OSError:
            return []
        return [name for name in names(model, cube) if name.startswith(typed)]

    return complete


_cubes = _completing(lambda model, cube: model.cubes)
_levels = _completing(lambda model, cube: cube.levels)
_measures = _completing(lambda model, cube: cube.measures)
_columns = _completing(lambda model, cube: [*cube.measures, *cube.levels])


def _listed(*names: str, metavar: str, complete: Completer, help: str) -> Callable[..., Any]:
    return click.option(*names, metavar=metavar, multiple=True, shell_complete=complete, help=help)


def _derived_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for function, meaning in reversed(FUNCTIONS.items()):
        command = _listed(f"--{function.replace('_', '-')}", metavar="MEASURE", complete=_measures, help=meaning)(
            command
        )
    return command


@click.command()
@click.argument("name", metavar="[CUBE]", required=False, shell_complete=_cubes)
@_listed("-m", "--measure", metavar="MEASURE", complete=_measures, help="A measure to show. Default: the cube's own.")
@_listed("--by", metavar="LEVEL", complete=_levels, help="Group by a level.")
@_listed("--rollup", metavar="LEVEL", complete=_levels, help="Group, with subtotals above and a grand total.")
@_listed("--drill-down", metavar="LEVEL=MEMBER", complete=_levels, help="Show a member's children.")
@_listed("--slice", metavar="LEVEL=MEMBER", complete=_levels, help="Keep one member.")
@_listed("--dice", metavar="LEVEL=A,B", complete=_levels, help="Keep several. Also LEVEL=A..B and LEVEL!=A.")
@_listed("--pivot", metavar="LEVEL", complete=_levels, help="Make a column of each member.")
@click.option("--as-is", is_flag=True, help="Use today's attributes, not those at the time of each fact.")
@click.option("--drill-through", is_flag=True, help="List the fact rows that pass the filters.")
@_listed("--having", metavar="TEST", complete=_measures, help="Keep the rows that pass, as in 'contacts>=100'.")
@_listed("--sort", metavar="COLUMN[:desc]", complete=_columns, help="Order the rows.")
@click.option("--top", metavar="N", type=click.IntRange(1), help="The N largest members, and a row for the others.")
@click.option("--limit", metavar="N", type=click.IntRange(0), help="Only the first N rows.")
@_derived_options
@click.option("--no-cuboids", is_flag=True, help="Answer from the fact rows.")
@click.option("--explain", is_flag=True, help="Print the table chosen, why, and the SQL.")
@click.option(
    "--chart", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Draw a .png, .svg or .html file."
)
@engine_option
@output_options
@click.pass_context
def cube(
    ctx: click.Context,
    explain: bool,
    chart: Path | None,
    engine: str,
    format: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Ask a cube. Most options can be repeated.

    \b
      mart cube --rollup month
      mart cube -m conversion_rate --by job --pivot year
      mart cube --by month --dice year=2009..2010 --change contacts
      mart cube --slice month=2010-03 --drill-through -o calls.csv
    """
    request = _request(options)
    store = open_mart(ctx).store
    snapshot = snapshot_for(store, engine)
    bare = request == Request(request.cube, as_is=request.as_is, use_cuboids=request.use_cuboids)
    if bare:
        request = report.overview(snapshot.model.cube(request.cube), request)
    if explain:
        click.echo(report.explain(snapshot, request))
        return
    if chart:
        CubeQuery(store, request, engine).chart(chart)
    if request.drill_through:
        sql, notes = report.drill_through(snapshot, request)
        show(snapshot.cursor().sql(sql), format, output)
        for text in notes:
            note(text)
    else:
        show(report.answer(snapshot, request), format, output)
    if bare and format in (None, "table") and not output:
        asked = snapshot.model.cube(request.cube)
        note(f"Levels for --by and --rollup: {', '.join(asked.levels)}.\nMeasures for -m: {', '.join(asked.measures)}.")


def _request(options: dict[str, Any]) -> Request:
    """An option for a derived column also shows the measure that it comes from."""
    derived = {function: options.pop(function) for function in FUNCTIONS}
    options["cube"] = options.pop("name")
    pairs = [
        (name, str(value))
        for name, given in options.items()
        for value in (given if isinstance(given, tuple) else [given])
        if value is not None
    ]
    try:
        request = Request.from_params(pairs)
    except QueryError as error:
        raise click.UsageError(str(error)) from error
    added = [
        text
        for function, given in derived.items()
        for each in given
        for text in (each.split(",")[0], f"{function}({each})")
    ]
    return replace(request, measures=(*request.measures, *added))
