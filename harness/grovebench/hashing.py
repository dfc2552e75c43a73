"""Hashes and shuffles that are the same on every machine and in every release."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray


def digest(*parts: object) -> str:
    """A short hash of JSON values and arrays."""
    state = hashlib.sha256()
    for part in parts:
        data = _array_bytes(part) if isinstance(part, np.ndarray) else json.dumps(part).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:16]


def _array_bytes(values: NDArray[Any]) -> bytes:
    if values.dtype.kind != "f":
        return values.astype("<i8").tobytes()
    # NaN has many bit patterns and zero has two; adding 0.0 turns -0.0 into 0.0.
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()


def permutation(count: int, seed: int) -> NDArray[np.intp]:
    """Uses SplitMix64, since NumPy's own generators may change between its releases."""
    steps = np.arange(1, count + 1, dtype=np.uint64)
    keys = np.uint64(seed) + steps * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.argsort(keys ^ (keys >> np.uint64(31)))
