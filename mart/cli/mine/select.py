"""`mart mine select`."""

import click

from mart.cli.mine.options import prepare_option, read_labelled, seed_option, source_options
from mart.cli.output import prints_table
from mart.datasets import Source
from mining.preparation import Step, prepare
from mining.selection import SEARCHES, select_attributes
from warehouse.table import Table


@click.command()
@click.option("--search", type=click.Choice(list(SEARCHES)), default="best-first", show_default=True)
@click.option("--locally-predictive", is_flag=True, help="Then add attributes that the chosen ones do not cover.")
@click.option("--all", "every", is_flag=True, help="List every attribute, with whether it was selected.")
@seed_option
@prints_table
@source_options
@prepare_option
def select(
    source: Source, steps: tuple[Step, ...], search: str, locally_predictive: bool, every: bool, seed: int
) -> Table:
    """Choose the attributes that tell most of the class and least of each other (CFS)."""
    dataset, _ = prepare(read_labelled(source), steps, seed)
    found = select_attributes(
        dataset.features, dataset.classes().codes, search, locally_predictive=locally_predictive, seed=seed
    )
    summary = f"Selected {len(found.attributes)} of {len(found.relevance)}. The search's merit is {found.merit:.4f}."
    notes = [summary if found.attributes else f"No attribute tells anything of {dataset.outcome.name}."]
    formats = dict.fromkeys(("symmetric_uncertainty", "merit"), "0.0000")
    if every:
        ranked = sorted(found.relevance.items(), key=lambda item: -item[1])
        rows = [(name, relevance, name in found.attributes) for name, relevance in ranked]
        return Table.of(["attribute", "symmetric_uncertainty", "selected"], rows, formats, notes)
    chosen = [(name, found.relevance[name], found.merit) for name in found.attributes]
    return Table.of(["attribute", "symmetric_uncertainty", "merit"], chosen, formats, notes)
