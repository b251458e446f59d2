"""Finding the hierarchy, level or member that a name stands for."""

from collections.abc import Iterable, Sequence

from olap.mdx.schema import Calculation, Hierarchy, Level, Member, Space
from olap.mdx.syntax import Segment
from warehouse.errors import QueryError, suggest

Element = Hierarchy | Level | Member
_MOST_COMPARED = 20_000
_AFTER_STORED = float("inf")


class Names:
    """A cube's names, and the members that one statement adds."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.calculated: dict[tuple[Element, str], Member] = {}
        """By parent, or else hierarchy, and name in lower case."""
        self.measures_named: set[Member] = set()

    def declare(self, path: Sequence[Segment]) -> Member:
        owner: Element = self.space.hierarchies[0]
        if len(path) > 1:
            owner = self.first(path[0])
            for segment in path[1:-1]:
                owner = self.child(owner, segment)
        name = path[-1].text
        if isinstance(owner, Member):
            levels, depth = owner.hierarchy.levels, owner.level.depth + 1
            member = Member(levels[min(depth, len(levels) - 1)], name, owner, order=owner.order)
        else:
            member = Member(owner if isinstance(owner, Level) else owner.levels[0], name)
        member.order = (*member.order, _AFTER_STORED, name.casefold())
        member.calculation = Calculation()
        if self.calculated.setdefault((member.parent or member.hierarchy, name.casefold()), member) is not member:
            raise QueryError(f"{member.unique_name} is defined twice. Rename one.")
        return member

    def first(self, segment: Segment, others: Iterable[str] = ()) -> Element:
        """A name on its own: a hierarchy, or else a level or top member of any. `others` are suggested too."""
        name, hierarchies = segment.text.casefold(), self.space.hierarchies
        for hierarchy in hierarchies:
            if name == hierarchy.name.casefold():
                return hierarchy
        for hierarchy in hierarchies:
            if hierarchy.source and name == hierarchy.source.name:
                return hierarchy
        for hierarchy in hierarchies:
            if name == f"{hierarchy.name}.{hierarchy.name}".casefold():
                return hierarchy
            if found := self._in_hierarchy(hierarchy, segment):
                return self._noted(found)
        known = [*(h.name for h in hierarchies), *(m.name for m in self.space.measures.values()), *others]
        raise QueryError(
            f"The cube {self.space.cube.caption} has nothing named {segment}. {suggest(segment.text, known)}"
        )

    def child(self, owner: Element, segment: Segment) -> Element:
        found: Element | None
        if isinstance(owner, Member):
            found = self._below(owner, segment)
        elif isinstance(owner, Level):
            found = self._in_level(owner, segment)
        else:
            found = self._in_hierarchy(owner, segment) or self._sibling(owner, segment) or self._deep(owner, segment)
        if found:
            return self._noted(found)
        hint = suggest(segment.text or segment.keys[0], self._choices(owner)[:_MOST_COMPARED])
        raise QueryError(f"{owner.unique_name} has no member {segment}. {hint}".strip())

    def _noted(self, element: Element) -> Element:
        if isinstance(element, Member) and element.measure:
            self.measures_named.add(element)
        return element

    def _choices(self, owner: Element) -> list[str]:
        elements: list[Level | Member]
        if isinstance(owner, Hierarchy):
            top = owner.top.children if owner.has_all else []
            elements = [*owner.levels[0].members, *top, *(level for level in owner.levels if level.source)]
        else:
            elements = [*(owner.children if isinstance(owner, Member) else owner.members)]
        elements += [member for (parent, _), member in self.calculated.items() if parent is owner]
        return [element.name for element in elements]

    def _in_hierarchy(self, hierarchy: Hierarchy, segment: Segment) -> Element | None:
        name = segment.text.casefold()
        if member := self.calculated.get((hierarchy, name)):
            return member
        for level in hierarchy.levels:
            if name == level.name.casefold() or (
                level.source and name == level.source.name != hierarchy.name.casefold()
            ):
                return level
        if not hierarchy.has_all:
            return self._in_level(hierarchy.levels[0], segment)
        short = f"all {hierarchy.name.rpartition('.')[2]}s".casefold()
        if name in (hierarchy.top.name.casefold(), short):
            return hierarchy.top
        return self._below(hierarchy.top, segment) or (hierarchy.top if name == "all" else None)

    def _sibling(self, hierarchy: Hierarchy, segment: Segment) -> Element | None:
        """As in [Time].[Time], [Time].[Weekly] and [Time].[Week]."""
        name, prefix = segment.text.casefold(), f"{hierarchy.name}."
        others = [other for other in self.space.hierarchies if other.name.startswith(prefix)]
        elements: list[Element] = [hierarchy, *others, *(level for other in others for level in other.levels)]
        return next((element for element in elements if element.name.removeprefix(prefix).casefold() == name), None)

    def _deep(self, hierarchy: Hierarchy, segment: Segment) -> Member | None:
        """A member named without its ancestors, if no other at its level has that name."""
        for level in hierarchy.levels:
            found = _matches(level, segment)
            if len(found) > 1:
                raise QueryError(
                    f"{hierarchy.unique_name}.{segment} could be {found[0].unique_name} or {found[1].unique_name}. "
                    "Write its whole path."
                )
            if found:
                return found[0]
        return None

    def _in_level(self, level: Level, segment: Segment) -> Member | None:
        name = segment.text.casefold()
        calculated = (m for (_, own), m in self.calculated.items() if own == name and m.level is level)
        return next(iter([*_matches(level, segment), *calculated]), None)

    def _below(self, parent: Member, segment: Segment) -> Member | None:
        if member := self.calculated.get((parent, segment.text.casefold())):
            return member
        hierarchy = parent.hierarchy
        below = hierarchy.levels[-1:] if hierarchy.is_tree else hierarchy.levels[parent.level.depth + 1 :]
        levels = below if hierarchy.is_ragged else below[:1]
        return next((m for level in levels for m in _matches(level, segment, parent)), None)


def _matches(level: Level, segment: Segment, parent: Member | None = None) -> list[Member]:
    """Names and keys match in any case, unless some match exactly. A key of several parts starts with its own."""
    wanted = list(segment.keys or [segment.text])
    folded = [text.casefold() for text in wanted]
    found = (level.by_own_key if segment.keys else level.by_name).get(folded[0], [])
    typed = {m: m.key_names()[: len(wanted)] if segment.keys else [m.name] for m in found if parent in (None, m.parent)}
    found = [m for m, own in typed.items() if not segment.keys or [text.casefold() for text in own] == folded]
    return [member for member in found if typed[member] == wanted] or found
