"""Generated tables for the tests of classifiers and rules."""

import numpy as np
import pandas as pd


def mixed_table(rows=300, classes=2, gaps=0.1, seed=0):
    """Two columns that decide the class and two that do not, with a share of each missing."""
    random = np.random.default_rng(seed)
    colour = random.integers(4, size=rows)
    size = random.normal(size=rows)
    score = size + np.array([1.5, -1.5, 0.5, -0.5])[colour] + random.normal(scale=0.3, size=rows)
    features = pd.DataFrame(
        {
            "colour": pd.Categorical.from_codes(colour, ["blue", "green", "o'red", "white"]),
            'the "size"': size,
            "shape": pd.Categorical(random.choice(["round", "square", "flat"], rows)),
            "age": random.integers(18, 70, rows).astype(float),
        }
    )
    target = pd.Series(pd.qcut(score, classes, labels=list("abcde"[:classes])), name="kind")
    return features.mask(random.random(features.shape) < gaps), target
