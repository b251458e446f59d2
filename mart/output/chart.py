"""Charts that suit their table: lines over time, bars for one level, a heat map for two."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from mart.output.files import replacing
from mart.output.numbers import format_number, spreadsheet_format
from mart.output.series import Panel, Plot, calendar, to_plot
from warehouse.errors import QueryError
from warehouse.table import Table

_SUFFIXES = (".png", ".svg", ".html")
_UNDATED = ("unknown", "(empty)")
_MOST_LINES = 10  # as many as there are distinct colours
_MOST_MEMBERS = 200
_MOST_PANELS = 12
_MOST_POINTS = 50_000
_MOST_TIME_LABELS = 10
_MOST_BOLD_POINTS = 60
_MOST_LABELLED_COLUMNS = 16
_WIDTH = 720
_BLUE = "#3b6ea5"
_EXPOSE_EMBED = "window.vegaEmbed = vegaEmbed;"
_REMEDY = "Use a coarser level, a filter or fewer measures."


def save_chart(table: Table, path: Path | str) -> None:
    """Write a .png, an .svg, or an .html page that needs no network."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise QueryError(f"Cannot tell a chart's format from '{path.name}'. End it in one of {', '.join(_SUFFIXES)}.")
    with replacing(path) as draft:
        spec = chart_spec(table)
        if suffix == ".png":
            draft.write_bytes(vl_convert.vegalite_to_png(spec, scale=2))
        else:
            draft.write_text(vl_convert.vegalite_to_svg(spec) if suffix == ".svg" else _page(spec), encoding="utf-8")


def chart_spec(table: Table) -> dict[str, Any]:
    """The Vega-Lite chart of a table, with a panel for each measure since their scales differ."""
    plot = to_plot(table)
    dated = [category for category in plot.categories if category not in _UNDATED]
    notes = []
    if plot.over_time and len(dated) > 1:
        if len(dated) < len(plot.categories):
            notes.append(f"Rows whose {plot.category_title} is unknown are not drawn.")
        panels = [
            replace(p, points=[point for point in p.points if point.category not in _UNDATED]) for p in plot.panels
        ]
        plot = replace(plot, categories=calendar(dated), panels=panels)
        draw = _lines if len(plot.series) <= _MOST_LINES else _heat_map
    else:
        plot = replace(plot, over_time=False)
        if len(plot.categories) == 1 and len(plot.series) > 1:
            notes.append(f"{plot.category_title}: {plot.categories[0]}")
            plot = _transposed(plot)
        elif len(plot.series) == 1 and plot.series[0]:
            notes.append(f"{plot.series_title}: {plot.series[0]}".removeprefix(": "))
        draw = _bars if len(plot.series) == 1 else _heat_map
    _refuse_crowding(plot)
    chart = alt.concat(*(draw(plot, panel) for panel in plot.panels), columns=3 if draw is _bars else 1)
    if notes:
        chart = chart.properties(title=alt.Title(notes, orient="bottom", fontSize=11, fontWeight="normal"))
    styled = (
        chart.resolve_scale(color="shared" if draw is _lines else "independent")
        .configure_view(stroke=None)
        .configure_axis(gridColor="#e8e8e8", labelFontSize=11)
        .configure_title(anchor="start")
    )
    # The data joins last, since Altair would check every point against its schema.
    return styled.to_dict() | {"datasets": {_dataset(plot, panel): _records(plot, panel) for panel in plot.panels}}


def _transposed(plot: Plot) -> Plot:
    panels = [
        replace(panel, points=[point._replace(category=point.series, series=point.category) for point in panel.points])
        for panel in plot.panels
    ]
    return Plot(plot.series_title, plot.category_title, False, plot.series, plot.categories, panels)


def _refuse_crowding(plot: Plot) -> None:
    members = max(len(plot.series), 0 if plot.over_time else len(plot.categories))
    points = max(sum(len(panel.points) for panel in plot.panels), len(plot.categories))
    sizes = {
        "members of a level": (members, _MOST_MEMBERS),
        "measures": (len(plot.panels), _MOST_PANELS),
        "points": (points, _MOST_POINTS),
    }
    for what, (size, most) in sizes.items():
        if size > most:
            raise QueryError(f"A chart shows up to {most:,} {what}, and this one would have {size:,}. {_REMEDY}")


def _dataset(plot: Plot, panel: Panel) -> str:
    return f"panel_{plot.panels.index(panel)}"


def _records(plot: Plot, panel: Panel) -> list[dict[str, Any]]:
    """The points in the order of the axis. Those of one `run` are joined by a line; an empty period ends it."""
    places = {category: place for place, category in enumerate(plot.categories)}
    seen: Counter[str] = Counter()
    records = []
    for point in sorted(panel.points, key=lambda point: places[point.category]):
        place, shown = places[point.category], format_number(point.value, panel.format or "#,##0.###")
        records.append(point._asdict() | {"shown": shown, "place": place, "run": place - seen[point.series]})
        seen[point.series] += 1
    return records


def _base(plot: Plot, panel: Panel) -> alt.Chart:
    tips = {"category": plot.category_title, "series": plot.series_title, "shown": panel.measure or "value"}
    return alt.Chart(alt.NamedData(_dataset(plot, panel))).encode(
        tooltip=[
            alt.Tooltip(f"{field}:N", title=title or " ")
            for field, title in tips.items()
            if field != "series" or plot.series != [""]
        ]
    )


def _axis_format(panel: Panel) -> str:
    return ".4~%" if "%" in spreadsheet_format(panel.format or "") else ",.9~r"


def _time_axis(plot: Plot) -> alt.X:
    step = -(-len(plot.categories) // _MOST_TIME_LABELS)
    axis = alt.Axis(values=plot.categories[::step], labelAngle=0)
    return alt.X("category:O", title=plot.category_title, scale=alt.Scale(domain=plot.categories), axis=axis)


def _lines(plot: Plot, panel: Panel) -> Any:
    sparse = len(plot.categories) <= _MOST_BOLD_POINTS
    dots = alt.OverlayMarkDef(size=30 if sparse else 4)
    chart = _base(plot, panel).mark_line(point=dots, strokeWidth=2 if sparse else 1)
    chart = chart.encode(
        _time_axis(plot),
        alt.Detail("run:N"),
        alt.Order("place:Q"),
        alt.Y("value:Q", title=None, axis=alt.Axis(format=_axis_format(panel), tickCount=5)),
        color=alt.Color("series:N", title=plot.series_title or None, scale=alt.Scale(domain=plot.series))
        if plot.series != [""]
        else alt.value(_BLUE),
    )
    return chart.properties(title=panel.measure, width=_WIDTH, height=320 if len(plot.panels) == 1 else 170)


def _bars(plot: Plot, panel: Panel) -> Any:
    base = _base(plot, panel).encode(
        alt.X("value:Q", title=None, stack=None, axis=alt.Axis(format=_axis_format(panel), tickCount=4)),
        alt.Y("category:N", title=plot.category_title or None, scale=alt.Scale(domain=plot.categories)),
    )
    labels = base.transform_calculate(end="max(datum.value, 0)").mark_text(align="left", dx=4)
    layers = base.mark_bar(color=_BLUE) + labels.encode(x=alt.X("end:Q", stack=None), text="shown:N")
    return layers.properties(title=panel.measure, width=480 if len(plot.panels) == 1 else 220, height=alt.Step(22))


def _heat_map(plot: Plot, panel: Panel) -> Any:
    if plot.over_time:
        across, x = plot.categories, _time_axis(plot)
        y = alt.Y("series:N", title=plot.series_title or None, scale=alt.Scale(domain=plot.series))
    else:
        across = plot.series
        axis = alt.Axis(labelAngle=0 if max(map(len, across)) <= 10 and len(across) <= _MOST_LABELLED_COLUMNS else -45)
        x = alt.X("series:N", title=plot.series_title or None, scale=alt.Scale(domain=across), axis=axis)
        y = alt.Y("category:N", title=plot.category_title, scale=alt.Scale(domain=plot.categories))
    base = _base(plot, panel).encode(x, y)
    legend = alt.Legend(format=_axis_format(panel), title=None)
    chart: Any = base.mark_rect().encode(alt.Color("value:Q", scale=alt.Scale(scheme="blues"), legend=legend))
    width = _WIDTH if plot.over_time else max(_WIDTH, 14 * len(across))
    if len(across) <= _MOST_LABELLED_COLUMNS and panel.points:
        values = [point.value for point in panel.points]
        dark = alt.datum.value > (min(values) + max(values)) / 2
        ink = alt.when(dark).then(alt.value("white")).otherwise(alt.value("black"))
        chart += base.mark_text().encode(text="shown:N", color=ink)
        width = 72 * len(across)
    return chart.properties(title=panel.measure, width=width, height=alt.Step(24))


def _page(spec: dict[str, Any]) -> str:
    # With every < escaped, no member's name can end the script that holds it.
    data = json.dumps(spec).replace("<", "\\u003c")
    return (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>Chart</title><div id="chart"></div>\n'
        f"<script>{vl_convert.javascript_bundle(_EXPOSE_EMBED)}</script>\n"
        f'<script>vegaEmbed("#chart", {data}, {{renderer: "svg", actions: false}})</script></html>\n'
    )
