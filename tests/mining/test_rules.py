import duckdb
import numpy as np
import pandas as pd
import pytest

from mining.classifiers import make_classifier
from mining.dataset import Dataset
from mining.rules import TREES, extract_tree, gains_table, grow_tree, rules_table
from tests.mining.tables import mixed_table
from tests.support import DATA, needs_data, records, run
from warehouse.errors import MartError

GOLF = ("mine", "rules", "--data", DATA / "golf" / "golf.csv", "--target", "play")
every_tree = pytest.mark.parametrize("algorithm", TREES)


def selected_rows(features, conditions):
    """The positions that each condition selects in DuckDB."""
    text = features.astype(dict.fromkeys(features.select_dtypes("category"), object))
    with duckdb.connect() as connection:
        connection.from_df(text.assign(position=range(len(text)))).create("source")
        found = [connection.sql(f"SELECT position FROM source WHERE {sql}").fetchall() for sql in conditions]
    return [[position for (position,) in rows] for rows in found]


def awkward_table(gaps):
    """With rare categories, numbers too fine for single precision, and a gap that is itself informative."""
    features, target = mixed_table(250, classes=3, gaps=gaps)
    random = np.random.default_rng(1)
    features["instant"] = 1.7e9 + random.integers(5000, size=250)
    features["tiny"] = -1e-4 * random.random(250)
    if gaps:
        features["town"] = pd.Categorical(
            np.where(target == "a", random.zipf(1.2, 250), random.zipf(2, 250)).astype(str)
        )
        features.loc[(target == "b") & (random.random(250) < 0.5), "age"] = np.nan
    return features, target


@pytest.mark.parametrize("gaps", [0, 0.15])
@every_tree
def test_sql_selects_each_rules_rows_and_every_row_once(algorithm, gaps):
    features, target = awkward_table(gaps)
    model = make_classifier(algorithm).fit(features, target)
    rules = rules_table(extract_tree(model, features, target), sql=True).rows
    selections = selected_rows(features, [rule[0] for rule in rules])
    assert len(rules) > 3
    assert sorted(position for selection in selections for position in selection) == list(range(len(target)))
    predicted = model.predict(features)
    for (_, prediction, rows, support, confidence), selection in zip(rules, selections, strict=True):
        assert (rows, support) == (len(selection), len(selection) / len(target))
        assert confidence == pytest.approx((target[selection] == prediction).mean())
        if not gaps or algorithm in ("cart", "random-tree"):
            assert set(predicted[selection]) == {prediction}


@every_tree
def test_a_depth_limit_keeps_the_top_of_the_tree(algorithm):
    dataset = Dataset("mixed", *mixed_table())
    whole, top = grow_tree(dataset, algorithm).root, grow_tree(dataset, algorithm, max_depth=1).root
    assert [(node.condition, node.counts) for node in top.children] == [
        (node.condition, node.counts) for node in whole.children
    ]
    assert any(node.children for node in whole.children)
    assert not any(node.children for node in top.children)


@every_tree
def test_tests_of_one_attribute_merge(algorithm):
    values = np.arange(90.0)
    dataset = Dataset("band", pd.DataFrame({"x": values}), pd.Series((values >= 30) & (values < 60), name="inside"))
    rules = [row[0] for row in rules_table(grow_tree(dataset, algorithm)).rows]
    low, high = (29, 59) if algorithm in ("id3", "c45") else (29.5, 59.5)
    assert f"IF {low} < x <= {high} THEN inside = true" in rules


def test_gains_of_a_binary_tree():
    features = pd.DataFrame({"x": [1.0, 2, 3, 4] * 5, "c": pd.Categorical(list("ppqp") * 5)})
    rows = gains_table(grow_tree(Dataset("small", features, pd.Series(list("aabb") * 5)), "cart")).rows
    assert [row[3:] for row in rows] == [
        ("x", pytest.approx(1), pytest.approx(1), True),
        ("c", pytest.approx(0.3113, abs=1e-4), pytest.approx(0.3113 / 0.8113, abs=1e-4), False),
    ]


def test_only_trees_give_rules():
    with pytest.raises(MartError, match="Choose from: id3"):
        grow_tree(Dataset("mixed", *mixed_table()), "svm")


@needs_data
def test_golf_rules():
    assert {row["rule"]: row["rows"] for row in records(*GOLF, "-a", "id3")} == {
        "IF outlook = overcast THEN play = yes": "4",
        "IF outlook = rainy AND windy = false THEN play = yes": "3",
        "IF outlook = rainy AND windy = true THEN play = no": "2",
        "IF outlook = sunny AND temperature = cool AND humidity = high THEN play = no": "1",
        "IF outlook = sunny AND temperature = cool AND humidity = normal THEN play = yes": "1",
        "IF outlook = sunny AND temperature = hot THEN play = yes": "2",
        "IF outlook = sunny AND temperature = mild THEN play = yes": "1",
    }


@needs_data
def test_golf_gains():
    rows = records(*GOLF, "-a", "id3", "--gains")
    assert float(rows[0]["entropy"]) == pytest.approx(0.7496, abs=1e-4)
    assert [round(float(row["gain"]), 3) for row in rows[:4]] == [0.145, 0.145, 0.022, 0.045]
    assert {
        (row["node"], row["attribute"], round(float(row["gain"]), 4)) for row in rows if row["chosen"] == "true"
    } == {
        ("(root)", "outlook", 0.145),
        ("outlook = rainy", "windy", 0.971),
        ("outlook = sunny", "temperature", 0.3219),
        ("outlook = sunny AND temperature = cool", "humidity", 1),
    }


@needs_data
def test_golf_predictions():
    days, new_days = (pd.read_csv(DATA / "golf" / name, dtype="category") for name in ("golf.csv", "new-days.csv"))
    model = make_classifier("id3").fit(days.drop(columns="play"), days["play"])
    assert model.predict(new_days).tolist() == ["no", "yes", "yes"]


@needs_data
def test_golf_sql_runs_on_the_file_itself():
    for rule in records(*GOLF, "-a", "id3", "--sql"):
        found = duckdb.read_csv(str(DATA / "golf" / "golf.csv")).filter(rule["sql"]).fetchall()
        assert len(found) == int(rule["rows"])


@needs_data
def test_a_tree_pruned_to_its_root_says_so():
    assert "single leaf" in run(*GOLF).stderr
    assert "Choose one" in run(*GOLF, "--sql", "--gains", code=2).stderr
