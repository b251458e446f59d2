"""A row with too many or too few fields is a bad row like any other."""

import pytest

import mart
from etl.readers import delimited

MODEL = """
[facts.sale]
key = "id"
time = "sold_on"
columns = { note = "text", amount = "decimal" }
measures = { sales = { count = "*" }, revenue = { sum = "amount" } }
"""


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("separator", ",;")
def test_ragged_rows_count_against_max_rejects(tmp_path, monkeypatch, separator, is_large):
    if is_large:  # Its middle is first met in the load's own scan.
        monkeypatch.setattr(delimited, "MOST_PROBED_BYTES", 0)
    good = [f"{number},2025-03-01,plain,2" for number in range(2000)]
    bad = ["a,2025-03-01,Smith, Bo,5", "b,2025-03-01", "c,2025-03-01,plain,much"]
    file = tmp_path / "sales.csv"
    file.write_text("\n".join(["id,sold_on,note,amount", *good[:500], *bad, *good[500:], ""]).replace(",", separator))
    (tmp_path / "mart.toml").write_text(MODEL)
    shop = mart.open(tmp_path)
    for allowed, message in enumerate(["line 502: the row has 5 fields", "than the 1 that", "has 3 bad rows"]):
        with pytest.raises(mart.DataError, match=message):
            shop.load(file, max_rejects=allowed)

    [report] = shop.load(file, max_rejects=3).files
    assert (report.read, report.loaded, report.set_aside) == (2003, 2000, 3)
    assert shop.cube().rows() == [(2000, 4000)]
    assert shop.sql("select line, reason from rejected_rows order by line").rows() == [
        (502, "has 5 fields but the header has 4"),
        (503, "has 2 fields but the header has 4"),
        (504, "is not an amount with at most 4 decimals"),
    ]
