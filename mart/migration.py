"""Bringing a draft in line with the model, as the first step of every change."""

from warehouse import catalogue, schema
from warehouse.changes import Changes, FactChanges
from warehouse.generations import Draft
from warehouse.model import Model, parse_model


def align(draft: Draft, model: Model, discard_data: bool = False, rebuild: bool = False) -> None:
    con = draft.con
    text = None if draft.is_new else catalogue.read_state(con)["model"]
    if text == model.text and not rebuild:
        return
    catalogue.put(con, "model", model.text)
    stored = parse_model(text) if text else None
    if stored and stored.same_star(model) and not rebuild:
        return

    from etl.expressions import explaining_failures
    from etl.rebuilding import rebuild_star
    from olap.cuboids import refresh
    from olap.validation import validate_measures

    with explaining_failures(model):
        rebuild_star(con, stored, model, discard_data, rebuild)
    validate_measures(con, model)
    schema.create_views(con, model)
    if stored:
        refresh(con, model, Changes({name: FactChanges(rewritten=True) for name in model.facts}))
