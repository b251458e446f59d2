"""The stored models: immutable files beside the database, which names the champion."""

import json
import shutil
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
lazy from importlib.metadata import version

lazy import skops.io

from warehouse.errors import MartError, suggest
from warehouse.generations import protect
from warehouse.snapshot import Snapshot
lazy from mining.propensity.portrait import Bins
lazy from mining.propensity.recipe import Ranker
lazy from mining.propensity.training import Fitted

CHAMPIONS = "champions"
"""In the database's state: the ids of the champions so far, the current one last."""

# None of these runs code of the file's choosing. The trees hold a partial of check_array for their numeric columns.
_TRUSTED = [
    "functools.partial",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.utils.validation.check_array",
    "mining.encoding.CategoryCodes",
]


class UnusableModel(MartError):
    """A stored model that must not be trusted."""


@dataclass(frozen=True)
class Record:
    id: int
    trained_at: str
    generation: int
    recipe: dict[str, Any]
    estimators: dict[str, Any]
    versions: dict[str, str]
    rows: int
    replaced_files: int
    through: str | None
    last_file: int
    slope: float
    metrics: dict[str, Any]
    deciles: list[float]
    promoted: bool
    portrait: list[dict[str, Any]]


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("scikit-learn", "skops", "numpy", "pandas", "duckdb")}


def champion_ids(snapshot: Snapshot) -> list[int]:
    return list(snapshot.state.get(CHAMPIONS, []))


class Registry:
    def __init__(self, home: Path) -> None:
        self.root = home / "models"

    def ids(self) -> list[int]:
        return sorted(int(path.name) for path in self.root.glob("[0-9]*"))

    def record(self, id: int) -> Record:
        try:
            return Record(**json.loads((self._folder(id) / "model.json").read_text(encoding="utf-8")))
        except FileNotFoundError:
            raise UnusableModel(f"There is no model {id}. {suggest('', map(str, self.ids()))}".strip()) from None
        except (ValueError, TypeError) as error:
            raise UnusableModel(f"The record of model {id} in {self._folder(id)} is damaged.") from error

    def load(self, record: Record) -> Fitted:

        then, now = record.versions.get("scikit-learn"), library_versions()["scikit-learn"]
        if then != now:
            raise UnusableModel(f"Model {record.id} was trained with scikit-learn {then}, and this is {now}.")
        try:
            ranker = Ranker(**skops.io.load(self._folder(record.id) / "model.skops", trusted=_TRUSTED))
            portrait = [Bins(**bins) for bins in record.portrait]
        except Exception as error:  # a damaged archive can fail in any of the libraries that read it
            raise UnusableModel(f"The file of model {record.id} is damaged, or holds more than a model.") from error
        through = datetime.fromisoformat(record.through) if record.through else None
        return Fitted(ranker, portrait, record.slope, through, record.last_file)

    def save(self, record: Record, fitted: Fitted, group: str | None) -> None:
        """The caller holds the mart's write lock."""
        draft = self.root / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        skops.io.dump({"codes": fitted.ranker.codes, "trees": fitted.ranker.trees}, draft / "model.skops")
        (draft / "model.json").write_text(json.dumps(asdict(record), indent=1), encoding="utf-8")
        for path in (self.root, draft, *draft.iterdir()):
            protect(path, group, writable=False)
        draft.rename(self._folder(record.id))

    def prune(self, keep: int, needed: set[int]) -> None:
        """Remove all but the newest models and the `needed` ones."""
        for id in set(self.ids()[:-keep]) - needed:
            shutil.rmtree(self._folder(id))

    def _folder(self, id: int) -> Path:
        return self.root / f"{id:06}"
