"""Reading measures, and the cubes that gather them."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from warehouse.errors import suggest
from warehouse.model.cubes import Cube, Level, title
from warehouse.model.section import Section
from warehouse.model.tables import Fact, Measure, names_in

RESERVED_NAMES = ("loaded_files", "rejected_rows", "mart_info")
"""Tables and views of the mart's own, beside which cubes and lists are kept."""
_FUNCTIONS = ("count", "distinct", "sum", "min", "max", "avg", "variance", "stddev", "median", "percentile", "formula")


def read_measures(table: Section, fact: Fact | None, known: Mapping[str, Measure] | None = None) -> dict[str, Measure]:
    """A fact's measures or, with no fact, a cube's formulas over the `known` ones."""
    measures = dict(known or {})
    functions = _FUNCTIONS if fact else ("formula",)
    # A bare value, such as "sum(amount)", names no function, and so gets the example below.
    for section in table.children("measures", shorthand="sql"):
        given = [function for function in functions if function in section]
        if len(given) != 1:
            hint = suggest(next(iter(section.keys), ""), functions)
            raise section.error("", f'needs exactly one function, as in {{ sum = "amount" }}. {hint}')
        measures[section.name] = _read_measure(section, given[0], fact)
        section.finish()
    _require_parts(table, measures)
    if fact and not measures:
        return {"count": Measure("count", "Count", "count", "*", fact.name, format="#,##0")}
    return measures


def _read_measure(section: Section, function: str, fact: Fact | None) -> Measure:
    of = section.get("of", str) if function == "percentile" else section.get(function, str)
    fraction = section.get("percentile", float) / 100 if function == "percentile" else 0.5
    if not 0 <= fraction <= 1:
        raise section.error("percentile", "must be from 0 to 100.")
    over_time = section.choice("over_time", ("last", "first", "average"), None) if function == "sum" else None
    where = section.get("where", str, None) if function != "formula" else None
    if fact and function != "formula":
        if over_time and not fact.time:
            raise section.error("over_time", f"needs facts.{fact.name}.time.")
        for reference in fact.references:
            if function == "distinct" and (of == reference.role or (of,) == reference.key):
                of = reference.member_no
        if many := [name for name in names_in(f"{of} {where}", fact.fields) if fact.fields[name].multiplies]:
            raise section.error(
                function, f"cannot use {many[0]}, of which a fact has several. Filter the query instead."
            )
    return Measure(
        name=section.name,
        caption=section.get("caption", str, title(section.name)),
        function="percentile" if function == "median" else function,
        of=of,
        fact=fact.name if fact and function != "formula" else None,
        where=where,
        fraction=fraction,
        over_time=over_time,
        format=section.get("format", str, _default_format(function, of, fact)),
        description=section.get("description", str, ""),
    )


def _default_format(function: str, of: str, fact: Fact | None) -> str | None:
    if function in ("count", "distinct"):
        return "#,##0"
    is_money = fact and of in fact.fields and fact.fields[of].column.type == "decimal"
    return "#,##0.00" if is_money and function in ("avg", "stddev", "median", "percentile") else None


def _require_parts(table: Section, measures: Mapping[str, Measure]) -> None:
    parts = {name: names_in(measure.of, measures) for name, measure in measures.items() if not measure.fact}
    if name := next((name for name, named in parts.items() if not named), None):
        raise table.error(f"measures.{name}.formula", f"names no measure. {suggest(measures[name].of, measures)}")
    try:
        TopologicalSorter(parts).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise table.error(f"measures.{cycle[0]}.formula", f"depends on itself: {' > '.join(cycle)}.") from None


def read_cube(section: Section, all_facts: Mapping[str, Fact]) -> Cube:
    facts = {name: all_facts[name] for name in section.names("facts", all_facts, default=(section.name,))}
    if not facts:
        raise section.error("facts", f"must name at least one of: {', '.join(all_facts)}.")
    measures: dict[str, Measure] = {}
    for fact in facts.values():
        if repeated := measures.keys() & fact.measures.keys():
            raise section.error("facts", f"have two measures named {min(repeated)}. Rename one.")
        measures |= fact.measures
    measures = read_measures(section, None, measures)

    # Of two facts that share the calendar, the finer one has the longer hierarchy.
    by_depth = sorted((h for fact in facts.values() for h in fact.hierarchies), key=lambda h: len(h.levels))
    deepest = {hierarchy.name: hierarchy for hierarchy in by_depth}
    offered = {h.name: deepest[h.name] for fact in facts.values() for h in fact.hierarchies}
    hierarchies = {name: offered[name] for name in section.names("hierarchies", offered, default=tuple(offered))}
    levels: dict[str, Level] = {}
    for hierarchy in hierarchies.values():
        for name in hierarchy.levels:
            field = next(fact.fields[name] for fact in facts.values() if name in fact.fields)
            levels.setdefault(name, Level(field, hierarchy))
    if clash := (levels.keys() | {"subtotal"}) & measures.keys() or levels.keys() & {"subtotal"}:
        raise section.error("", f"would have two result columns named {min(clash)}. Rename the measure or the level.")

    pinned = tuple(
        Section({"cuboids": cuboid}, ("cubes", section.name)).names("cuboids", levels)
        for cuboid in section.get("cuboids", list, [])
    )
    cube = Cube(
        name=section.name,
        caption=section.get("caption", str, title(section.name)),
        facts=facts,
        hierarchies=hierarchies,
        levels=levels,
        measures=measures,
        default_measures=section.names("default", measures) or tuple(measures)[:3],
        pinned_cuboids=pinned,
    )
    section.finish()
    return cube
