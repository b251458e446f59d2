"""The text that a new mart.toml starts from."""

from pathlib import Path

import warehouse
from warehouse.errors import ModelError, suggest
from warehouse.model import read_model_text
lazy from etl.drafting import draft_model
lazy from etl.readers import ReadOptions

DEFAULT_TEMPLATE = "bank"


def template_text(template: Path | str) -> str:
    """A built-in template by name, or a model file by path."""
    built_in = {path.stem: path for path in (Path(warehouse.__file__).parent / "templates").glob("*.toml")}
    path = built_in.get(str(template), Path(template))
    if not path.is_file():
        raise ModelError(f"'{template}' is neither a template nor a file. {suggest(str(template), built_in)}")
    return read_model_text(path)


def drafted_text(data_file: Path | str, **reading: str | None) -> str:
    """A model that fits a flat file. `reading` is as for a load."""
    return draft_model(Path(data_file), ReadOptions(**reading))
