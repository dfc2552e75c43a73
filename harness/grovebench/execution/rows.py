"""The frames that a preprocessor gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grovebench.execution.table_on_disk import TableOnDisk


def categorical_positions(table: Any) -> tuple[int, ...]:
    if not isinstance(table, pd.DataFrame | TableOnDisk):
        return ()
    return tuple(
        at for at, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)
    )


def take_rows(features: pd.DataFrame, parts: Sequence[NDArray[Any]]) -> list[pd.DataFrame]:
    """Copies with a fresh index. The first part is the training rows."""
    return with_own_levels([features.take(rows).reset_index(drop=True) for rows in parts])


def with_own_levels(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """So that nothing of the other rows shows in the first frame, which is for training.

    A training column lists only its own levels. Its test column lists those first, so that the
    codes agree, and then the levels that are new.
    """
    train, *others = frames
    for at in categorical_positions(train):
        train_column = train.iloc[:, at].array
        levels = train_column.categories
        seen = _levels_in_use(train_column)
        if not seen.all():
            train.isetitem(at, train_column.set_categories(levels[seen]))
            for test in others:
                test_column = test.iloc[:, at].array
                new = _levels_in_use(test_column) & ~seen
                test.isetitem(at, test_column.set_categories(levels[seen].append(levels[new])))
    return frames


def _levels_in_use(column: pd.Categorical) -> NDArray[np.bool_]:
    return np.bincount(column.codes[column.codes >= 0], minlength=len(column.categories)) > 0
