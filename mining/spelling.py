"""Columns, classes and numbers as users spell them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from warehouse.errors import DataError, suggest

SMALLEST = 1e-100
"""A number nearer to 0 counts as 0, and one beyond its inverse is refused: their squares would not fit a float."""
_AFFIRMATIVE = frozenset({"yes", "y", "true", "t", "1", "positive", "pos"})


def positive_class(labels: Sequence[Any], counts: Sequence[int], named: str | None) -> Any:
    """Which of two classes is of interest: the one named, else the one that says yes, else the rarer.

    >>> positive_class(["no", "yes"], [3, 11], None), positive_class([1, 2], [90, 10], None)
    ('yes', 2)
    """
    texts = [as_text(label) for label in labels]
    if named is not None:
        return labels[texts.index(find_name(named, texts, "class"))]
    affirmative = [label for label, text in zip(labels, texts, strict=True) if text.casefold() in _AFFIRMATIVE]
    if len(affirmative) == 1 and sorted(texts) != ["1", "2"]:
        return affirmative[0]
    return labels[0] if counts[0] < counts[1] else labels[1]


def find_name(typed: str, names: Iterable[str], kind: str = "column") -> str:
    """The name that the user means, whatever the case and the spaces around it."""
    names = list(names)
    loose = [name for name in names if name.strip().casefold() == typed.strip().casefold()]
    if typed in names or len(loose) == 1:
        return typed if typed in names else loose[0]
    raise DataError(f"There is no {kind} '{typed}'. {suggest(typed, names)}")


def find_names(typed: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns in comma-separated lists. A name with a comma in it is taken whole."""
    names = list(names)
    parts = (part for text in typed for part in ([text] if text in names else text.split(",")))
    return list(dict.fromkeys(find_name(part, names) for part in parts))


def refuse_huge(column: object, largest: float) -> None:
    if largest > 1 / SMALLEST:
        raise DataError(
            f"'{column}' has a number as large as {largest:.3g}, too large to work with. Correct or empty it."
        )


def workable(column: object, numbers: np.ndarray) -> np.ndarray:
    """Floats whose squares can be summed. An infinity counts as missing."""
    sizes = np.abs(numbers)
    refuse_huge(column, sizes.max(initial=0, where=np.isfinite(sizes)))
    return np.where(np.isinf(sizes), np.nan, np.where(sizes < SMALLEST, 0, numbers))


def as_text(value: Any) -> str:
    """A value as a category's name, the same whichever type a reader gave it.

    >>> as_text(True), as_text(3.0), as_text(2.5)
    ('true', '3', '2.5')
    """
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
