"""Supervised discretisation by Fayyad and Irani's minimum description length rule."""

import math

import numpy as np
lazy from scipy.special import xlogy


def information(counts: np.ndarray, axis: int = -1) -> np.ndarray:
    """The bits needed to label every counted row, with the classes along `axis`: the total times the entropy.

    >>> float(information(np.array([4, 4])).round(9))
    8.0
    """
    total = counts.sum(axis)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis)) / math.log(2)


def mdl_cuts(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The ascending cut points that pay for their own description. Missing values are ignored.

    `np.searchsorted(cuts, values)` gives each value's interval.

    >>> mdl_cuts(np.arange(20.0), np.arange(20) >= 8)
    array([7.5])
    """
    values = np.asarray(values, dtype=float)
    known = ~np.isnan(values)
    distinct, value_codes = np.unique(values[known], return_inverse=True)
    labels, class_codes = np.unique(np.asarray(classes)[known], return_inverse=True)
    flat = np.bincount(value_codes * len(labels) + class_codes, minlength=len(distinct) * len(labels))
    counts = flat.reshape(len(distinct), len(labels))
    cuts = []
    spans = [(0, len(distinct))]
    while spans:
        start, stop = spans.pop()
        if size := _values_below_cut(counts[start:stop]):
            cuts.append(start + size)
            spans += [(start, start + size), (start + size, stop)]
    above = np.sort(np.array(cuts, dtype=int))
    return (distinct[above - 1] + distinct[above]) / 2


def _values_below_cut(counts: np.ndarray) -> int:
    """How many of these distinct values fall below the best cut; 0 if no cut is worth making."""
    if len(counts) < 2:
        return 0
    whole = counts.sum(axis=0)
    below = counts.cumsum(axis=0)[:-1]
    best = int(np.argmin(information(below) + information(whole - below)))
    parts = np.array([whole, below[best], whole - below[best]])
    bits = information(parts)
    classes = np.count_nonzero(parts, axis=1)
    class_costs = classes * bits / parts.sum(axis=1)
    cost = math.log2(len(below)) + math.log2(3 ** int(classes[0]) - 2) - class_costs[0] + class_costs[1:].sum()
    return best + 1 if bits[0] - bits[1:].sum() > max(cost, 1e-9) else 0
