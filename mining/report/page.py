"""A report as plain values, and that as HTML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

lazy import vl_convert

from warehouse.table import Table

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae0 }
p { margin: .3rem 0 }
section > div { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; margin: .5rem 0 }
th, td { padding: .2rem .55rem; border-bottom: 1px solid #e4e8ec; white-space: nowrap }
td:last-child { white-space: normal }
th { background: #f2f4f7 }
small { color: #55606c }
figure { display: inline-block; vertical-align: top; margin: .6rem 1.2rem .6rem 0; max-width: 100% }
svg { max-width: 100%; height: auto }
ul { list-style: none; margin: 0 0 0 .4rem; padding-left: 1.2rem; border-left: 1px solid #d5dae0 }
summary { cursor: pointer }
"""
_CHART_STYLE = {"view": {"stroke": None}, "axis": {"gridColor": "#eef1f4"}, "title": {"anchor": "start", "limit": 420}}


@dataclass(frozen=True)
class Chart:
    spec: dict[str, Any]
    """Vega-Lite, with its data inline."""


@dataclass(frozen=True)
class Outline:
    text: str
    children: Sequence[Outline] = ()
    open: bool = True


Block = str | Table | Chart | Outline


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render_page(title: str, sections: Sequence[Section], table_html: Callable[[Table], str]) -> str:
    def block(content: Block) -> str:
        if isinstance(content, Table):
            return table_html(content)
        if isinstance(content, Chart):
            return f"<figure>{_svg(content)}</figure>"
        return _outline(content) if isinstance(content, Outline) else f"<p>{escape(content)}</p>"

    body = (f"<section><h2>{escape(part.title)}</h2>{''.join(map(block, part.blocks))}</section>" for part in sections)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body><h1>{escape(title)}</h1>",
            *body,
            "</body></html>\n",
        ]
    )


def _svg(chart: Chart) -> str:
    return vl_convert.vegalite_to_svg({"config": _CHART_STYLE} | chart.spec, allowed_base_urls=[])


def _outline(outline: Outline) -> str:
    if not outline.children:
        return escape(outline.text)
    items = "".join(f"<li>{_outline(child)}</li>" for child in outline.children)
    return f"<details{' open' * outline.open}><summary>{escape(outline.text)}</summary><ul>{items}</ul></details>"
