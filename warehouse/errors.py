"""The errors that users are meant to read. Each message names the cause and the remedy."""

from collections.abc import Iterable
lazy from difflib import get_close_matches

_MOST_CHOICES_LISTED = 30


class MartError(Exception):
    """Something that the user can put right."""


class ModelError(MartError):
    """A mistake in mart.toml."""


class DataError(MartError):
    """Input that cannot be used as it is."""


class QueryError(MartError):
    """A question that the mart cannot answer as asked."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest choice to a mistyped word and, when they are few, all of them.

    >>> suggest("mnth", ["year", "month"])
    "Did you mean 'month'? Choose from: year, month."
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    hints = [f"Did you mean '{by_folded[nearest[0]]}'?"] if nearest else []
    if by_folded:
        listed = list(by_folded.values())[:_MOST_CHOICES_LISTED]
        more = len(by_folded) - len(listed)
        hints.append(f"Choose from: {', '.join(listed)}{f' and {more:,} more' if more else ''}.")
    return " ".join(hints)
