"""Reading dimensions, the references to them, and the lists of their members."""

from collections.abc import Mapping
from dataclasses import replace

from warehouse.errors import suggest
from warehouse.model.cubes import title
from warehouse.model.read_columns import (
    prefixed_column,
    prefixed_hierarchy,
    read_columns,
    read_hierarchies,
    with_implied,
    with_single_levels,
)
from warehouse.model.section import Section
from warehouse.model.tables import Bridge, Column, Dimension, MemberList, Reference, names_in

RESERVED_COLUMNS = ("version", "valid_from", "valid_to", "is_current", "applies_from", "applies_to", "is_placeholder")


def read_dimension(section: Section, earlier: Mapping[str, Dimension]) -> Dimension:
    key, time = section.names("key"), section.get("time", str, None)
    if not key:
        raise section.error("", "needs `key`: the column or columns that identify a member.")
    columns = read_columns(section, section.choice("scd", range(5), 2 if time else 1))
    includes = read_references(section, "includes", earlier)
    implied = key_columns(includes, required=False, scd=2 if time else 1)
    columns |= {c.name: replace(columns[c.name], type=c.type) for c in implied if c.name in columns}
    columns = with_implied(section, "includes", implied, columns)
    if time in key:
        raise section.error("time", "cannot be part of the key: a member keeps its key from one time to the next.")
    columns = with_implied(section, "time", [Column(time, "timestamp")] if time else [], columns)
    columns = with_implied(section, "key", [Column(name, caption=title(name), required=True) for name in key], columns)
    section.refuse_added_columns((*RESERVED_COLUMNS, f"{section.name}_no", f"{section.name}_key"), columns)

    visible = {name: column for name, column in columns.items() if column.sql is None and name != time}
    visible |= {name: replace(visible[name], scd=0) for name in key}
    inherited = []
    for include in includes:
        # When a move to another included member starts a version, that member's attributes move with it.
        moving = 2 if any(columns[name].scd == 2 for name in include.key) else 1
        for column in include.dimension.attributes.values():
            scd = column.scd if column.scd in (2, 4) else moving
            included = replace(prefixed_column(column, include.prefix), sql=None, scd=scd)
            if visible.setdefault(included.name, included) is not included:
                raise section.error("includes", f"brings in a second {included.name}. Give {include.role} a `prefix`.")
        inherited += [
            prefixed_hierarchy(hierarchy, include.prefix)
            for hierarchy in include.dimension.hierarchies
            if set(hierarchy.levels) <= set(include.dimension.attributes)
        ]
    for column in columns.values():
        if column.sql:
            # A value made from a fast-moving one must not start versions, nor outlive the identity that it came from.
            inputs = [visible[name] for name in names_in(column.sql, visible)]
            scd = 4 if any(source.scd == 4 for source in inputs) and column.scd == 2 else column.scd
            visible[column.name] = replace(column, scd=scd, private=column.private or any(c.private for c in inputs))

    declared = read_hierarchies(section, visible, key)
    for link in (*(include.key for include in includes), *((own.parent,) for own in declared if own.parent)):
        kinds = {visible[name].scd for name in link if name in visible}
        if 4 in kinds or (3 in kinds and len(kinds) > 1):
            raise section.error(
                "columns",
                f"has {' and '.join(link)} naming another member, which cannot be scd 4, nor scd 3 in part. "
                "Use scd 2 to keep the history of that link.",
            )
    placed = {name for hierarchy in declared for name in hierarchy.levels}
    for column in [column for column in visible.values() if column.scd == 3]:
        name = f"previous_{column.name}"
        visible[name] = Column(name, column.type, level=column.level, caption=title(name), private=column.private)
    section.finish()
    return Dimension(
        name=section.name,
        key=key,
        time=time,
        columns={name: visible.get(name, column) for name, column in columns.items()},
        attributes={name: column for name, column in visible.items() if name not in key},
        hierarchies=with_single_levels([*declared, *(h for h in inherited if not placed >= set(h.levels))], visible),
        includes=tuple(includes),
    )


def read_references(
    table: Section, key: str, dimensions: Mapping[str, Dimension], bridges: bool = False
) -> list[Reference]:
    """A list of dimensions, or a table of roles."""
    if not isinstance(table.get(key, object, []), dict):
        return [Reference(name, dimensions[name], dimensions[name].key) for name in table.names(key, dimensions)]
    references: list[Reference] = []
    for section in table.children(key, "key"):
        if "dimension" not in section and section.name not in dimensions:
            raise section.error("", f"needs `dimension`. {suggest(section.name, dimensions)}".rstrip())
        dimension = dimensions[section.choice("dimension", dimensions, section.name)]
        columns = section.names("key", default=dimension.key)
        if len(columns) != len(dimension.key):
            raise section.error("key", f"must have a column for each of: {', '.join(dimension.key)}.")
        prefix = section.get("prefix", str, "" if section.name == dimension.name else f"{section.name}_")
        section.require_name("prefix", prefix + "x")
        for name in columns:
            section.require_name("key", name)
        bridge = (
            _read_bridge(section, dimension, columns, references, dimensions)
            if bridges and "through" in section
            else None
        )
        references.append(Reference(section.name, dimension, columns, prefix, bridge))
        section.finish()
    return references


def _read_bridge(
    section: Section,
    far: Dimension,
    far_key: tuple[str, ...],
    earlier: list[Reference],
    dimensions: Mapping[str, Dimension],
) -> Bridge:
    links = dimensions[section.choice("through", dimensions)]
    starts = [ref for ref in earlier if not ref.bridge and set(ref.dimension.key) <= set(links.key)]
    if len(starts) != 1 or not set(far_key) <= set(links.key):
        raise section.error(
            "through", f"needs the key of {links.name} to hold this role's key and that of one role listed before it."
        )
    for dimension, names in ((starts[0].dimension, starts[0].dimension.key), (far, far_key)):
        for ours, theirs in zip(names, dimension.key, strict=True):
            if links.columns[ours].type != (kind := dimension.columns[theirs].type):
                raise section.error("through", f'needs dimensions.{links.name}.columns.{ours} to be "{kind}" too.')
    numbers = [name for name, column in links.attributes.items() if column.type in ("integer", "number", "decimal")]
    return Bridge(links, starts[0], section.choice("weight", numbers, None))


def key_columns(references: list[Reference], required: bool, scd: int = 1) -> list[Column]:
    """The columns that hold the references' natural keys."""
    return [
        Column(name, reference.dimension.columns[target].type, required=required, caption=title(name), scd=scd)
        for reference in references
        for name, target in zip(reference.key, reference.dimension.key, strict=True)
    ]


def read_list(section: Section, dimensions: Mapping[str, Dimension]) -> MemberList:
    dimension = dimensions[section.choice("dimension", dimensions)]
    key = key_columns([Reference(dimension.name, dimension, dimension.key)], required=True)
    columns = with_implied(section, "dimension", key, read_columns(section))
    section.finish()
    return MemberList(section.name, dimension.key, None, columns, dimension.name)
