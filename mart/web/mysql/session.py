"""A client's own state, such as its variables. Every statement that reads goes to a worker."""

import re
from contextlib import suppress
from enum import IntEnum
from typing import Any, cast

from mysql_mimic import Session
from mysql_mimic.charset import CharacterSet
from mysql_mimic.errors import ErrorCode, MysqlError
from mysql_mimic.variables import SYSTEM_VARIABLES, GlobalVariables, SessionVariables
from sqlglot import exp
from sqlglot.errors import SqlglotError

from mart.web.guard import READ_ONLY
from mart.web.mysql.catalogue import COLLATION, DATABASE, SYSTEM_DATABASES, NoSuchTable
from mart.web.mysql.statements import Client, run_statement
from mart.web.mysql.values import Reply
from mart.web.pool import Pool
from mart.web.settings import MOST_QUERY_BYTES
from warehouse.errors import MartError

_FIRST_WORD = re.compile(r"(?:\s|/\*.*?\*/|(?:--|\#)[^\n]*+)*+(\w*)", re.DOTALL)
_SESSION_WORDS = ("SET", "USE", "KILL", "BEGIN", "START", "COMMIT", "ROLLBACK")
_MOST_SESSION_CHARACTERS = 4000
_SYNTAX_MODES = re.compile("ANSI|PIPES_AS_CONCAT|NO_BACKSLASH_ESCAPES", re.IGNORECASE)


class _Code(IntEnum):
    UNKNOWN_DATABASE = 1049
    NO_SUCH_TABLE = 1146


def _utc_only(zone: Any) -> str:
    if str(zone).upper() not in ("UTC", "SYSTEM", "+00:00", "+0:00"):
        raise MysqlError("The time zone cannot be changed: times arrive as the mart stores them.")
    return "UTC"


def _charset(name: Any) -> str:
    """Text is still sent as UTF-8 to a client that asks for bytes."""
    name = "utf8mb4" if str(name).lower() == "binary" else str(name).lower()
    with suppress(LookupError):
        if CharacterSet[name].encode("a") == b"a":
            return str(name)
    raise MysqlError(f"The character set {name} is not supported. Use utf8mb4.")


_VARIABLES = SYSTEM_VARIABLES | {
    "version_comment": (str, "mart", False),
    "sql_mode": (str, "ONLY_FULL_GROUP_BY", True),
    "time_zone": (_utc_only, "UTC", True),
    **dict.fromkeys(("character_set_client", "character_set_results"), (_charset, "utf8mb4", True)),
    "max_allowed_packet": (int, MOST_QUERY_BYTES, False),
    "transaction_read_only": (bool, True, True),
    # Drivers read or set these when they connect.
    "query_cache_size": (int, 0, False),
    "query_cache_type": (str, "OFF", False),
    "net_read_timeout": (int, 30, True),
    "sql_safe_updates": (bool, False, True),
    "session_track_schema": (bool, False, True),
    "session_track_system_variables": (str, "", True),
    **dict.fromkeys(("collation_connection", "collation_database", "collation_server"), (str, COLLATION, True)),
}


class MartSession(Session):
    def __init__(self, pool: Pool) -> None:
        super().__init__(SessionVariables(GlobalVariables(_VARIABLES)))
        self._pool = pool
        self._notes: tuple[str, ...] = ()
        # mysql-mimic's other steps evaluate queries themselves, in this process and with no limits.
        self.middlewares = [
            self._set_middleware,
            self._use_middleware,
            self._kill_middleware,
            self._begin_middleware,
            self._commit_middleware,
            self._rollback_middleware,
        ]

    async def answer(self, sql: str, binary: bool) -> Reply | None:
        word = cast(re.Match[str], _FIRST_WORD.match(sql))[1].upper()
        if word in _SESSION_WORDS and len(sql) <= _MOST_SESSION_CHARACTERS:
            try:
                await self.handle_query(sql, {})
            except (SqlglotError, LookupError, ValueError, AttributeError, AssertionError, RecursionError) as error:
                raise MysqlError(f"This {word} statement is not supported.", ErrorCode.PARSE_ERROR) from error
            return None
        variables = dict(self.variables.list())
        database = self.database if self.database in SYSTEM_DATABASES else DATABASE
        client = Client(database, self.connection.connection_id, variables, self._notes, binary)
        try:
            reply = await self._pool.run(run_statement, sql, client)
        except NoSuchTable as error:
            raise MysqlError(str(error), cast(ErrorCode, _Code.NO_SUCH_TABLE)) from error
        except MartError as error:
            raise MysqlError(str(error)) from error
        self._notes = tuple(reply.notes) if reply else ()
        return reply

    def _set_variable(self, setitem: exp.SetItem) -> None:
        """Drivers add to sql_mode, mostly modes that only bear on writing."""
        value = setitem.this.right
        if isinstance(value, exp.Var | exp.Column):
            value.replace(exp.var(value.name.upper()))  # mysql-mimic knows DEFAULT, ON and OFF only in capitals
        if setitem.this.left.name.lower() != "sql_mode":
            super()._set_variable(setitem)
        elif mode := _SYNTAX_MODES.search(setitem.this.right.sql()):
            raise MysqlError(f"The SQL mode {mode[0]} is not supported.", ErrorCode.NOT_SUPPORTED_YET)

    async def query(self, *_: Any) -> None:
        raise MysqlError(READ_ONLY)

    async def use(self, database: str) -> None:
        if database.lower() not in (DATABASE, *SYSTEM_DATABASES):
            message = f"There is no database '{database}'. The mart's is named '{DATABASE}'."
            raise MysqlError(message, cast(ErrorCode, _Code.UNKNOWN_DATABASE))
        self.database = database.lower()
