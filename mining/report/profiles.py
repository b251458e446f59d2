"""The report on a profile."""

from dataclasses import replace

from mining.profile import Profile, column_table, pair_table
from mining.profile.columns import ColumnProfile, Spread
from mining.report import charts
from mining.report.page import Chart, Section
from mining.spelling import as_text
from warehouse.table import Table

_MOST_CHARTS = 100
_MOST_PAIRS = 15
_WIDTH = 280


def profile_report(profile: Profile) -> list[Section]:
    columns = [column for column in profile.columns if column.present][:_MOST_CHARTS]
    numbers = [_distribution(column.name, column.spread) for column in columns if column.spread]
    categories = [_frequencies(column) for column in columns if not column.spread and column.distinct < column.present]
    pairs = pair_table(profile)
    strongest = replace(pairs, rows=pairs.rows[:_MOST_PAIRS], notes=("The strongest pairs.",))
    caption = (
        "Each covers the box plot's whiskers, which reach 1.5 interquartile ranges. Outliers are counted, not drawn."
    )
    return [
        Section("Columns", [column_table(replace(profile, target=None))]),
        *([Section(f"Relation to {profile.target}", [_relations(profile)])] if profile.target else []),
        *([Section("Histograms and box plots", [caption, *numbers])] if numbers else []),
        *([Section("Commonest values", categories)] if categories else []),
        *([Section("Correlations", [_heat_map(profile), strongest])] if profile.pairs else []),
    ]


def _relations(profile: Profile) -> Table:
    table = column_table(profile)
    rows = sorted(((row[0], *row[-2:]) for row in table.rows if row[-2] is not None), key=lambda row: -abs(row[1]))
    return Table((table.columns[0], *table.columns[-2:]), rows)


def _frequencies(column: ColumnProfile) -> Chart:
    return charts.bars(column.name, {as_text(value): count for value, count in column.commonest}, "rows", width=220)


def _distribution(name: str, spread: Spread) -> Chart:
    def across(start: str, end: str | None = None, labels: bool = True) -> dict[str, object]:
        x = {"x": charts.number(start, None, scale={"zero": False}, axis={"tickCount": 5, "labels": labels})}
        return x | {"x2": {"field": end}} if end else dict(x)

    histogram = {
        "width": _WIDTH,
        "height": 110,
        "data": charts.data("low high rows", spread.histogram),
        "mark": {"type": "rect", "stroke": "white", "strokeWidth": 0.5},
        "encoding": across("low", "high", labels=False) | {"y": charts.number("rows", "rows"), "y2": {"datum": 0}},
    }
    box = {
        "width": _WIDTH,
        "height": 22,
        "data": charts.data("low high q1 median q3", [(*spread.whiskers, *spread.quartiles)]),
        "layer": [
            {"mark": "rule", "encoding": across("low", "high")},
            {"mark": {"type": "bar", "size": 14, "color": "#9ecae9"}, "encoding": across("q1", "q3")},
            {"mark": {"type": "tick", "size": 14, "thickness": 2, "color": "black"}, "encoding": across("median")},
        ],
    }
    title = {"text": name, "subtitle": f"{spread.least:,.7g} to {spread.most:,.7g}; {spread.outliers:,} outliers"}
    return Chart({"title": title, "vconcat": [histogram, box], "spacing": 4, "resolve": {"scale": {"x": "shared"}}})


def _heat_map(profile: Profile) -> Chart:
    place = {column.name: number for number, column in enumerate(profile.columns)}
    cells = [(*names, p.value) for p in profile.pairs for names in ((p.first, p.second), (p.second, p.first))]
    cells += [(name, name, 1.0) for name in {cell[0] for cell in cells}]
    cells.sort(key=lambda cell: (place[cell[0]], place[cell[1]]))
    colour = charts.number("value", None, scale={"scheme": "redblue", "domain": [-1, 1]})
    encoding = {"x": charts.category("across"), "y": charts.category("down"), "color": colour}
    return Chart({"data": charts.data("down across value", cells), "mark": "rect", "encoding": encoding})
