"""The record of which cuboids and bitmaps a generation holds."""

from dataclasses import asdict, dataclass, field
from typing import Any

from olap.states import State
from warehouse.snapshot import Snapshot

STATE_KEY = "cuboids"


@dataclass
class Cuboid:
    table: str
    levels: list[str]
    rows: int
    cells: int
    """Its rows when it was last merged. Until the next merge a load appends, so a cell may span several rows."""


@dataclass
class Inventory:
    """What is materialised for one fact."""

    policy: str = "auto"
    """auto, none, full or named."""
    named: list[list[str]] = field(default_factory=list)
    chosen_at: int = 0
    """The fact's rows when the cuboids were chosen."""
    gain: float = 1.0
    """How many times faster typical queries were expected to get."""
    states: dict[str, State] = field(default_factory=dict)
    """The columns that every cuboid has besides its levels."""
    state_types: dict[str, str] = field(default_factory=dict)
    cuboids: list[Cuboid] = field(default_factory=list)
    """Smallest first."""
    bitmap_counts: list[str] = field(default_factory=list)
    """The member numbers whose distinct counts have bitmaps."""
    bitmap_levels: list[str] = field(default_factory=list)
    bitmap_months: list[int] = field(default_factory=list)

    def column(self, state: State) -> str | None:
        return next((name for name, kept in self.states.items() if kept == state), None)

    def smallest(self, levels: set[str]) -> Cuboid | None:
        """The smallest cuboid that has all these levels."""
        return next((cuboid for cuboid in self.cuboids if levels.issubset(cuboid.levels)), None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Inventory":
        states = {name: State(*state) for name, state in stored.get("states", {}).items()}
        cuboids = sorted((Cuboid(**cuboid) for cuboid in stored.get("cuboids", ())), key=lambda c: (c.rows, len(c.levels)))
        return cls(**stored | {"states": states, "cuboids": cuboids})


def inventory(snapshot: Snapshot, fact: str) -> Inventory:
    stored = snapshot.state.get(STATE_KEY, {})
    return snapshot.cached((STATE_KEY, fact), lambda: Inventory.from_json(stored.get(fact, {})))
