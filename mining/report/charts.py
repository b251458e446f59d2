"""The common charts. Users' names enter only as values and titles, never as field names or expressions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mining.report.page import Chart

Points = tuple[Iterable[Any], Iterable[Any]]


def data(fields: str, rows: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Inline data, under names that are separated by spaces."""
    plain = ([cell.item() if hasattr(cell, "item") else cell for cell in row] for row in rows)
    return {"values": [dict(zip(fields.split(), row, strict=True)) for row in plain]}


def number(field: str, title: str | None, **more: Any) -> dict[str, Any]:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, title: str | None = None, **more: Any) -> dict[str, Any]:
    """In the order of the data."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **more}


def bars(title: str, values: Mapping[str, float], axis: str, width: int = 380) -> Chart:
    encoding = {"y": category("name"), "x": number("value", axis)}
    return Chart(
        {"title": title, "width": width, "height": {"step": 18}, "data": data("name value", values.items())}
        | {"mark": "bar", "encoding": encoding}
    )


def lines(title: str, curves: Mapping[str, Points], x: str, y: str) -> Chart:
    rows = (
        (name, step, *point) for name, curve in curves.items() for step, point in enumerate(zip(*curve, strict=True))
    )
    encoding = {"x": number("x", x), "y": number("y", y), "color": category("name"), "order": number("step", None)}
    return Chart(
        {"title": title, "width": 360, "height": 320, "data": data("name step x y", rows)}
        | {"mark": "line", "encoding": encoding}
    )


def scatter(title: str, groups: Mapping[str, Points], x: str, y: str) -> Chart:
    rows = ((name, *point) for name, points in groups.items() for point in zip(*points, strict=True))
    free = {"zero": False}
    encoding = {"x": number("x", x, scale=free), "y": number("y", y, scale=free), "color": category("name")}
    return Chart(
        {"title": title, "width": 460, "height": 380, "data": data("name x y", rows)}
        | {"mark": {"type": "circle", "size": 20, "opacity": 0.6}, "encoding": encoding}
    )
