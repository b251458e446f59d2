"""How much one statement may ask for."""

from collections.abc import Iterator, Sequence

from warehouse.errors import QueryError

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 120
MOST_TUPLES = 1_000_000
MOST_CELLS = 2_000_000
MOST_STEPS = 10_000_000
MOST_CHAINED_MEMBERS = 5_000
MOST_BATCHES = 500
LONGEST_TEXT = 1_000_000

_TRIAL_STEPS = MOST_STEPS // 25
_TRIAL_TURNS = 3


def require_size(size: int, most: int, what: str) -> None:
    if size > most:
        raise QueryError(
            f"The query needs {size:,} {what}; the limit is {most:,}. "
            "Ask for less, or leave out empty tuples with NON EMPTY or NonEmptyCrossJoin."
        )


def require_tuples(size: int) -> None:
    require_size(size, MOST_TUPLES, "tuples in one set")


class Budget:
    """Counts a statement's evaluations."""

    def __init__(self) -> None:
        self.steps = 0
        self.is_spent = False

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise self._refusal(self.steps)

    def paced[T](self, items: Sequence[T]) -> Iterator[T]:
        """The items of a loop, which is refused early if its turns keep a pace that would pass the limit.

        The first turns may only seem costly: they come to the top members, and work out what is then remembered.
        """
        start, last_cost, streak = self.steps, 0, 0
        for turn, item in enumerate(items, 1):
            before = self.steps
            yield item
            if self.steps - start > _TRIAL_STEPS:
                cost = self.steps - before
                forecast = self.steps + min(cost, (self.steps - start) // turn) * (len(items) - turn)
                last_cost, streak = cost, streak + 1 if cost >= last_cost and forecast > MOST_STEPS else 0
                if streak >= _TRIAL_TURNS:
                    raise self._refusal(forecast)

    def _refusal(self, steps: int) -> QueryError:
        self.is_spent = True
        return QueryError(
            f"The query is on course for {steps:,} or more evaluations; the limit is {MOST_STEPS:,}. "
            "Iterate over smaller sets, or move what does not change from cell to cell into WITH SET."
        )


def too_nested() -> QueryError:
    return QueryError(f"The query nests too deeply; the limit is {MOST_NESTING} levels. Write it with fewer.")
