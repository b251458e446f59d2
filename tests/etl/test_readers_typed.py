"""Types inferred without a model."""

import math
from datetime import date, datetime

import pytest

from etl.readers import ReadOptions, read_frame, typed_table
from tests.support import DATA, needs_data
from warehouse.database import connect, fetch
from warehouse.errors import DataError


@pytest.fixture
def typed(tmp_path):
    def typed(content, name="data.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        with connect() as con:
            table = typed_table(con, tmp_path / name, ReadOptions(**options), tmp_path / "scratch")
            rows = fetch(con, f"FROM {table}")
            return {column[0]: [row[index] for row in rows] for index, column in enumerate(con.description)}

    return typed


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "-3"], [1, None, -3]),
        (["1", "12.75"], [1.0, 12.75]),
        (["1.234,5", "2.000"], [1234.5, 2000.0]),
        (["007", "7"], ["007", "7"]),
        (["+351912345678", "+351912345679"], ["+351912345678", "+351912345679"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["TRUE", "false"], ["TRUE", "false"]),
        (["NA", "EU"], ["NA", "EU"]),
        (["1", "3+"], ["1", "3+"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["2008-05", "may 2008"], ["2008-05", "may 2008"]),
        (["31/01/2025", "1/2/2025"], [date(2025, 1, 31), date(2025, 2, 1)]),
        (["2025-01-31", "2025-01-31 09:30"], [datetime(2025, 1, 31), datetime(2025, 1, 31, 9, 30)]),
    ],
    ids=str,
)
def test_inference(typed, cells, expected):
    found = typed("key;value\n" + "".join(f"k;{cell}\n" for cell in cells))["value"]
    assert [(type(value), value) for value in found] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("1.25", "NA", [1.25, None]),
        ("1.25", "$3", [1.25, 3.0]),
        ("1.25", "007", ["1.25", "007"]),
        ("2.0", "3", [2, 3]),
        ("2025-01-31", "31 Mar 2025", [date(2025, 1, 31), date(2025, 3, 31)]),
        ("2025-01-31", "2025-02-30", ["2025-01-31", "2025-02-30"]),
    ],
    ids=str,
)
def test_a_late_cell_of_another_form_is_heard(typed, usual, last, expected):
    found = typed("key,value\n" + f"1,{usual}\n" * 300 + f"2,{last}\n")["value"][-2:]
    assert [(type(value), value) for value in found] == [(type(value), value) for value in expected]


def test_blank_rows_and_empty_unnamed_columns_go(typed):
    assert typed(",,,\n,a,b,\n,1,,x\n,,,\n,-,,\n,2,,y\n") == {"a": [1, 2], "b": [None, None], "column4": ["x", "y"]}


def test_arff_declarations_are_kept(typed):
    arff = "@relation r\n@attribute class {1,2}\n@attribute n numeric\n@data\n1,2.143\n?,?\n2,?\n"
    assert typed(arff, "a.arff") == {"class": ["1", "2"], "n": [2.143, None]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1.5,x\n#DIV/0!,y\n", "line 3.*#DIV/0!"),
        ("a,A\n1,2\n", "two columns named 'A'"),
        ("a,b\nx,03/04/2025\n", "line 2.*--date-order"),
        ("a,b,c\n$,-,\n1,2,x\n3,4,y\n5,6,z\n", "line 2.*units"),
        ("a,b,c\nyears,EUR,\n1,2,x\n3,4,y\n5,6,z\n", "line 2.*units"),
    ],
)
def test_refusals(typed, content, message):
    with pytest.raises(DataError, match=message):
        typed(content)


def test_a_missing_whole_number_is_nan(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n,y\n")
    first, second = read_frame(tmp_path / "a.csv")["a"].to_numpy()
    assert first == 1 and math.isnan(second)


@needs_data
@pytest.mark.parametrize(
    ("name", "target", "yes", "rows", "subscribed"),
    [
        ("bank-full.xlsx", "y", "yes", 45_211, 5_289),
        ("kaggle_bank_deposit_extra_col.csv", "deposit", "yes", 11_162, 5_289),
        ("openml_1461.arff", "Class", "2", 45_211, 5_289),
        ("portuguese_headers.csv", "Cliente_Comprou_o_Titulo?", "Sim", 9_684, 4_778),
        ("tiny_spaced_headers.csv", "y", "yes", 5, 0),
    ],
)
def test_the_bank_data_as_others_saved_it(name, target, yes, rows, subscribed):
    frame = read_frame(DATA / "bank" / "resaved" / name)
    assert (len(frame), (frame[target] == yes).sum()) == (rows, subscribed)


@needs_data
def test_the_public_download_keeps_its_decimals():
    frame = read_frame(DATA / "bank" / "bank+marketing.zip", ReadOptions(member="bank-additional.csv"))
    assert frame.loc[0, ["cons.price.idx", "euribor3m"]].tolist() == [92.893, 1.313]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("7,b,,1", (7, "b", None, 1)),
        ("NA, c ,x,2", (None, "c", "x", 2)),
        ("12.75,it's,5,3", (12.75, "it's", 5, 3)),
        ("007,,,many", ("007", None, None, "many")),
    ],
)
def test_the_last_row_has_as_much_say_as_the_first(tmp_path, monkeypatch, compact, last, expected):
    monkeypatch.setattr("etl.readers.typed._LONG_FILE_ROWS", 3000)
    (tmp_path / "a.csv").write_text("n,kind,late,code\n" + "1,a,,1\n2,b,,2\n" * 2000 + last + "\n")
    with connect() as con:
        table = typed_table(con, tmp_path / "a.csv", ReadOptions(), tmp_path, compact)
        rows = con.execute(f"FROM {table}").fetchall()
    assert rows[-1] == expected
    assert [row[1] for row in rows[:-1]] == ["a", "b"] * 2000
