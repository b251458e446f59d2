import csv
import io
import json
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import click
import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from mart.cli.output import prints_table
from mart.output.aligned import aligned_text
from mart.output.files import save, text_pieces
from mart.output.relations import to_table
from mart.result import Result
from warehouse.database import connect
from warehouse.errors import QueryError
from warehouse.sql import literal
from warehouse.table import Column, Table

ROLLUP = Table(
    (
        Column("year", "#,##0", "time"),
        Column("job", role="level"),
        Column("contacts", "#,##0", "measure"),
        Column("rate", "0.0%", "measure"),
        Column("subtotal", role="subtotal"),
    ),
    [
        (2008, "学生", 12345, 0.117, False),
        (2008, None, 12345, 0.117, True),
        ("unknown", "=1+1", 5, float("nan"), False),
        (None, None, 12350, 0.25, True),
    ],
    ("Five rows are undated.",),
)
EVERY_TYPE = """
    SELECT * FROM (VALUES
        (1, 1e16, 0.1::FLOAT, -0.5::DECIMAL(3, 3), true, DATE '2008-05-05', TIMESTAMP '2008-05-05 10:00:00.25',
         TIME '10:00:00', 'a,"b"', 170141183460469231731687303715884::HUGEINT, 'x'::ENUM('x')),
        (-2, 'nan', 'inf', '0', false, NULL, TIMESTAMP '2008-05-05', NULL, '', NULL, NULL)
    ) t(i, d, f, n, b, day, moment, clock, text, huge, choice)
"""


@pytest.fixture(scope="module")
def con():
    with connect(enable_external_access=False) as sealed:
        yield sealed


def invoke(result, *args):
    return CliRunner().invoke(click.command()(prints_table(lambda: result)), list(map(str, args)))


def text(result, format, guard=False):
    return "".join(text_pieces(result, format, guard))


def parquet(path):
    with connect() as reader:
        table = to_table(reader.read_parquet(str(path)))
    return [column.type for column in table.columns], table.rows


def test_a_table_aligns_numbers_marks_totals_and_keeps_notes_apart():
    result = invoke(ROLLUP)
    assert result.stdout.splitlines() == [
        "year     job      contacts   rate",
        "-------  -------  --------  -----",
        "2008     学生       12,345  11.7%",
        "2008     (total)    12,345  11.7%",
        "",
        "unknown  =1+1            5",
        "(total)             12,350  25.0%",
    ]
    assert result.stderr == "Five rows are undated.\n"


def test_unformatted_numbers_share_decimals_and_years_stay_whole():
    lines = aligned_text(Table.of(["y", "x"], [(2008, 0.5), (2009, 1 / 3), (2010, 2e-9)])).splitlines()
    assert lines[2:] == ["2008  0.5000", "2009  0.3333", "2010   2e-09"]


def test_money_shows_places_past_the_cents_only_if_used():
    rows = [(Decimal("12.5000"), Decimal("1.1250"), Decimal("3")), (Decimal("7.0000"), Decimal("2.0000"), Decimal("4"))]
    lines = aligned_text(Table.of(["a", "b", "c"], rows)).splitlines()
    assert lines[2:] == ["12.50  1.125  3", " 7.00  2.000  4"]


def test_control_characters_cannot_reach_the_terminal():
    result = invoke(Table.of(["a\tb"], [("\x1b[2J\r\u202e",)], notes=["\x07"]))
    assert result.stdout.splitlines()[::2] == ["a\\tb", "\\x1b[2J\\r\\u202e"]
    assert result.stderr == "\\x07\n"


def test_csv_on_standard_output_is_raw():
    assert invoke(ROLLUP, "--format", "csv").stdout.splitlines() == [
        "year,job,contacts,rate,subtotal",
        "2008,学生,12345,0.117,false",
        "2008,,12345,0.117,true",
        "unknown,=1+1,5,,false",
        ",,12350,0.25,true",
    ]


def test_json_keeps_exact_decimals_and_repeated_names():
    exact = Decimal("12345678901234567890.123")
    row = (exact, float("nan"), np.int64(3), np.bool_(True), date(2008, 5, 5), {"k": [None]})
    printed = text(Table.of(["a", "a", "a_1", "b", "c", "d"], [row]), "json")
    assert json.loads(printed, parse_float=Decimal) == [
        {"a": exact, "a_2": None, "a_1": 3, "b": True, "c": "2008-05-05", "d": {"k": [None]}}
    ]


@pytest.mark.parametrize(("format", "printed"), [("csv", "a\n"), ("json", "[]\n"), ("table", "a\n-\n(no rows)\n")])
def test_no_rows(con, format, printed):
    assert text(Table.of(["a"], []), format) == text(con.sql("SELECT 1 a LIMIT 0"), format) == printed


def test_a_csv_file_guards_formulas_and_spares_ordinary_values(tmp_path):
    risky = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-cmd|x", "\t=1", " =1"]
    ordinary = ["-5", "-1.5e-7", "+351 (21) 000-0000", "<0", "-500..-1", "-500 to 0", "-", "a=b", "'x"]
    save(Table.of(["=h"], [(value,) for value in [*risky, *ordinary, -5, None]]), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [cell for (cell,) in csv.reader(file)] == ["'=h", *(f"'{v}" for v in risky), *ordinary, "-5", ""]


@pytest.mark.parametrize("format", ["csv", "json"])
@pytest.mark.parametrize("query", [EVERY_TYPE, "SELECT 1 a, 2 a, [1, 2] l", "FROM range(45000) ORDER BY 1 DESC"])
def test_a_relation_prints_as_its_rows_do(con, query, format):
    assert text(con.sql(query), format) == text(to_table(con.sql(query)), format)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text('=+-@ \t\r\n",\\1e.é\x1b\x7f\0😀'), st.floats()), min_size=1, max_size=20))
def test_any_text_and_float_survive_both_writers(con, rows):
    values = ", ".join(f"({literal(word)}, {literal(number)})" for word, number in rows)
    relation, table = con.sql(f"FROM (VALUES {values}) t(s, x)"), Table.of(["s", "x"], rows)
    for format, guard in [("csv", False), ("csv", True), ("json", False)]:
        assert text(relation, format, guard) == text(table, format, guard)
    words = [word for word, _ in rows]
    assert [row["s"] for row in csv.DictReader(io.StringIO(text(table, "csv"), newline=""))] == words
    assert [row["s"] for row in json.loads(text(table, "json"))] == words


def test_a_long_relation_is_cut_on_screen_and_says_so(con):
    result = invoke(con.sql("FROM range(10001)"))
    assert result.stdout.split()[-1] == "9999"
    assert "first 10,000 rows" in result.stderr


@pytest.mark.parametrize("convert", [lambda relation: relation, to_table])
def test_parquet_keeps_a_querys_types(con, tmp_path, convert):
    query = f"SELECT *, [1, NULL] l, {{'k': 'v'}} s, 'ab'::BLOB raw FROM ({EVERY_TYPE}) LIMIT 1"
    save(convert(con.sql(query)), tmp_path / "out.parquet")
    types, rows = parquet(tmp_path / "out.parquet")
    assert rows == con.sql(query).fetchall()
    assert types[:4] == ["INTEGER", "DOUBLE", "FLOAT", "DECIMAL(3,3)"]


@pytest.mark.parametrize(
    ("cells", "type", "stored"),
    [
        ([2008, "unknown"], "BIGINT", [2008, None]),
        ([date(2008, 5, 5), "unknown"], "DATE", [date(2008, 5, 5), None]),
        ([2008, "unknown", None], "VARCHAR", ["2008", "unknown", None]),
        (["007", "unknown", ""], "VARCHAR", ["007", "unknown", ""]),
        ([1, 0.5], "DOUBLE", [1, 0.5]),
        ([Decimal("1.25"), 3], "DECIMAL(38,2)", [Decimal("1.25"), 3]),
        ([], "VARCHAR", []),
    ],
)
def test_parquet_types_a_level_by_its_members(tmp_path, cells, type, stored):
    save(Table((Column("level", role="time"),), [(cell,) for cell in cells]), tmp_path / "out.parquet")
    assert parquet(tmp_path / "out.parquet") == ([type], [(cell,) for cell in stored])


def test_a_workbook_has_numbers_with_formats_and_bold_totals(tmp_path):
    assert invoke(ROLLUP, "-o", tmp_path / "out.xlsx").stdout == ""
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet[2]] == [2008, "学生", 12345, 0.117, False]
    assert [cell.number_format for cell in sheet[2][:4]] == ["General", "@", "#,##0", "0.0%"]
    assert [cell.font.bold for cell in sheet["C"][1:]] == [False, True, False, True]


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "{=A1}", "http://example.com", "007", "<r>a & b</r>"]
    row = (*texts, 10**17 + 1, date(1850, 1, 1), date(2008, 5, 5))
    save(Table.of(["=h"] * len(row), [row]), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet[2]] == [*texts, str(10**17 + 1), "1850-01-01", datetime(2008, 5, 5)]
    assert {cell.data_type for cell in sheet[1] + sheet[2][:-1]} == {"s"}


@pytest.mark.parametrize(
    ("query", "cause"), [("FROM range(1048576)", "1,048,575 rows"), ("SELECT repeat('x', 32768)", "32,767 characters")]
)
def test_a_result_too_big_for_a_sheet_leaves_the_old_file(con, tmp_path, query, cause):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(QueryError, match=cause):
        save(con.sql(query), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_query_that_fails_midway_says_why_and_leaves_no_file(con, tmp_path, name):
    with pytest.raises(QueryError, match=r"^Invalid Input Error: late"):
        save(con.sql("SELECT if(range < 150000, 1, error('late')) FROM range(160000)"), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "out.json"
    path.touch(mode=0o600)
    save(ROLLUP, path)
    assert (path.stat().st_mode & 0o777, len(json.loads(path.read_text()))) == (0o600, 4)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.xls", [], ".parquet"),
        ("absent/out.csv", [], "no folder"),
        ("mart.duckdb", ["--format", "csv"], "own file"),
    ],
)
def test_a_bad_file_name_is_a_usage_error(tmp_path, name, options, cause):
    result = invoke(ROLLUP, "-o", tmp_path / name, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_format_serves_a_name_that_does_not_say(tmp_path):
    invoke(ROLLUP, "-o", tmp_path / "out", "--format", "csv")
    assert (tmp_path / "out").read_text().startswith("year,job,")


def test_printing_imports_nothing_heavy():
    script = (
        "import sys; from mart.cli.output import show; from warehouse.table import Table\n"
        "for format in ('table', 'csv', 'json'): show(Table.of(['a'], [(1.5,)], {'a': '0%'}), format)\n"
        "assert not {'pandas', 'numpy', 'rich', 'altair', 'xlsxwriter', 'wcwidth'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_result_gives_rows_and_a_frame_with_whole_years():
    rows = [(2008, Decimal("1.5")), (None, None)]
    result = Result(Table.of(["n", "n"], rows))
    assert (result.rows(), list(result), len(result), result.columns) == (rows, rows, 2, ["n", "n"])
    assert list(map(str, result.to_pandas().dtypes)) == ["Int64", "float64"]
    assert list(Result(Table.of(["n"], [])).to_pandas().columns) == ["n"]


def test_a_notebook_gets_escaped_and_bounded_html():
    result = Result(Table.of(["<b>"], [("<img src=x>" * 99,)] * 5000, notes=["<i>"]))
    html = result._repr_html_()
    assert not any(tag in html for tag in ("<b>", "<img", "<i>"))
    assert "The first 100 of 5,000 rows." in html
    assert len(html) < 50_000
    assert len(repr(result).splitlines()) < 110 < len(str(result).splitlines())
