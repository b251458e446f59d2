"""The public Python API. Its imports are lazy, so that a query starts quickly."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mart.result import Result
from mart.store import MODEL_FILE, Store
from warehouse.errors import MartError, ModelError
lazy from etl.options import LoadReport
lazy from mart.exporting import export, purge_exports
lazy from mart.forgetting import forget
lazy from mart.loading import load
lazy from mart.materializing import materialize
lazy from mart.mdx import MdxResult
lazy from mart.mining.champion import train
lazy from mart.mining.scores import score
lazy from mart.mining.tables import models_table
lazy from mart.output.relations import to_table
lazy from mart.overview import describe, status
lazy from mart.query import CubeQuery
lazy from mart.sql import SqlResult
lazy from mart.templates import drafted_text, template_text
lazy from mart.upkeep import check, undo
lazy from olap.request import Request
lazy from warehouse.model import parse_model


class Mart:
    """A mart's folder. Every query reads the generation that is published when it runs."""

    def __init__(self, folder: Path | str = ".", notify: Callable[[str], None] = lambda _: None) -> None:
        folder = Path(folder).expanduser()
        if folder.is_file():
            raise MartError(f"{folder} is a file. Name the mart's folder, which holds {MODEL_FILE}.")
        self.store = Store(folder, notify)

    @property
    def folder(self) -> Path:
        return self.store.folder

    def __repr__(self) -> str:
        return f"mart.open({str(self.folder)!r})"

    def load(self, *paths: Path | str, **options: Any) -> LoadReport:
        """Load files or folders, all or nothing. The options are those of `mart load`, such as `as_of=`."""
        return load(self.store, [Path(path).expanduser() for path in paths], **options)

    def cube(self, name: str | None = None, *, engine: str = "duckdb") -> CubeQuery:
        """The start of a query on the named cube, or on the model's first. The other `engine` is "spark"."""
        return CubeQuery(self.store, Request(cube=name), engine)

    def sql(self, text: str, **options: Any) -> SqlResult:
        """Read-only SQL, answered from cuboids wherever that gives the same rows."""
        return SqlResult(self.store, text, **options)

    def mdx(self, text: str, *, engine: str = "duckdb") -> MdxResult:
        return MdxResult(self.store, text, engine)

    def materialize(self, **options: Any) -> Result:
        """Choose the cuboids: `full=True`, `none=True`, `cuboids=["month,job"]`, or with no option, automatically."""
        return Result(materialize(self.store, **options))

    def export(self, folder: Path | str | None = None) -> Result:
        """Write the star and its cuboids as Parquet, or as much as has changed. The folder defaults to the model's."""
        return Result(export(self.store, folder))

    def train(self) -> Result:
        """Train a model on the mart's extract, as `mart mine train` does. Returns the kept models."""
        notes = train(self.store).notes
        return Result(replace(models_table(self.store), notes=notes))

    def score(self, top: int | None = None, **rules: Any) -> Result:
        """The call list, as `mart mine score` prints it. The rules are `control=`, `cost=` and `value=`."""
        rows, listed = score(self.store, top=top, **rules)
        return Result(replace(to_table(rows), notes=listed.notes))

    def status(self) -> Result:
        return Result(status(self.store))

    def describe(self, name: str | None = None) -> Result:
        """The levels and measures of every cube, or of the named one; or the members of the named level."""
        return Result(describe(self.store, name))

    def check(self) -> list[str]:
        """What is wrong with the keys, histories and cuboids: nothing, in a sound mart."""
        return check(self.store)

    def undo(self, to: int | None = None) -> str:
        """Revert the last load or undo, or go back `to` a kept generation. Returns what was done."""
        return undo(self.store, to)

    def forget(self, *key: str | int, dimension: str | None = None) -> list[Path]:
        """Erase a member's identity from every generation and export. Returns the other files that still hold it."""
        return [*forget(self.store, [str(part) for part in key], dimension), *purge_exports(self.store)]


def open(folder: Path | str = ".") -> Mart:
    """The mart in a folder. The first load creates it."""
    return Mart(folder)


def init(
    folder: Path | str = ".",
    template: Path | str = "bank",
    *,
    from_file: Path | str | None = None,
    **reading: str | None,
) -> Mart:
    """Start an empty mart from a built-in template, a model file, or a model drafted `from_file` of data."""
    mart, model_text = Mart(folder), drafted_text(from_file, **reading) if from_file else template_text(template)
    path = mart.folder / MODEL_FILE
    if path.exists() or mart.store.generations.published():
        raise ModelError(f"{mart.folder} already has a mart. Edit its {MODEL_FILE}, or pick another folder with -C.")
    with mart.store.change("init", model=parse_model(model_text)) as change:
        change.draft.summary = "an empty mart"
        path.write_text(model_text, encoding="utf-8")
    return mart
