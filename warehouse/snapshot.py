"""One published generation, open for reading."""

import threading
from collections.abc import Callable, Hashable
from datetime import datetime
from pathlib import Path
from typing import Any

from warehouse import catalogue, segments
from warehouse.database import Connection, connect
from warehouse.model import Model, parse_model
from warehouse.sql import literal


class Snapshot:
    """Safe to share between threads: each gets its own cursor from `con`."""

    engine = "duckdb"
    """What reads the facts and cuboids. Shortcuts that only DuckDB has must ask."""

    def __init__(self, con: Connection, model: Model | None = None) -> None:
        """`model` is the folder's, which serves if the database was built for the same star."""
        self._root = con
        self._cursors = threading.local()
        self._cursors.con = con
        self._cache: dict[Hashable, Any] = {}
        self.state = catalogue.read_state(con)
        stored = model if model and model.text == self.state["model"] else parse_model(self.state["model"])
        declared = model if model and (stored is model or model.same_star(stored)) else stored
        self.model = segments.with_segments(declared, segments.saved_in(self.state))

    @classmethod
    def open(cls, path: Path, model: Model | None = None, spill: Path | None = None) -> Snapshot:
        """A query too large for memory writes to `spill`. DuckDB's own choice would be the current folder."""
        # Attached to a private instance, so that the same process can open the file with settings of its own.
        con = connect(temp_directory=str(spill or ""), **(model.settings.engine if model else {}))
        con.execute(f"ATTACH {literal(str(path))} AS mart (READ_ONLY); USE mart")
        return cls(con, model)

    def cursor(self) -> Connection:
        """A connection of its own, for results that stream or queries that may be interrupted."""
        con = self._root.cursor()
        con.execute("USE mart; SET enable_progress_bar = false")
        return con

    @property
    def con(self) -> Connection:
        if not hasattr(self._cursors, "con"):
            self._cursors.con = self.cursor()
        con: Connection = self._cursors.con
        return con

    @property
    def generation(self) -> int:
        return int(self.state["generation"])

    @property
    def latest(self) -> datetime | None:
        """The time of the newest fact, at which as-is ages are computed."""
        return datetime.fromisoformat(self.state["latest"]) if self.state.get("latest") else None

    def as_run(self, sql: str) -> str:
        """A statement in the engine's own dialect."""
        return sql

    def fact_rows(self, fact: str) -> int:
        return int(self.state.get("fact_rows", {}).get(fact, 0))

    def cached[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """A generation never changes, so what is read from its catalogue can be kept."""
        if key not in self._cache:
            self._cache[key] = make()
        value: T = self._cache[key]
        return value
