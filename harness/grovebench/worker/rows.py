"""Moves a request's rows from the table to the worker, which never holds the whole table."""

from collections.abc import Iterable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grovebench.fit_request import FitRequest


def categorical_positions(table: Any) -> tuple[int, ...]:
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else ()
    return tuple(at for at, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype))


def take_rows(features: pd.DataFrame, request: FitRequest) -> list[pd.DataFrame]:
    """A copy of each of the request's row sets, with a fresh index.

    A training column lists only its own levels, so that nothing of the other rows shows in it.
    A test column lists those first, so that the codes agree, and then the levels that are new.
    """
    train, *others = (features.take(rows).reset_index(drop=True) for rows in request.row_sets)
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
    return [train, *others]


def _levels_in_use(column: pd.Categorical) -> NDArray[np.bool_]:
    return np.bincount(column.codes[column.codes >= 0], minlength=len(column.categories)) > 0


def send_rows(
    connection: Connection, column_blocks: Iterable[pd.DataFrame], request: FitRequest
) -> None:
    """A block of columns goes at a time, so that the sender never copies a large table."""
    for block in column_blocks:
        connection.send(take_rows(block, request))


def receive_rows(connection: Connection, request: FitRequest) -> list[pd.DataFrame]:
    blocks: list[pd.DataFrame] = connection.recv()
    if blocks[0].shape[1] == request.n_columns:
        return blocks
    # The numbers go into one array for each row set, which a model can use without copying it.
    n_numeric = request.n_columns - len(request.context.categorical)
    arrays = [np.empty((n_numeric, len(rows))) for rows in request.row_sets]
    numeric_names: list[str] = []
    categorical: list[list[pd.Series]] = []
    while True:
        for name, dtype in blocks[0].dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):
                categorical.append([block[name] for block in blocks])
                continue
            for array, block in zip(arrays, blocks, strict=True):
                array[len(numeric_names)] = block[name]
            numeric_names.append(name)
        if len(numeric_names) + len(categorical) == request.n_columns:
            break
        blocks = connection.recv()
    frames = [pd.DataFrame(array.T, columns=numeric_names, copy=False) for array in arrays]
    for at, columns in zip(request.context.categorical, categorical, strict=True):
        for frame, column in zip(frames, columns, strict=True):
            frame.insert(at, column.name, column)
    return frames
