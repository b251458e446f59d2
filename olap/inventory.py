"""The record of which cuboids and bitmaps a generation holds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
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
    budget_setting: int | None = None
    """What `settings.cuboid_rows` was then."""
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
    bitmap_tables: list[str] = field(default_factory=list)
    constant_levels: list[str] = field(default_factory=list)
    """Those that had one member, and so were put in every cuboid that the mart chose."""

    @property
    def by_size(self) -> list[Cuboid]:
        return sorted(self.cuboids, key=lambda cuboid: (cuboid.rows, len(cuboid.levels)))

    def column(self, state: State) -> str | None:
        return next((name for name, kept in self.states.items() if kept == state), None)

    def smallest(self, levels: set[str]) -> Cuboid | None:
        """The smallest cuboid that has all these levels."""
        return next((cuboid for cuboid in self.cuboids if levels.issubset(cuboid.levels)), None)

    def to_json(self) -> dict[str, Any]:
        return asdict(replace(self, cuboids=self.by_size))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Inventory:
        states = {name: State(*state) for name, state in stored.get("states", {}).items()}
        cuboids = [Cuboid(**cuboid) for cuboid in stored.get("cuboids", ())]
        return replace(cls(**stored), states=states, cuboids=cuboids)


def inventories(state: Mapping[str, Any]) -> dict[str, Inventory]:
    return {fact: Inventory.from_json(stored) for fact, stored in state.get(STATE_KEY, {}).items()}


def inventory(snapshot: Snapshot, fact: str) -> Inventory:
    stored = snapshot.state.get(STATE_KEY, {})
    return snapshot.cached((STATE_KEY, fact), lambda: Inventory.from_json(stored.get(fact, {})))
