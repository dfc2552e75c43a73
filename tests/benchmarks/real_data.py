"""The papers' data, as arrays."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from grovebench.data.catalog import Catalog
from grovebench.registry import Registry
from support import SHARED


def shared_file(name):
    if not (SHARED / "data" / name).exists():
        pytest.skip(f"{name} is not beside this checkout")
    return SHARED / "data" / name


@cache
def letter():
    """In UCI's order, with the papers' 16,000 rows to train on and 4,000 to test on."""
    table = pd.read_csv(shared_file("letter-recognition.data.gz"), header=None)
    X, y = table.iloc[:, 1:].to_numpy(np.float32), pd.factorize(table[0], sort=True)[0]
    X = np.ascontiguousarray(X)
    return X[:16000], y[:16000], X[16000:], y[16000:]


@cache
def mnist(mirror):
    """The first 10,000 training rows, and the test rows."""
    table = Catalog("openml/d/554", Registry(), {"openml_server": mirror}).load("openml/d/554")
    rows = (slice(10000), slice(60000, None))
    X = table.features.to_numpy(np.float32)
    return tuple(np.array(part[at], order="C") for at in rows for part in (X, table.target))
