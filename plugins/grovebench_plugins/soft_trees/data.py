"""Standardises the input, and holds the training and validation rows as tensors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MAX_Z_SCORE = 1000
_VALUES_PER_CHUNK = 2**18


@dataclass(frozen=True)
class Scaler:
    """Standardises columns.

    A column of zeros and ones is only centred, because scaling would turn a rare category into an
    outlier.
    """

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]

    @classmethod
    def fit(cls, table: NDArray[Any], *, shared: bool) -> Self:
        """Estimate each column's mean and deviation, or one pair for all columns if `shared`."""
        axis = None if shared else 0
        low, high = (end.astype(np.float64) for end in (table.min(axis), table.max(axis)))
        # Divide by the largest magnitude first, so that the squares cannot overflow.
        magnitude = np.maximum(np.maximum(-low, high), 1e-300)
        parts = np.array_split(table, table.size // _VALUES_PER_CHUNK + 1)
        count = table.size if shared else len(table)
        mean = sum((part / magnitude).sum(axis) for part in parts) / count
        squares = sum(np.square(part / magnitude - mean).sum(axis) for part in parts)
        is_binary = np.all([((part == 0) | (part == 1)).all(axis) for part in parts], axis=0)
        deviation = np.where(is_binary | (low == high), 1, np.sqrt(squares / count) * magnitude)
        return cls(np.where(low == high, low, mean * magnitude), deviation)

    def transform(self, table: NDArray[Any], rows: NDArray[np.intp]) -> Tensor:
        """Return the given rows standardised, with extreme values clipped, as a float32 tensor."""
        scaled = np.empty((len(rows), table.shape[1]), np.float32)
        step = _VALUES_PER_CHUNK // table.shape[1] + 1
        with np.errstate(over="ignore"):
            for start in range(0, len(rows), step):
                part = (table[rows[start : start + step]] - self.mean) / self.deviation
                scaled[start : start + step] = part.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        return torch.from_numpy(scaled)


@dataclass(frozen=True)
class Dataset:
    """Inputs and targets sorted by class, with the number of rows in each class."""

    x: Tensor
    y: Tensor
    class_sizes: list[int]

    def to(self, device: torch.device) -> "Dataset":
        return Dataset(self.x.to(device), self.y.to(device), self.class_sizes)

    def subsample(self, max_rows: int) -> "Dataset":
        """Return at most `max_rows` evenly spaced rows."""
        step = -(-len(self.x) // max_rows)
        kept_before = -(-np.cumsum([0, *self.class_sizes]) // step)
        return Dataset(self.x[::step], self.y[::step], np.diff(kept_before).tolist())
