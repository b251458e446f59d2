"""MDX's functions and operators. Each module adds its own to the table."""

from olap.mdx.functions import aggregates, drilling, logic, maths, navigation, properties, ranking, sets, text, time
from olap.mdx.functions.table import FUNCTIONS, Function, Parameter

__all__ = ["FUNCTIONS", "GROUPS", "Function", "Parameter"]

GROUPS = {
    "Navigation": navigation,
    "Names and properties": properties,
    "Sets": sets,
    "Order and rank": ranking,
    "Drilling and totals": drilling,
    "Time": time,
    "Aggregates": aggregates,
    "Logic": logic,
    "Arithmetic": maths,
    "Text": text,
}
"""The modules, under their headings in the manual."""
