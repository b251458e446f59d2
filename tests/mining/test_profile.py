import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mining.profile import column_table, profile_rows
from warehouse.database import connect


def profile(frame, target=None):
    with connect() as con:
        con.register("frame", frame)
        return profile_rows(con, "FROM frame", target)


def by_column(found):
    table = column_table(found)
    return {row[0]: dict(zip(table.names, row, strict=True)) for row in table.rows}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=502)
    frame = pd.DataFrame(
        {"x": x, "count": rng.poisson(3 + x), "kind": np.where(x + rng.normal(size=502) > 2, "a", "b")}
    )
    frame["shade"] = np.where(rng.random(502) < 0.4, frame.kind, "c")
    frame["y"] = np.where(x + rng.normal(size=502) > 3, "yes", "no")
    return frame.assign(x=frame.x.mask(rng.random(502) < 0.1), doubled=2 * frame["count"])


@pytest.mark.parametrize("name", ["x", "count"])
def test_statistics_agree_with_pandas(frame, name):
    found, values = by_column(profile(frame, "y"))[name], frame[name]
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    expected = {
        "missing": values.isna().mean(),
        "distinct": values.nunique(),
        "mean": values.mean(),
        "variance": values.var(),
        "q1": low,
        "median": median,
        "q3": high,
        "outliers": ((values < low - 1.5 * (high - low)) | (values > high + 1.5 * (high - low))).sum(),
        "target_correlation": values.corr(frame.y == "yes"),
    }
    assert {statistic: found[statistic] for statistic in expected} == pytest.approx(expected)
    assert float(found["mode"]) == values.mode()[0]


def test_pairs_agree_with_scipy_and_redundant_ones_are_named(frame):
    found = profile(frame, "y")
    values = {frozenset((pair.first, pair.second)): pair.value for pair in found.pairs}
    assert values[frozenset(("kind", "shade"))] == pytest.approx(
        stats.contingency.association(pd.crosstab(frame.kind, frame.shade))
    )
    known = frame.dropna()
    assert values[frozenset(("shade", "x"))] == pytest.approx(known.x.corr(known.groupby("shade").x.transform("mean")))
    assert "Redundant pairs: count and doubled (1.00)." in found.notes
    rate = (frame.y[frame.kind == "a"] == "yes").mean()
    assert by_column(found)["kind"]["target_relation"].startswith(f"highest for a ({rate:.1%})")


def test_a_histogram_holds_every_row_but_the_outliers(frame):
    for column in profile(frame[["x", "count"]]).columns:
        assert sum(count for *_, count in column.spread.histogram) == column.present - column.spread.outliers


def test_constant_empty_and_single_rows():
    found = profile(pd.DataFrame({'sa"me': [0.1] * 3, "empty": np.nan, "x": [1, np.inf, 3]}))
    columns = by_column(found)
    assert (columns['sa"me']["variance"], columns["empty"]["missing"], columns["x"]["mean"]) == (0, 1, 2)
    assert 'Constant or empty: sa"me, empty.' in found.notes
    one = by_column(profile(pd.DataFrame({"x": [4], "y": ["no"]}), "y"))["x"]
    assert (one["median"], one["variance"], one["target_correlation"]) == (4, None, None)
