"""Applying many tiny boosted trees a column at a time, which is several times faster than walking each for each row.

scikit-learn has no public view of these trees, so the tests hold the result to its own `decision_function`.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

_BLOCK_ROWS = 32_768
_MISSING = 255
"""The place of a missing category, after the most that a column may have."""


@dataclass(frozen=True)
class _Test:
    column: int
    threshold: float
    categories: bytes
    """Of a nominal column, whether each code goes left. Empty for a number."""
    missing_goes_left: bool

    def goes_left(self, values: np.ndarray) -> np.ndarray:
        if self.categories:
            return np.frombuffer(self.categories, bool).take(values)
        return ~(values > self.threshold) if self.missing_goes_left else values <= self.threshold


class TreeTables:
    """Each tree as its few tests, and a table of the leaf that each combination of their results leads to."""

    def __init__(self, fitted: HistGradientBoostingClassifier, is_nominal: np.ndarray) -> None:
        self._baseline = fitted._baseline_prediction.item()
        self._is_nominal = is_nominal
        columns = np.argsort(~is_nominal, kind="stable")  # the trees count the nominal columns first
        self._trees = [_tabulate(tree.nodes, tree.raw_left_cat_bitsets, columns) for [tree] in fitted._predictors]

    def log_odds(self, codes: np.ndarray) -> np.ndarray:
        total = np.full(len(codes), self._baseline)
        for start in range(0, len(codes), _BLOCK_ROWS):
            self._add(codes[start : start + _BLOCK_ROWS], total[start : start + _BLOCK_ROWS])
        return total

    def _add(self, codes: np.ndarray, total: np.ndarray) -> None:
        columns = [
            np.nan_to_num(column, nan=_MISSING).astype(np.intp) if is_nominal else column
            for column, is_nominal in zip(codes.T, self._is_nominal, strict=True)
        ]
        distinct = {test for tests, _ in self._trees for test in tests}
        results = {test: test.goes_left(columns[test.column]).view(np.uint8) for test in distinct}
        for tests, leaves in self._trees:
            total += leaves.take(sum(results[test] * np.uint8(1 << bit) for bit, test in enumerate(tests)))


def _tabulate(nodes: np.ndarray, bitsets: np.ndarray, columns: np.ndarray) -> tuple[list[_Test], np.ndarray]:
    splits = np.flatnonzero(nodes["is_leaf"] == 0).tolist()
    tests = []
    for node in nodes[splits]:
        missing, categories = bool(node["missing_go_to_left"]), b""
        if node["is_categorical"]:
            bits = np.unpackbits(bitsets[node["bitset_idx"]].astype("<u4").view(np.uint8), bitorder="little")
            categories = bits[:_MISSING].tobytes() + bytes([missing])
        tests.append(_Test(int(columns[node["feature_idx"]]), float(node["num_threshold"]), categories, missing))

    def leaf(results: int) -> float:
        at = 0
        for bit, split in enumerate(splits):  # a node comes after its parent
            if at == split:
                at = nodes[split]["left" if results >> bit & 1 else "right"]
        return float(nodes[at]["value"])

    return tests, np.array([leaf(results) for results in range(2 ** len(splits))])
