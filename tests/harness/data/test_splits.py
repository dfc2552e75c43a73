import numpy as np
import pytest

from grovebench import Split
from grovebench.data.splits import default_splits, fix_splits
from grovebench.hashing import permutation


def splitmix64(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        value = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        yield value ^ value >> 31


@pytest.mark.parametrize("seed", [0, 1, 2**31])
def test_the_shuffle_is_splitmix64_and_owes_nothing_to_numpy(seed):
    stream = splitmix64(seed)
    keys = [next(stream) for _ in range(50)]
    assert list(permutation(50, seed)) == sorted(range(50), key=keys.__getitem__)


@pytest.mark.parametrize("seed", range(20))
def test_default_folds_partition_the_rows_evenly_by_class(seed):
    random = np.random.default_rng(seed)
    classes = random.choice(4, random.integers(10, 200), p=[0.6, 0.3, 0.08, 0.02])
    splits = default_splits(classes, None)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(classes)))
    counts = np.array([np.bincount(classes[split.test], minlength=4) for split in splits])
    assert len(counts) == 10
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("seed", range(20))
def test_default_folds_keep_groups_together(seed):
    random = np.random.default_rng(seed)
    groups = np.unique(random.integers(0, random.integers(3, 40), 150), return_inverse=True)[1]
    splits = default_splits(random.integers(0, 3, 150), groups)
    assert len(fix_splits(splits, 150)) == min(10, len(set(groups)))
    for split in splits:
        assert not set(groups[split.train]) & set(groups[split.test])


def test_a_split_hash_ignores_order_and_nothing_else():
    def hash_of(train, test):
        return fix_splits([Split(train=train, test=test)], 5)[0].hash

    assert hash_of([0, 1, 2], [3, 4]) == hash_of([2, 0, 1], np.array([4, 3], dtype="uint8"))
    assert hash_of([0, 1, 2], [3, 4]) != hash_of([0, 1], [2, 3, 4])


@pytest.mark.parametrize(
    ("splits", "cause"),
    [
        ([], "no splits"),
        ([Split(train=[0], test=[])], "are empty"),
        ([Split(train=[0], test=[5])], "from 0 to 4"),
        ([Split(train=[-1], test=[1])], "from 0 to 4"),
        ([Split(train=[True, False], test=[1])], "whole numbers"),
        ([Split(train=[0], test=[1])] * 2, "both numbered repeat 0, fold 0"),
    ],
)
def test_bad_splits_are_refused(splits, cause):
    with pytest.raises(ValueError, match=cause):
        fix_splits(splits, 5)
