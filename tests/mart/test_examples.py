"""The figures that a worked example shows follow from its files."""

import pandas as pd
import pytest

import mart
from tests.support import ROOT

EXAMPLES = ROOT / "examples"


def test_the_budget_agrees_with_pandas(tmp_path):
    data = EXAMPLES / "budget" / "data"
    agency = pd.read_csv(data / "agency.csv").rename(columns={"When": "called_at", "Team": "team", "Cost": "cost"})
    calls, budgets = pd.concat([pd.read_csv(data / "calls.csv"), agency]), pd.read_csv(data / "budgets.csv")
    spent = calls.groupby([calls.called_at.str[:7].rename("month"), calls.team.str.lower()]).cost.sum()
    budget = budgets.groupby([budgets.starts_on.str[:7].rename("month"), "team"]).amount.sum()
    expected = pd.concat([spent, budget], axis=1).sort_index().fillna(0).reset_index()

    built = mart.init(tmp_path, data.parent / "mart.toml")
    built.load(data)
    rows = built.cube().measures("spent", "budget").by("month", "team").rows()
    assert [(month, team, float(a or 0), float(b or 0)) for month, team, a, b in rows] == [
        (month, team, pytest.approx(a), b) for month, team, a, b in expected.itertuples(index=False)
    ]
    with pytest.raises(mart.QueryError, match="budget has no values by day"):
        built.cube().by("day").rows()
