"""The values that each parameter accepts. A name means the same in every classifier that has it."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

from warehouse.errors import MartError, suggest


class Range(NamedTuple):
    description: str
    holds: Callable[[Any], bool]


def _whole(least: int) -> Range:
    return Range(f"a whole number from {least} up", lambda value: isinstance(value, Integral) and int(value) >= least)


def _real(description: str, holds: Callable[[float], bool]) -> Range:
    return Range(description, lambda value: isinstance(value, Integral | float) and holds(float(value)))


def _word(*choices: str) -> Range:
    return Range(f"one of {', '.join(choices)}", lambda value: value in choices)


_COUNTS = "degree epochs hidden_units landmarks max_depth max_iter max_voters min_samples_leaf n_estimators n_neighbors"
_POSITIVE = _real("a number above 0", lambda value: 0 < value < math.inf)
_NOT_NEGATIVE = _real("a number from 0 up", lambda value: 0 <= value < math.inf)
_RANGES = {
    **dict.fromkeys([*_COUNTS.split(), "steps"], _whole(1)),
    **dict.fromkeys(["C", "alpha", "backoff", "gamma", "learning_rate"], _POSITIVE),
    **dict.fromkeys(["ccp_alpha", "l2_regularization", "penalty"], _NOT_NEGATIVE),
    "confidence": _real("a number above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
    "kernel": _word("linear", "poly", "rbf"),
    "max_features": _real("a share of the attributes, above 0 and at most 1", lambda value: 0 < value <= 1),
    "max_leaf_nodes": _whole(2),
    "n_jobs": Range("a number of threads, or -1 for all", lambda value: value == -1 or _whole(1).holds(value)),
    "pairs": _whole(0),
    "random_state": _whole(0),
    "weights": _word("uniform", "distance"),
}


def check_parameters(algorithm: str, given: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name, value in given.items():
        if name not in defaults:
            raise MartError(f"{algorithm} has no parameter '{name}'. {suggest(name, defaults)}")
        automatic = value is None and defaults[name] is None
        if not automatic and not _RANGES[name].holds(value):
            raise MartError(f"{algorithm}'s {name} must be {_RANGES[name].description}, not {value!r}.")
