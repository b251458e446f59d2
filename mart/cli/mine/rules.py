"""`mart mine rules`."""

import click

from mart.cli.mine.options import read_labelled, seed_option, source_options
from mart.cli.output import prints_table
from mart.datasets import Source
from mining.rules import TREES, gains_table, grow_tree, rules_table
from warehouse.table import Table


@click.command()
@click.option("-a", "--algorithm", type=click.Choice(TREES), default="c45", show_default=True, help="The tree to grow.")
@click.option("--depth", metavar="N", type=click.IntRange(min=1), help="Keep only the top N levels of the tree.")
@click.option("--sql", is_flag=True, help="Give each rule as an SQL condition that selects its rows.")
@click.option("--gains", is_flag=True, help="Show every attribute's gain at each split, instead of the rules.")
@seed_option
@prints_table
@source_options
def rules(source: Source, algorithm: str, depth: int | None, sql: bool, gains: bool, seed: int) -> Table:
    """Print a decision tree as IF-THEN rules.

    Support is the share of all rows that a rule selects; confidence is the share of those that it gets right.
    """
    if sql and gains:
        raise click.UsageError("--sql and --gains give different tables. Choose one.")
    tree = grow_tree(read_labelled(source), algorithm, depth, seed)
    return gains_table(tree) if gains else rules_table(tree, sql)
