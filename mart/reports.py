"""Writing a report to a file."""

from collections.abc import Sequence
from pathlib import Path

from mart.output.files import replacing
from mart.output.page import html_table
from mining.report.page import Section, render_page


def save_report(path: Path, title: str, sections: Sequence[Section]) -> None:
    with replacing(path) as draft:
        draft.write_text(render_page(title, sections, html_table), encoding="utf-8")
