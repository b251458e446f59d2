"""Every way of saving a table gives its cells, or a message that names the cause."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime

import duckdb
import openpyxl
import pytest

from etl.readers import ReadOptions, delimited, json_rows, list_files, normal_header, open_table, unpacking
from warehouse.database import connect, fetch
from warehouse.errors import DataError

CLEAN = "id,name,balance\n007,José,12.75\n7,Ann,-3\n"
HEADER = ("id", "name", "balance")
ROWS = [("007", "José", "12.75"), ("7", "Ann", "-3")]


@pytest.fixture(scope="module")
def con():
    with connect() as con:
        yield con


@pytest.fixture
def opened(con, tmp_path):
    def opened(content, name="data.csv", known=(), **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(con, path, ReadOptions(**options), tmp_path / "scratch", frozenset(known))

    return opened


@pytest.fixture
def read(con, opened):
    """The header and the rows that are not blank, trimmed, less any unnamed columns."""

    def read(*args, **options):
        table = opened(*args, **options)
        named = [index for index, name in enumerate(table.columns) if name]
        rows = [tuple((row[index] or "").strip() for index in named) for row in fetch(con, f"FROM {table.sql}")]
        return tuple(filter(None, table.columns)), [row for row in rows if any(row)]

    return read


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "ctrl-z": CLEAN + "\x1a",
    "spaced": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Ann", ',   "Ann"'),
    "spaces after quotes": CLEAN.replace(",Ann", ',"Ann" '),
    "bom and quotes": '\ufeff"id"' + CLEAN[2:],
    "bom and blank line": "\ufeff\n" + CLEAN,
    "title": "Clients, by id\n\n" + CLEAN,
    "title, crlf": ("\nClients\n\n" + CLEAN).replace("\n", "\r\n"),
    "padded title": "Clients,,\n,,\n" + CLEAN,
    "title of two lines": '"Clients\nof May",,\n' + CLEAN,
    "title with a quote": 'The 5" report\n' + CLEAN,
    "details": "Exported,2025-01-31\nBy:,Ann\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n7", "\n\n  \n,,\n7") + "\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing on the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing on the header": CLEAN.replace("\n", ",\n", 1),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16be": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a/data.csv": CLEAN, "README.txt": "Notes", "__MACOSX/a/._data.csv": "x"}),
    "nested": zipped(**{"inner.zip": zipped(**{"data.csv.gz": gzip.compress(CLEAN.encode())})}),
    "xlsx": workbook(Notes=[["Read me"]], Data=[["Clients"], [], HEADER, ["007", "José", 12.75], [7, "Ann", -3.0]]),
    "json lines": '{"id": "007", "name": "José", "balance": 12.75}\n\n{"balance": -3, "id": 7, "name": "Ann"}\n',
    "json array": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_resaved_file_reads_as_the_clean_one(read, how):
    assert read(SAVED[how], "data.dat") == (HEADER, ROWS)


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "o'clock?.CSV", "c0=5/a.csv", "a\\b{1,2}.csv", "plain.csv.gz"])
def test_names_are_read_literally(read, tmp_path, name):
    (tmp_path / "a1.csv").write_text("id,name,balance\nwrong,wrong,0\n")
    assert read(CLEAN, name) == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "8,Bo\n", "line 4: the row has 2 fields but the header has 3"),
        (CLEAN + "8,Bo,1,2\n", "line 4: the row has 4 fields"),
        (CLEAN + "8,Smith, Bo,\n", "line 4: the row has 4 fields"),
        ("a,b\n1,2\n" + "1,2,3\n" * 50, "line 3: the row has 3 fields"),
        ("a,b\nx,y\n" + "p,q,r\n" * 50, "line 3: the row has 3 fields"),
        (CLEAN + '8,"Bo,1\n9,Cy,2\n', "line 4: a quoted value is not closed"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8.*--encoding cp1252"),
        (CLEAN + "Total,,9.75\n", "row of totals"),
        ("a,b;c\n1,2;3\n", "--delimiter"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (b"\x7fELF\x02\x01\x01\x00\x00", "not a text table"),
        pytest.param("a,b\n1," + "x" * 2_100_000, "line 2: a row is limited", id="long row"),
        pytest.param("a," * 10_001, "limit is 10,000", id="wide row"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (zipped(a=CLEAN)[:-9], "damaged"),
        (zipped(), "empty archive"),
        (b"PAR1\x15\x00", "not a whole Parquet file"),
        (zipped(**{"xl/workbook.xml": "<"}), "not a readable workbook"),
        ('{"a": 1}\n{"a": \n', "line 2: not valid JSON"),
        ('{"a": 1}\n5\n', "line 2: a row must be a JSON object"),
        ('{"a": 1, "a": 2}\n', "same key twice"),
        pytest.param('{"a": ' + "[" * 100_000, "too deeply", id="deep json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content, "data.dat")


def test_options_settle_what_is_open(read):
    assert read(CLEAN.encode("cp1252"), encoding="windows-1252") == (HEADER, ROWS)
    assert read(CLEAN.replace(",", "~"), delimiter="~") == (HEADER, ROWS)
    assert (
        read("a,b;c\n1,2;3\n", delimiter=";") == read("a,b;c\n1,2;3\n", known=["c"]) == (("a,b", "c"), [("1,2", "3")])
    )


@pytest.mark.parametrize("option", ["encoding", "delimiter", "date_order", "decimal"])
def test_a_mistyped_option_is_named(option):
    with pytest.raises(DataError, match="--" + option.replace("_", "-")):
        ReadOptions(**{option: "wrong"})


def test_headers(read):
    assert read("a,a,A\n1,2,3\n")[0] == ("a", "a", "A")
    assert read("id\n1\n\n2\n") == (("id",), [("1",), ("2",)])
    assert read("id,name\n") == (("id", "name"), [])
    assert read("region,2008\nnorth,5\n")[0] == ("region", "2008")
    assert read("a;b\n1,5;2,5\n3,5;4,5\n")[0] == ("a", "b")
    assert read("Who,Who,Money\n" + CLEAN, known=HEADER) == (HEADER, ROWS)
    assert [normal_header(text) for text in ("\ufeffClient ID", "client_id", "CLÍENT-id ")] == ["clientid"] * 3


def test_a_category_called_total_is_data(read):
    assert len(read("kind,n\ntotal,1\npartial,2\ntotal,3\n")[1]) == 3


def test_random_tables_keep_their_cells_and_lines(con, opened):
    chance = random.Random(1)
    for _ in range(80):
        delimiter, end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
        text = chance.choice(["", "\ufeff", f"Title{end}{end}"]) + delimiter.join("abcd") + end
        rows, lines = [], []
        for _ in range(chance.randint(1, 6)):
            text += end * chance.choice([0, 0, 1, 2])
            rows.append(tuple("x" + "".join(chance.choices([*"é1,;|\"'#\\", end], k=3)) + "y" for _ in range(4)))
            lines.append(text.count(end) + 1)
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=delimiter, lineterminator=end).writerow(rows[-1])
            text += buffer.getvalue()
        table = opened(text)
        assert fetch(con, f"FROM {table.sql}") == rows, text
        assert table.line_numbers(range(len(rows))) == lines, text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1,2\n", "line 5,002: the row has 2"),
        (b"1,2,3,\n", "line 5,002: the row has 4"),
        (b'1,"2"x,3\n', "line 5,002: a quoted value"),
        (b"1,\xe9,3\n", "line 5,002: this is not UTF-8"),
        (b"1,2,3\r\n", "kinds of line end"),
    ],
)
def test_a_fault_deep_in_a_large_file_is_explained(con, opened, monkeypatch, line, message):
    monkeypatch.setattr(delimited, "MOST_PROBED_BYTES", 0)
    table = opened(b"a,b,c\n" + b"10,20,30\n" * 5000 + line + b"10,20,30\n" * 5000)
    with pytest.raises(duckdb.Error) as failure:
        fetch(con, f"FROM {table.sql}")
    assert message in str(table.explain(failure.value))


def test_irregular_lines_deep_in_a_file_are_mended(read):
    assert len(read("a,b\n" + "10,20\n" * 5000 + "1,2\r\n \n" + "10,20\n" * 5000)[1]) == 10_001


def test_a_clean_file_is_scanned_in_place_without_pandas(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    script = """if True:
        import pathlib, sys, etl.readers as readers, warehouse.database as database
        table = readers.open_table(database.connect(), "a.csv", readers.ReadOptions(), pathlib.Path("scratch"))
        assert "a.csv" in table.sql and not pathlib.Path("scratch").exists() and "pandas" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_archive_of_several_tables_needs_a_member(read):
    archive = zipped(**{"one.zip": zipped(**{"a.csv": CLEAN, "a-names.txt": "x"}), "b.csv": "x,y\n1,2\n"})
    with pytest.raises(DataError, match=r"2 tables.*--member.*one.zip/a.csv, b.csv"):
        read(archive)
    with pytest.raises(DataError, match=r"does not hold --member c\.csv"):
        read(archive, member="c.csv")
    assert read(archive, member="a.csv") == (HEADER, ROWS)


def test_unpacking_is_bounded(read, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    nested = CLEAN.encode()
    for _ in range(6):
        nested = gzip.compress(nested)
    with pytest.raises(DataError, match="more than 4 deep"):
        read(nested)
    for packed in (gzip.compress(b"a" * 3_000_000), zipped(**{"a.csv": "a" * 3_000_000})):
        with pytest.raises(DataError, match="unpacks to more than 1 MB"):
            read(packed)


def test_workbooks(read, opened):
    rows = [[], [None, "on", "at", "ok"], [], [None, date(2025, 3, 4), datetime(2025, 3, 4, 9, 30), True]]
    book = workbook(May=rows, June=[HEADER, *ROWS])
    with pytest.raises(DataError, match=r"--sheet.*May, June"):
        read(book)
    with pytest.raises(DataError, match="Did you mean 'June'"):
        read(book, sheet="Juin")
    assert read(book, known=HEADER) == (HEADER, ROWS)
    assert read(book, sheet="may") == (("on", "at", "ok"), [("2025-03-04", "2025-03-04 09:30:00", "true")])
    assert read(workbook(A=[["a", "b"], [1, "#DIV/0!"]]))[1] == [("1", "#DIV/0!")]
    assert opened(book, sheet="May").line_numbers([0]) == [4]


def test_parquet_keeps_its_types(con, opened, tmp_path):
    con.execute(f"COPY (SELECT 7 AS id, {{'x': [1]}} AS nest, DATE '2025-03-04' AS day) TO '{tmp_path}/a.parquet'")
    table = opened((tmp_path / "a.parquet").read_bytes(), "id=9/b.parquet")
    assert table.columns == ("id", "nest", "day")
    assert table.types[::2] == ("INTEGER", "DATE")
    assert fetch(con, f"SELECT c0, c2 FROM {table.sql}") == [(7, date(2025, 3, 4))]


def test_json_keeps_digits_and_late_keys(read):
    content = '{"a": 12345678901234567890123, "b": null}\n{"a": 1.10, "c": true}\n'
    assert read(content, "a.jsonl") == (("a", "b", "c"), [("12345678901234567890123", "", ""), ("1.10", "", "true")])


JSON_KEYS = ['"a"', '"b/~c"', '"0"', '"-"', '""', '"Jos\\u00e9"', '"*"', '"it\'s"', '"A"', '"x.y"']
JSON_VALUES = [
    *("1", "-0", "-0.0", "5.0", "5.00", "1.10", "0.1", "-0.25", "1e3", "1E-7", "0.0000001", "NaN", "-Infinity"),
    *("0.30000000000000004", "0.30000000000000001", "12345678901234567.8901", str(2**64), f"{10**20}.0"),
    *("true", "null", '""', '"5.0"', r'"é\n\""', '":1.10,"', "[1]", '{"k":1}', r'"\ud800"', r'"\u0000"'),
]


def test_json_scanned_in_place_is_what_python_reads(con, opened, monkeypatch):
    def outcome(content):
        try:
            table = opened(content, "a.json")
        except DataError as error:
            return str(error), False
        rows = [tuple(cell or "" for cell in row) for row in fetch(con, f"FROM {table.sql}")]
        lines = zip(table.line_numbers(range(len(rows))), rows, strict=True)
        cells = [(line, row) for line, row in lines if "".join(row).strip()]
        fractions = {place for place in table.stored_numbers if any("." in row[place] for row in rows)}
        return (table.columns, fractions, cells), "read_json" in table.sql

    rng, in_place = random.Random(0), 0
    for _ in range(150):
        keys, values = rng.sample(JSON_KEYS, 3), rng.sample(JSON_VALUES, 2)
        pairs = [[f"{key}: {rng.choice(values)}" for key in rng.sample(keys, rng.randint(1, 3))] for _ in range(3)]
        rows = ["{" + ", ".join(own) + "}" for own in pairs]
        content = rng.choice(["\n".join(rows), "\r\n\n".join(rows) + "\n", "[\n" + ",\n".join(rows) + "]"])
        content = rng.choice([content] * 6 + [content[:-1], content + content, content + " x"])
        found, was_in_place = outcome(content)
        with monkeypatch.context() as patch:
            patch.setattr(json_rows, "_in_place", lambda *_: None)
            assert found == outcome(content)[0], content
        in_place += was_in_place
    assert in_place > 20


ARFF = "% Notes\n@RELATION r\n@attribute 'a b' {x, 'y, z'}\n@ATTRIBUTE n\tREAL\n@attribute s string\n@data\n"


def test_arff(read):
    rows = "'y, z', 1.5, 'it\\'s' % why\n?,?,'?'\n{1 3, 2 \"w\"}\n"
    assert read(ARFF + rows, "a.arff") == (("a b", "n", "s"), [("y, z", "1.5", "it's"), ("", "", "?"), ("x", "3", "w")])


@pytest.mark.parametrize(
    ("row", "message"),
    [("x,1", "2 values for 3"), ("x,1,'s", "not closed"), ("{9 1}", "sparse row"), ("x,1,s,{2}", "weights")],
)
def test_a_bad_arff_row_is_named(read, row, message):
    with pytest.raises(DataError, match=f"line 7: .*{message}"):
        read(ARFF + row, "a.arff")


def test_folders_are_expanded_and_skips_reported(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.CSV", "a.csv.gz", "sub/c.xlsx", ".hidden.csv", "~$c.xlsx", "photo.png", "README.txt"):
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found, skipped = list_files([tmp_path, tmp_path / "b.CSV"])
    assert [path.name for path in found] == ["a.csv.gz", "b.CSV", "c.xlsx"]
    assert [path.name for path, _ in skipped] == [".hidden.csv", "README.txt", "photo.png", "~$c.xlsx"]
    with pytest.raises(DataError, match="does not exist"):
        list_files([tmp_path / "absent.csv"])
