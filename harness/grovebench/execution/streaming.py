"""Sends a job the rows of a large table, so that its worker never holds the table beside them."""

from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grovebench.execution.rows import categorical_positions, with_own_levels
from grovebench.execution.table_on_disk import TableOnDisk


def send_rows(
    connection: Connection, features: pd.DataFrame | TableOnDisk, parts: Sequence[NDArray[Any]]
) -> None:
    """A column at a time, so that the sender makes no copy either."""
    categorical = categorical_positions(features)
    connection.send((features.columns, categorical))
    for at, (_, column) in enumerate(features.items()):
        values = column.array if at in categorical else column.to_numpy()
        for rows in parts:
            connection.send(values.take(rows))


def receive_rows(connection: Connection, parts: Sequence[NDArray[Any]]) -> list[pd.DataFrame]:
    names, categorical = connection.recv()
    numeric = names.delete(list(categorical))
    # Each in one block, which a model can take as a matrix without copying it.
    blocks = [np.empty((len(numeric), len(rows))) for rows in parts]
    levels = {}
    for at in range(len(names)):
        if at in categorical:
            levels[at] = [connection.recv() for _ in parts]
        else:
            for block in blocks:
                block[at - len(levels)] = connection.recv()
    frames = [pd.DataFrame(block.T, columns=numeric, copy=False) for block in blocks]
    for at, columns in levels.items():
        for frame, column in zip(frames, columns, strict=True):
            frame.insert(at, names[at], column)
    return with_own_levels(frames)
