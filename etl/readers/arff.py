"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from etl.readers.rows import Numbered, open_text, spool
from etl.readers.table import RawTable, Source
from warehouse.errors import DataError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|[,{{}}]|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|['"]""")
_NEEDS_TOKENS = re.compile(r"""[\s{}%'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    omitted: str
    """What a sparse row means by leaving it out."""


def read_arff(source: Source) -> RawTable:
    with open_text(source) as stream:
        lines = ((number, text) for number, line in enumerate(stream, 1) if (text := line.strip()) and text[0] != "%")
        attributes = _attributes(source, lines)
        table = spool(source, [attribute.name for attribute in attributes], _rows(source, lines, attributes))

    def columns(kind: str) -> frozenset[int]:
        return frozenset(index for index, attribute in enumerate(attributes) if attribute.kind == kind)

    return replace(table, stored_numbers=columns("number"), nominal=columns("text"))


def _attributes(source: Source, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            return attributes
        if line.lower().startswith("@relation"):
            continue
        match = _ATTRIBUTE.fullmatch(line)
        name, declared = (_value(match[1]), match[2]) if match else ("", "")
        if declared.startswith("{"):
            attributes.append(_Attribute(name, "text", _value([*_TOKEN.findall(declared), ""][1])))
        elif declared.lower().startswith(("numeric", "real", "integer")):
            attributes.append(_Attribute(name, "number", "0"))
        elif declared.lower().startswith(("string", "date")):
            attributes.append(_Attribute(name, "date" if declared[0] in "dD" else "text", ""))
        else:
            raise DataError(
                f"{source.name}, line {number:,}: expected @data, or an @attribute that is numeric, string, date "
                "or a {list}. Correct the line."
            )
    raise DataError(f"{source.name} has no @data line, so it is not a whole ARFF file. Export it again.")


def _rows(source: Source, lines: Iterator[tuple[int, str]], attributes: list[_Attribute]) -> Iterator[Numbered]:
    for number, line in lines:
        if not _NEEDS_TOKENS.search(line) and len(cells := line.split(",")) == len(attributes) and "" not in cells:
            yield number, ["" if cell == "?" else cell for cell in cells] if "?" in line else cells
            continue
        tokens = [token for token in _TOKEN.findall(line) if token != "," and token[0] != "%"]
        try:
            yield number, _row(tokens, attributes)
        except ValueError as fault:
            raise DataError(f"{source.name}, line {number:,}: {fault}. Correct the line.") from None


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is not closed")
    if "{" in tokens[1:]:
        raise ValueError("row weights in braces are not supported")
    if tokens[:1] != ["{"]:
        if len(tokens) != len(attributes):
            raise ValueError(f"the row has {len(tokens)} values for {len(attributes)} attributes")
        return list(map(_value, tokens))
    row = [attribute.omitted for attribute in attributes]
    indexes, values = tokens[1:-1:2], tokens[2:-1:2]
    if (
        tokens[-1] != "}"
        or len(tokens) % 2
        or not all(index.isdecimal() and int(index) < len(row) for index in indexes)
    ):
        raise ValueError("a sparse row must hold pairs of an attribute's index and a value")
    for index, value in zip(indexes, values, strict=True):
        row[int(index)] = _value(value)
    return row


def _value(token: str) -> str:
    if token.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token == "?" else token
