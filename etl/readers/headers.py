"""Comparing headers, and telling the header from the titles above it and the totals below."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import median_high

from warehouse.errors import DataError

Row = Sequence[str]

HEADER_SEARCH_ROWS = 100

_FIGURE = re.compile(r"[-+−(]?[$€£]?\d[\d\s.,:/'T-]*[%$€£)]?")
_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|total g[eé]n?[eé]?ral):?", re.IGNORECASE)


def normal_header(text: str) -> str:
    """The key that headers are compared by.

    >>> normal_header("Emp.Var.Rate"), normal_header("Client ID"), normal_header("Profissão")
    ('empvarrate', 'clientid', 'profissao')
    """
    return "".join(char for char in unicodedata.normalize("NFKD", text).casefold() if char.isalnum())


def header_texts(row: Row) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", cell.replace("\ufeff", "").strip()) for cell in row)


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def known_count(row: Row, known: frozenset[str]) -> int:
    return len(known.intersection(map(normal_header, filled(row)))) if known else 0


def find_header(rows: Sequence[Row], known: frozenset[str]) -> int | None:
    """The index of the header among a file's first rows, or None if they are all blank.

    Only rows much emptier than the table are passed over, and only for a row that reads as names:
    otherwise rows of data above a change of width would be lost.
    """
    cells = {index: texts for index, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if (texts := filled(row))}
    if not cells:
        return None
    width = median_high([len(texts) for texts in cells.values()][len(cells) // 2 :])
    above: list[int] = []
    for index, texts in cells.items():
        if _is_title(texts, width) and known_count(texts, known) < 2:
            above.append(index)
            continue
        if above and known_count(texts, known) < 2 and not _starts_table(cells, index):
            break
        return _better_known(cells, index, known)
    names = [index for index in above if not _has_figures(cells[index])] or above
    return max(names, key=lambda index: (known_count(cells[index], known), len(cells[index])))


def _is_title(texts: Row, width: int) -> bool:
    is_detail = len(texts) == 2 and (width > 2 or texts[0].endswith(":") or _has_figures(texts[1:]))
    return is_detail or len(texts) <= width // 2


def _starts_table(cells: dict[int, list[str]], index: int) -> bool:
    """Whether a row under narrower ones is a header, and not a record with too many fields."""
    if _has_figures(cells[index]):
        return False
    only_titles_above = all(len(texts) == 1 or texts[0].endswith(":") for row, texts in cells.items() if row < index)
    return only_titles_above or index - 1 not in cells or _has_figures(cells.get(index + 1, []))


def is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text.strip()))


def _has_figures(texts: Row) -> bool:
    return any(map(is_figure, texts))


def _better_known(cells: dict[int, list[str]], first: int, known: frozenset[str]) -> int:
    """A row soon after `first` that holds many more of the expected names, as under a row of group names."""
    near = [index for index in cells if index >= first][:10]
    best = max(near, key=lambda index: known_count(cells[index], known))
    return best if known_count(cells[best], known) > 2 * known_count(cells[first], known) + 1 else first


def refuse_totals(name: str, last: Row, sample: Sequence[Row]) -> None:
    """A totals row would pass for one more record, and double every sum."""
    label, *rest = filled(last) or [""]
    if rest and _TOTAL.fullmatch(label) and all(map(is_figure, rest)):
        is_category = any(label in filled(row) and filled(row) != filled(last) for row in sample)
        if not is_category:
            raise DataError(f"{name}: the last row, '{label}', is a row of totals and not a record. Delete it.")
