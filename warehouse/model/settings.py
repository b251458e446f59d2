"""The `[settings]` table: how a mart is run, which never changes an answer."""

import re
from dataclasses import dataclass
from typing import Any

from warehouse.model.section import Section


@dataclass(frozen=True)
class Settings:
    memory: str | None
    threads: int | None
    keep_loads: int
    group: str | None
    cuboid_rows: int | None

    @property
    def engine(self) -> dict[str, Any]:
        limits = {"memory_limit": self.memory, "threads": self.threads}
        return {name: value for name, value in limits.items() if value}


def read_settings(section: Section) -> Settings:
    settings = Settings(
        memory=section.get("memory", str, None),
        threads=section.get("threads", int, None),
        keep_loads=section.choice("keep_loads", range(1, 1000), 3),
        group=section.get("group", str, None),
        cuboid_rows=section.get("cuboid_rows", int, None),
    )
    if settings.memory is not None and not re.fullmatch(r"(?i)\d+(\.\d+)? ?[kmgt]i?b", settings.memory):
        raise section.error("memory", f'cannot be {settings.memory!r}. Give a size such as "2GB".')
    for key, value, least in (("threads", settings.threads, 1), ("cuboid_rows", settings.cuboid_rows, 0)):
        if value is not None and value < least:
            raise section.error(key, f"must be at least {least}.")
    section.finish()
    return settings
