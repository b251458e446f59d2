"""The [spark] section of mart.toml: where the export is, and what reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from warehouse.model import Model


@dataclass(frozen=True)
class SparkSettings:
    export: str
    """The export's folder, from the mart's."""
    seen_at: str | None
    """The path or URL under which Spark finds that folder, if it is another."""
    private: tuple[str, ...] | None
    """The private columns to export. None stands for those that queries need."""
    master: str | None
    connect: str | None
    config: Mapping[str, str]


def read_settings(model: Model) -> SparkSettings:
    section = model.section("spark")
    private = {
        column.name
        for columns in (
            *(table.columns.values() for table in model.tables.values()),
            *(dimension.attributes.values() for dimension in model.dimensions.values()),
            *([field.column for field in fact.fields.values()] for fact in model.facts.values()),
        )
        for column in columns
        if column.private
    }
    settings = SparkSettings(
        export=section.get("export", str, "export"),
        seen_at=section.get("seen_at", str, None),
        private=section.names("private", sorted(private)) if "private" in section else None,
        master=section.get("master", str, None),
        connect=section.get("connect", str, None),
        config=_flattened(section.get("config", dict, {})),
    )
    section.finish()
    if settings.master and settings.connect:
        raise section.error("", "has both `master` and `connect`. Keep one.")
    if settings.connect is not None and not settings.connect.startswith("sc://"):
        raise section.error("connect", 'must be a Spark Connect address, as in "sc://host:15002".')
    if (settings.master or "").startswith("sc://"):
        raise section.error("master", "is a Spark Connect address. Give it as `connect`.")
    if settings.master is not None and not settings.master.startswith(("local", "spark://", "yarn", "k8s://")):
        raise section.error("master", 'must be a master\'s URL, such as "spark://host:7077", "yarn" or "local[4]".')
    if foreign := [key for key in settings.config if not key.startswith("spark.")]:
        raise section.error("config", f"has '{foreign[0]}'. Spark's properties start with 'spark.'.")
    return settings


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """TOML reads a dotted key without quotes as nested tables.

    >>> _flattened({"spark": {"ui": {"enabled": True}}, "spark.executor.cores": 4})
    {'spark.ui.enabled': 'true', 'spark.executor.cores': '4'}
    """
    found: dict[str, str] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            found |= _flattened(value, f"{prefix}{key}.")
        else:
            found[prefix + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return found
