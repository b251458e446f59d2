"""The commands that look after a mart."""

import click

from mart import upkeep
from mart.cli.context import open_mart
from mart.cli.output import note, prints_table
from warehouse.errors import DataError
from warehouse.table import Table


@click.command()
@prints_table
@click.pass_context
def status(ctx: click.Context) -> Table:
    """Show what the mart holds, how fresh it is, and what happened last."""
    return open_mart(ctx).status().table


@click.command()
@click.argument("name", required=False)
@prints_table
@click.pass_context
def describe(ctx: click.Context, name: str | None) -> Table:
    """List the cubes' levels and measures, and their other columns for SQL. With a level's NAME, list its members."""
    return open_mart(ctx).describe(name).table


@click.command()
@prints_table
@click.pass_context
def check(ctx: click.Context) -> Table:
    """Verify keys, histories and every cuboid against the facts. Exits 1 if anything disagrees."""
    findings = upkeep.findings(open_mart(ctx).store)
    if problems := [problem for found in findings.values() for problem in found]:
        advice = "Rebuild what is derived with `mart migrate --rebuild`, or go back with `mart undo`."
        raise DataError("\n  ".join(["The mart is not sound:", *problems]) + f"\n{advice}")
    return Table.of(["check", "result"], [(name, "ok") for name in findings])


@click.command()
@click.option("--to", type=int, metavar="GENERATION", help="Go back to a generation that `mart status` lists as kept.")
@click.pass_context
def undo(ctx: click.Context, to: int | None) -> None:
    """Revert the last load. A second undo reverts the first."""
    click.echo(open_mart(ctx).undo(to))


@click.command()
@click.option("--discard", is_flag=True, help="Accept an edit that loses stored data.")
@click.option("--rebuild", is_flag=True, help="Derive versions, keys and cuboids again, even with no edit.")
@click.pass_context
def migrate(ctx: click.Context, discard: bool, rebuild: bool) -> None:
    """Apply the edits to mart.toml now. Any other command applies them too, unless they would lose data."""
    upkeep.migrate(open_mart(ctx).store, discard, rebuild)
    note("The mart is in line with mart.toml.")


@click.command()
@click.argument("key", nargs=-1, required=True, metavar="CLIENT")
@click.option("--dimension", metavar="NAME", help="Default: the dimension that has private attributes.")
@click.pass_context
def forget(ctx: click.Context, key: tuple[str, ...], dimension: str | None) -> None:
    """Erase a person's identity from every generation, for good. Totals stand, and no load brings it back."""
    holders = open_mart(ctx).forget(*key, dimension=dimension)
    click.echo("Erased from the mart and its older generations.")
    if holders:
        click.echo("\n  ".join(["These files still hold the id, and are yours to delete or edit:", *map(str, holders)]))
