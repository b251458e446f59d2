"""Clusterers that build a tree: AGNES from the leaves up, DIANA from the root down."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.cluster import hierarchy

from mining.clustering.base import Clusterer
from mining.clustering.rules import Nearest, Rule


@dataclass(frozen=True)
class Fork:
    """The points `leaving` part from their cluster. Those of the nth fork from the top make cluster n."""

    leaving: np.ndarray
    height: float


class Hierarchy(Clusterer):
    @abstractmethod
    def _from_the_top(self) -> Iterator[Fork]: ...

    @cached_property
    def _found(self) -> tuple[list[Fork], Iterator[Fork]]:
        return [], self._from_the_top()

    def forks(self, count: int) -> list[Fork]:
        found, remaining = self._found
        found += islice(remaining, max(0, count - len(found)))
        return found[:count]

    def fit(self, k: int) -> Rule:
        labels = np.zeros(len(self.points), dtype=int)
        for number, fork in enumerate(self.forks(k - 1), 1):
            labels[fork.leaving] = number
        return Nearest(self.points, labels)


class Agnes(Hierarchy):
    tuned_by = ("linkage",)

    def _from_the_top(self) -> Iterator[Fork]:
        # By order of merging, not by height: centroid linkage can merge lower than it did before.
        _, nodes = hierarchy.to_tree(hierarchy.linkage(self.points, self.settings.linkage), rd=True)
        return (Fork(np.array(node.right.pre_order()), node.dist) for node in reversed(nodes[len(self.points) :]))


class Diana(Hierarchy):
    """Splits the cluster of the greatest diameter, which is the fork's height."""

    def _from_the_top(self) -> Iterator[Fork]:
        clusters = [np.arange(len(self.points))]
        diameters = [float(self.distances.max())]
        while (diameter := max(diameters)) > 0:
            members = clusters.pop(widest := diameters.index(diameter))
            del diameters[widest]
            splinter = _splinter(self.distances[np.ix_(members, members)])
            for part in (members[~splinter], members[splinter]):
                clusters.append(part)
                diameters.append(float(self.distances[np.ix_(part, part)].max()))
            yield Fork(members[splinter], diameter)


def _splinter(distances: np.ndarray) -> np.ndarray:
    """The most remote point leaves. Others follow one by one, while they are on average nearer to those that left."""
    size = len(distances)
    left = np.zeros(size, dtype=bool)
    to_all, to_left = distances.sum(axis=1), np.zeros(size)
    mover = int(to_all.argmax())
    for gone in range(1, size):
        left[mover] = True
        to_left += distances[mover]
        if gone == size - 1:
            break
        pull = np.where(left, -np.inf, (to_all - to_left) / (size - gone - 1) - to_left / gone)
        mover = int(pull.argmax())
        if pull[mover] <= 0:
            break
    return left
