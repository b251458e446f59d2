"""Drafted models load their file and answer as they stand."""

import tomllib
from datetime import date, timedelta
from decimal import Decimal

import pytest

import mart
from tests.support import DATA, needs_data, records, run, write


def drafted(tmp_path, text, name="data", **reading):
    [path] = write(tmp_path / "files", **{name: text})
    built = mart.init(tmp_path / "mart", from_file=path, **reading)
    built.load(path)
    assert built.check() == []
    return built


def model_of(built):
    return tomllib.loads((built.folder / "mart.toml").read_text())


def lines(header, row, count=12):
    return "\n".join([header, *(row(n) for n in range(count))])


@needs_data
@pytest.mark.parametrize(
    ("file", "level", "target", "rows", "yes"),
    [
        ("bank/resaved/kaggle_bank_deposit_extra_col.csv", "job", "deposit", 11_162, 5_289),
        ("bank/resaved/portuguese_headers.csv", "profissao", "cliente_comprou_o_titulo", 9_684, 4_778),
        ("bank/resaved/tiny_spaced_headers.csv", "marital", "y", 5, 0),
        ("golf/golf.csv", "outlook", "play", 14, 11),
    ],
)
def test_public_files(tmp_path, file, level, target, rows, yes):
    run("-C", tmp_path, "init", "--from", DATA / file)
    run("-C", tmp_path, "load", DATA / file)
    assert target not in records("-C", tmp_path, "cube")[0]
    total = records("-C", tmp_path, "cube", "--rollup", level)[-1]
    assert (int(total["rows"]), float(total[f"{target}_rate"])) == (rows, pytest.approx(yes / rows))
    assert mart.open(tmp_path).store.model().content["mining"] == {"target": target}


def test_orders_get_a_date_an_id_a_dimension_money_and_a_target(tmp_path):
    def order(n):
        day = date(2025, 1, 1) + timedelta(days=7 * n)
        customer = ["007,North", "7,South", "012,North"][n % 3]
        shipped = day + timedelta(days=40) if n % 4 else ""
        return f'{1000 + n},{day},{customer},{shipped},"${n},000.10",{"Yes" if n % 2 else "No"}'

    text = lines("OrderID,Order Date,Customer No,Region,Ship Date,Amount,Churned", lambda n: order(n + 1))
    built = drafted(tmp_path, text, "orders_2025-04-01")
    model = model_of(built)
    fact = model["facts"]["orders"]
    assert (fact["key"], fact["time"], fact["dates"]) == ("order_id", "order_date", {"ship": "ship_date"})
    assert list(model["dimensions"]["customer"]["columns"]) == ["customer_id", "region"]
    assert model["mining"]["target"] == "churned"
    assert built.cube().measures("total_amount", "customer_count").rows() == [(Decimal("78001.20"), 3)]
    assert built.cube().measures("rows").by("customer_id").rows() == [("007", 4), ("012", 4), ("7", 4)]
    assert built.cube().measures("rows").by("month").rows() == [("2025-01", 4), ("2025-02", 4), ("2025-03", 4)]

    # A later file corrects one order, and moves a customer without moving its past.
    header = text.partition("\n")[0]
    later = f"{header}\n1001,2025-01-08,7,South,,5,No\n2000,2025-06-01,007,West,,1,No"
    built.load(*write(tmp_path / "files", later=later))
    assert built.cube().measures("rows").by("region").rows() == [("North", 8), ("South", 4), ("West", 1)]


def test_european_spellings_and_their_date_order_carry_over(tmp_path):
    header = "Datum;Größe;Betrag (€)"
    built = drafted(tmp_path, f"{header}\n25.03.2025;Groß;1.234,50\n01.04.2025;Klein;2,25\n02.04.2025;Groß;10")
    built.load(*write(tmp_path / "files", later=f"{header}\n03.05.2025;Klein;1,25"))
    by_month = built.cube().measures("total_betrag").by("month").rows()
    assert by_month == [("2025-03", Decimal("1234.5")), ("2025-04", Decimal("12.25")), ("2025-05", Decimal("1.25"))]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Year,Month,sales", lambda n: f"{2024 + n // 6},{n % 2 + 1},1"),
        ("year,month,sales", lambda n: f"{2024 + n // 6},{['January', 'February'][n % 2]},1"),
        ("year,month,day,sales", lambda n: f"{2024 + n // 6},0{n % 2 + 1},{n + 1},1"),
        ("month,sales", lambda n: f"{2024 + n // 6}-0{n % 2 + 1},1"),
        ("day,year,month,time,sales", lambda n: f"{2024 + n // 6}-0{n % 2 + 1}-09,1999,x,late,1"),
        ("date,sales", lambda n: f"{2024 + n // 6}-0{n % 2 + 1}-09 10:00:00,1"),
    ],
)
def test_columns_named_after_the_calendar(tmp_path, header, row):
    by_month = drafted(tmp_path, lines(header, row)).cube().measures("total_sales").by("month").rows()
    assert by_month == [(month, 3) for month in ("2024-01", "2024-02", "2025-01", "2025-02")]


def test_headers_that_look_alike_keep_their_own_values(tmp_path):
    built = drafted(tmp_path, lines('a b,ab,A_B,ab,€,2024,名前,"x ""y""\\"', lambda n: "1,2,3,4,5,6,7,8", 3))
    names = list(model_of(built)["facts"]["data"]["columns"])[:8]
    assert built.sql(f"select distinct {', '.join(names)} from data").rows() == [(1, 2, 3, 4, 5, 6, 7, 8)]


def test_a_repeated_header_is_taken_in_the_order_of_the_file(tmp_path):
    built = drafted(tmp_path, lines("when,when", lambda n: "2,2025-01-01", 3))
    assert built.cube().measures("total_when").by("year").rows() == [(2025, 6)]


@pytest.mark.parametrize("name", ["order", "loaded_files", "2025"])
def test_reserved_words(tmp_path, name):
    header = "when,group,select,order,file_id,subtotal,rowid,rows,version,user_id,default,f,profile,count"
    text = lines(header, lambda n: f"2025-01-{n + 1:02},{'ab'[n % 2]},{n},{n}.5,9,{n},1,2,v{n % 3},u{n % 3},no,x,y,3")
    built = drafted(tmp_path, text, name)
    query = built.cube().measures("total_select", "total_order").by("group")
    assert query.rows() == query.no_cuboids().rows() == [("a", 30, 33), ("b", 36, 39)]
    for level in built.store.model().cube().levels:
        assert built.cube().measures("row_count").rollup(level).rows()[-1][-2:] in ((12, True), (True, 12))


@pytest.mark.parametrize(
    "text",
    [
        lines("x,z", lambda n: f"{n * 0.137:.5f},{-n}", 60),
        lines("name,remark", lambda n: f"n{n},r{n}", 60),
        lines("id", lambda n: f"{n:03}", 60),
        lines(",kind,empty,born", lambda n: f"{n},{'aAb'[n % 3]},,1850-01-0{n % 9 + 1}", 60),
        lines("client_id,seen,big", lambda n: f"{n % 2},{'2025-01-01' if n else ''},{n}{'0' * 15}.5", 60),
    ],
    ids=["numbers", "words", "ids", "gaps", "some dates"],
)
def test_the_suggested_roll_up_answers(tmp_path, text):
    [path] = write(tmp_path, data=text)
    run("-C", tmp_path / "mart", "init", "--from", path)
    run("-C", tmp_path / "mart", "load", path)
    total = records("-C", tmp_path / "mart", "cube")[-1]
    assert (total["rows"], total["subtotal"]) == ("60", "true")


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b", "has no rows"), ("1,2\n3,4", "Add a header row"), ("day,n\n03/04/2025,1", "--date-order")],
)
def test_a_refused_file_leaves_the_folder_free(tmp_path, text, message):
    [path] = write(tmp_path, data=text)
    assert message in run("-C", tmp_path / "mart", "init", "--from", path, code=1).stderr
    assert not (tmp_path / "mart").exists()


def test_reading_flags_go_into_the_model(tmp_path):
    built = drafted(tmp_path, "day~n\n03/04/2025~1", date_order="mdy", delimiter="~")
    assert built.cube().measures("rows").by("month").rows() == [("2025-03", 1)]
