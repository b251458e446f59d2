"""What keeps a client's SQL to reading the mart: a locked database, and a check of each statement."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from mart.store import Store
from mart.web.settings import ServeSettings
from olap.rewrite import Rewritten, rewrite
from olap.rewrite.statement import split_statement
from warehouse.database import Connection, scalar
from warehouse.errors import QueryError
from warehouse.snapshot import Snapshot
from warehouse.sql import literal
from warehouse.table import Column, Table

# Other table functions read files, run SQL given as text, or change settings even when those are locked.
_TABLE_FUNCTIONS = (
    *("generate_series", "range", "unnest", "json_each", "json_tree"),
    *("duckdb_columns", "duckdb_tables", "duckdb_views"),
)
_REFUSED_FUNCTIONS = ("current_setting", "setseed", "write_log", "json_serialize_plan")
_SETTINGS_VIEWS = ("pg_settings", "duckdb_databases", "pragma_database_list")
READ_ONLY = "The server only reads the mart, one query at a time."


class PinnedStore(Store):
    """A store that stays on one generation, so that no answer mixes two."""

    def __init__(self, folder: Path, snapshot: Snapshot) -> None:
        super().__init__(folder)
        self._pinned = snapshot

    def snapshot(self) -> Snapshot:
        return self._pinned


@dataclass(frozen=True)
class Scope:
    """What a job may use."""

    folder: Path
    snapshot: Snapshot
    settings: ServeSettings

    @property
    def store(self) -> Store:
        return PinnedStore(self.folder, self.snapshot)

    def rewritten(self, sql: str) -> Rewritten:
        """Checked first, since rewriting has DuckDB bind parts of the query."""
        require_reading(self.snapshot.con, sql)
        return rewrite(self.snapshot, sql)

    def read(self, sql: str, con: Connection | None = None) -> Table:
        """Run SQL that a client had a hand in, on the mart unless another locked connection is given."""
        con = con or self.snapshot.con
        require_reading(con, sql)
        con.execute(sql)
        columns = tuple(Column(name, type=str(kind)) for name, kind, *_ in con.description)
        return self.bounded(Table(columns, con.fetchmany(self.settings.rows + 1)))

    def bounded(self, table: Table) -> Table:
        self.require_rows(len(table.rows))
        return table

    def require_rows(self, count: int) -> None:
        if count > self.settings.rows:
            raise QueryError(
                f"The result has more than {self.settings.rows:,} rows, which is the limit. "
                "Narrow the query, or raise `rows` under [serve] in mart.toml."
            )


def lock(con: Connection, settings: ServeSettings) -> None:
    """Take away files, the network, extensions and settings, for the life of the connection's database."""
    con.execute(f"""
        SET memory_limit = '{settings.memory_mb}MB';
        SET temp_directory = '';
        SET python_enable_replacements = false;
        SET enable_external_access = false;
        SET disabled_filesystems = 'LocalFileSystem';
        SET allowed_configs = ['enable_optimizer', 'enable_progress_bar', 'schema', 'search_path'];
        SET lock_configuration = true""")


def require_reading(con: Connection, sql: str) -> None:
    """Refuse all but one query over the mart's tables. DuckDB's own parser is the judge of what the text means."""
    _, query = split_statement(con, sql)
    parsed = json.loads(scalar(con, f"SELECT json_serialize_sql({literal(query)}, skip_null := true)"))
    if parsed["error"]:
        raise QueryError(f"{READ_ONLY} A PIVOT must list its values, as in ON channel IN ('email', 'phone').")
    for node in _nodes(parsed):
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "").lower()
            if name not in _TABLE_FUNCTIONS:
                raise QueryError(f"{READ_ONLY} It does not run {name}(), only {', '.join(_TABLE_FUNCTIONS)}.")
        name = str(node.get("function_name") or node.get("table_name")).lower()
        if name in (*_REFUSED_FUNCTIONS, *_SETTINGS_VIEWS):
            raise QueryError(f"{READ_ONLY} It does not offer {name}.")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def memory_error(settings: ServeSettings) -> QueryError:
    return QueryError(
        f"The query needs more than {settings.memory_mb:,} MB of memory, which is the limit. "
        "Narrow it, or raise `memory` under [serve] in mart.toml."
    )


def readable(error: Exception, settings: ServeSettings) -> QueryError | None:
    """An engine's failure as something that the query's author can act on, if it is."""
    match error:
        case duckdb.OutOfMemoryException() | MemoryError():
            return memory_error(settings)
        case duckdb.PermissionException():
            return QueryError(f"{READ_ONLY} It opens no file and no address.")
        case RecursionError():
            return QueryError("The query is nested too deeply. Simplify it.")
        case UnicodeError():
            return QueryError("The query or its result has text that cannot be encoded. Use UTF-8 (in MySQL, utf8mb4).")
        case duckdb.Error():
            return QueryError(str(error))
    return None
