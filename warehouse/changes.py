"""What a load did to the star, so that whatever is computed from it can follow."""

from dataclasses import dataclass, field


@dataclass
class FactChanges:
    rewritten: bool = False
    """The table was empty or has been rebuilt, and no record of single rows was kept."""
    added: str | None = None
    removed: str | None = None
    """FROM items with the fact table's columns. A changed row is in both, and so is one that came and went."""


@dataclass
class Changes:
    facts: dict[str, FactChanges] = field(default_factory=dict)
    """Only those that changed."""
    altered: dict[str, set[str]] = field(default_factory=dict)
    """For each dimension, the attributes that now differ under a version key that it had before."""
