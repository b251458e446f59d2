"""The `mart` command, and the one place where errors become messages."""

from pathlib import Path
from typing import Any

import click
import duckdb

from mart.cli.lazy import LazyGroup
from warehouse.database import interruptible
from warehouse.errors import MartError

COMMANDS = {
    "demo": ("demo:demo", "Build and show a mart from generated data."),
    "init": ("init:init", "Start an empty mart, with a model to edit."),
    "load": ("load:load", "Load files: all or nothing."),
    "status": ("upkeep:status", "Show what the mart holds and how fresh it is."),
    "describe": ("upkeep:describe", "List levels, measures, columns and members."),
    "cube": ("cube:cube", "Roll up, drill down, slice, dice and pivot."),
    "sql": ("sql:sql", "Run read-only SQL, from cuboids where they apply."),
    "mdx": ("mdx:mdx", "Run MDX, and show its grid."),
    "materialize": ("materialize:materialize", "Choose the cuboids, and show their sizes."),
    "export": ("export:export", "Write the star and its cuboids as Parquet, for Spark."),
    "check": ("upkeep:check", "Verify keys, histories and cuboids."),
    "undo": ("upkeep:undo", "Revert the last load."),
    "migrate": ("upkeep:migrate", "Apply the edits to mart.toml now."),
    "forget": ("upkeep:forget", "Erase a person's identity."),
    "sample": ("sample:sample", "Write generated feed files."),
    "serve": ("serve:serve", "Serve the explorer, and a MySQL port for BI tools."),
    "nightly": ("nightly:nightly", "Load the inbox, retrain, and write the call list."),
    "schedule": ("nightly:schedule", "Print a cron line or systemd timer for the nightly job."),
    "mine": ("mine:mine", "Train, compare and apply models."),
}

# Options that people reach for, and what to write instead.
_ELSEWHERE = {
    "-C": "It goes before the command: mart -C DIR COMMAND.",
    "--where": "Filter with --slice LEVEL=MEMBER or --dice LEVEL=A,B.",
    "--group-by": "Group with --by LEVEL.",
    "--order-by": "Order with --sort COLUMN[:desc].",
}


class _Root(LazyGroup):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with interruptible():
                return super().invoke(ctx)
        except click.NoSuchOption as error:
            name, command = error.option_name, ctx.invoked_subcommand
            if name in _ELSEWHERE and (name == "-C" or command == "cube"):
                raise click.UsageError(f"`mart {command}` has no option {name}. {_ELSEWHERE[name]}") from error
            raise
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{place}") from error
        except (MartError, duckdb.Error) as error:
            raise click.ClickException(str(error)) from error


@click.group("mart", cls=_Root, lazy=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    envvar="MART_DIR",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
    help="The mart's folder. Default: MART_DIR, else the current folder.",
)
@click.version_option(package_name="campaign-mart")
@click.pass_context
def main(ctx: click.Context, folder: Path) -> None:
    """An OLAP data mart with a mining layer. Start with `mart demo`."""
    ctx.obj = folder
