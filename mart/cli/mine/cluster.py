"""`mart mine cluster`."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from mart.cli.mine.frames import as_result, beside
from mart.cli.mine.options import (
    OUTPUT_FILE,
    Number,
    prepare_option,
    report_option,
    seed_option,
    show_option,
    source_options,
    with_notes_shown,
)
from mart.cli.output import note, prints_table
from mart.datasets import Source, load_dataset
from mart.mining.segments import drop_segments, level_name, save_segments
from mart.output.files import file_format, require_folder, save
from mart.reports import save_report
from mart.store import Store
from mining.clustering import CLUSTERERS, Segmentation, Settings, segment
from mining.clustering.base import DEFAULT_SAMPLE, KERNELS, LARGEST_SAMPLE, LINKAGES, MOST_CLUSTERS
from mining.clustering.descriptions import index_table, segment_table
from mining.preparation import Step
from mining.report.segments import segment_report
from warehouse.table import Table

_POSITIVE = Number(0, 1e100, min_open=True)


@click.command()
@click.option(
    "-a", "--algorithm", type=click.Choice(list(CLUSTERERS), case_sensitive=False), default="kmeans", show_default=True
)
@click.option("-k", metavar="K", type=click.IntRange(1, MOST_CLUSTERS), help="How many. Default: the indexes choose.")
@click.option("--assignments", metavar="FILE", type=OUTPUT_FILE, help="Write each row with its cluster, in order.")
@click.option("--save", "save_as", metavar="NAME", help="Make the segments a level of the cube, or replace that one.")
@click.option("--drop", metavar="NAME", help="Remove the segments saved under this name, and stop.")
@click.option(
    "--sample",
    metavar="ROWS",
    type=click.IntRange(2 * MOST_CLUSTERS, LARGEST_SAMPLE),
    default=DEFAULT_SAMPLE,
    show_default=True,
    help="The rows for work that needs every pair.",
)
@click.option("--scale/--no-scale", default=True, help="--no-scale keeps the numbers' own units.")
@click.option("--linkage", type=click.Choice(LINKAGES), help=f"For agnes. Default: {LINKAGES[0]}.")
@click.option("--kernel", type=click.Choice(KERNELS), help=f"For kernel-kmeans. Default: {KERNELS[0]}.")
@click.option("--gamma", metavar="G", type=_POSITIVE, help="For kernel-kmeans: higher is narrower.")
@click.option("--fuzziness", metavar="M", type=Number(1, 10, min_open=True), help="For fuzzy-cmeans.")
@click.option("--eps", metavar="RADIUS", type=_POSITIVE, help="For dbscan: the reach of a row.")
@click.option("--min-points", metavar="N", type=click.IntRange(1), help="For dbscan: the rows in a core row's reach.")
@seed_option
@show_option("segments", "indexes")
@report_option
@prints_table
@source_options
@prepare_option
def cluster(
    source: Source,
    steps: tuple[Step, ...],
    algorithm: str,
    k: int | None,
    assignments: Path | None,
    save_as: str | None,
    drop: str | None,
    view: str,
    report: Path | None,
    **settings: Any,
) -> Table:
    """Find segments among the mart's clients or a table's rows, and say what sets each apart."""
    store = Store(source.folder, note)
    if drop is not None:
        if save_as is not None or source.data:
            raise click.UsageError("--drop goes alone. To replace saved segments, just --save under their name.")
        note(drop_segments(store, drop))
        raise click.exceptions.Exit
    given = {name: value for name, value in settings.items() if value is not None}
    for owner, clusterer in CLUSTERERS.items():
        for name in given.keys() & clusterer.tuned_by if owner != algorithm else ():
            raise click.UsageError(f"--{name.replace('_', '-')} is for -a {owner}, not {algorithm}.")
    if assignments:
        file_format(assignments)
        require_folder(assignments)
    if save_as is not None:
        if source.data:
            raise click.UsageError("--save makes a level of the mart's clients. With --data, use --assignments FILE.")
        save_as = level_name(store, save_as, source.slices, source.dices)
    dataset = with_notes_shown(load_dataset(source, clients=True))
    if source.data and not source.target:
        note("If one of the columns is an outcome, name it with --target to keep it out of the segments.")
    found = segment(dataset, algorithm, k, Settings(**given), steps)
    if assignments:
        save(as_result(_assigned(found)), assignments)
        note(f"Wrote {len(dataset):,} rows to {assignments}.")
    if report:
        save_report(report, f"Segments of {dataset.name}, by {algorithm}", segment_report(found))
    if save_as:
        note(save_segments(store, save_as, found, source.slices, source.dices))
    return segment_table(found) if view == "segments" else index_table(found)


def _assigned(found: Segmentation) -> pd.DataFrame:
    dataset = found.dataset
    membership = found.segmenter.membership(dataset.features)
    added = {"cluster": found.labels} | ({} if membership is None else {"membership": membership})
    return beside(dataset.as_given(), **added)
