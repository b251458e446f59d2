"""Freund and Schapire's voted perceptron."""

import numpy as np
from sklearn.utils import check_random_state, gen_batches

from mining.classifiers.base import TableClassifier, join_against_rest, one_against_rest
from mining.encoding import ScaledOneHot

_LOOKAHEAD = 32
_VOTES_AT_ONCE = 1_000_000


class VotedPerceptron(TableClassifier):
    """Every weight vector met in training votes, once for each row that it lasted. The probability is the vote's share.

    Prediction takes time in proportion to the voters, so only the `max_voters` that lasted longest are kept.
    """

    _encoding = ScaledOneHot

    def __init__(self, epochs: int = 3, max_voters: int = 10_000, random_state: int | None = None) -> None:
        self.epochs = epochs
        self.max_voters = max_voters
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        random = check_random_state(self.random_state)
        order = np.concatenate([random.permutation(len(y)) for _ in range(self.epochs)])
        self.voters_, self.votes_ = [], []
        for signs in one_against_rest(y):
            voters, votes = train_voters(_with_bias(X) * signs[:, None], order)
            kept = np.argsort(votes, kind="stable")[-self.max_voters :]
            self.voters_.append(voters[kept])
            self.votes_.append(votes[kept] / votes[kept].sum())

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        X = _with_bias(X)
        shares = [
            np.concatenate([(X[rows] @ voters.T > 0) @ votes for rows in gen_batches(len(X), self._batch(votes))])
            for voters, votes in zip(self.voters_, self.votes_, strict=True)
        ]
        return join_against_rest([share.clip(0, 1) for share in shares])

    @staticmethod
    def _batch(votes: np.ndarray) -> int:
        return _VOTES_AT_ONCE // len(votes) + 1


def train_voters(signed: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights after each mistake and how long each lasted, given rows multiplied by their ±1 labels."""
    weights = np.zeros(signed.shape[1])
    mistakes = []
    position = 0
    while position < len(order):
        # The weights only change at a mistake, so the rows up to the next one can be tested together.
        ahead = signed.take(order[position : position + _LOOKAHEAD], axis=0)
        wrong = ahead @ weights <= 0
        first = int(wrong.argmax())
        if wrong[first]:
            weights += ahead[first]
            mistakes.append(position + first)
            position += first + 1
        else:
            position += _LOOKAHEAD
    return signed[order[mistakes]].cumsum(axis=0), np.diff(mistakes, append=len(order))


def _with_bias(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X, np.ones(len(X))])
