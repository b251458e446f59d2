"""Materialised cuboids: choosing them, and keeping them and the bitmaps equal to the facts."""

from olap.cuboids.summary import summarise
from olap.cuboids.upkeep import refresh, set_policy
from olap.cuboids.verify import verify

__all__ = ["refresh", "set_policy", "summarise", "verify"]
