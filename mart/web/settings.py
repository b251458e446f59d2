"""The `[serve]` section of mart.toml."""

import re
from dataclasses import dataclass

from warehouse.model import Model

MOST_QUERY_BYTES = 256 * 1024

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([MG])B", re.IGNORECASE)


@dataclass(frozen=True)
class ServeSettings:
    seconds: float
    memory_mb: int
    rows: int
    queries: int
    """How many may run at once."""
    hosts: tuple[str, ...]
    """The names, besides loopback's, under which a proxy passes requests on."""


def read_settings(model: Model) -> ServeSettings:
    section = model.section("serve")
    size = _SIZE.fullmatch(section.get("memory", str, "2GB").strip())
    if not size:
        raise section.error("memory", 'must be a size such as "500MB" or "2GB".')
    settings = ServeSettings(
        seconds=section.get("seconds", float, 30),
        memory_mb=int(float(size[1]) * (1000 if size[2].upper() == "G" else 1)),
        rows=section.get("rows", int, 250_000),
        queries=section.get("queries", int, 8),
        hosts=tuple(host.lower() for host in section.names("hosts")),
    )
    section.finish()
    if not 0 < settings.seconds <= 86_400:
        raise section.error("seconds", "must be more than 0 and at most 86400.")
    for key, value in (("memory", settings.memory_mb), ("rows", settings.rows), ("queries", settings.queries)):
        if value <= 0:
            raise section.error(key, "must be more than 0.")
    if odd := [host for host in settings.hosts if not re.fullmatch(r"[a-z0-9._-]+", host)]:
        raise section.error("hosts", f"has '{odd[0]}'. Give a bare name such as mart.example.com, with no port.")
    return settings
