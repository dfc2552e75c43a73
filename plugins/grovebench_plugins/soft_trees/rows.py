"""The training rows: scaled, with a share held out, and on their device."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MOST_DEVIATIONS = 1000
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Scale:
    """Standardises columns, but for those of 0 and 1: a rare level would become an outlier."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]

    @classmethod
    def of(cls, table: NDArray[Any], *, alike: bool) -> Self:
        axis = None if alike else 0
        low, high = (end.astype(np.float64) for end in (table.min(axis), table.max(axis)))
        unit = np.maximum(np.maximum(-low, high), 1e-300)  # so that no square overflows
        parts = np.array_split(table, table.size // _VALUES_AT_ONCE + 1)
        count = table.size if alike else len(table)
        mean = sum((part / unit).sum(axis) for part in parts) / count
        squares = sum(np.square(part / unit - mean).sum(axis) for part in parts)
        is_flag = np.all([((part == 0) | (part == 1)).all(axis) for part in parts], axis=0)
        deviation = np.where(is_flag | (low == high), 1, np.sqrt(squares / count) * unit)
        return cls(np.where(low == high, low, mean * unit), deviation)

    def apply(self, table: NDArray[Any], rows: NDArray[np.intp]) -> Tensor:
        scaled = np.empty((len(rows), table.shape[1]), np.float32)
        step = _VALUES_AT_ONCE // table.shape[1] + 1
        with np.errstate(over="ignore"):
            for start in range(0, len(rows), step):
                part = (table[rows[start : start + step]] - self.mean) / self.deviation
                scaled[start : start + step] = part.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return torch.from_numpy(scaled)


@dataclass(frozen=True)
class Rows:
    """Sorted by class."""

    x: Tensor
    y: Tensor
    class_sizes: list[int]

    def to(self, device: torch.device) -> "Rows":
        return Rows(self.x.to(device), self.y.to(device), self.class_sizes)

    def thinned(self, most: int) -> "Rows":
        step = -(-len(self.x) // most)
        kept_before = -(-np.cumsum([0, *self.class_sizes]) // step)
        return Rows(self.x[::step], self.y[::step], np.diff(kept_before).tolist())
