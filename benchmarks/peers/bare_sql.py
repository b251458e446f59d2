"""The floor for a load: one transaction, typed reads, a type 2 merge and a key lookup. No checks and no cuboids.

Usage: python bare_sql.py FOLDER CLIENTS.csv CONTACTS.csv
"""

import sys
from pathlib import Path

import duckdb

TYPES = {
    **dict.fromkeys(["updated_at", "contacted_at"], "TIMESTAMP"),
    **dict.fromkeys(["balance", "duration", "campaign", "pdays", "previous"], "INTEGER"),
    "birth_date": "DATE",
    "subscribed": "BOOLEAN",
}


def header(path: str) -> list[str]:
    with Path(path).open() as file:
        return file.readline().strip().split(",")


def typed_csv(path: str) -> str:
    columns = {name: TYPES.get(name, "VARCHAR") for name in header(path)}
    quoted = path.replace("'", "''")
    return f"read_csv('{quoted}', header = true, auto_detect = false, columns = {columns})"


def first_night(clients: str) -> str:
    return f"""
        CREATE TABLE dim_client AS
        SELECT row_number() OVER () AS client_key, * EXCLUDE (updated_at),
            updated_at AS valid_from, NULL::TIMESTAMP AS valid_to
        FROM {typed_csv(clients)};
    """


def next_night(clients: str) -> str:
    attributes = [name for name in header(clients) if name not in ("client_id", "updated_at")]
    differs = " OR ".join(f's."{name}" IS DISTINCT FROM d."{name}"' for name in attributes)
    return f"""
        CREATE TEMP TABLE changed AS
        SELECT s.*, d.client_key AS old_key
        FROM {typed_csv(clients)} s
        LEFT JOIN (FROM dim_client WHERE valid_to IS NULL) d USING (client_id)
        WHERE d.client_key IS NULL OR {differs};

        UPDATE dim_client SET valid_to = updated_at FROM changed WHERE client_key = old_key;

        INSERT INTO dim_client BY NAME
        SELECT (SELECT max(client_key) FROM dim_client) + row_number() OVER () AS client_key,
            * EXCLUDE (updated_at, old_key), updated_at AS valid_from
        FROM changed;
    """


def keyed_contacts(contacts: str) -> str:
    return f"""
        SELECT d.client_key, c.* EXCLUDE (client_id)
        FROM {typed_csv(contacts)} c
        JOIN dim_client d ON c.client_id = d.client_id
            AND c.contacted_at >= d.valid_from AND c.contacted_at < coalesce(d.valid_to, 'infinity');
    """


def load(folder: str, clients: str, contacts: str) -> None:
    database = Path(folder) / "bare.duckdb"
    if database.exists():
        statements = f"{next_night(clients)} INSERT INTO fact_contact {keyed_contacts(contacts)}"
    else:
        statements = f"{first_night(clients)} CREATE TABLE fact_contact AS {keyed_contacts(contacts)}"
    with duckdb.connect(database) as con:
        con.execute(f"BEGIN; {statements} COMMIT")


if __name__ == "__main__":
    load(*sys.argv[1:])
