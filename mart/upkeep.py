"""Checking, undoing and migrating."""

from mart.store import MODEL_FILE, Store
from warehouse import catalogue, segments
from warehouse.database import fetch
from warehouse.errors import MartError
from warehouse.generations import UNDOABLE
from warehouse.sql import ident, idents, literal
lazy from etl.checks import find_problems
lazy from etl.forgetting import carry_over
lazy from mart.migration import align, surviving_segments
lazy from olap.cuboids import verify


def findings(store: Store) -> dict[str, list[str]]:
    """Each check, and the problems that it found."""
    snapshot = store.snapshot()
    return find_problems(snapshot.con, snapshot.model) | {"cuboids": verify(snapshot.con, snapshot.model)}


def check(store: Store) -> list[str]:
    return [problem for found in findings(store).values() for problem in found]


def migrate(store: Store, discard: bool = False, rebuild: bool = False) -> None:
    with store.change("migrate", discard_data=discard, rebuild=rebuild) as change:
        change.draft.summary = f"applied {MODEL_FILE}"


def undo(store: Store, to: int | None = None) -> str:
    """Publish a copy of the generation before the last load or undo. The log, lists and segments carry on."""
    model, generations = store.model(), store.generations
    with store.locked():
        current = store.open_published(model)
        log = catalogue.read_log(current.con)
        last = next((entry for entry in reversed(log) if entry.action in UNDOABLE), None)
        if to is None and last is None:
            raise MartError("There is no load to undo.")
        target = last.parent if to is None and last else to
        kept = [generation for generation in generations.kept() if generation < current.generation]
        if target is not None and target not in kept:
            raise MartError(f"Generation {target} is not kept. Kept are: {', '.join(map(str, kept)) or 'none'}.")

        with generations.draft("undo", model.settings, generations.path(target) if target else None) as draft:
            con = draft.con
            align(draft, model, discard_data=current.model.same_star(model))  # any loss has been accepted
            con.execute(f"ATTACH {literal(str(generations.published()))} AS undone (READ_ONLY)")
            con.execute("DELETE FROM meta.log; INSERT INTO meta.log FROM undone.meta.log")
            carry_over(con, "undone")
            if salt := current.state.get(catalogue.FORGETTING_SALT):
                catalogue.put(con, catalogue.FORGETTING_SALT, salt)
            segments.copy_from(con, model, "undone", surviving_segments(current.state, current.model, model))
            for name, members in model.lists.items():
                if before := current.model.lists.get(name):
                    shared = idents(column.name for column in members.loaded if column.name in before.columns)
                    rows = f"SELECT {shared} FROM undone.{ident(name)} EXCEPT SELECT {shared} FROM {ident(name)}"
                    con.execute(f"INSERT INTO {ident(name)} BY NAME {rows}")
            files = "SELECT parse_filename(path), generation FROM {}.loaded_files WHERE NOT is_replaced"
            gone, back = (
                dict.fromkeys(
                    name for name, _ in fetch(con, f"{files.format(a)} EXCEPT {files.format(b)} ORDER BY ALL")
                )
                for a, b in (("undone", "mart"), ("mart", "undone"))
            )
            con.execute("DETACH undone")
            done = [f"{verb} {', '.join(names)}" for verb, names in (("removed", gone), ("restored", back)) if names]
            draft.summary = "; ".join(done) or "no file's rows changed"
    state = f"generation {target}" if target else "an empty mart"
    return f"Went back to {state}: {draft.summary}. Run `mart undo` again to revert this."
