"""Validates the `shape` and `groups` arguments of the built-in estimators."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def are_positive_integers(values: list[Any]) -> bool:
    return all(isinstance(value, int) and value > 0 for value in values)


def check_shape(shape: Any, n_columns: int) -> tuple[int, ...] | None:
    """Return the shape of one sample as a tuple, after checking that it matches the table."""
    if shape is None:
        return None
    sizes = np.ravel(shape).tolist()
    if not 1 <= len(sizes) <= 3 or not are_positive_integers(sizes):
        raise ValueError(
            f"shape must be (length,), (height, width) or (channels, height, width), not {shape!r}"
        )
    if math.prod(sizes) != n_columns:
        raise ValueError(
            f"the shape {tuple(sizes)} holds {math.prod(sizes):,} values, "
            f"but the table has {n_columns:,} columns"
        )
    return tuple(sizes)


def check_groups(groups: Any, n_rows: int) -> NDArray[Any] | None:
    """Return the groups as an array, after checking that there is one label per row."""
    if groups is not None and np.shape(groups) != (n_rows,):
        raise ValueError(f"the table has {n_rows:,} rows, but groups has shape {np.shape(groups)}")
    return None if groups is None else np.asarray(groups)
