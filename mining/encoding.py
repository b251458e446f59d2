"""Turning a table of categories, numbers and gaps into the matrices that estimators work on.

Columns are matched by name and categories by value, so new rows may order or list either differently.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from warehouse.errors import DataError

_FEW_CATEGORIES = 8
_MANY_CATEGORIES = 32
_RARE_BELOW = 5
_LARGEST = 1e30
"""Numbers are capped here, since scikit-learn's trees work in single precision."""


class CategoryCodes(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """One column for each input column: numbers as they are, and categories as 0, 1, 2…

    NaN stands for a missing or infinite value and for a category that is not in `categories_`. Left out of that
    list are the rare values of a column with many, so that an identifier cannot be memorised, and any beyond the
    `max_categories` commonest. A numeric column's entry is None.
    """

    def __init__(self, max_categories: int = 255) -> None:
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        self.categories_ = [
            None if pd.api.types.is_numeric_dtype(column) else self._common_values(column.astype("category"))
            for column in self._columns(X, reset=True)
        ]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        matrix = np.empty((len(columns[0]), len(columns)), order="F")
        for index, (column, categories) in enumerate(zip(columns, self.categories_, strict=True)):
            matrix[:, index] = _numbers(column) if categories is None else _codes(column, categories)
        return matrix

    @property
    def sizes_(self) -> np.ndarray:
        """How many categories each column has; 0 for a numeric one."""
        return np.array([len(categories or ()) for categories in self.categories_])

    @property
    def names_(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{index}" for index in range(self.n_features_in_))))

    def _columns(self, X: Any, reset: bool) -> list[pd.Series]:
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=False))
        elif reset or not hasattr(self, "feature_names_in_"):
            if X.empty:
                raise DataError("There is nothing to learn from: the table needs at least one row and one attribute.")
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif absent := [name for name in self.names_ if name not in X.columns]:
            raise DataError(f"The rows lack columns that the model was trained on. Add: {', '.join(absent)}.")
        else:
            X = X[self.names_]
        return [column for _, column in X.items()]

    def _common_values(self, column: pd.Series) -> list[Any]:
        counts = np.bincount(column.cat.codes.to_numpy(np.intp) + 1, minlength=len(column.cat.categories) + 1)[1:]
        many = np.count_nonzero(counts) > np.clip(len(column) / 2, _FEW_CATEGORIES, _MANY_CATEGORIES)
        commonest = np.argsort(-counts, kind="stable")[: self.max_categories]
        kept = commonest[counts[commonest] >= (_RARE_BELOW if many else 1)]
        return column.cat.categories[np.sort(kept)].tolist()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class RankedCodes(CategoryCodes):
    """Category codes ordered by their mix of classes, so that one threshold parts a good subset from the rest.

    The order is along the first principal component of the class shares: for two classes, by the rate of one.
    An ordinal column keeps its own order.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        codes = super().fit(X).transform(X)
        labels, classes = np.unique(np.asarray(y), return_inverse=True)
        for column, categories, given in zip(codes.T, self.categories_, self._columns(X, reset=False), strict=True):
            if categories and not getattr(given.dtype, "ordered", False):
                counts = class_counts(column, len(categories), classes, len(labels))
                rows = counts.sum(axis=1, keepdims=True)
                shares = counts / rows - counts.sum(axis=0) / rows.sum()
                direction = np.linalg.svd(shares * np.sqrt(rows), full_matrices=False).Vh[0]
                order = np.argsort(shares @ direction * np.copysign(1, direction[-1]), kind="stable")
                categories[:] = [categories[code] for code in order]
        return self


class ScaledOneHot(CategoryCodes, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A dense matrix without gaps: numbers standardised, and a 0/1 column for each category.

    A missing number becomes the mean, and is flagged in a further column if the training rows had such gaps.
    A missing or unknown category is 0 in all of its columns.
    """

    def __init__(self, max_categories: int = 100) -> None:
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        super().fit(X)
        numbers = np.ma.masked_invalid(super().transform(X)[:, self._numeric])
        self.means_ = numbers.mean(axis=0).filled(0)
        spreads = numbers.std(axis=0).filled(0)
        self.scales_ = np.where(spreads > 1e-12 * np.abs(self.means_), spreads, 1)
        self.flagged_ = np.ma.getmaskarray(numbers).any(axis=0)
        return self

    def transform(self, X: Any) -> np.ndarray:
        codes = super().transform(X)
        numbers = (codes[:, self._numeric] - self.means_) / self.scales_
        indicators = [codes[:, [index]] == np.arange(size) for index, size in enumerate(self.sizes_) if size]
        blocks = [np.nan_to_num(numbers), np.isnan(numbers[:, self.flagged_]), *indicators]
        return np.ascontiguousarray(np.hstack(blocks))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = np.array(self.names_, dtype=object)
        flags = [f"{name} is missing" for name in names[self._numeric][self.flagged_]]
        indicators = [
            f"{name}={value}" for name, values in zip(names, self.categories_, strict=True) for value in values or ()
        ]
        return np.array([*names[self._numeric], *flags, *indicators], dtype=object)

    @property
    def _numeric(self) -> np.ndarray:
        # A column of identifiers keeps no category. It stays here, all gaps, so that the matrix is never empty.
        return self.sizes_ == 0


def class_counts(codes: np.ndarray, size: int, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of each code (down) and class (across). Rows whose code is NaN are left out."""
    cells = fill_codes(codes, size) * n_classes + classes
    return np.bincount(cells, minlength=(size + 1) * n_classes).reshape(-1, n_classes)[:size]


def fill_codes(codes: np.ndarray, missing: int | np.ndarray) -> np.ndarray:
    """Codes as integers, with `missing` in place of NaN."""
    return np.where(np.isnan(codes), missing, codes).astype(np.intp)


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        values = column.astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Column '{column.name}' held numbers when the model was trained, but not here ({error}). "
            "Correct that value or leave it empty."
        ) from error
    return np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), np.nan)


def _codes(column: pd.Series, categories: list[Any]) -> np.ndarray:
    column = column.astype("category")
    positions = {value: code for code, value in enumerate(categories)}
    # The last entry serves pandas' code for a missing value, -1.
    lookup = np.array([*(positions.get(value, np.nan) for value in column.cat.categories.tolist()), np.nan])
    return lookup[column.cat.codes.to_numpy()]
