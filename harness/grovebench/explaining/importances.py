"""Permutation importance, on the task's own columns."""

from collections.abc import Callable

import numpy as np
import pandas as pd

_LEAST_REPEATS, _MOST_REPEATS = 3, 30
# A small test fold is noisy and cheap, so it gets more repeats.
_CELLS_TO_SPEND = 200_000


def permutation_importances(
    merit_of: Callable[[pd.DataFrame], float], test: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """By column, the mean and deviation of the merit that is lost when it is shuffled."""
    n_repeats = int(np.clip(_CELLS_TO_SPEND // test.size, _LEAST_REPEATS, _MOST_REPEATS))
    random = np.random.default_rng(seed)
    orders = [random.permutation(len(test)) for _ in range(n_repeats)]
    whole = merit_of(test)
    losses = pd.DataFrame(0.0, index=range(n_repeats), columns=test.columns)
    for name, column in test.items():
        if column.nunique(dropna=False) > 1:
            shuffled = test.copy()
            for repeat, order in enumerate(orders):
                shuffled[name] = column.array.take(order)
                losses.loc[repeat, name] = whole - merit_of(shuffled)
    return pd.DataFrame({"importance": losses.mean(), "std": losses.std()})
