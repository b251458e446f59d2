"""The wire protocol: mysql-mimic's connection, with a strict login, bounded packets and exact parameters."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mysql_mimic import IdentityProvider, NativePasswordAuthPlugin, User, packets
from mysql_mimic.connection import Connection
from mysql_mimic.constants import DEFAULT_SERVER_CAPABILITIES
from mysql_mimic.control import LocalControl
from mysql_mimic.errors import ErrorCode, MysqlError
from mysql_mimic.prepared import PreparedStatement
from mysql_mimic.stream import MysqlStream
from mysql_mimic.types import Capabilities, ServerStatus, uint_len

from mart.web.mysql.parameters import Template
from mart.web.mysql.session import MartSession
from mart.web.mysql.values import Reply
from mart.web.pool import Pool
from mart.web.settings import MOST_QUERY_BYTES

USER = "mart"

_CAPABILITIES = (DEFAULT_SERVER_CAPABILITIES | Capabilities.CLIENT_TRANSACTIONS) & ~(
    Capabilities.CLIENT_QUERY_ATTRIBUTES | Capabilities.CLIENT_DEPRECATE_EOF
)
_LOGIN_SECONDS = 10
_MOST_PREPARED = 1000


class _Identity(IdentityProvider):
    def __init__(self, token: str) -> None:
        self._user = User(USER, NativePasswordAuthPlugin.create_auth_string(token), NativePasswordAuthPlugin.name)

    async def get_user(self, username: str) -> User:
        return self._user if username == USER else User(username, auth_plugin="mysql_no_login")


class _Reader(asyncio.StreamReader):
    """Tells when the client has left, and refuses a long packet before it is in memory."""

    def __init__(self) -> None:
        super().__init__()
        self.left = asyncio.Event()

    def feed_eof(self) -> None:
        super().feed_eof()
        self.left.set()

    def set_exception(self, exc: Any) -> None:
        super().set_exception(exc)
        self.left.set()

    async def read(self, n: int = -1) -> bytes:
        # mysql-mimic reads a header this way, and takes it to arrive whole.
        return await super().readexactly(n)

    async def readexactly(self, n: int) -> bytes:
        if n <= MOST_QUERY_BYTES:
            return await super().readexactly(n)
        # A client reads no answer until it has sent the whole packet.
        for start in range(0, n, MOST_QUERY_BYTES):
            await super().readexactly(min(MOST_QUERY_BYTES, n - start))
        raise MysqlError(f"The query is longer than {MOST_QUERY_BYTES:,} bytes, which is the limit. Shorten it.")


class _Connection(Connection):
    session: MartSession

    def __init__(self, stream: MysqlStream, session: MartSession, control: LocalControl, identity: _Identity) -> None:
        super().__init__(stream, session, control, identity, _CAPABILITIES)
        self.status_flags = ServerStatus.SERVER_STATUS_AUTOCOMMIT
        self._templates: dict[int, Template] = {}

    async def connection_phase(self) -> None:
        async with asyncio.timeout(_LOGIN_SECONDS):
            await super().connection_phase()

    async def authenticate(self, *args: Any, **kwargs: Any) -> None:
        # mysql-mimic reports a failed login and then goes on taking commands.
        self.session.username = None
        try:
            await super().authenticate(*args, **kwargs)
        finally:
            if self.session.username is None:
                self.stream.writer.close()
        if self.session.username is None:
            raise asyncio.CancelledError

    async def command_phase(self) -> None:
        try:
            await super().command_phase()
        except MysqlError as error:
            await self.stream.write(self.error(msg=error.msg, code=error.code))

    async def handle_query(self, data: bytes) -> None:
        await self._send(await self.session.answer(self._text(data), binary=False))

    async def handle_field_list(self, data: bytes) -> None:
        await self.stream.write(self.eof())

    async def handle_stmt_prepare(self, data: bytes) -> None:
        if len(self._templates) >= _MOST_PREPARED:
            raise MysqlError(f"A connection may keep {_MOST_PREPARED:,} prepared statements. Close some.")
        number, template = next(self.prepared_stmt_seq) + 1, Template(self._text(data))
        self._templates[number] = template
        self.stream.write_many(list(self.com_stmt_prepare_response(PreparedStatement(number, "", template.count))))
        await self.stream.drain()

    async def handle_stmt_send_long_data(self, data: bytes) -> None:
        piece = packets.parse_com_stmt_send_long_data(data)
        if template := self._templates.get(piece.stmt_id):
            template.append(piece.param_id, piece.data)

    async def handle_stmt_execute(self, data: bytes) -> None:
        # A request for a cursor is answered with all the rows at once, as the protocol allows.
        sql = self._template(data).fill(data[9:], self.client_charset.codec)
        await self._send(await self.session.answer(sql, binary=True))

    async def handle_stmt_reset(self, data: bytes) -> None:
        self._template(data).long_values.clear()
        await self.stream.write(self.ok())

    async def handle_stmt_close(self, data: bytes) -> None:
        self._templates.pop(int.from_bytes(data[:4], "little"), None)

    def _template(self, data: bytes) -> Template:
        if template := self._templates.get(int.from_bytes(data[:4], "little")):
            return template
        raise MysqlError("No such statement is prepared.", ErrorCode.UNKNOWN_PROCEDURE)

    def _text(self, data: bytes) -> str:
        try:
            return self.client_charset.decode(data)
        except UnicodeError as error:
            raise MysqlError(f"The query is not {self.client_charset.name} text.") from error

    async def _send(self, reply: Reply | None) -> None:
        if reply is None:
            await self.stream.write(self.ok())
            return
        for part in ([uint_len(len(reply.columns)), *reply.columns], reply.rows):
            for count, packet in enumerate(part, 1):
                await self.stream.write(packet, drain=False)
                if count % 1000 == 0:
                    await asyncio.sleep(0)
            await self.stream.write(self.eof(warnings=len(reply.notes)), drain=False)
        await self.stream.drain()


@asynccontextmanager
async def serving_mysql(pool: Pool, token: str, listener: socket.socket) -> AsyncIterator[None]:
    # A client's mistakes go to the client, and may quote data. Only the server's own are for its log.
    logging.getLogger("mysql_mimic.connection").addFilter(lambda record: bool(record.exc_info))
    control, identity = LocalControl(server_id=1), _Identity(token)
    clients: set[_Reader] = set()

    async def converse(reader: Any, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(MysqlStream(reader, writer), MartSession(pool), control, identity)
        connection.connection_id = await control.add(connection)
        clients.add(reader)
        tasks = [asyncio.create_task(connection.start()), asyncio.create_task(reader.left.wait())]
        try:
            # However a conversation ends, by a broken packet or a lost client, there is only hanging up to do.
            with suppress(asyncio.CancelledError):
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            writer.close()
            clients.discard(reader)
            await control.remove(connection.connection_id)

    def protocol() -> asyncio.StreamReaderProtocol:
        return asyncio.StreamReaderProtocol(_Reader(), converse)

    server = await asyncio.get_running_loop().create_server(protocol, sock=listener)
    try:
        yield
    finally:
        server.close()
        for reader in clients:
            reader.left.set()
