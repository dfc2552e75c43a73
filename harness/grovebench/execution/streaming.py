"""Sends a job the rows of a large table, so that its worker never holds the table beside them."""

from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grovebench.execution.rows import categorical_positions, with_own_levels


def send_rows(
    connection: Connection, features: pd.DataFrame, parts: Sequence[NDArray[Any]]
) -> None:
    """A column at a time, so that the sender makes no copy either."""
    categorical = categorical_positions(features)
    for rows in parts:
        connection.send((features.columns, categorical))
        for at, (_, column) in enumerate(features.items()):
            connection.send(
                column.array.take(rows) if at in categorical else column.to_numpy()[rows]
            )


def receive_rows(connection: Connection, parts: Sequence[NDArray[Any]]) -> list[pd.DataFrame]:
    return with_own_levels([_receive_frame(connection, len(rows)) for rows in parts])


def _receive_frame(connection: Connection, n_rows: int) -> pd.DataFrame:
    names, categorical = connection.recv()
    # In one block, which a model can take as a matrix without copying it.
    numbers = np.empty((len(names) - len(categorical), n_rows))
    levels = {}
    for at in range(len(names)):
        if at in categorical:
            levels[at] = connection.recv()
        else:
            numbers[at - len(levels)] = connection.recv()
    frame = pd.DataFrame(numbers.T, columns=names.delete(list(categorical)), copy=False)
    for at, column in levels.items():
        frame.insert(at, names[at], column)
    return frame
