"""The same load in dlt, by its fast path: Arrow batches, an scd2 merge of clients, and appended contacts.

dlt has no key lookup, so it is spared one. Usage: python dlt_scd2.py FOLDER CLIENTS.csv CONTACTS.csv
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
from bare_sql import typed_csv

BATCH_ROWS = 500_000


def batches(query: str) -> Iterator[object]:
    with duckdb.connect() as con:
        yield from con.sql(query).to_arrow_reader(BATCH_ROWS)


def load(folder: str, clients: str, contacts: str) -> None:
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=str(Path(folder) / "dlt"))
    import dlt  # only now, so that it never starts with telemetry on

    # dlt does not hash Arrow rows itself.
    hashed = f"SELECT *, hash(*COLUMNS(*))::VARCHAR AS row_hash FROM {typed_csv(clients)}"
    scd2 = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"}
    resources = [
        dlt.resource(batches(hashed), name="dim_client", write_disposition=scd2),
        dlt.resource(batches(f"FROM {typed_csv(contacts)}"), name="fact_contact", write_disposition="append"),
    ]
    destination = dlt.destinations.duckdb(str(Path(folder) / "peer.duckdb"))
    dlt.pipeline("nightly", destination=destination, dataset_name="star").run(resources, loader_file_format="parquet")


if __name__ == "__main__":
    load(*sys.argv[1:])
