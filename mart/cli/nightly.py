"""`mart nightly` and `mart schedule`."""

from datetime import datetime
from pathlib import Path

import click

from mart.cli.context import open_mart
from mart.cli.output import note, output_options, show
from mart.nightly.runs import recent_runs, runs_table
from mart.nightly.schedule import cron_line, systemd_script
lazy from mart.nightly.job import run_night


@click.command()
@click.option("--log", "count", metavar="N", type=click.IntRange(1), help="Print the last N runs instead of running.")
@output_options
@click.pass_context
def nightly(ctx: click.Context, count: int | None, format: str | None, output: Path | None) -> None:
    """Load inbox/, retrain, and write the call list and a report to outbox/. Exits 1 if any part failed."""
    store = open_mart(ctx).store
    if count:
        show(recent_runs(store.folder, count), format, output)
        return
    run = run_night(store)
    show(runs_table([run]), format, output)
    ctx.exit(1 if run.failures else 0)


@click.command()
@click.option("--at", metavar="HH:MM", type=click.DateTime(["%H:%M"]), default="02:30", help="Default: 02:30.")
@click.option("--systemd/--cron", help="Print commands that install a systemd timer. Default: a cron line.")
@click.pass_context
def schedule(ctx: click.Context, at: datetime, systemd: bool) -> None:
    """Print a schedule that runs `mart nightly` on this mart."""
    store = open_mart(ctx).store
    store.model()
    click.echo((systemd_script if systemd else cron_line)(store.folder.resolve(), at.time()), nl=False)
    if systemd:
        note("To install it: mart schedule --systemd | sh. To run while logged out: loginctl enable-linger.")
    else:
        note("To install it, add the line with `crontab -e`.")
