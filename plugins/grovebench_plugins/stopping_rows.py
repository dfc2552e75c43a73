"""The training rows that an estimator sets aside, to tell when to stop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_HELD_OUT = 2000


def hold_out(
    strata: NDArray[Any], groups: NDArray[Any] | None, share: float, random: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows to learn from, and those to stop by: the same, if none can be spared.

    Groups go whole, and every class keeps a row to learn from.
    """
    n_rows = len(strata)
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    shuffled = random.permutation(n_rows)
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    needed = units[by_class[np.unique(strata[by_class], return_index=True)[1]]]
    in_order = units[by_class[np.sort(np.unique(units[by_class], return_index=True)[1])]]
    spare = in_order[~np.isin(in_order, needed)]
    count = min(round(min(share, _MOST_HELD_OUT / n_rows) * len(in_order)), len(spare))
    chosen = spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(np.intp)]
    is_held = np.isin(units[by_class], chosen)
    return by_class[~is_held], by_class[is_held] if count else by_class
