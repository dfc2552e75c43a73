"""Splits off the validation rows that an estimator uses for early stopping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_VALIDATION_ROWS = 2000


def hold_out(
    strata: NDArray[Any], groups: NDArray[Any] | None, share: float, random: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of the training rows and of the validation rows, sorted by class.

    Groups are never divided, and every class keeps at least one training row. If no row can be held
    out, both results contain all the rows.

    Args:
        strata: Each row's class. In regression, pass the same value for every row.
        groups: Each row's group, or None to treat each row as its own group.
        share: The fraction to hold out, which is lowered to give at most about 2,000 rows.
        random: The generator that shuffles the rows.
    """
    n_rows = len(strata)
    group_ids = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    shuffled = random.permutation(n_rows)
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    must_train = group_ids[by_class[np.unique(strata[by_class], return_index=True)[1]]]
    ordered_groups = group_ids[
        by_class[np.sort(np.unique(group_ids[by_class], return_index=True)[1])]
    ]
    eligible = ordered_groups[~np.isin(ordered_groups, must_train)]
    n_held_out = min(
        round(min(share, _MAX_VALIDATION_ROWS / n_rows) * len(ordered_groups)), len(eligible)
    )
    # The groups are in class order, so evenly spaced picks are stratified.
    chosen = eligible[
        ((np.arange(n_held_out) + 0.5) * len(eligible) / max(n_held_out, 1)).astype(np.intp)
    ]
    is_held_out = np.isin(group_ids[by_class], chosen)
    if n_held_out == 0:
        return by_class, by_class
    return by_class[~is_held_out], by_class[is_held_out]
