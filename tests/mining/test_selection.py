from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score as uncertainty

from mining.selection import SEARCHES, select_attributes


def noisy_copies(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=400)
    columns = {f"x{n}": np.where(rng.random(400) < rng.random(), classes, rng.integers(3, size=400)) for n in range(5)}
    columns["twin"] = columns["x0"]
    return pd.DataFrame(columns).astype(str).astype("category"), classes


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("seed", range(3))
def test_searches_reach_the_merit_of_trying_every_subset(search, seed):
    features, classes = noisy_copies(seed)
    relevance = {name: uncertainty(features[name], classes) for name in features}
    shared = {pair: uncertainty(features[pair[0]], features[pair[1]]) for pair in combinations(features, 2)}

    def merit(subset):
        return (
            sum(map(relevance.get, subset)) / (len(subset) + 2 * sum(map(shared.get, combinations(subset, 2)))) ** 0.5
        )

    best = max(merit(subset) for size in range(1, 7) for subset in combinations(features, size))
    found = select_attributes(features, classes, search)
    assert found.merit == pytest.approx(best)
    assert merit([name for name in features if name in found.attributes]) == pytest.approx(best)


@pytest.mark.parametrize("search", SEARCHES)
def test_nothing_is_selected_when_nothing_tells(search):
    features = pd.DataFrame({"same": 1.0, "gaps": np.nan, "cycle": np.arange(40) // 2 % 2})
    assert select_attributes(features, np.arange(40) % 2, search).attributes == []


def test_locally_predictive_adds_a_weak_independent_attribute():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=5000)
    kept = {"strong": 0.7, "weak": 0.25}
    features = pd.DataFrame(
        {n: np.where(rng.random(5000) < p, classes, rng.integers(2, size=5000)) for n, p in kept.items()}
    )
    assert select_attributes(features, classes).attributes == ["strong"]
    assert select_attributes(features, classes, locally_predictive=True).attributes == ["strong", "weak"]
