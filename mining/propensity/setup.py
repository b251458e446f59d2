"""The [mining] section of mart.toml."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from warehouse.errors import ModelError, QueryError
from warehouse.model import Cube, Fact, Field, MemberList, Model, Reference, Section, names_in
from warehouse.scores import read_subject

HALF_LIFE_DAYS = 91

_NUMBERS = ("integer", "number", "decimal")
_LONGEST_DAYS = 36_500


@dataclass(frozen=True)
class History:
    """The fact's columns that describe its member's earlier rows."""

    days_since: str | None
    count: str | None
    adds: str | None
    """What a row adds to `count`, where that is not 1."""
    outcome: str | None
    success: str
    failure: str

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in (self.days_since, self.count, self.outcome) if name)


@dataclass(frozen=True)
class ListRules:
    show: tuple[str, ...]
    opt_out: tuple[MemberList, ...]
    rest_days: int
    rest_days_after_success: int
    top: int | None
    control: float
    cost: float | None
    value: float | None


@dataclass(frozen=True)
class Setup:
    fact: Fact
    cube: Cube
    member: Reference | None
    """Whom a row is about."""
    target: str
    positive: str | None
    features: tuple[str, ...]
    context: tuple[str, ...]
    after: tuple[str, ...]
    history: History
    half_life_days: float
    settle_days: int
    rules: ListRules

    @property
    def recipe(self) -> dict[str, Any]:
        """What a stored model must have been trained with, to serve this setup."""
        names = ("target", "positive", "half_life_days", "settle_days")
        return {name: getattr(self, name) for name in names} | {
            "features": list(self.features),
            "history": asdict(self.history),
        }

    def require_member(self) -> Reference:
        if self.member is None:
            raise QueryError(
                f"The fact {self.fact.name} has no dimension, so there is nobody to list. "
                "To apply the model to rows, use `mart mine predict --new FILE`."
            )
        return self.member

    def is_number(self, name: str) -> bool:
        return self.fact.fields[name].column.type in _NUMBERS

    def describes_member(self, name: str) -> bool:
        """Whether a member has a value of this field before any new row about them exists."""
        field = self.fact.fields[name]
        if field.home == "segment":
            return bool(self.member and field.source == self.member.member_no)
        if inputs := [source for source in names_in(field.column.sql, self.fact.fields) if source != name]:
            return all(source == self.fact.time or self.describes_member(source) for source in inputs)
        return name in self.history.columns or bool(self.member and field.reference is self.member)


def with_inputs(fact: Fact, names: Iterable[str]) -> list[Field]:
    """The named fields and all that they are derived from, each after its inputs."""
    wanted = set(names)
    for field in reversed(list(fact.fields.values())):
        if field.name in wanted:
            wanted.update(names_in(field.column.sql, fact.fields))
    return [field for field in fact.fields.values() if field.name in wanted]


def read_setup(model: Model) -> Setup:
    section = model.section("mining")
    if "target" not in section:
        raise ModelError(
            'mart.toml does not say what to predict. Add a [mining] section with target = "COLUMN", '
            "or give a table with --data FILE --target COLUMN."
        )
    fact, target, member = read_subject(model, section)
    cube = next((cube for cube in model.cubes.values() if fact.name in cube.facts), model.cube())
    single = [n for n, field in fact.fields.items() if not (field.multiplies or field.home == "segment" or n == target)]
    after, context = section.names("after", single), section.names("context", single)
    barred = _barred(fact, target, after)
    usable = (name for name in single if name not in (*barred, *context) and _is_attribute(fact.fields[name]))
    features = section.names("features", single, default=tuple(usable))
    for key, names in (("features", features), ("context", context)):
        if name := next((name for name in names if name in barred), None):
            raise section.error(key, f"cannot have {name}, which {barred[name]}. Remove it.")
    if not features:
        raise section.error("features", "is empty, so there is nothing to learn from. Name some columns.")
    positive = section.get("positive", object, None)
    section.get("prepare", object, None)  # the workbench reads it
    setup = Setup(
        fact=fact,
        cube=cube,
        member=member,
        target=target,
        positive=None if positive is None else str(positive),
        features=features,
        context=tuple(name for name in context if name not in features),
        after=after,
        history=_read_history(section.child("history"), fact, member),
        half_life_days=bounded(section, "half_life_days", float, HALF_LIFE_DAYS, 1, _LONGEST_DAYS),
        settle_days=bounded(section, "settle_days", int, 0, 0, _LONGEST_DAYS),
        rules=_read_rules(section.child("call_list"), model, member),
    )
    section.finish()
    return setup


def bounded(section: Section, key: str, kind: type, default: Any, least: float, most: float) -> Any:
    value = section.get(key, kind, default)
    if value is not None and not least <= value <= most:
        raise section.error(key, f"must be from {least:,} to {most:,}, not {value}.")
    return value


def _is_attribute(field: Field) -> bool:
    """One that is overwritten in place would show earlier rows what became true after them."""
    if field.reference and field.reference.dimension.time and field.column.scd in (1, 3) and not field.column.sql:
        return False
    return field.home != "date" and (field.column.type != "text" or field.column.level)


def _barred(fact: Fact, target: str, after: tuple[str, ...]) -> dict[str, str]:
    """The fields that can never be features, and why."""
    keys = {*fact.key}
    for reference in fact.references:
        dimension = reference.dimension
        natural = (*dimension.key, *(name for include in dimension.includes for name in include.key))
        keys |= {*reference.key, *(reference.prefix + name for name in natural)}
    outcome = {field.name for field in with_inputs(fact, [target]) if not field.reference} - {fact.time}
    reasons = {}
    for name, field in fact.fields.items():
        inputs = {source.name for source in with_inputs(fact, [name])}
        if name in keys:
            reasons[name] = "is an id"
        elif field.column.private:
            reasons[name] = "is private"
        elif field.column.type in ("date", "timestamp"):
            reasons[name] = "is a date"
        elif inputs & outcome:
            reasons[name] = "gives the target away"
        elif inputs & set(after):
            reasons[name] = "is known only afterwards (see mining.after)"
    return reasons


def _read_history(section: Section, fact: Fact, member: Reference | None) -> History:
    if section.keys and not (member and fact.time):
        raise section.error("", "needs a fact with a `time` and a dimension.")
    own = [field.column for field in fact.kept_in("fact") if not field.reference and not field.column.sql]
    numbers = [column.name for column in own if column.type in _NUMBERS]
    history = History(
        days_since=section.choice("days_since", numbers, None),
        count=section.choice("count", numbers, None),
        adds=section.choice("adds", numbers, None),
        outcome=section.choice("outcome", [column.name for column in own if column.unknown], None),
        success=section.get("success", str, "success"),
        failure=section.get("failure", str, "failure"),
    )
    section.finish()
    return history


def _read_rules(section: Section, model: Model, member: Reference | None) -> ListRules:
    lists = {name: found for name, found in model.lists.items() if member and found.dimension == member.dimension.name}
    rules = ListRules(
        show=section.names("show", member.dimension.attributes if member else ()),
        opt_out=tuple(lists[name] for name in section.names("opt_out", lists, default=tuple(lists))),
        rest_days=bounded(section, "rest_days", int, 0, 0, _LONGEST_DAYS),
        rest_days_after_success=bounded(section, "rest_days_after_success", int, 0, 0, _LONGEST_DAYS),
        top=bounded(section, "top", int, None, 1, 10**9),
        control=bounded(section, "control", float, 0, 0, 0.5),
        cost=bounded(section, "cost", float, None, 0, 10**12),
        value=bounded(section, "value", float, None, 0, 10**12),
    )
    section.finish()
    return rules
