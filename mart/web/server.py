"""Both ports, on one event loop."""

import errno
import signal
import socket
from collections.abc import Callable

import uvicorn

from mart.store import Store
from mart.web.app import create_app
from mart.web.mysql.connection import serving_mysql
from mart.web.pool import Pool
from mart.web.settings import MOST_QUERY_BYTES, ServeSettings
from warehouse.errors import MartError

HOST = "127.0.0.1"


def listen(port: int | None, usual: int, option: str) -> socket.socket:
    """A loopback socket on the port asked for, or else on the usual one, or else on any that is free."""
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((HOST, usual if port is None else port))
        listener.listen()
    except OSError as error:
        listener.close()
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0, usual, option)
        raise MartError(f"Cannot listen on port {port}: {error.strerror}. Choose another with {option}.") from error
    return listener


async def serve(
    store: Store,
    settings: ServeSettings,
    token: str,
    http: socket.socket,
    mysql: socket.socket,
    ready: Callable[[], None],
) -> None:
    """Answer until interrupted or terminated."""
    async with Pool(store, settings) as pool, serving_mysql(pool, token, mysql):
        config = uvicorn.Config(
            create_app(pool, token, settings),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
            h11_max_incomplete_event_size=MOST_QUERY_BYTES,
        )
        server = uvicorn.Server(config)
        # uvicorn raises a signal again once it has stopped. By default that would leave the workers behind.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        ready()
        await server.serve([http])
