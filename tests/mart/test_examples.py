"""The worked examples print what their READMEs show, and those figures follow from their files."""

import re
import shlex

import pandas as pd
import pytest

import mart
from tests.support import ROOT, run

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/README.md")))
def test_the_readme_is_what_happens(name, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES / name)
    steps = re.findall(r"^\$ mart (.*)\n((?:[^$`].*\n|\n)*)", (EXAMPLES / name / "README.md").read_text(), re.MULTILINE)
    assert len(steps) > 4
    for command, shown in steps:
        is_refused = shown.startswith("Error")
        result = run("-C", tmp_path, *shlex.split(command), code=int(is_refused))
        if shown:
            assert (result.stderr if is_refused else result.stdout).split() == shown.split()
    assert mart.open(tmp_path).check() == []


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
