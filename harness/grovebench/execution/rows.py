"""The frames that a preprocessor gets."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def categorical_positions(table: Any) -> tuple[int, ...]:
    if not isinstance(table, pd.DataFrame):
        return ()
    return tuple(
        at for at, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)
    )


def take_rows(
    features: pd.DataFrame, train_rows: NDArray[Any], test_rows: NDArray[Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Copies with a fresh index, in which nothing of the test rows shows in the training frame.

    A training column lists only its own levels. Its test column lists those first, so that the
    codes agree, and then the levels that are new.
    """
    train = features.take(train_rows).reset_index(drop=True)
    test = features.take(test_rows).reset_index(drop=True)
    for at in categorical_positions(features):
        train_column, test_column = train.iloc[:, at].array, test.iloc[:, at].array
        levels = train_column.categories
        seen = _levels_in_use(train_column)
        if not seen.all():
            new = _levels_in_use(test_column) & ~seen
            train.isetitem(at, train_column.set_categories(levels[seen]))
            test.isetitem(at, test_column.set_categories(levels[seen].append(levels[new])))
    return train, test


def _levels_in_use(column: pd.Categorical) -> NDArray[np.bool_]:
    return np.bincount(column.codes[column.codes >= 0], minlength=len(column.categories)) > 0
