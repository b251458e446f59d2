"""MDX over bridges and balances, where adding up cells would be wrong."""

import pytest

import mart
from tests.support import ROOT


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    example = ROOT / "examples" / "accounts"
    built = mart.init(tmp_path_factory.mktemp("accounts"), example / "mart.toml")
    built.load(example / "data")
    return built


def balance(accounts, month, tags=None):
    tagged = f"AND account_id IN (SELECT account_id FROM dim_tagging WHERE tag IN {tags})" if tags else ""
    return float(accounts.sql(f"SELECT sum(amount) FROM balance WHERE month = '{month}' {tagged}").rows()[0][0])


@pytest.mark.parametrize(
    ("members", "month", "tags"),
    [
        ("[Time].[2025].[2025-Q1].[2025-01], [Time].[2025].[2025-Q1].[2025-02]", "2025-02", None),
        ("[Tag].[joint], [Tag].[online]", None, ("joint", "online")),
    ],
)
def test_a_set_takes_its_last_balance_and_counts_each_account_once(accounts, members, month, tags):
    month = month or accounts.sql("SELECT max(month) FROM balance").rows()[0][0]
    sliced = accounts.mdx(f"SELECT [Measures].[Closing] ON 0 FROM [Balance] WHERE {{{members}}}")
    both = f"{members.split('.')[0]}.[Both]"
    merged = accounts.mdx(f"WITH MEMBER {both} AS Aggregate({{{members}}}) SELECT {both} ON 0 FROM [Balance]")
    assert [float(cell) for cell in (*sliced.cells, *merged.cells)] == [balance(accounts, month, tags)] * 2


def test_a_set_of_tuples_closes_on_its_own_last_date(accounts):
    tuples = "(Time.[2025-01], Tag.joint), (Time.[2025-02], Tag.online)"
    found = accounts.mdx(f"SELECT Measures.Closing ON 0 FROM Balance WHERE {{{tuples}}}")
    assert found.cells == [balance(accounts, "2025-02", "('online')")]
