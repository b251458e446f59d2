"""Writing the simulation as nightly CSV files. NumPy draws every value in one thread; DuckDB only spells them."""

import filecmp
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from etl.sample.calls import CallCentre, daily_counts
from etl.sample.clients import Clients
from warehouse.database import Connection, connect
from warehouse.errors import DataError
from warehouse.sql import literal

FIRST_NIGHT = date(2026, 6, 30)

_HISTORY_DAYS = 912
_FRAME_ROWS = 500_000
_MOST_CLIENTS = 50_000_000
_MOST_CONTACTS = 1_000_000_000
_MOST_NIGHTS = 3_660
_YEARS = range(1980, 2201)

_GIVEN_NAMES = "Ana Bruno Carla Diogo Eva Filipe Graça Hugo Inês João Lara Miguel Nuno Olga Paulo Rita Sofia Tiago Vera"
_SURNAMES = "Alves Barros Costa Dias Esteves Faria Gomes Henriques Lopes Matos Neves Pinto Ramos Silva Teles Vaz Simões"


def _one_of(words: str) -> str:
    return f"{literal(words.split())}[1 + name % {len(words.split())}]"


def _numbered(prefix: str, column: str, digits: int) -> str:
    """Counting from 1, with leading zeros, in half the time of printf."""
    padded = f"substr(({column} + {10**digits + 1})::VARCHAR, 2)"
    return f"concat({literal(prefix)}, if({column} + 1 < {10**digits}, {padded}, ({column} + 1)::VARCHAR))"


_CLIENT_ID = _numbered("C", "client", 8)
_CLIENT_COLUMNS = {
    "client_id": _CLIENT_ID,
    "updated_at": "make_timestamp(updated * 1000000)",
    "birth_date": "DATE '1970-01-01' + birth_day",
    **{name: f'"{name}"' for name in ("job", "marital", "education", "default", "housing", "loan", "balance")},
}
_OPTIONAL_CLIENT_COLUMNS = {
    "name": f"{_one_of(_GIVEN_NAMES)} || ' ' || {_one_of(_SURNAMES)}",
    "phone": _numbered("+999 ", "client", 9),  # no country has this code
}
_CONTACTED_AT = "make_timestamp(second * 1000000)"
_CONTACT_COLUMNS = {
    "contact_id": _numbered("K", "contact", 9),
    "client_id": _CLIENT_ID,
    "contacted_at": _CONTACTED_AT,
    **{name: name for name in ("channel", "duration", "campaign", "subscribed")},
}
_OPTIONAL_CONTACT_COLUMNS = {
    "campaign_id": f"concat(year({_CONTACTED_AT}), '-q', quarter({_CONTACTED_AT}), '-', product)",
    **{name: name for name in ("product", "agent", "pdays", "previous", "poutcome")},
}


def write_sample(
    folder: Path | str,
    clients: int,
    contacts: int,
    nights: int = 1,
    seed: int = 0,
    *,
    first_night: date = FIRST_NIGHT,
    nightly_contacts: int | None = None,
    changed_share: float = 0.02,
    drift_from: int | None = None,
    optional_columns: bool = True,
    overwrite: bool = False,
) -> list[Path]:
    """Write a snapshot of the clients and a file of contacts for each night, and return them in that order.

    `clients` is the size of the first snapshot, and `contacts` the total over all files. The first night carries
    the history. From night number `drift_from`, other clients are called and the least likely become the likeliest.
    """
    _check(clients, contacts, nights, first_night, drift_from)
    if not 0 <= changed_share <= 1:
        raise DataError(f"The share of clients who change must be from 0 to 1, not {changed_share}.")
    nightly = _nightly_count(contacts, nights, nightly_contacts)
    client_columns = _CLIENT_COLUMNS | (_OPTIONAL_CLIENT_COLUMNS if optional_columns else {})
    contact_columns = _CONTACT_COLUMNS | (_OPTIONAL_CONTACT_COLUMNS if optional_columns else {})
    client_rng, call_rng = np.random.default_rng([abs(seed), seed < 0]).spawn(2)
    last_day = (first_night - date(1970, 1, 1)).days
    history = np.arange(last_day - _HISTORY_DAYS + 1, last_day + 1)
    people = Clients(client_rng, clients, int(history[0]))
    centre = CallCentre(call_rng, people)
    counts = daily_counts(call_rng, history, contacts - nightly * (nights - 1))
    schedule = list(zip(history.tolist(), counts.tolist(), strict=True))

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    drafts = []
    with connect() as con, TemporaryDirectory(dir=folder, prefix=".sample-") as scratch:
        for night in range(nights):
            if night:
                people.pass_night(last_day + night, changed_share)
                schedule = [(last_day + night, nightly)]
            starts = range(0, len(people), _FRAME_ROWS)
            snapshot = (people.frame(start, min(start + _FRAME_ROWS, len(people))) for start in starts)
            calls = centre.frames(schedule, drift_from is not None and night + 1 >= drift_from, _FRAME_ROWS)
            for feed, columns, frames in (("clients", client_columns, snapshot), ("contacts", contact_columns, calls)):
                draft = Path(scratch) / f"{feed}_{first_night + timedelta(night)}.csv"
                _write_csv(con, draft, columns, frames)
                if not overwrite:
                    _refuse_other_file(folder / draft.name, draft)
                drafts.append(draft)
        return [draft.replace(folder / draft.name) for draft in drafts]


def _check(clients: int, contacts: int, nights: int, first_night: date, drift_from: int | None) -> None:
    sizes = {
        "clients": (clients, 1, _MOST_CLIENTS),
        "contacts": (contacts, 0, _MOST_CONTACTS),
        "nights": (nights, 1, _MOST_NIGHTS),
    }
    for name, (size, least, most) in sizes.items():
        if not least <= size <= most:
            raise DataError(f"A sample has from {least} to {most:,} {name}, not {size:,}.")
    if first_night.year not in _YEARS:
        raise DataError(f"The first night must fall in the years {_YEARS[0]} to {_YEARS[-1]}, not on {first_night}.")
    if drift_from is not None and not 2 <= drift_from <= nights:
        raise DataError(f"Drift cannot start on night {drift_from} of {nights}. Choose a night after the first.")


def _nightly_count(contacts: int, nights: int, asked: int | None) -> int:
    """By default 1% of the contacts, but never so many that the history has under half."""
    later_nights = nights - 1
    if asked is None:
        return min(-(-contacts // 100), contacts // 2 // later_nights) if later_nights else 0
    if not 0 <= asked * later_nights <= contacts:
        raise DataError(
            f"The later nights would carry {asked * later_nights:,} contacts, but the total is {contacts:,}. "
            "Raise the total or lower the nightly count."
        )
    return asked


def _write_csv(con: Connection, path: Path, columns: dict[str, str], frames: Iterator[pd.DataFrame]) -> None:
    part = path.with_suffix(".part")
    with path.open("wb") as file, ThreadPoolExecutor(1) as drawer:
        file.write(f"{','.join(columns)}\n".encode())
        coming = drawer.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = drawer.submit(next, frames, None)  # drawn while this one is written
            con.from_df(frame).project(", ".join(columns.values())).write_csv(str(part.absolute()), header=False)
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, file, 1 << 20)
            part.unlink()


def _refuse_other_file(path: Path, draft: Path) -> None:
    if path.exists() and not filecmp.cmp(path, draft, shallow=False):
        raise DataError(f"{path} already exists and holds other data. Choose another folder, or use --overwrite.")
