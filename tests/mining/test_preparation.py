import numpy as np
import pandas as pd
import pytest

from mining.dataset import Dataset
from mining.preparation import parse_step, prepare
from warehouse.errors import DataError

PRICES = pd.DataFrame({"price": [4.0, 8, 15, 21, 21, 24, 25, 28, 34]})


def prepared(features, *steps, target=None):
    rows, preparation = prepare(Dataset("t", features, target), [parse_step(step) for step in steps])
    return rows.features, preparation


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("smooth-means=3", [9, 9, 9, 22, 22, 22, 29, 29, 29]),
        ("smooth-medians=3", [8, 8, 8, 21, 21, 21, 28, 28, 28]),
        ("smooth-boundaries=3", [4, 4, 15, 21, 21, 24, 25, 25, 34]),
        ("equal-width=3", ["up to 14"] * 2 + ["14 to 24"] * 4 + ["over 24"] * 3),
        ("equal-frequency=3", ["up to 18"] * 3 + ["18 to 24.5"] * 3 + ["over 24.5"] * 3),
    ],
)
def test_bins_worked_by_hand(step, expected):
    assert prepared(PRICES, step)[0].price.tolist() == expected


def test_other_rows_get_the_training_rows_scale():
    new = pd.DataFrame({"price": [64.0, np.nan]})
    assert prepared(PRICES, "min-max")[1].apply(new).price.tolist() == pytest.approx([2, np.nan], nan_ok=True)
    assert prepared(PRICES, "z-score")[1].apply(new).price[0] == pytest.approx(44 / PRICES.price.std(ddof=0))


def test_mdl_cuts_where_the_class_changes():
    features, _ = prepared(pd.DataFrame({"x": np.arange(40.0)}), "mdl", target=pd.Series(np.arange(40) >= 10))
    assert features.x.cat.categories.tolist() == ["up to 9.5", "over 9.5"]


def test_missing_values():
    gaps = pd.DataFrame(
        {
            "kind": pd.Categorical(["big"] * 20 + ["small"] * 30 + [None, "big"]),
            "size": [9.0] * 20 + [1] * 30 + [9, None],
        }
    )
    assert prepared(gaps, "missing=probable")[0].iloc[-2:].to_numpy().tolist() == [["big", 9], ["big", 9]]
    assert prepared(gaps, "missing=typical")[0].iloc[-2:].to_numpy().tolist() == [["small", 9], ["big", 1]]
    assert prepared(gaps, "missing=tag")[0].iloc[-2:].to_numpy().tolist() == [["missing", 9, "no"], ["big", 1, "yes"]]
    kept, preparation = prepared(gaps, "missing=drop:size")
    assert (len(kept), len(preparation.apply(gaps))) == (51, 52)


def test_components_have_the_correlation_matrix_eigenvalues():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) * [1, 100, 0.01], columns=list("abc"))
    components, _ = prepared(features, "pca=2")
    eigenvalues = np.linalg.eigvalsh(features.corr())[::-1]
    assert np.cov(components.T, ddof=0) == pytest.approx(np.diag(eigenvalues[:2]))


@pytest.mark.parametrize("step", ["sample=40", "resample=40%", "stratified-sample=0.4", "stratified-resample=40"])
def test_samples(step):
    drawn = prepared(pd.DataFrame({"row": range(100)}), step, target=pd.Series(np.arange(100) < 10))[0].row
    assert len(drawn) == 40
    assert drawn.is_unique == ("resample" not in step)
    assert "stratified" not in step or (drawn < 10).sum() == 4


@pytest.mark.parametrize("step", ["min-max", "z-score", "equal-width", "equal-frequency", "smooth-means", "pca"])
def test_constant_and_empty_columns_pass_through(step):
    features, _ = prepared(pd.DataFrame({"same": [0.1] * 3, "empty": np.nan}), step)
    assert (features.same.nunique(), features["empty"].count()) == (1, 0)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("zscore", "Did you mean 'z-score'"),
        ("equal-width=1", "number of bins"),
        ("sample", "a share"),
        ("sample=200%", "a share up to 100%"),
        ("sample=1", "rows from 2"),
        ("min-max=price", "min-max:price"),
        ("z-score:prize", "Did you mean 'price'"),
    ],
)
def test_mistakes_are_explained(step, message):
    with pytest.raises(DataError, match=message):
        prepared(PRICES, step)
