"""Two-sided tests on paired differences. Each takes one row a pair of models."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_FOR_EXACT = 50


def wilcoxon(differences: Floats) -> tuple[Floats, Floats]:
    """The signed-rank test's p-values, and the side that each row leans to. Zeros are dropped."""
    from scipy import stats  # a second to import, which a run of one model need not pay

    n_zeros = (differences == 0).sum(axis=1, keepdims=True)
    ranks = np.where(differences == 0, 0, stats.rankdata(np.abs(differences), axis=1) - n_zeros)
    balance = (np.sign(differences) * ranks).sum(axis=1)
    p = np.ones(len(differences))
    large = np.count_nonzero(differences, axis=1) > _MOST_FOR_EXACT
    spread = np.sqrt((ranks[large] ** 2).sum(axis=1))
    p[large] = 2 * stats.norm.sf(np.abs(balance[large]) / spread)
    # The approximation claims too much from few tasks, and SciPy's exact test allows no ties.
    for at in np.flatnonzero(~large):
        doubled = np.sort(2 * ranks[at][ranks[at] > 0]).astype(int)
        smaller_side = round(doubled.sum() / 2 - abs(balance[at]))
        p[at] = min(1, 2 * _cumulative_chances(tuple(doubled))[smaller_side])
    return p, np.sign(balance)


@lru_cache(maxsize=64)
def _cumulative_chances(ranks: tuple[int, ...]) -> Floats:
    """That a random subset of the ranks sums to at most each number."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return np.cumsum(ways / 2.0 ** len(ranks))


def corrected_t_test(differences: Floats, test_to_train: float) -> tuple[Floats, Floats]:
    """Nadeau and Bengio's test, which widens the variance because training rows overlap."""
    from scipy import stats

    n_splits = differences.shape[1]
    mean = differences.mean(axis=1)
    varies = np.ptp(differences, axis=1) > 0
    # Equal differences have no variance to test against, which leaves the sign test.
    p = np.where(mean == 0, 1, 2.0 ** (1 - n_splits))
    if varies.any():
        variance = differences[varies].var(axis=1, ddof=1) * (1 / n_splits + test_to_train)
        p[varies] = 2 * stats.t.sf(np.abs(mean[varies]) / np.sqrt(variance), n_splits - 1)
    return p, np.sign(mean)


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
