"""Breiman's waveform problem: each class is a random blend of two of three triangular waves."""

import numpy as np
import pandas as pd

_PEAKS = np.array([11, 15, 7])
_WAVES_OF_CLASS = np.array([[0, 1], [0, 2], [1, 2]])
_LENGTH = 21


def generate(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, pd.Series]:
    """Columns beyond the 21st are noise alone."""
    random = np.random.RandomState(0)  # a source must give the same task every time
    waves = np.maximum(6 - np.abs(np.arange(1, _LENGTH + 1) - _PEAKS[:, None]), 0)
    classes = random.randint(3, size=n_rows)
    first, second = waves[_WAVES_OF_CLASS[classes].T]
    blend = random.uniform(size=(n_rows, 1))
    values = random.normal(size=(n_rows, n_columns))
    values[:, :_LENGTH] += blend * first + (1 - blend) * second
    return pd.DataFrame(values).add_prefix("x"), pd.Series(classes)
