"""Reading a user's rows as the stored model's features, in any spelling that the mart would load."""

import pandas as pd

from mining.columns import as_categories, as_numbers
from mining.propensity.setup import Setup
from mining.spelling import as_text
from warehouse.database import connect
from warehouse.errors import DataError
from warehouse.model import Model, Source
from warehouse.model.cubes import snake_case

_FLAGS = dict.fromkeys(("true", "t", "y", "1"), "yes") | dict.fromkeys(("false", "f", "n", "0"), "no")


def as_features(model: Model, setup: Setup, rows: pd.DataFrame) -> pd.DataFrame:
    sources = [source for source in model.sources.values() if source.fact is setup.fact]
    given = {snake_case(str(header).replace(".", " ")): header for header in rows.columns}
    for source in model.sources.values():
        for name, aliases in source.headers.items():
            for alias in given.keys() & map(snake_case, aliases):
                given.setdefault(name, given[alias])
    needs = {
        source.name: {column.name for column in source.columns} - {setup.target, *setup.after} for source in sources
    }
    layout = next((source for source in sources if needs[source.name] <= given.keys()), None)
    unloaded = {name for name in layout.targets if name not in needs[layout.name]} if layout else set()
    if absent := [name for name in setup.features if name not in given and name not in unloaded]:
        raise DataError(f"The new rows lack columns that the stored model needs. Add: {', '.join(absent)}.")
    blank = pd.Series(None, rows.index, dtype=object)
    features = pd.DataFrame(
        {
            name: _as_stored(setup, name, rows[given[name]] if name in given else blank, layout)
            for name in setup.features
        }
    )
    for name, sql in layout.set.items() if layout else ():
        if name in features and setup.is_number(name):
            with connect() as con:
                features[name] = con.from_df(features).project(f"CAST(({sql}) AS DOUBLE)").df().iloc[:, 0].to_numpy()
    return features


def _as_stored(setup: Setup, name: str, values: pd.Series, layout: Source | None) -> pd.Series:
    column = setup.fact.fields[name].column
    codes, distinct = pd.factorize(values)
    spellings = {
        **(_FLAGS if column.type == "flag" else {}),
        **column.values,
        **(layout.values if layout else {}).get(name, {}),
    }
    meanings = {as_text(text).lower(): as_text(meant) for text, meant in spellings.items()}
    meanings |= {as_text(text).lower(): "" for text in column.missing}
    texts = [as_text(value).strip() for value in distinct]
    meant = [meanings.get(text.lower(), text if column.type == "text" else text.lower()) for text in texts]
    stored = pd.Series([*(text or column.unknown for text in meant), column.unknown], dtype=object, name=name)
    stored = stored.iloc[codes].set_axis(values.index)
    return as_numbers(stored, "the new rows") if setup.is_number(name) else as_categories(stored)
