"""Infers the problem type from the target, and finds columns that may leak the target."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from grovebench import InputError

_MAX_INTEGER_CLASSES = 20
_MIN_ROWS_FOR_CHECKS = 20
_MIN_UNIQUE_SHARE_OF_ID = 0.99
_ID_NAME = re.compile(r"(?i:\b|_)(?i:id|index|key)$|[a-z]I[Dd]$")


def infer_problem(target: pd.Series, stated: str | None) -> str:
    """Return "binary", "multiclass" or "regression". A stated problem is checked first."""
    name = f"the target {target.name!r}"
    n_values = target.nunique()
    is_numeric = types.is_float_dtype(target)
    if n_values < 2:
        raise InputError(f"{name} is the same in every row")
    if types.is_datetime64_any_dtype(target):
        raise InputError(f"{name} holds dates; it must hold numbers or labels")
    if stated == "regression" and not is_numeric:
        raise InputError(
            f"{name} holds labels, such as {target.iloc[0]!r}, but regression needs numbers"
        )
    if stated == "binary" and n_values > 2:
        examples = ", ".join(map(repr, target.value_counts().index[:5]))
        raise InputError(f"{name} is not binary: it has {n_values} values, among them {examples}")
    if stated == "regression":
        return stated
    if stated is None and n_values > 2:
        repeats = n_values <= len(target) / 2
        is_class_codes = n_values <= _MAX_INTEGER_CLASSES and repeats and has_whole_numbers(target)
        if is_numeric and not is_class_codes:
            return "regression"
        if not repeats and len(target) >= _MIN_ROWS_FOR_CHECKS:
            raise InputError(
                f"{name} has {n_values:,} labels in {len(target):,} rows, such as "
                f"{target.iloc[0]!r}; if they are classes, give --problem multiclass"
            )
    return "binary" if n_values == 2 else "multiclass"


def has_whole_numbers(column: pd.Series) -> bool:
    return types.is_float_dtype(column) and bool((column.dropna() % 1 == 0).all())


def leakage_warnings(features: pd.DataFrame, target: pd.Series, problem: str) -> Iterator[str]:
    """Yield a warning for each column that looks like an id or a copy of the target."""
    if len(target) < _MIN_ROWS_FOR_CHECKS:
        return
    y = target.rank().to_numpy() if problem == "regression" else pd.factorize(target)[0]
    for name, column in features.items():
        if _predicts_target(column, y, problem):
            yield f"the column {name!r} looks like a copy of the target; --drop leaves it out"
        elif _looks_like_id(column):
            yield f"the column {name!r} looks like an id; --drop leaves it out"


def _predicts_target(column: pd.Series, y: NDArray[Any], problem: str) -> bool:
    """Return whether the column alone predicts the target's ranks or classes almost perfectly."""
    levels, distinct = pd.factorize(column)
    is_present = levels >= 0
    levels, y = levels[is_present], y[is_present]
    if is_present.mean() < 0.5 or len(distinct) < 2 or y.min() == y.max():
        return False
    if problem == "regression":
        is_numeric = types.is_float_dtype(column)
        return bool(is_numeric and abs(np.corrcoef(column[is_present].rank(), y)[0, 1]) > 0.999)
    if len(distinct) > 2 * (y.max() + 1):
        return False
    counts = np.zeros((len(distinct), y.max() + 1), dtype=np.int64)
    np.add.at(counts, (levels, y), 1)
    n_errors = len(y) - counts.max(axis=1).sum()
    # Compare with the majority class, which makes few errors itself if the classes are imbalanced.
    n_majority_errors = len(y) - counts.sum(axis=0).max()
    return bool(n_errors <= 0.05 * n_majority_errors)


def _looks_like_id(column: pd.Series) -> bool:
    if column.nunique() < _MIN_UNIQUE_SHARE_OF_ID * len(column):
        return False
    if not has_whole_numbers(column):
        return isinstance(column.dtype, pd.CategoricalDtype)
    is_counter = column.is_monotonic_increasing or column.max() - column.min() < 2 * len(column)
    return is_counter or _ID_NAME.search(str(column.name)) is not None
