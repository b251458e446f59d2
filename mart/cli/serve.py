"""`mart serve`."""

import asyncio
import os
import re
import secrets

import click

from mart.cli.output import note
from mart.store import Store
from mart.web import server
from mart.web.mysql.connection import USER
from mart.web.settings import read_settings

_HTTP_PORT, _MYSQL_PORT = 8642, 3307
_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--port", type=_PORT, help=f"For the explorer and the API. Default: {_HTTP_PORT}, else any free one.")
@click.option("--mysql-port", type=_PORT, help=f"For SQL clients. Default: {_MYSQL_PORT}, else any free one.")
@click.pass_context
def serve(ctx: click.Context, port: int | None, mysql_port: int | None) -> None:
    """Serve an explorer for the browser, and a MySQL port for BI tools.

    Both listen on this machine alone, only read, and need the secret. That is MART_TOKEN if it is set, and is
    otherwise generated and printed.
    """
    given = os.environ.get("MART_TOKEN", "").strip()
    if given and not re.fullmatch("[ -~]+", given):
        raise click.UsageError("MART_TOKEN travels in an HTTP header, so keep it to printable ASCII characters.")
    token = given or secrets.token_hex(16)
    store = Store(ctx.obj, note)
    settings = read_settings(store.model())
    store.snapshot()  # applies an edit of the model, and fails early if there is no data
    with (
        server.listen(port, _HTTP_PORT, "--port") as http,
        server.listen(mysql_port, _MYSQL_PORT, "--mysql-port") as mysql,
    ):
        lines = [
            f"Explorer  http://{server.HOST}:{http.getsockname()[1]}/{'' if given else f'#token={token}'}",
            f"MySQL     mariadb -h {server.HOST} -P {mysql.getsockname()[1]} -u {USER} -p",
            f"Secret    {'as in MART_TOKEN' if given else token}",
            "Press Ctrl-C to stop.",
        ]
        asyncio.run(server.serve(store, settings, token, http, mysql, ready=lambda: note("\n".join(lines))))
