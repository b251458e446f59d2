"""A design as the text of mart.toml, with the reason for each choice."""

import json
from collections.abc import Iterator
from typing import Any

from etl.drafting import hints
from etl.drafting.design import Design, Party
from etl.drafting.survey import Seen
from etl.readers import ReadOptions, normal_header

_COMMENT_AT = 48
_EXAMPLES = 4
_LONGEST_EXAMPLE = 20


def model_text(design: Design, options: ReadOptions) -> str:
    survey = design.survey
    opening = [
        f"# Drafted from {_value(survey.path.name)} ({survey.rows:,} rows). The choices are guesses: read them over.",
        "# Edit freely: the next command applies the change, and keeps the history. The manual lists every key.",
    ]
    parts = [opening, *(_dimension(design, party) for party in design.parties)]
    parts += [_fact(design), _measures(design), _source(design, options), _mining(design)]
    return "\n\n".join("\n".join(part) for part in parts) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _line(key: str, value: Any, comment: str = "") -> str:
    text = f"{key} = {_value(value)}"
    return f"{text:<{_COMMENT_AT}}  # {comment}" if comment else text


def _column(design: Design, column: Seen) -> str:
    keys = design.columns[column]
    if column.kind != "text" and keys["type"] != "text":
        holds = f"{column.least} to {column.most}"
    else:
        holds = f"{column.distinct:,} value{'s' * (column.distinct != 1)}"
        # Only values that many rows share: the model is kept in the mart, where `mart forget` does not reach.
        if design.is_level(column) and column.distinct <= _EXAMPLES and 10 * column.distinct <= column.filled:
            holds = ", ".join(_value(str(value)[:_LONGEST_EXAMPLE]) for value in column.few)
    empty = design.survey.rows - column.filled
    comment = holds + (f"; {empty:,} empty" if empty else "")
    return _line(design.names[column], keys if len(keys) > 1 else keys["type"], comment)


def _dimension(design: Design, party: Party) -> Iterator[str]:
    key = design.names[party.key]
    yield f"# Every row with the same {key} agrees on these columns." if party.attributes else f"# {key} repeats."
    yield f"[dimensions.{party.name}]"
    yield _line("key", key)
    if party.time:
        yield _line("time", party.time, "a later change starts a new version; earlier rows keep the old")
    yield f"\n[dimensions.{party.name}.columns]"
    yield from (_column(design, column) for column in (party.key, *party.attributes))


def _fact(design: Design) -> Iterator[str]:
    yield f"[facts.{design.fact}]"
    if design.key:
        yield _line("key", design.names[design.key[0]], "a later row with the same id corrects the earlier one")
    else:
        yield '# key = "COLUMN"    No column is surely a row\'s id, so a file that may repeat another needs --append.'
    if design.time:
        yield _line("time", design.time, f"gives the levels year > quarter > month{' > day' * (design.grain == 'day')}")
    else:
        yield '# time = "COLUMN"    No column has a full date in every row, so there is no calendar.'
    if design.grain != "day":
        yield _line("grain", design.grain)
    if design.dates:
        yield _line("dates", design.dates, f"more calendars, with levels such as {next(iter(design.dates))}_month")
    if design.parties:
        yield _line("dimensions", [party.name for party in design.parties])
    yield "\n# A category, a flag, and anything with level = true is a dimension to group by."
    yield f"[facts.{design.fact}.columns]"
    if design.time in design.computed:
        yield _line(str(design.time), "date", "computed by the source, below")
    elsewhere = {column for party in design.parties for column in (party.key, *party.attributes)}
    own = [column for column in design.survey.columns if column not in elsewhere]
    # `mart cube` opens on the first level, and the target's rate by the target says nothing.
    for column in sorted(own, key=lambda column: column is design.target):
        if not design.time and column.words == ["month"]:
            yield "# Grouping by this month alone puts all years together."
        yield _column(design, column)
    yield from (_line(name, keys, "quartiles") for name, keys in design.bands.items())


def _measures(design: Design) -> Iterator[str]:
    yield "# The first three are shown by default. Delete those that mean nothing."
    yield f"[facts.{design.fact}.measures]"
    yield from (_line(name, keys) for name, keys in design.measures.items())


def _source(design: Design, options: ReadOptions) -> Iterator[str]:
    yield "# Any file with these headers loads."
    yield from (f"# Column {place} has no header, and is left out." for place in design.survey.unnamed)
    yield f"[sources.{design.fact}]"
    yield _line("into", [*(party.name for party in design.parties), design.fact])
    yield from (_line(key, value) for key, value in vars(options).items() if value)
    yield from (_line(f"set.{name}", sql) for name, sql in design.computed.items())
    alike = [normal_header(column.header) for column in design.names]
    for column, name in design.names.items():
        if normal_header(name) != normal_header(column.header) or alike.count(normal_header(name)) > 1:
            yield _line(f"headers.{name}", column.header)


def _mining(design: Design) -> Iterator[str]:
    if not design.target:
        yield '# No column looks like an outcome. To predict one, add a [mining] table with target = "COLUMN".'
        return
    yield "[mining]"
    why = "by its name" if hints.mentions(design.target, hints.TARGETS) else "a yes or no at one end of the row"
    yield _line("target", design.names[design.target], f"the likely outcome: {why}")
    yield '# after = ["COLUMN"]    List what is known only once the outcome is, so that no model learns from it.'
