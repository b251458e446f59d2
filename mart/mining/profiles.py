"""Profiling a file or the mart's extract where it lies, in DuckDB."""

from dataclasses import replace

from duckdb import DuckDBPyRelation as Relation

from mart.datasets import Source, chosen_columns, mart_extract
from mart.file_rows import file_rows
from mart.mining import opened
from mart.store import Store
from mining.profile import Profile, profile_rows
from mining.spelling import find_name, find_names
from warehouse.database import Connection
from warehouse.sql import idents


def profile_source(source: Source) -> Profile:
    if source.data:
        with file_rows(source.data, source.reading, source.slices, source.dices, compact=True) as (con, rows):
            return _profile(con, rows, source)
    snapshot, setup = opened(Store(source.folder))
    found = mart_extract(snapshot, setup, source, ordered=False)
    # A profile reads the rows many times, and the extract's joins should run once.
    con, columns = snapshot.con, idents([*found.attributes, setup.target])
    con.execute("SET preserve_insertion_order = false")
    con.execute(f"CREATE TEMP TABLE _extracted AS SELECT {columns} FROM ({found.rows.sql_query()})")
    con.execute("RESET preserve_insertion_order")
    if not source.target:
        source = replace(source, target=setup.target, positive=source.positive or setup.positive)
    profile = _profile(con, con.sql("FROM _extracted"), source)
    return replace(profile, notes=[*found.notes, *profile.notes])


def _profile(con: Connection, rows: Relation, source: Source) -> Profile:
    target = source.target and find_name(source.target, rows.columns)
    kept = *chosen_columns(source, rows.columns, None), target
    chosen = f"SELECT {idents(name for name in rows.columns if name in kept)} FROM ({rows.sql_query()})"
    return profile_rows(con, chosen, target, source.positive, find_names(source.nominal, rows.columns))
