"""How much one statement may ask for."""

from warehouse.errors import QueryError

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 120
MOST_TUPLES = 1_000_000
MOST_CELLS = 2_000_000
MOST_STEPS = 10_000_000
MOST_CHAINED_MEMBERS = 5_000
MOST_BATCHES = 500
LONGEST_TEXT = 1_000_000


def require_size(size: int, most: int, what: str) -> None:
    if size > most:
        raise QueryError(
            f"The query needs {size:,} {what}; the limit is {most:,}. "
            "Ask for less, or leave out empty tuples with NON EMPTY or NonEmptyCrossJoin."
        )


def require_tuples(size: int) -> None:
    require_size(size, MOST_TUPLES, "tuples in one set")


def too_nested() -> QueryError:
    return QueryError(f"The query nests too deeply; the limit is {MOST_NESTING} levels. Write it with fewer.")
