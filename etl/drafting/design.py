"""Deciding a file's date, id, dimensions, measures and target. Each choice must hold for every row of the file."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from etl.drafting import hints
from etl.drafting.survey import Seen, Survey, words_of
from etl.ledger import stem_of
from warehouse import calendar
from warehouse.database import fetch, scalar
from warehouse.model.read_columns import LEVEL_TYPES
from warehouse.model.read_cubes import RESERVED_NAMES
from warehouse.model.read_dimensions import RESERVED_COLUMNS
from warehouse.model.read_facts import RESERVED_FACT_COLUMNS
from warehouse.sql import ident, literal

_MOST_MEMBERS = 1000
_MOST_CLASSES = 10
_FEW_ROWS = 50
_DATE_NAMES = (*calendar.LEVEL_GRAINS, "time", "fiscal")
_OWN_NAMES = (*RESERVED_FACT_COLUMNS, "subtotal", "period_start")

Keys = dict[str, Any]
"""One table of the model's text."""


@dataclass
class Party:
    """A dimension: an id that comes again and again, and the columns that follow from it."""

    name: str
    key: Seen
    attributes: list[Seen]
    time: str | None


@dataclass
class Names:
    taken: set[str] = field(default_factory=set)

    def claim(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self.taken:
            number += 1
            name = f"{wanted}_{number}"
        self.taken.add(name)
        return name


class Design:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._keywords = {
            word
            for (word,) in fetch(
                survey.con, "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
            )
        }
        self.fact = self._fact_name()
        self._dated = self._find_time()
        self._parts = [] if self._dated else self._find_date_parts()
        self._names = Names({*_OWN_NAMES, *(_DATE_NAMES if self._dated or self._parts else ())})
        self.names = {column: self._name(column, place) for place, column in enumerate(survey.columns, 1)}
        self.computed: dict[str, str] = {}
        self.time = self.names[self._dated] if self._dated else self._compute_time()
        self.grain = "month" if 0 < len(self._parts) < 3 else "day"
        self.key = self._find_key()
        self.target = self._find_target()
        self.columns = {column: self._declare(column) for column in survey.columns}
        self.parties = self._find_parties()
        self.dates = self._find_other_dates()
        self.bands = {} if self.time or any(map(self.is_level, survey.columns)) else self._ensure_a_level()
        self.measures = self._choose_measures()

    def is_level(self, column: Seen) -> bool:
        keys = self.columns[column]
        return bool(keys.get("level", keys["type"] in LEVEL_TYPES))

    def _fact_name(self) -> str:
        name = "_".join(word for word in words_of(stem_of(self.survey.path)) if word[0].isalpha()) or "records"
        is_taken = name in self._keywords or name in RESERVED_NAMES or name.startswith(("dim_", "fact_"))
        return f"all_{name}" if is_taken else name

    def _name(self, column: Seen, place: int) -> str:
        name = "_".join(column.words) or f"column_{place}"
        if name in _OWN_NAMES or (name in _DATE_NAMES and (self._dated or self._parts)):
            name = f"source_{name}"
        return self._names.claim(name if name[0].isalpha() else f"column_{name}")

    def _sql(self, column: Seen) -> str:
        name = self.names[column]
        return ident(name) if name in self._keywords else name

    def _is_full(self, column: Seen) -> bool:
        return column.filled == self.survey.rows

    def _calendar_dates(self) -> list[Seen]:
        return [
            column
            for column in self.survey.columns
            if isinstance(column.least, date)
            and calendar.FIRST_YEAR <= column.least.year <= column.most.year <= calendar.LAST_YEAR
            and not hints.mentions(column, hints.BIRTHS)
        ]

    def _find_time(self) -> Seen | None:
        return next(filter(self._is_full, self._calendar_dates()), None)

    def _find_date_parts(self) -> list[Seen]:
        """A column such as 2025-03, or columns of years, months and perhaps days."""
        full = [column for column in self.survey.columns if self._is_full(column)]

        def always(condition: str) -> bool:
            return bool(scalar(self.survey.con, f"SELECT bool_and({condition}) FROM {self.survey.table}"))

        for column in (column for column in full if column.kind == "text"):
            if always(rf"regexp_full_match({column.sql}, '(19|20)\d\d-(0[1-9]|1[0-2])')"):
                return [column]
        parts = [next((c for c in full if c.words == [part]), None) for part in ("year", "month", "day")]
        year, month, day = parts
        if not (year and month and year.kind == "integer"):
            return []
        for found in ([year, month, day], [year, month]):
            present = [part for part in found if part]
            moment = f"try({self._date_sql(present, [part.sql for part in present])})"
            if always(f"coalesce(year({moment}) BETWEEN {calendar.FIRST_YEAR} AND {calendar.LAST_YEAR}, false)"):
                return present
        return []

    @staticmethod
    def _date_sql(parts: list[Seen], names: list[str]) -> str:
        if len(parts) == 1:
            return f"CAST({names[0]} || '-01' AS DATE)"
        numbers = [
            name if part.kind == "integer" else f"CAST({name} AS INTEGER)"
            for part, name in zip(parts, names, strict=True)
        ]
        if hints.calendar_positions(parts[1]):
            numbers[1] = f"list_position({literal(calendar.MONTHS)}, lower(left({names[1]}, 3)))"
        return f"make_date({', '.join([*numbers, '1'][:3])})"

    def _compute_time(self) -> str | None:
        if not self._parts:
            return None
        name = self._names.claim("date")
        self.computed[name] = self._date_sql(self._parts, [self._sql(part) for part in self._parts])
        return name

    def _find_key(self) -> list[Seen]:
        """A client's id is unique in one file only by luck, so it identifies a row only together with the date."""
        rows = self.survey.rows
        ids = [column for column in self.survey.columns if hints.is_id(column) and column.distinct == rows]
        if own := [column for column in ids if not hints.mentions(column, hints.PARTIES)]:
            first = self.survey.columns[0]
            return [column for column in own if column is first or "id" in column.words][:1]
        return [] if self.time else ids[:1]

    def _find_target(self) -> Seen | None:
        columns = [column for column in self.survey.columns if column not in (*self.key, *self._parts)]
        classes = [c for c in columns if c.kind in ("text", "integer") and 0 < c.distinct <= _MOST_CLASSES]
        named = [column for column in classes if hints.TARGETS.intersection(column.words[-1:])]
        flags = [column for column in classes if column.distinct > 1 and hints.is_yes_or_no(column)]
        at_an_end = [column for column in flags if column in (columns[0], columns[-1])]
        return next(reversed(named or at_an_end), None) if len(columns) > 1 else None

    def _declare(self, column: Seen) -> Keys:
        repeats = 2 * column.distinct <= column.filled
        is_grouping = 0 < column.distinct <= _MOST_MEMBERS and (repeats or self.survey.rows < _FEW_ROWS)
        if column in (*self.key, *self._parts):
            return {"type": "integer" if column in self._parts and column.kind == "integer" else "text"}
        if column.kind in ("date", "timestamp"):
            return {"type": column.kind}
        if hints.is_yes_or_no(column) and (column.kind == "text" or column is self.target):
            is_boolean = {str(value).lower() for value in column.few} <= {"true", "false", "0", "1"}
            return {"type": "boolean", "level": True} if is_boolean else {"type": "flag"}
        if hints.is_label(column):
            return {"type": "text", "level": True} if is_grouping else {"type": "text"}
        if column.kind == "text":
            return self._declare_words(column) if is_grouping or column is self.target else {"type": "text"}
        if column.is_cents and (column.kind == "number" or hints.mentions(column, hints.MONEY)):
            return {"type": "decimal"}
        is_scale = column.distinct <= 12 and repeats and column.kind == "integer"
        is_level = is_scale or column is self.target or self._is_part_of_date(column)
        return {"type": column.kind, "level": True} if is_level else {"type": column.kind}

    def _declare_words(self, column: Seen) -> Keys:
        """Capitals are kept unless they are used both ways."""
        if members := hints.in_calendar_order(column):
            is_english = set(members) <= set(calendar.MONTHS) or set(members) <= set(calendar.WEEKDAYS)
            whole = calendar.MONTHS if members[0] in calendar.MONTHS else calendar.WEEKDAYS
            return {"type": "category", "members": list(whole if is_english else members)}
        folded = (
            f"count(DISTINCT lower({column.sql})) < {column.distinct} OR bool_and({column.sql} = lower({column.sql}))"
        )
        folds = scalar(self.survey.con, f"SELECT {folded} FROM {self.survey.table}")
        return {"type": "category"} if folds else {"type": "text", "level": True}

    @staticmethod
    def _is_part_of_date(column: Seen) -> bool:
        return column.kind == "integer" and bool(hints.PARTS_OF_DATES.intersection(column.words[-1:]))

    def _find_parties(self) -> list[Party]:
        parties: list[Party] = []
        ids = [c for c in self.survey.columns if hints.is_id(c) and c not in (*self.key, self.target)]
        free = [c for c in self.survey.columns if c not in (*ids, *self.key, *self._parts, self._dated, self.target)]
        for key in sorted(filter(self._is_full, ids), key=lambda column: column.distinct):
            name = "_".join(word for word in key.words if word not in hints.IDS)
            added = {f"{name}_no", f"{name}_key"}
            if not re.match("[a-z]", name) or name in ("date", "profile", self.fact, *(p.name for p in parties)):
                continue
            if not 1 < key.distinct <= self.survey.rows / 2 or added & (self._names.taken - {self.names[key]}):
                continue
            # Numbers stay with the rows, where they can be added up.
            words = [c for c in free if c.kind in ("text", "date") and c.distinct > 1]
            attributes = self.survey.determined_by(key, [c for c in words if self.names[c] not in RESERVED_COLUMNS])
            free = [column for column in free if column not in attributes]
            if self.names[key] in added:
                self.names[key] = self._names.claim(f"{name}_id")
            self._names.taken |= added
            time = self._names.claim(f"{name}_seen_at") if self.time and attributes else None
            if time:
                self.computed[time] = self._sql(self._dated) if self._dated else str(self.time)
            parties.append(Party(name, key, attributes, time))
        return parties

    def _find_other_dates(self) -> dict[str, str]:
        roles = {}
        described = [column for party in self.parties for column in party.attributes]
        for column in self._calendar_dates():
            role = re.sub(r"_(date|at|on|time)$|^date_(?=[a-z])", "", self.names[column])
            added = {f"{role}_{name}" for name in (*_DATE_NAMES, "date_key")}
            if column not in (self._dated, *described) and not added & self._names.taken:
                self._names.taken |= added
                roles[role] = self.names[column]
        return roles

    def _ensure_a_level(self) -> dict[str, Keys]:
        """Bands of the first number, else any column as it is, so that there is something to roll up."""
        for column in self.survey.columns:
            if self.columns[column]["type"] in ("integer", "number", "decimal"):
                bands = {"sql": self._sql(column), "bands": self.survey.quartiles(column)}
                return {self._names.claim(f"{self.names[column]}_band"): bands}
        self.columns[self.survey.columns[0]]["level"] = True
        return {}

    def _choose_measures(self) -> dict[str, Keys]:
        claim = self._names.claim
        measures: dict[str, Keys] = {claim("row_count" if "rows" in self._names.taken else "rows"): {"count": "*"}}
        if self.target and (kind := self.columns[self.target]["type"]) in ("flag", "boolean"):
            name = self._sql(self.target)
            share = (
                f"CAST({name} AS INTEGER)"
                if kind == "boolean"
                else f"CASE {name} WHEN 'yes' THEN 1 WHEN 'no' THEN 0 END"
            )
            measures[claim(f"{self.names[self.target]}_rate")] = {"avg": share, "format": "0.0%"}
        numbers = [
            column
            for column, keys in self.columns.items()
            if keys["type"] in ("integer", "number", "decimal")
            and column is not self.target
            and not self._is_part_of_date(column)
        ]
        for column in sorted(numbers, key=lambda column: not hints.mentions(column, hints.MONEY)):
            if not hints.mentions(column, hints.UNSUMMABLE):
                name = claim(f"{'sum' if 'total' in column.words else 'total'}_{self.names[column]}")
                cents = {"format": "#,##0.00"} if self.columns[column]["type"] == "decimal" else {}
                measures[name] = {"sum": self._sql(column), **cents}
        measures |= {claim(f"avg_{self.names[column]}"): {"avg": self._sql(column)} for column in numbers}
        return measures | {claim(f"{party.name}_count"): {"distinct": self._sql(party.key)} for party in self.parties}
