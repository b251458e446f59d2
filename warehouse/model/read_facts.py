"""Reading facts: their columns, and every field that the star gives their rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from warehouse import calendar
from warehouse.model.cubes import title
from warehouse.model.read_columns import (
    prefixed_column,
    prefixed_hierarchy,
    read_columns,
    read_hierarchies,
    with_implied,
    with_single_levels,
)
from warehouse.model.read_cubes import read_measures
from warehouse.model.read_dimensions import key_columns, read_references
from warehouse.model.section import Section
from warehouse.model.tables import Column, Dimension, Fact, Field, Hierarchy, Reference, names_in

RESERVED_FACT_COLUMNS = ("file_id", "profile_key", "rowid", "date_key")


def read_fact(section: Section, dimensions: Mapping[str, Dimension], fiscal: bool) -> Fact:
    key, time = section.names("key"), section.get("time", str, None)
    grain = section.choice("grain", calendar.GRAINS, "day")
    roles = read_references(section, "dimensions", dimensions, bridges=True)
    references = [reference for reference in roles if not reference.bridge]
    date_roles = {"": time} if time else {}
    for role in section.children("dates", "column"):
        date_roles[f"{role.name}_"] = role.get("column", str)
        role.finish()
    if grain != "day" and not time:
        raise section.error("grain", "needs `time`: the column that dates each row.")

    columns = _read_fact_columns(section, key, time, references, date_roles.values())
    natural_keys = {name for reference in references for name in reference.key}
    own = {name: column for name, column in columns.items() if name not in natural_keys}
    own_hierarchies = with_single_levels(read_hierarchies(section, own), own)
    columns |= own
    shared = _shared_key_parts(references, key)

    fields: dict[str, Field] = {}
    hierarchies: list[Hierarchy] = []

    def add(field: Field) -> None:
        if (first := fields.setdefault(field.name, field)) is not field:
            is_calendar = "date" in (first.home, field.home)
            remedy = (
                "The calendar has that level: rename yours"
                if is_calendar
                else "Give its dimension a `prefix`, or rename one"
            )
            raise section.error("", f"has two columns named {field.name}. {remedy}, with a `headers` alias.")

    for column in own.values():
        if column.sql is None:
            add(Field(column, "fact", column.name))
    for prefix in date_roles:
        date_columns, date_hierarchies = calendar.levels("day" if prefix else grain, fiscal)
        for column in date_columns:
            add(Field(prefixed_column(column, prefix), "date", column.name, date_key=f"{prefix}date_key"))
        hierarchies += [prefixed_hierarchy(hierarchy, prefix) for hierarchy in date_hierarchies]
    for reference in roles:
        for field in _reference_fields(reference):
            if field.name in reference.key and field.name in natural_keys and field.name in fields:
                continue  # the same column of the fact, which an earlier role also has in its key
            add(Field(field.column, "fact", field.name) if field.name in shared else field)
        hierarchies += [
            prefixed_hierarchy(hierarchy, reference.prefix)
            for hierarchy in reference.dimension.hierarchies
            if not (hierarchy.parent and reference.bridge)
        ]
    for column in own.values():
        if column.sql:
            add(_derived_field(section, column, fields, time))
    hierarchies += own_hierarchies
    depths = {hierarchy.name: hierarchy.levels for hierarchy in hierarchies}
    if clash := next((h.name for h in hierarchies if depths[h.name] != h.levels), None):
        raise section.error(
            "", f"has two hierarchies or levels named {clash}. Rename one, or give its dimension a `prefix`."
        )
    dates = {f"{prefix}date_key": name for prefix, name in date_roles.items()}
    keys = (name for reference in references for name in (reference.member_no, reference.version_key))
    section.refuse_added_columns((*RESERVED_FACT_COLUMNS, *dates, *keys), fields)

    fact = Fact(
        name=section.name,
        key=key,
        time=time,
        columns=columns,
        grain=grain,
        references=tuple(references),
        dates=dates,
        fields=fields,
        hierarchies=tuple({hierarchy.name: hierarchy for hierarchy in hierarchies}.values()),
        measures={},
    )
    fact = replace(fact, measures=read_measures(section, fact))
    section.finish()
    return fact


def _read_fact_columns(
    section: Section, key: tuple[str, ...], time: str | None, references: list[Reference], dates: Iterable[str]
) -> dict[str, Column]:
    """The declared columns, and those that the key, the dates and the references imply."""
    columns = read_columns(section)
    for column in key_columns(references, required=True):
        # A declared key column is optional unless it says otherwise; its type is the dimension's.
        columns[column.name] = replace(columns.get(column.name, column), type=column.type, level=False)
    times = [Column(name, "timestamp", required=name == time) for name in dates]
    columns = with_implied(section, "time", times, columns)
    columns = with_implied(section, "key", [Column(name, caption=title(name), required=True) for name in key], columns)
    if not columns:
        raise section.error("", "needs `columns`, `dimensions` or a `time`.")
    return columns


def _shared_key_parts(references: list[Reference], fact_key: tuple[str, ...]) -> set[str]:
    """Parts of composite keys, such as a tenant, that mean something apart from one member, and so stay on the fact."""
    uses = [name for reference in references for name in reference.key]
    return {
        name
        for reference in references
        for name in reference.key
        if len(reference.key) > 1
        and (uses.count(name) > 1 or (name in fact_key and set(reference.key) - set(fact_key)))
    }


def _reference_fields(reference: Reference) -> Iterator[Field]:
    dimension, prefix = reference.dimension, reference.prefix
    for own_name, name in zip(reference.key, dimension.key, strict=True):
        column = prefixed_column(dimension.columns[name], prefix)
        yield Field(column, "bridge" if reference.bridge else "dimension", name, reference)
        if own_name != column.name and not reference.bridge:
            yield Field(Column(own_name, column.type, scd=0), "dimension", name, reference)
    for attribute in dimension.attributes.values():
        column = replace(prefixed_column(attribute, prefix), sql=None)
        if reference.bridge:
            yield Field(column, "bridge", attribute.name, reference)
        elif column.scd == 4:
            yield Field(column, "fact", attribute.name, reference)
        else:
            profiled = column.scd == 2 and _suits_profile(column)
            yield Field(column, "profile" if profiled else "dimension", attribute.name, reference)
    for hierarchy in dimension.hierarchies:
        if hierarchy.parent and not reference.bridge:
            key = dimension.columns[dimension.key[0]]
            column = replace(key, name=hierarchy.name, level=True, caption=key.caption)
            yield Field(prefixed_column(column, prefix), "tree", hierarchy.name, reference)


def _suits_profile(column: Column) -> bool:
    return column.level and column.type in ("category", "flag", "boolean")


def _derived_field(section: Section, column: Column, fields: Mapping[str, Field], time: str | None) -> Field:
    """A column made only from one dimension and the fact's time describes that dimension's member."""
    # The calendar's levels are out of reach, so `year` and `day` can only be words of SQL, as in INTERVAL 1 day.
    inputs = [fields[name] for name in names_in(column.sql, fields) if name != time and fields[name].home != "date"]
    if unusable := [field.name for field in inputs if field.multiplies]:
        raise section.error(f"columns.{column.name}", f"cannot be derived from the level {unusable[0]}.")
    references = {field.reference.role if field.reference else None: field.reference for field in inputs}
    reference = next(iter(references.values())) if len(references) == 1 else None
    if reference is None:
        return Field(column, "fact", column.name)
    return Field(replace(column, scd=2), "profile" if _suits_profile(column) else "fact", column.name, reference)
