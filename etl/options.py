"""What the caller of a load may decide, and what the load reports back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from etl.readers import ReadOptions
from warehouse.table import Table


@dataclass(frozen=True)
class LoadOptions:
    now: datetime
    """In the model's time zone. The date of a file that has no other."""
    as_of: datetime | None = None
    first_year: int | None = None
    snapshot: bool = False
    repeat: str | None = None
    """append or replace, in place of the source's policy for files without ids."""
    max_rejects: int = 0
    source: str | None = None
    full: bool = False
    """Whether database sources are read from their start, not from their watermarks."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    progress: Callable[[str], None] = lambda _: None


@dataclass
class FileReport:
    path: Path
    source: str
    status: str = "loaded"
    read: int = 0
    loaded: int = 0
    """New or corrected."""
    set_aside: int = 0
    corrected: int = 0

    @property
    def unchanged(self) -> int:
        return self.read - self.loaded - self.set_aside


@dataclass
class LoadReport:
    files: list[FileReport] = field(default_factory=list)
    skipped: list[tuple[Path, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        return any(file.status == "loaded" for file in self.files)

    @property
    def table(self) -> Table:
        counts = ["read", "loaded", "unchanged", "set_aside", "corrected"]
        rows = [(f.path.name, f.source, f.status, *(getattr(f, count) for count in counts)) for f in self.files]
        notes = [*(f"Skipped {path}: {reason}" for path, reason in self.skipped), *self.notes]
        return Table.of(["file", "source", "status", *counts], rows, dict.fromkeys(counts, "#,##0"), notes)
