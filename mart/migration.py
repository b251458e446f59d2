"""Bringing a draft in line with the model, as the first step of every change."""

from collections.abc import Mapping
from typing import Any

from warehouse import catalogue, segments
from warehouse.changes import Changes, FactChanges
from warehouse.generations import Draft
from warehouse.model import Model, parse_model
lazy from etl.expressions import explaining_failures
lazy from etl.losses import same_key
lazy from etl.rebuilding import rebuild_star
lazy from olap.cuboids import refresh
lazy from olap.validation import validate_measures


def align(draft: Draft, model: Model, discard_data: bool = False, rebuild: bool = False) -> None:
    con = draft.con
    text = None if draft.is_new else catalogue.read_state(con)["model"]
    if text == model.text and not rebuild:
        return
    catalogue.put(con, "model", model.text)
    stored = parse_model(text) if text else None
    if stored and stored.same_star(model) and not rebuild:
        return

    saved = surviving_segments(catalogue.read_state(con), stored, model) if stored else {}
    with explaining_failures(model):
        rebuild_star(con, stored, model, discard_data, rebuild)
    validate_measures(con, model)
    segments.record(con, model, saved)
    if stored:
        refresh(con, model, Changes({name: FactChanges(rewritten=True) for name in model.facts}))


def surviving_segments(state: Mapping[str, Any], old: Model, new: Model) -> dict[str, segments.Saved]:
    """The saved segments whose members keep their numbers under the new model."""
    kept = [
        name for name, was in old.dimensions.items() if name in new.dimensions and same_key(was, new.dimensions[name])
    ]
    saved = {name: one for name, one in segments.saved_in(state).items() if one.dimension in kept}
    segments.refuse_clashes(new, saved)
    return saved
