import json
import os
import re
import shlex
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect, sync_playwright

from etl.sample import write_sample
from tests.support import records, run
from tests.web.serving import AWKWARD, MARKUP, SLOW, sales, sales_mart, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def signed_in(browser, server):
    """A page that may raise no error, open no alert and ask no other server."""
    page = browser.new_page(base_url=server.url)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: server.url in request.url or faults.append(request.url))
    page.goto("/")
    page.get_by_label("Enter the secret").fill(server.secret)
    page.keyboard.press("Enter")
    expect(page.locator(".figure").first).to_be_visible()
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def page(browser, server):
    yield from signed_in(browser, server)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def expect_counts(page, counts):
    """The pivot table has these members, in this order, and their counts come first."""
    expect(page.locator("tbody th")).to_have_text(list(counts))
    expect(page.locator("tbody td:nth-of-type(1)")).to_have_text([str(count) for count in counts.values()])


def count_by(key, keep=lambda sale: True):
    return dict(sorted(Counter(key(sale) for sale in sales() if keep(sale)).items()))


def quarter(sale):
    return f"{sale[1].year}-Q{(sale[1].month + 2) // 3}"


def test_it_opens_on_totals_and_charts(page):
    page.goto("/#/")
    expect(page.locator(".figure").first).to_have_text("600")
    expect(page.locator(".flow svg")).to_contain_text(MARKUP)
    expect(page.locator("#freshness")).to_contain_text(f"Data to {max(sale[1] for sale in sales())}")


def test_drilling_by_keyboard_rolling_up_and_going_back(page, shop):
    page.goto("/#/explore?by=year")
    expect_counts(page, years := count_by(lambda sale: str(sale[1].year)))
    page.get_by_role("region", name="Pivot table").get_by_role("button", name="2023").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_counts(page, quarters := count_by(quarter, lambda sale: sale[1].year == 2024))
    _, *command = shlex.split(page.locator(".code pre").first.inner_text())
    assert {row["quarter"]: int(row["sales"]) for row in records("-C", shop.folder, *command)} == quarters
    press(page, "As is")
    expect(page.locator(".code pre").first).to_contain_text("--as-is")
    press(page, "Roll up Quarter")
    expect_counts(page, years)
    page.go_back()
    expect_counts(page, quarters)


def test_filtering_sorting_swapping_drilling_through_and_exporting(page):
    page.goto("/#/explore?by=shop&measure=sales")
    press(page, "Add a filter")
    press(page, "Shop")
    for shop in (AWKWARD, MARKUP):
        page.get_by_role("checkbox", name=shop).check()
    press(page, "Apply")
    shops = count_by(lambda sale: sale[2], lambda sale: sale[2] in (AWKWARD, MARKUP))
    expect_counts(page, shops)
    page.locator("thead").get_by_role("button", name="Shop").click()
    expect(page.locator("th[aria-sort=ascending]")).to_be_visible()
    page.locator("thead").get_by_role("button", name="Shop").click()
    expect_counts(page, dict(reversed(shops.items())))

    press(page, "Put a level on the columns")
    press(page, "Year")
    expect(page.locator("th.member")).to_have_text(["2023", "2024", "Total"])
    press(page, "Swap axes")
    expect(page.locator("th.member")).to_have_text([*shops, "Total"])
    page.locator("tbody tr").nth(1).locator("td button").nth(1).click()
    wanted = [sale[0] for sale in sales() if sale[2] == AWKWARD and sale[1].year == 2024]
    expect(page.locator("tbody td:first-child")).to_have_text(wanted)
    press(page, "Export")
    with page.expect_download() as download:
        press(page, "CSV")
    assert sorted(line.split(",")[0] for line in download.value.path().read_text().splitlines()[1:]) == wanted


def test_empty_and_failed_views_say_so(page):
    page.goto("/#/explore?by=shop&slice=year=1999")
    expect(page.get_by_text("No rows match.")).to_be_visible()
    page.goto("/#/explore?by=mnth")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'month'?")


def test_the_editor_runs_its_examples_and_stops_a_query(page):
    page.goto("/#/query")
    for language in ("MDX", "SQL"):
        press(page, language)
        page.get_by_label(f"{language} query").press("Control+Enter")
        expect(page.get_by_role("region", name="Result")).to_contain_text(MARKUP)
    page.get_by_label("SQL query").fill(SLOW)
    press(page, "Run")
    press(page, "Stop")
    expect(page.get_by_text("The query was stopped.")).to_be_visible()


def test_every_page_fits_a_tablet(page):
    page.set_viewport_size({"width": 768, "height": 1024})
    landmarks = {"": ".figure", "explore?by=month&pivot=shop": "tfoot", "query": "textarea", "models": ".empty"}
    for route, landmark in (landmarks | {"loads": "table"}).items():
        page.goto(f"/#/{route}")
        expect(page.locator(landmark).first).to_be_visible()
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 768


@pytest.fixture
def large(browser, tmp_path):
    with serving(sales_mart(tmp_path, "queries = 1", count=100_000).folder) as server:
        yield from signed_in(browser, server)


def test_a_level_of_100_000_members_is_paged_and_searched(large):
    large.goto("/#/explore?by=till")
    expect(large.locator(".pager")).to_contain_text("Rows 1–200 of 100,000")
    press(large, "Last")
    expect(large.locator("tbody th").last).to_have_text("t099999")
    press(large, "Add a filter")
    press(large, "Till")
    large.get_by_label("Search members").fill("87654")
    large.get_by_role("checkbox", name="t087654").check()
    press(large, "Apply")
    expect_counts(large, {"t087654": 1})


@pytest.fixture
def bank(tmp_path, few_trees):
    """After a load that rejected a row, and then a nightly run."""
    clients, contacts = sorted(write_sample(tmp_path / "inbox", clients=400, contacts=4000, nights=1, seed=1))
    heading, row = contacts.read_text().splitlines()[:2]
    for file in (clients, contacts):
        os.utime(file, (0, 0))
    (tmp_path / "late.csv").write_text(f"{heading}\n{re.sub(r'20[0-9-]{8} [0-9:]{8}', MARKUP, row)}\nnew{row}\n")
    run("-C", tmp_path, "load", tmp_path / "late.csv", "--max-rejects", 1)
    run("-C", tmp_path, "nightly")
    with (tmp_path / "mart.toml").open("a") as model:
        model.write("\n[serve]\nqueries = 2\n")  # each worker takes a second to start
    return tmp_path


@pytest.fixture
def bank_page(browser, bank):
    with serving(bank) as server:
        yield from signed_in(browser, server)


def test_the_pages_of_loads_and_models(bank, bank_page):
    def region(name):
        return bank_page.get_by_role("region", name=name, exact=True)

    bank_page.get_by_role("link", name="Loads", exact=True).click()
    expect(region("Nightly runs").locator("tbody tr")).to_have_count(1)
    expect(region("Rejected rows")).to_contain_text(MARKUP)
    bank_page.get_by_role("link", name="Models", exact=True).click()
    expect(bank_page.get_by_role("img", name="Chart of Lift").locator(".series rect")).to_have_count(10)
    expect(region("Drift")).to_contain_text("balance")
    expect(region("Segments").locator("thead")).to_contain_text("Conversion Rate")
    press(bank_page, "Export")
    with bank_page.expect_download() as download:
        press(bank_page, "JSON")
    exported = json.loads(download.value.path().read_text())
    assert [row["rank"] for row in exported] == list(range(1, len(exported) + 1))
    expect(region("Call list").locator("td").first).to_have_text(exported[0]["client_id"])
    expect(region("Call list")).not_to_contain_text(exported[0]["phone"])
    bank_page.goto("/#/explore")
    bank_page.get_by_role("combobox", name="Cube").select_option("Scores")
    expect(bank_page.get_by_role("checkbox", name="Predicted Rate")).to_be_checked()
    expect(bank_page.get_by_text("No rows match.")).to_be_visible()  # no listed client has been called yet
    bank_page.goto("/#/models")
    run("-C", bank, "mine", "cluster", "-k", 3, "--save", "persona")
    bank_page.reload()
    sizes = [row["clients"] for row in records("-C", bank, "cube", "--by", "persona", "-m", "clients")]
    expect(region("Segments saved as persona").locator("td:nth-child(2)")).to_have_text(sizes)
