"""What kind of problem a target sets, and which columns give it away."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from grovebench import InputError

MOST_NUMBERED_CLASSES = 20
_FEWEST_ROWS_TO_JUDGE = 20
_NEARLY_ALL = 0.99
_ID_NAME = re.compile(r"(?i:\b|_)(?i:id|index|key)$|[a-z]I[Dd]$")


def problem_of(target: pd.Series, stated: str | None) -> str:
    name, n_values = f"the target {target.name!r}", target.nunique()
    is_number = types.is_float_dtype(target)
    if n_values < 2:
        raise InputError(f"{name} is the same in every row")
    if types.is_datetime64_any_dtype(target):
        raise InputError(f"{name} holds dates; it must hold numbers or labels")
    if stated == "regression" and not is_number:
        raise InputError(f"{name} holds labels, such as {target.iloc[0]!r}, so it is no regression")
    if stated == "binary" and n_values > 2:
        some = ", ".join(map(repr, target.value_counts().index[:5]))
        raise InputError(f"{name} is not binary: it has {n_values} values, among them {some}")
    if stated == "regression":
        return stated
    if stated is None and n_values > 2:
        repeats = n_values <= len(target) / 2
        if is_number and not (n_values <= MOST_NUMBERED_CLASSES and repeats and is_whole(target)):
            return "regression"
        if not repeats and len(target) >= _FEWEST_ROWS_TO_JUDGE:
            raise InputError(
                f"{name} has {n_values:,} labels in {len(target):,} rows, such as "
                f"{target.iloc[0]!r}; if they are classes, give --problem multiclass"
            )
    return "binary" if n_values == 2 else "multiclass"


def is_whole(column: pd.Series) -> bool:
    return types.is_float_dtype(column) and bool((column.dropna() % 1 == 0).all())


def suspect_columns(features: pd.DataFrame, target: pd.Series, problem: str) -> Iterator[str]:
    """A warning for each column that a model could use to cheat."""
    if len(target) < _FEWEST_ROWS_TO_JUDGE:
        return
    truth = target.rank().to_numpy() if problem == "regression" else pd.factorize(target)[0]
    for name, column in features.items():
        if _copies(column, truth, problem):
            yield f"the column {name!r} looks like a copy of the target; --drop leaves it out"
        elif _is_id(column):
            yield f"the column {name!r} looks like an id; --drop leaves it out"


def _copies(column: pd.Series, truth: NDArray[Any], problem: str) -> bool:
    levels, distinct = pd.factorize(column)
    known = levels >= 0
    levels, truth = levels[known], truth[known]
    if known.mean() < 0.5 or len(distinct) < 2 or truth.min() == truth.max():
        return False
    if problem == "regression":
        is_ordered = types.is_float_dtype(column)
        return bool(is_ordered and abs(np.corrcoef(column[known].rank(), truth)[0, 1]) > 0.999)
    if len(distinct) > 2 * (truth.max() + 1):
        return False
    counts = np.zeros((len(distinct), truth.max() + 1), dtype=np.int64)
    np.add.at(counts, (levels, truth), 1)
    # Against the errors of always saying the commonest class, which may be few.
    wrong = len(truth) - counts.max(axis=1).sum()
    return bool(wrong <= 0.05 * (len(truth) - counts.sum(axis=0).max()))


def _is_id(column: pd.Series) -> bool:
    if column.nunique() < _NEARLY_ALL * len(column):
        return False
    if not is_whole(column):
        return isinstance(column.dtype, pd.CategoricalDtype)
    is_counter = column.is_monotonic_increasing or column.max() - column.min() < 2 * len(column)
    return is_counter or _ID_NAME.search(str(column.name)) is not None
