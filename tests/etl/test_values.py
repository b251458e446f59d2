"""Values in any spelling are read rightly, left unread, or refused with the option that settles them."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from etl.readers import ReadOptions, open_table
from etl.values import KINDS, PLAIN, first_spelling, is_blank, parse, settle
from warehouse.database import connect, fetch, scalar
from warehouse.errors import DataError
from warehouse.sql import literal

ZONE = "Europe/Berlin"
AFTERNOON = datetime(2025, 3, 14, 15, 4, 5)


@pytest.fixture(scope="module")
def con():
    with connect() as con:
        yield con


def plainly(con, value_sql, kind):
    raw_type = scalar(con, f"SELECT typeof({value_sql})")
    return scalar(con, f"SELECT {parse('c0', raw_type, kind, PLAIN, ZONE)} FROM (SELECT {value_sql} AS c0)")


@pytest.fixture
def column(con, tmp_path):
    """Read a column as a load does: with the first spelling, then with the settled one if need be."""

    def column(cells, kind, beside="x", delimiter=";", **settings):
        path, options = tmp_path / "data.csv", ReadOptions(**settings)
        rows = [f"value{delimiter}other", *(f'"{cell}"{delimiter}"{beside}"' for cell in cells)]
        path.write_text("\n".join(rows), encoding="utf-8")
        table = open_table(con, path, options, tmp_path)

        def read(spelling):
            return [
                value
                for (value,) in fetch(con, f"SELECT {parse('c0', 'VARCHAR', kind, spelling, ZONE)} FROM {table.sql}")
            ]

        found = read(first_spelling(table, 0, kind, options))
        return read(settle(con, table, 0, kind, options)) if None in found else found

    return column


READABLE = {
    "text": {" 007\t": "007", "a\xa0b\xa0": "a b", "Jose\u0301": "José", "NA": "NA", "x\0": "x"},
    "integer": {"12": 12, "12.0": 12, " +012 ": 12, "1e3": 1000, "9007199254740993.0": 9007199254740993},
    "number": {"4.857": 4.857, "-1e-3": -0.001, " .5": 0.5},
    "decimal": {
        "12.75": Decimal("12.75"),
        "0.30000000000000004": Decimal("0.3"),
        "99999999999999.9999": Decimal("99999999999999.9999"),
    },
    "boolean": {"YES": True, " t ": True, "1": True, "1.0": True, "Sim": True, "Não": False, "no.": False, "0": False},
    "date": {"2025-03-14": date(2025, 3, 14), "2025-03-14T23:30:00Z": date(2025, 3, 15)},
    "timestamp": {
        "2025-03-14T15:04:05": AFTERNOON,
        "2025-03-14 09:04:05-05:00": AFTERNOON,
        "2025-03-14": datetime(2025, 3, 14),
    },
    "month": {"may": 5, "Sept.": 9, "MARÇO": 3, "05": 5, "12": 12},
    "weekday": {"mon": 1, "Thursday": 4, "7": 7, "sábado": 6},
}
UNREADABLE = {
    "text": ["", " \xa0"],
    "integer": ["12.75", "0x10", "1_0", "1,234", "2.000", "1e-30", "9223372036854775808"],
    "number": ["nan", "-inf", "1e999", "1,5", "1_0", "12%"],
    "decimal": ["1.23456", "1e-7", "1e15", "nan"],
    "boolean": ["2", "maybe"],
    "date": ["03-04-05", "03/04/2025", "2025-02-30", "epoch", "infinity", "45730", "-001-01-01"],
    "timestamp": ["2025-03-14 03:04 PM", "2025-03-14 15:04+02", "2025-03-14 15:04:05 EST", "2025-03-14 25:00:00"],
    "month": ["13", "0", "5.5", "maybe", "jui"],
    "weekday": ["0", "8", "may"],
}


@pytest.mark.parametrize("kind", KINDS)
def test_plain_is_right_or_null(con, kind):
    expected = READABLE[kind] | dict.fromkeys(UNREADABLE[kind])
    assert {text: plainly(con, literal(text), kind) for text in expected} == expected


@pytest.mark.parametrize(
    ("value_sql", "kind", "expected"),
    [
        ("7", "text", "7"),
        ("7::DOUBLE", "text", "7"),
        ("1e17::DOUBLE", "text", "100000000000000000"),
        ("7.50", "text", "7.50"),
        ("'nan'::DOUBLE", "text", None),
        ("'ab'::BLOB", "text", "ab"),
        ("12.75::DOUBLE", "integer", None),
        ("12.000", "integer", 12),
        ("0.1::FLOAT", "number", 0.1),
        ("'inf'::DOUBLE", "number", None),
        ("0.1::DOUBLE + 0.2", "decimal", Decimal("0.3")),
        ("1.23456", "decimal", None),
        ("true", "boolean", True),
        ("2", "boolean", None),
        ("5::DOUBLE", "month", 5),
        ("TIMESTAMPTZ '2025-03-14 14:04:05+00'", "timestamp", AFTERNOON),
        ("TIMESTAMPTZ '2025-03-14 23:30:00+00'", "date", date(2025, 3, 15)),
        ("TIMESTAMP_NS '2025-03-14 15:04:05'", "timestamp", AFTERNOON),
        ("DATE 'infinity'", "date", None),
        ("[1]", "integer", None),
    ],
)
def test_native_types(con, value_sql, kind, expected):
    assert plainly(con, value_sql, kind) == expected


def test_markers_are_blank_except_in_text(con):
    def blank(kind):
        cells = f"(SELECT unnest({literal([None, '', ' ', ' N/A', '?', 'NULL', '0', '-1', 'x'])}) AS c0)"
        return [found for (found,) in fetch(con, f"SELECT {is_blank('c0', 'VARCHAR', kind)} FROM {cells}")]

    assert blank("text") == [True] * 3 + [False] * 6
    assert blank("number") == [True] * 6 + [False] * 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12,5", "1.234", "1.234.567,89"], [12.5, 1234, 1234567.89]),
        (["12.5", "1,234", "12,34,567"], [12.5, 1234, 1234567]),
        (["2.143", "1.000.000"], [2143, 1000000]),
        (["4.857", "4.86"], [4.857, 4.86]),
        (["1\u202f234,5 €", "−3 €", "(4,5)", "7-"], [1234.5, -3, -4.5, -7]),
        (["$1,234.50", "-$2", "($3.00)", "１２"], [1234.5, -2, -3, 12]),
        (["CHF 1'234.50", "1’000"], [1234.5, 1000]),
        (["1,5", "2,5", "3.5", "1,2,3", "12 34", "about 5"], [1.5, 2.5, None, None, None, None]),
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["number", "decimal"])
def test_numbers(column, kind, cells, expected):
    assert [value and float(value) for value in column(cells, kind)] == expected


def test_neighbours_and_options_settle_a_decimal_mark(column):
    assert column(["2.143", "29"], "number", beside="0,5") == [2143, 29]
    assert column(["93.994"], "number", beside="1.1") == [93.994]
    assert column(["2.143", "29"], "integer", decimal=",") == [2143, 29]
    assert column(["1,234"], "number", decimal=".") == [1234]
    assert column(["2.143"], "number", delimiter=",") == [2.143]


def test_thousands_far_down_a_file_are_not_taken_for_fractions(column):
    assert column(["29"] * 1000 + ["2.143", "1.000.000"], "number")[-2:] == [2143, 1000000]


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["5", "1,234"], "number", r"line 3: '1,234' in column 'value'.*--decimal"),
        (["29", "2.143"], "decimal", "'2.143'.*--decimal"),
        (["29", "2.000"], "integer", "'2.000'.*--decimal"),
        (["1.5", "1,5", "1,234"], "number", "both ways"),
        (["$5", "$6", "7 €"], "number", "line 4.*one currency"),
        (["01/01/2025", "03/04/2025"], "date", r"line 3: '03/04/2025'.*--date-order"),
        (["13/01/2025", "01/13/2025", "03/04/2025"], "date", "both ways"),
        (["25-03-14"], "date", "--date-order"),
    ],
)
def test_what_is_ambiguous_is_refused(column, cells, kind, message):
    with pytest.raises(DataError, match=message):
        column(cells, kind)


def test_neighbours_and_options_settle_a_date_order(column):
    assert column(["03/04/2025"], "date", beside="25/12/1980") == [date(2025, 4, 3)]
    assert column(["03/04/2025", "13/04/2025"], "date", date_order="mdy") == [date(2025, 3, 4), None]


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y, %H:%M:%S",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d-%b-%y %H:%M:%S",
        "%A, %B %d, %Y at %I:%M:%S%p",
        "%d%b%Y:%H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_moments_survive_being_spelt(column, form):
    chance = random.Random(1)
    moments = [datetime(1960, 1, 1) + timedelta(seconds=chance.randrange(2_000_000_000)) for _ in range(60)]
    assert column([moment.strftime(form) for moment in moments], "timestamp") == moments


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("14 de março de 2025", datetime(2025, 3, 14)),
        ("14. März 2025", datetime(2025, 3, 14)),
        ("March 14th, 2025 3 p.m.", datetime(2025, 3, 14, 15)),
        ("2025-03-14 03:04 PM", datetime(2025, 3, 14, 15, 4)),
        ("2025-3-14 9:04-05:00", datetime(2025, 3, 14, 15, 4)),
        ("2025-03-14 14:04:05 UTC", AFTERNOON),
        ("Fri, 14 Mar 2025 16:04:05 +0200", AFTERNOON),
        ("14/03/2025 15:04:05.5000000", AFTERNOON + timedelta(seconds=0.5)),
        ("14/03/2025 15:04:05,5", AFTERNOON + timedelta(seconds=0.5)),
        ("20250314", datetime(2025, 3, 14)),
        ("45730.627835648", AFTERNOON),
        ("1741961045", AFTERNOON),
        ("1741961045000", AFTERNOON),
        ("31/02/2025", None),
        ("2025-03-14 15:04:05 EST", None),
        ("March 2025", None),
    ],
)
def test_other_dates(column, cell, expected):
    assert column([cell], "timestamp") == [expected]


def test_strays_among_dates_stay_unread(column):
    cells = ["20250314", "2025/03/14", "14/03/25", "45730", "epoch", "2025111", "31/02/25"]
    assert column(cells, "date") == [date(2025, 3, 14)] * 3 + [None] * 4
