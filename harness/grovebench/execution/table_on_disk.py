"""A large table that a cluster's worker keeps in a file, so that only a job's rows take memory."""

import pickle
import tempfile
from collections.abc import Iterator

import pandas as pd


class TableOnDisk:
    """What streaming needs of a frame. The file has no name, so it goes with the process."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.columns = pd.Index([], dtype=str)
        self.dtypes: list[object] = []
        self.size = 0

    def append(self, columns: pd.DataFrame) -> None:
        for _, column in columns.items():
            pickle.dump(column, self._file, protocol=5)
        self.columns = self.columns.append(columns.columns)
        self.dtypes += list(columns.dtypes)
        self.size += columns.size

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        self._file.seek(0)
        for name in self.columns:
            yield name, pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
