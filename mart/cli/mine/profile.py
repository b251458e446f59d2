"""`mart mine profile`."""

from pathlib import Path

import click

from mart.cli.mine.options import report_option, show_option, source_options
from mart.cli.output import prints_table
from mart.datasets import Source
from mart.mining.profiles import profile_source
from mart.reports import save_report
from mining.profile import column_table, pair_table
from mining.report.profiles import profile_report
from warehouse.table import Table


@click.command()
@show_option("columns", "pairs")
@report_option
@prints_table
@source_options
def profile(source: Source, view: str, report: Path | None) -> Table:
    """Describe each column, and how it relates to the target and to the others."""
    found = profile_source(source)
    if report:
        save_report(report, f"Profile of {source.data.name if source.data else 'the mart'}", profile_report(found))
    return column_table(found) if view == "columns" else pair_table(found)
