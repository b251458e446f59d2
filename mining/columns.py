"""Giving a table's columns the two types that the miners know: numbers and categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mining.dataset import is_nominal
from mining.spelling import as_text, find_name, workable
from warehouse.errors import DataError

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key)$)|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(r"(?i)index|row[ _]?(num|number)?|no\.?|#|column\d+|unnamed: \d+")
_FEWEST_ROWS_TO_SPOT_TEXT_IDS = 20
_MOST_KINDS_AN_ID_NAMES = 50


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on. A nominal column has its categories, a numeric one None."""

    categories: dict[str, list[str] | None]
    ordinal: list[str]

    @classmethod
    def of(cls, features: pd.DataFrame) -> Schema:
        nominal = {name: features[name].cat for name in features if is_nominal(features[name])}
        categories = {name: nominal[name].categories.tolist() if name in nominal else None for name in features}
        return cls(categories, [name for name, values in nominal.items() if values.ordered])  # type: ignore[arg-type, misc]

    def conform(self, frame: pd.DataFrame, name: str) -> pd.DataFrame:
        """These columns of other rows, with the same types. A value never seen stays, unless it needs a rank."""
        columns = {}
        for column, known in self.categories.items():
            try:
                values = frame[find_name(column, frame.columns)]
            except DataError:
                raise DataError(
                    f"{name} has no column '{column}', which the training rows have. Add it, or use --ignore {column}."
                ) from None
            if known is None:
                columns[column] = as_numbers(values, name)
            else:
                values = as_categories(values, like=known)
                unseen = [] if column in self.ordinal else values.cat.categories.difference(known).tolist()
                columns[column] = values.cat.set_categories(known + unseen, ordered=column in self.ordinal)
        return pd.DataFrame(columns, index=frame.index)


def unseen_values(training: pd.DataFrame, conformed: pd.DataFrame) -> list[str]:
    """A note for each column with categories that the training rows lack."""
    notes = []
    for name in (name for name in training.columns if is_nominal(training[name])):
        unseen = conformed[name][conformed[name].cat.codes >= len(training[name].cat.categories)]
        if len(unseen):
            examples = ", ".join(unseen.unique()[:3])
            notes.append(
                f"'{name}' has values not seen in training, such as {examples}, in {len(unseen):,} of the rows."
            )
    return notes


def as_categories(values: pd.Series, like: Sequence[str] = ()) -> pd.Series:
    """Categories named by text, in sorted order. A name that `like` has in another case is spelt as it is there."""
    codes, distinct = pd.factorize(values, sort=True)
    spelling = {as_text(name).casefold(): name for name in like}
    exact = set(like)
    texts = [text if text in exact else spelling.get(text.casefold(), text) for text in map(as_text, distinct)]
    merged, names = pd.factorize(pd.Index(texts, dtype="str"))
    categories = pd.Categorical.from_codes(np.append(merged, -1)[codes], names)
    return pd.Series(categories, index=values.index, name=values.name)


def as_numbers(values: pd.Series, table: str) -> pd.Series:
    """Floats, in which an infinity counts as missing."""
    numbers = pd.to_numeric(values.astype(object) if is_nominal(values) else values, errors="coerce").astype(float)
    unreadable = np.flatnonzero(numbers.isna() & values.notna())
    if len(unreadable):
        row = unreadable[0]
        raise DataError(
            f"Row {row + 1:,} of {table} has '{values.iloc[row]}' in '{values.name}', which holds numbers "
            "in the training rows. Correct it, or leave the cell empty."
        )
    return pd.Series(workable(values.name, numbers.to_numpy()), values.index, name=values.name)


def holds_numbers(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def holds_times(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values, skipna=True) in ("date", "datetime", "datetime64")


def identifies_rows(values: pd.Series) -> bool:
    """Whether a column names rows or people instead of describing them."""
    if _ID_NAME.search(str(values.name)) and not (holds_numbers(values) and (values % 1).any()):
        return values.nunique() > min(values.count() / 2, _MOST_KINDS_AN_ID_NAMES)
    if holds_numbers(values):
        return bool(_COUNTER_NAME.fullmatch(str(values.name))) and values.is_unique and not (values % 1).any()
    return values.count() >= _FEWEST_ROWS_TO_SPOT_TEXT_IDS and values.nunique() > 0.9 * values.count()


def names_groups(values: pd.Series) -> bool:
    """Whether a column of ids repeats, as a client's does over their calls."""
    return bool(_ID_NAME.search(str(values.name))) and values.nunique() < values.count()


def stray_text(values: pd.Series) -> str | None:
    """A warning, if a few words keep a column of numbers from being read as such."""
    if not pd.api.types.is_string_dtype(values):
        return None
    distinct = pd.Series(values.dropna().unique())
    words = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if not 0 < len(words) <= len(distinct) / 10:
        return None
    row = int(np.argmax(values == words.iloc[0])) + 1
    return f"Warning: '{values.name}' is read as text, since row {row:,} has '{words.iloc[0]}'. Correct or empty it."


def typed_features(frame: pd.DataFrame, nominal: Sequence[str], ordinal: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    columns = {}
    for name in frame.columns:
        values = frame[name]
        if name in ordinal:
            columns[name] = _in_order(values, ordinal[name])
        elif is_nominal(values):
            columns[name] = values
        elif holds_numbers(values) and name not in nominal:
            columns[name] = as_numbers(values, "the table")
        else:
            columns[name] = as_categories(values)
    return pd.DataFrame(columns, index=frame.index)


def _in_order(values: pd.Series, order: Sequence[str]) -> pd.Series:
    """Values that the order leaves out, such as `unknown`, have no rank and count as missing."""
    values = as_categories(values)
    ranked = dict.fromkeys(find_name(name, values.cat.categories, f"{values.name} value") for name in order)
    return values.cat.set_categories(list(ranked), ordered=True)
