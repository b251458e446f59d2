"""What one version of an export holds."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from warehouse import catalogue
from warehouse.snapshot import Snapshot

MANIFEST = "_manifest.json"


@dataclass(frozen=True)
class Part:
    path: str
    """From the version's folder. Its name holds a digest of its rows."""
    rows: int
    bytes: int


@dataclass(frozen=True)
class ExportedTable:
    columns: dict[str, str]
    """The DuckDB type of each."""
    withheld: list[str]
    """The private columns that the files lack."""
    partition: str | None
    """The name in its folders, as in `name=key`."""
    parts: list[Part]


@dataclass(frozen=True)
class Manifest:
    generation: int
    identity: str
    forgotten: int
    """How many members had been erased."""
    tables: dict[str, ExportedTable]

    @property
    def secrecy(self) -> tuple[int, set[str]]:
        return self.forgotten, {name for table in self.tables.values() for name in table.withheld}

    @property
    def parts(self) -> dict[str, Part]:
        return {part.path: part for table in self.tables.values() for part in table.parts}

    def save(self, version: Path) -> None:
        (version / MANIFEST).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    @classmethod
    def read(cls, version: Path) -> Manifest | None:
        """None if it is missing or damaged."""
        try:
            stored = json.loads((version / MANIFEST).read_bytes())
            tables = {
                name: ExportedTable(**table | {"parts": [Part(**part) for part in table["parts"]]})
                for name, table in stored["tables"].items()
            }
            return cls(**stored | {"tables": tables})
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return None


def identity_of(snapshot: Snapshot) -> str:
    """Tells a generation from every other. Its number would not: a mart that is rebuilt or restored reuses numbers."""
    story = json.dumps([snapshot.state, catalogue.read_log(snapshot.con)], default=str, sort_keys=True)
    return hashlib.sha256(story.encode()).hexdigest()
